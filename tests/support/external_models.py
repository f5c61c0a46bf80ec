"""Models with external data, and directory layouts for them."""

import hashlib
import os

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from support.helpers import parse_model, save_model
from support.runtime import RuntimeSessions

WEIGHT_COUNT = 300


def make_external_tensor(name, location, element_count=WEIGHT_COUNT):
    tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=[element_count])
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=location)
    return tensor


def write_weights(path, weight, element_count=WEIGHT_COUNT):
    np.full(element_count, weight, np.float32).tofile(path)


def save_external_model(directory, weight=7, element_count=WEIGHT_COUNT):
    """Saves `model.onnx`, which adds `weight` to its input, and its data file `weights`."""
    directory.mkdir(parents=True, exist_ok=True)
    model = parse_model("g (float[1] x) => (float[?] y) { y = Add(x, w) }")
    model.doc_string = str(weight)
    model.graph.initializer.append(make_external_tensor("w", "weights", element_count))
    write_weights(directory / "weights", weight, element_count)
    return save_model(model, directory / "model.onnx")


def save_cached_model(cache_directory):
    """Saves the same model as a Hugging Face cache does: a snapshot of symbolic links to blobs."""
    blobs, snapshot = cache_directory / "blobs", cache_directory / "snapshots" / "main"
    snapshot.mkdir(parents=True)
    for file in [save_external_model(blobs), blobs / "weights"]:
        blob = file.rename(blobs / hashlib.sha256(file.read_bytes()).hexdigest())
        (snapshot / file.name).symlink_to(os.path.relpath(blob, snapshot))
    return snapshot / "model.onnx"


def read_files(directory):
    return {file: file.read_bytes() for file in directory.rglob("*") if file.is_file()}


def assert_has_weight(path, expected_weight=7):
    """ONNX and ONNX Runtime validate locations differently, so both must load the weights."""
    onnx.checker.check_model(path)
    [weights] = [tensor for tensor in onnx.load(path).graph.initializer if tensor.name == "w"]
    assert set(np.unique(numpy_helper.to_array(weights))) == {expected_weight}
    [result] = RuntimeSessions(path).sessions[0].run(None, {"x": np.zeros(1, np.float32)})
    assert set(np.unique(result)) == {expected_weight}
