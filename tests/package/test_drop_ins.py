import inspect

import numpy as np
import onnx
import onnx_ir
import onnx_ir.passes.common
import pytest
import symshape
from onnx import numpy_helper
from onnxruntime.tools import symbolic_shape_infer
from onnxruntime.transformers import shape_infer_helper
from symshape.passes import ShapeInferencePass

from support.helpers import parse_model

DOUBLED = "g (float[n] x) => (float[?] y) { a = Concat<axis = 0>(x, x)  y = Relu(a) }"
STALE = "g (float[2] x) => (float[5] y) { y = Concat<axis = 0>(x, x) }"
BROKEN = "g (float[2] a, float[3] b) => (float[?] y) { y = Add(a, b) }"


def get_output_dim(model):
    dim = model.graph.output[0].type.tensor_type.shape.dim[0]
    return dim.dim_param or dim.dim_value


@pytest.mark.parametrize(
    ("replacement", "original"),
    [
        (symshape.infer_shapes, onnx.shape_inference.infer_shapes),
        (symshape.infer_shapes_path, onnx.shape_inference.infer_shapes_path),
        (symshape.SymbolicShapeInference.infer_shapes, symbolic_shape_infer.SymbolicShapeInference.infer_shapes),
        (ShapeInferencePass, onnx_ir.passes.common.ShapeInferencePass),
        (symshape.SymbolicShapeInferenceHelper, shape_infer_helper.SymbolicShapeInferenceHelper),
        (symshape.SymbolicShapeInferenceHelper.infer, shape_infer_helper.SymbolicShapeInferenceHelper.infer),
    ],
)
def test_signatures_match_the_originals(replacement, original):
    def list_parameters(function):
        return [(each.name, each.default) for each in inspect.signature(function).parameters.values()]

    assert list_parameters(replacement) == list_parameters(original)


def test_infer_shapes_returns_a_new_model():
    model = parse_model(DOUBLED)
    assert (
        get_output_dim(symshape.infer_shapes(model))
        == get_output_dim(symshape.infer_shapes(model.SerializeToString()))
        == "2*n"
    )
    assert model == parse_model(DOUBLED)
    with pytest.raises(TypeError, match="infer_shapes_path"):
        symshape.infer_shapes("model.onnx")


def test_only_strict_mode_raises(model_file, tmp_path):
    assert get_output_dim(symshape.infer_shapes(parse_model(STALE))) == 4
    with pytest.warns(UserWarning, match="no shapes were inferred"):
        assert symshape.infer_shapes(parse_model(BROKEN)) == parse_model(BROKEN)
    with pytest.warns(UserWarning, match="no shapes were inferred"):
        symshape.infer_shapes_path(model_file(BROKEN), tmp_path / "out.onnx")
    assert onnx.load(tmp_path / "out.onnx") == parse_model(BROKEN)
    for graph in [STALE, BROKEN]:
        with pytest.raises(symshape.RejectedError):
            symshape.infer_shapes(parse_model(graph), strict_mode=True)


def test_infer_shapes_path_replaces_the_file_by_default(model_file):
    path = model_file(DOUBLED)
    symshape.infer_shapes_path(path)
    assert get_output_dim(onnx.load(path)) == "2*n"


def test_heuristic_options_have_no_effect():
    model = parse_model("g (float[n] a, float[m] b) => (float[?] y) { y = Add(a, b) }")
    inferred = symshape.SymbolicShapeInference.infer_shapes(model, auto_merge=True, guess_output_rank=True)
    assert get_output_dim(inferred) in ("broadcast(n, m)", "broadcast(m, n)")


def make_model_with_weights():
    model = parse_model("g (float[n, 256] x) => (float[?, ?] y) { a = MatMul(x, w)  y = Concat<axis = 0>(a, a) }")
    weights = np.random.default_rng(0).normal(size=(256, 256)).astype(np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    return model


def test_a_model_too_large_to_serialize_keeps_its_weights(monkeypatch):
    model = make_model_with_weights()
    monkeypatch.setattr(symshape._models, "MAX_MODEL_SIZE", 10_000)
    inferred = symshape.SymbolicShapeInference.infer_shapes(model)
    assert (get_output_dim(inferred), inferred.graph.initializer) == ("2*n", model.graph.initializer)


def test_the_pass_works_in_place_and_never_computes_weights():
    model = onnx_ir.from_proto(make_model_with_weights())
    lazy = onnx_ir.LazyTensor(pytest.fail, onnx_ir.DataType.FLOAT, onnx_ir.Shape([256, 256]))
    model.graph.initializers["w"].const_value = lazy
    assert ShapeInferencePass()(model).modified
    assert model.graph.outputs[0].shape == onnx_ir.Shape(["2*n", 256])
    assert model.graph.initializers["w"].const_value is lazy
    assert not ShapeInferencePass()(model).modified


def test_the_pass_replaces_stale_shapes_in_subgraphs():
    model = onnx_ir.from_proto(
        parse_model("""g (float[n] x, bool c) => (float[?] y) {
            y = If(c) <then_branch = t () => (float[1] p) { p = Relu(x) },
                else_branch = e () => (float[1] q) { q = Neg(x) }>
        }""")
    )
    ShapeInferencePass()(model)
    assert [graph.outputs[0].shape for graph in model.graphs()] == [onnx_ir.Shape(["n"])] * 3


def test_large_weights_and_unknown_fields_are_preserved(monkeypatch):
    model = make_model_with_weights()
    model.doc_string = model.graph.doc_string = "kept"
    unknown_field = b"\xf8\x07\x01"
    for has_unknown_fields in (False, True):
        if has_unknown_fields:
            model.MergeFromString(unknown_field)
            model.graph.MergeFromString(unknown_field)
        expected = symshape.infer_shapes(model.SerializeToString())
        with monkeypatch.context() as patch:
            patch.setattr(symshape._weights, "_LARGE_WEIGHT_ELEMENTS", 1000)
            patch.setattr(symshape._models, "MAX_MODEL_SIZE", 10_000)
            assert symshape._weights.has_large_weights(model)
            assert symshape.infer_shapes(model).SerializeToString() == expected.SerializeToString()


def test_check_type_applies_the_operators_type_constraints(model_file, tmp_path):
    mistyped = "g (int64[n] x) => (int64[?] y) { y = Sqrt(x) }"
    assert get_output_dim(symshape.infer_shapes(parse_model(mistyped))) == "n"
    with pytest.raises(onnx.shape_inference.InferenceError, match="int64"):
        symshape.infer_shapes(parse_model(mistyped), check_type=True)
    with pytest.raises(onnx.shape_inference.InferenceError, match="int64"):
        symshape.infer_shapes_path(model_file(mistyped), tmp_path / "out.onnx", check_type=True)
    assert not (tmp_path / "out.onnx").exists()
    assert get_output_dim(symshape.infer_shapes(parse_model(STALE), check_type=True)) == 4
    assert get_output_dim(symshape.infer_shapes(make_model_with_weights(), check_type=True)) == "2*n"
