"""Times a whole `symshape infer` process on a small model, and on the same graph with ever larger weights."""

import argparse
import tempfile
from pathlib import Path

import onnx
from onnx import helper
from timing import measure_process_cost

EXAMPLE = Path(__file__).parent.parent / "examples" / "segmenter.onnx"
LAYERS = 24


def write_perceptron(size: float, directory: Path, is_external: bool) -> Path:
    """A stack of MatMuls whose weights take about `size` bytes. An external file is sparse."""
    width = int((size / LAYERS / 4) ** 0.5)
    layer_size = width * width * 4
    nodes = [helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"x{i + 1}"]) for i in range(LAYERS)]
    inputs_and_outputs = [
        helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, ["batch", width]) for i in (0, LAYERS)
    ]
    model = helper.make_model(helper.make_graph(nodes, "perceptron", inputs_and_outputs[:1], inputs_and_outputs[1:]))
    for i in range(LAYERS):
        weights = model.graph.initializer.add(name=f"w{i}", data_type=onnx.TensorProto.FLOAT, dims=[width, width])
        if is_external:
            weights.data_location = onnx.TensorProto.EXTERNAL
            for key, value in {"location": "weights.bin", "offset": i * layer_size, "length": layer_size}.items():
                weights.external_data.add(key=key, value=str(value))
        else:
            weights.raw_data = bytes(layer_size)
    if is_external:
        with (directory / "weights.bin").open("wb") as file:
            file.truncate(LAYERS * layer_size)
    (directory / "model.onnx").write_bytes(model.SerializeToString())
    return directory / "model.onnx"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("executable")
    executable = parser.parse_args().executable

    def print_cost(name: str, *command: str | Path) -> None:
        cost = measure_process_cost(command, rounds=200)
        print(f"{name:32}{cost.seconds * 1e3:8.2f} ms{cost.megabytes:8.1f} MB")

    print_cost("an empty process", "true")
    print_cost("the example model", executable, "infer", EXAMPLE)
    for name, size, is_external in [
        ("1 MB inline", 1e6, False),
        ("1.5 GB inline", 1.5e9, False),
        ("5 GB external", 5e9, True),
    ]:
        with tempfile.TemporaryDirectory() as directory:
            print_cost(
                f"{LAYERS} layers, {name}", executable, "infer", write_perceptron(size, Path(directory), is_external)
            )


if __name__ == "__main__":
    main()
