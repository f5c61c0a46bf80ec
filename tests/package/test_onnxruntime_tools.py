"""ONNX Runtime's quantizer and transformers optimizer with symshape's inference."""

import os
import re
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import symshape
from onnxruntime.quantization import quantize_dynamic

from support.helpers import EXECUTABLE, ROOT, parse_model, save_model

# The runtime's own inference cannot derive the target of this Reshape, which goes through Abs.
GRAPH = """g (float[batch, seq, 8] x, float[batch, seq, 8] skip) => (float[?, ?, ?] y)
    <float[8] gamma = {1, 1, 1, 1, 1, 1, 1, 1}, float[8] beta = {0, 0, 0, 0, 0, 0, 0, 0}> {
    shape = Shape(x)
    target = Abs(shape)
    same = Reshape(x, target)
    sum = Add(same, skip)
    normalized = LayerNormalization<epsilon = 0.00001>(sum, gamma, beta)
    projected = MatMul(normalized, w)
    y = Concat<axis = 1>(projected, projected)
}"""
RANDOM = np.random.default_rng(0)
FEED = {name: RANDOM.normal(size=(2, 3, 8)).astype(np.float32) for name in ("x", "skip")}
HIDE_SYMPY = "import sys; sys.modules['sympy'] = None"
OPTIMIZE = """
from onnxruntime.transformers.optimizer import optimize_model
{}
optimize_model("model.onnx", opt_level=0).save_model_to_file("optimized.onnx")
"""


@pytest.fixture
def model_path(tmp_path):
    model = parse_model(GRAPH)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(8, dtype=np.float32), "w"))
    return save_model(model, tmp_path / "model.onnx")


def run_script(script, directory):
    """The patch lasts for the whole process, so each script has its own."""
    environment = os.environ | {"PYTHONPATH": str(EXECUTABLE.parent / "python")}
    subprocess.run([sys.executable, "-c", f"import symshape\n{script}"], cwd=directory, env=environment, check=True)


def run_model(path):
    return onnxruntime.InferenceSession(path).run(None, FEED)[0]


def get_output_dims(path):
    return [dim.dim_param or dim.dim_value for dim in onnx.load(path).graph.output[0].type.tensor_type.shape.dim]


def list_operators(path):
    return {node.op_type for node in onnx.load(path).graph.node}


@pytest.mark.parametrize("prelude", ["", HIDE_SYMPY], ids=["sympy", "no_sympy"])
def test_documented_quantization_uses_symshape(model_path, tmp_path, prelude):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)[1]
    run_script(f"{prelude}\n{example}", tmp_path)
    assert get_output_dims(tmp_path / "prepared.onnx") == ["batch", "2*seq", 8]
    quantize_dynamic(tmp_path / "prepared.onnx", tmp_path / "quantized.onnx")
    np.testing.assert_allclose(run_model(tmp_path / "quantized.onnx"), run_model(model_path), atol=0.1)


def test_assigning_the_class_to_the_quantizer_module_does_not_raise(tmp_path):
    save_model("g (float[n] x) => (float[?] y) { y = Relu(x) }", tmp_path / "model.onnx")
    script = """from onnxruntime.quantization import shape_inference
shape_inference.SymbolicShapeInference = symshape.SymbolicShapeInference
shape_inference.quant_pre_process("model.onnx", "prepared.onnx")"""
    run_script(script, tmp_path)
    assert get_output_dims(tmp_path / "prepared.onnx") == ["n"]


def test_transformers_optimizer_uses_symshape(model_path, tmp_path):
    optimized_path = tmp_path / "optimized.onnx"
    run_script(OPTIMIZE.format(""), tmp_path)
    assert "Reshape" in list_operators(optimized_path)
    run_script(HIDE_SYMPY + OPTIMIZE.format("symshape.patch_onnxruntime()"), tmp_path)
    assert list_operators(optimized_path) == {"SkipLayerNormalization", "MatMul", "Concat"}
    np.testing.assert_allclose(run_model(optimized_path), run_model(model_path), atol=1e-4)


def test_float16_conversion_uses_symshape(model_path, tmp_path):
    script = """import onnx
from onnxruntime.transformers.onnx_model import OnnxModel
symshape.patch_onnxruntime()
model = OnnxModel(onnx.load("model.onnx"))
model.convert_float_to_float16()
model.save_model_to_file("half.onnx")"""
    run_script(f"{HIDE_SYMPY}\n{script}", tmp_path)
    dtypes = {
        value.name: value.type.tensor_type.elem_type for value in onnx.load(tmp_path / "half.onnx").graph.value_info
    }
    assert (dtypes["target"], dtypes["sum"]) == (onnx.TensorProto.INT64, onnx.TensorProto.FLOAT16)
    np.testing.assert_allclose(run_model(tmp_path / "half.onnx"), run_model(model_path), atol=0.01)


def test_helper_applies_the_axis_mapping(model_path):
    helper = symshape.SymbolicShapeInferenceHelper(onnx.load(model_path))
    assert helper.infer({"seq": 7})
    assert [helper.get_edge_shape(name) for name in ("y", "w", "absent")] == [["batch", 14, 8], [8, 8], None]
    assert helper.infer({})
    assert helper.get_edge_shape("y") == ["batch", "2*seq", 8]
    assert helper.compare_shape("same", "skip")
    assert not helper.compare_shape("same", "y")
    assert helper.known_vi_["target"].type.tensor_type.elem_type == onnx.TensorProto.INT64


def test_helper_distinguishes_unknown_dims():
    helper = symshape.SymbolicShapeInferenceHelper(
        parse_model("g (float[n] a, float[n] b) => (int64[1, ?] p, int64[1, ?] q) { p = NonZero(a)  q = NonZero(b) }")
    )
    assert helper.infer({})
    assert not helper.compare_shape("p", "q")


def test_helper_reports_an_unknown_rank():
    helper = symshape.SymbolicShapeInferenceHelper(parse_model("g (float[n] x) => (y) { y = com.example.Unknown(x) }"))
    assert not helper.infer({})
    with pytest.raises(symshape.UsageError, match="'y' is unknown"):
        helper.compare_shape("x", "y")
