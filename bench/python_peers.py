"""Times the Python drop-ins beside the calls that they replace, on every model in a directory."""

import argparse
import contextlib
import copy
import logging
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnx_ir
import symshape
from onnx_shape_inference import infer_symbolic_shapes
from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference
from timing import find_models, measure_best_time


def time_onnx(model: onnx.ModelProto) -> float:
    return measure_best_time(partial(onnx.shape_inference.infer_shapes, model, data_prop=True), 7)


def inline_vectors(model: onnx.ModelProto) -> onnx.ModelProto:
    """ONNX Runtime's inference reads biases, so external ones are replaced by zeros."""
    model = copy.deepcopy(model)
    for tensor in model.graph.initializer:
        if tensor.external_data and len(tensor.dims) <= 1:
            zeros = np.zeros(tuple(tensor.dims), onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type))
            tensor.CopyFrom(onnx.numpy_helper.from_array(zeros, tensor.name))
    return model


def time_onnxruntime(model: onnx.ModelProto) -> float:
    return measure_best_time(partial(SymbolicShapeInference.infer_shapes, inline_vectors(model), auto_merge=True), 1)


def time_onnx_shape_inference(model: onnx.ModelProto) -> float:
    """The conversion to `onnx_ir` is not counted."""
    converted = onnx_ir.from_proto(model)
    return measure_best_time(partial(infer_symbolic_shapes, converted), 1)


PEERS: dict[str, Callable[[onnx.ModelProto], float]] = {
    "onnx": time_onnx,
    "onnxruntime": time_onnxruntime,
    "onnx-shape-inference": time_onnx_shape_inference,
}


def time_import() -> float:
    script = "import time; start = time.process_time(); import symshape; print(time.process_time() - start)"
    return min(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(10))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    arguments = parser.parse_args()
    logging.disable()
    warnings.simplefilter("ignore")
    print(f"import symshape: {time_import() * 1e3:.1f} ms")

    models = [onnx.load(file, load_external_data=False) for file in find_models(arguments.directory).values()]
    times: dict[str, list[tuple[float, float]]] = {peer: [] for peer in arguments.peers}
    # ONNX Runtime's inference leaves files in the working directory when it fails.
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.chdir(temporary_directory)
        for model in models:
            symshape_time = measure_best_time(partial(symshape.infer_shapes, model), 7)
            for peer, pairs in times.items():
                with contextlib.suppress(Exception):
                    pairs.append((PEERS[peer](model), symshape_time))

    print(f"{'summed over the models that it finishes':40}{'models':>8}{'its ms':>12}{'symshape ms':>14}{'times':>8}")
    for peer, pairs in times.items():
        peer_time, symshape_time = map(sum, zip(*pairs, strict=True)) if pairs else (0, float("nan"))
        print(
            f"{peer:40}{len(pairs):8}{peer_time * 1e3:12.1f}{symshape_time * 1e3:14.1f}{peer_time / symshape_time:8.1f}"
        )


if __name__ == "__main__":
    main()
