"""A fuzzer that holds symshape to ONNX Runtime on random graphs. Run it with `make fuzz`."""
