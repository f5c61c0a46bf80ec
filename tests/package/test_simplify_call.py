import numpy as np
import onnx
import pytest
import symshape

from support.helpers import parse_model

GRAPH = """g (float[n, 600] x) => (float[n, 600] y) {
  shape = Shape(x)  same = Reshape(x, shape)  copy = Identity(same)  y = MatMul(copy, w)
}"""


def make_model():
    model = parse_model(GRAPH)
    for name, value in [("unused", 1), ("w", 2)]:
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.full((600, 600), value, np.float32), name))
    return model


def test_simplify_returns_a_model_proto_with_the_remaining_weights():
    model = make_model()
    result = symshape.simplify(model)
    assert [node.op_type for node in result.graph.node] == ["MatMul"]
    assert list(result.graph.initializer) == [model.graph.initializer[1]]
    assert model == make_model()


def test_simplify_takes_declarations():
    result = symshape.simplify(make_model(), dims={"n": 3})
    assert result.graph.input[0].type.tensor_type.shape.dim[0].dim_value == 3


def test_a_rewritten_model_lists_node_counts_and_checks():
    plain = symshape.infer(make_model()).simplify()
    assert (plain.node_counts, plain.checks) == ((4, 1), [])
    [check] = symshape.infer(make_model(), dims={"n": "1..8"}).simplify().checks
    assert "n <= 8" in check


def test_simplify_names_the_call_for_a_path():
    with pytest.raises(TypeError, match=r"use infer\(model\).simplify\(\)"):
        symshape.simplify("model.onnx")
