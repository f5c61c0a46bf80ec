"""How a model's inputs become symbols, and what the four declarations do to them."""

import keyword

import numpy as np
import onnx
import pytest

from support.helpers import get_infer_error, infer_json, parse_model
from support.promise import FORMULA_FUNCTIONS, FormulaEvaluator

IMAGE = "g (float[N, 3, H, W] x) => (float[N, 3, H, W] y) { y = Relu(x) }"
PAIR = "g (float[batch, seq] a, float[batch, seq] b) => (float[] p, float[] q) { p = Relu(a)  q = Relu(b) }"


def make_model_with_dims(*dims):
    """A Relu whose input has these dims: names, numbers or None."""
    model = parse_model("g (float[1] x) => (float[] y) { y = Relu(x) }")
    model.graph.input[0].CopyFrom(onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, dims))
    return model


def is_accepted(result, *shape):
    return FormulaEvaluator(result, {"x": np.empty(shape, np.int8)}).find_failed_guard() is None


def test_names_become_distinct_identifiers():
    names = ["p2o.Dim.0", "past + 1", "past_1", "max", "if", "u0", "d0", "3", "höhe", "高さ", "a.b", "a-b", "past + 1"]
    shape = infer_json(make_model_with_dims(*names)).shape("y")
    assert shape[:3] == ["p2o_Dim_0", "past_1_2", "past_1"]
    assert shape[-1] == shape[1]
    assert len(set(shape)) == len(names) - 1
    for name in shape:
        assert name.isidentifier() and not keyword.iskeyword(name) and name not in [*FORMULA_FUNCTIONS, "u0", "d0"]


def test_each_anonymous_dim_is_a_distinct_symbol():
    assert infer_json(make_model_with_dims("", "?", "?", "None", "-1", -1, None)).shape("y") == [
        f"x_dim{i}" for i in range(7)
    ]


@pytest.mark.parametrize(
    "shape",
    [
        "x=1,3,720,1280",
        "x=1x3x720x1280",
        "x=1X3X720X1280",
        "x=1\u00d73\u00d7720\u00d71280",
        " x = [1, 3, 720, 1280] ",
        "X=(1,3,720,1280,)\r",
    ],
)
def test_alternative_shape_syntax(shape):
    assert infer_json(IMAGE, "--input", shape).shape("y") == [1, 3, 720, 1280]


def test_input_names_fixes_or_keeps_each_dim():
    result = infer_json(IMAGE, "--input", "x=1,channels,height,-1", "--dim", "channels=1..4")
    assert result.shape("y") == [1, 3, "height", "W"]
    assert result["symbols"]["height"] == {"input": "x", "axis": 2}
    assert result.get_conditions("declared") == ["N == 1"]


def test_a_new_name_or_size_applies_to_axes_of_the_same_name():
    assert infer_json(PAIR, "--input", "a=2,tokens").shape("q") == [2, "tokens"]


def test_axes_can_be_unified_separated_and_swapped():
    assert infer_json(IMAGE, "--input", "x=N,3,side,side").shape("y") == ["N", 3, "side", "side"]
    assert infer_json(IMAGE, "--input", "x=N,3,W,H")["symbols"]["W"]["axis"] == 2
    separated = infer_json(PAIR, "--input", "a=batch,seq", "--input", "b=batch,total")
    assert (separated.shape("p"), separated.shape("q")) == (["batch", "seq"], ["batch", "total"])


def test_an_item_may_be_a_range_or_a_formula():
    result = infer_json(IMAGE, "--input", "x=1..2,3,H,max(2*H, 4)")
    assert [is_accepted(result, *shape) for shape in [(2, 3, 5, 10), (1, 3, 1, 4), (3, 3, 5, 10), (1, 3, 5, 9)]] == [
        True,
        True,
        False,
        False,
    ]


def test_several_shapes_are_an_enumeration_and_no_cross_product():
    result = infer_json(IMAGE, "--input", "x=batch,3,64,128", "--input", "x=batch,3,32,16")
    assert [is_accepted(result, 5, 3, *size) for size in [(64, 128), (32, 16), (64, 16)]] == [True, True, False]


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ("H=5", [5]),
        ("h = 2..4", [2, 3, 4]),
        ("H=2..11:4", [2, 6, 10]),
        ("H=3,8", [3, 8]),
        ("H=..1, 11..", [0, 1, 11]),
        ("H=1..W", [1, 2, 3]),
        ("H=W..3*W:2", [3, 5, 7, 9]),
        ("H=2*W", [6]),
    ],
)
def test_dim_accepts_exactly_the_declared_sizes(sizes, expected):
    result = infer_json(IMAGE, "--dim", sizes)
    assert [height for height in range(12) if is_accepted(result, 1, 3, height, 3)] == expected


def test_a_dim_can_be_referenced_by_its_name_in_the_file():
    model = make_model_with_dims("p2o.Dim.0", "seq len")
    assert infer_json(model, "--dim", "p2o.Dim.0=2", "--dim", "seq len=4").shape("y") == [2, 4]
    assert infer_json(IMAGE, "--input", "x=batch,3,?,?", "--dim", "N=7").shape("y")[0] == 7


def test_small_integer_inputs_have_element_symbols_where_they_matter():
    graph = "g (int64[2] size, int64 unused) => (float[] y) { y = ConstantOfShape(size) }"
    result = infer_json(graph)
    assert result.shape("y") == ["size_0", "size_1"]
    assert result["symbols"] == {f"size_{i}": {"input": "size", "element": i} for i in range(2)}
    assert infer_json(graph, "--value", "size=4,5").shape("y") == [4, 5]
    assert infer_json(graph, "--dim", "size_1=9").shape("y") == ["size_0", 9]


def test_a_value_fixes_the_length_of_its_input():
    result = infer_json("g (int64[n] size) => (float[] y) { y = ConstantOfShape(size) }", "--value", "size=2,3,4")
    assert (result.shape("size"), result.shape("y")) == ([3], [2, 3, 4])


def test_declared_floats_are_listed_as_trusted():
    result = infer_json(
        "g (float[10] x, float[1] scales) => (float[] y) { y = Resize(x, , scales) }", "--value", "scales=2.5"
    )
    assert result.shape("y") == [25]
    assert "scales" in result["trusted"][0]["reason"]


def test_a_default_applies_unless_its_input_is_declared():
    graph = "g (int64[1] size = {3}) => (float[] y) { y = ConstantOfShape(size) }"
    assert (infer_json(graph).shape("y"), infer_json(graph)["inputs"]) == ([3], [])
    assert infer_json(graph, "--value", "size=5").shape("y") == [5]
    assert infer_json(graph, "--input", "size=1").shape("y") == ["size"]


def test_an_unranked_input_takes_the_declared_rank():
    graph = "g (float[] x) => (float[] y) { y = Relu(x) }"
    assert infer_json(graph).shape("y") is None
    assert infer_json(graph, "--input", "x=n,2").shape("y") == ["n", 2]
    assert infer_json(graph, "--input", "x=[]").shape("y") == []


def test_the_items_of_a_sequence_input_may_differ():
    result = infer_json("g (seq(float[n, 2]) s) => (int64 y) { y = SequenceLength(s) }")
    assert result["tensors"]["s"]["item"] == {"dtype": "float32", "shape": [None, 2]}
    assert result["symbols"][result["tensors"]["s"]["length"]]["input"] == "s"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--input", "imag=1,3,4,4"], 2, "no input is named 'imag'; did you mean 'image'?"),
        (["--dim", "hieght=4"], 2, "no dim is named 'hieght'; did you mean 'height'?"),
        (["--assume", "zzz > 1"], 2, "no dim is named 'zzz'; choose from batch, height, rate"),
        (["--input", "1,3,4"], 2, "expected NAME="),
        (["--input", "image=1,,4"], 2, "missing"),
        (["--input", "image=[1,3,4"], 2, "brackets"),
        (["--input", "image=1,3,-5"], 2, "cannot be negative"),
        (["--input", "image=1,3,4.5"], 2, "--input image=1,3,4.5"),
        (["--input", "image=1,3,99999999999999999999"], 2, "--input"),
        (["--dim", "height="], 2, "expected sizes after"),
        (["--dim", "height=8-64"], 2, "write a range as 8..64"),
        (["--dim", "height=8:64"], 2, "write a range as 8..64"),
        (["--dim", "height<=64"], 2, "--assume 'height<=64'"),
        (["--dim", "height > 2"], 2, "--assume 'height > 2'"),
        (["--dim", "batch=1,height=8"], 2, "repeat --dim for each name"),
        (["--dim", "height=-1"], 2, "cannot be negative"),
        (["--dim", "height=9..3"], 2, "ends before it starts"),
        (["--dim", "height=1..9:0"], 2, "step"),
        (["--assume", "height >"], 2, "--assume 'height >'"),
        (["--assume", "height // 0 == 1"], 2, "--assume"),
        (["--value", "rate=1.5"], 2, "not a value of type int32"),
        (["--value", "rate=2.0"], 2, "the float 2 is not a value of type int32"),
        (["--value", "rate=true"], 2, "true is not a value of type int32"),
        (["--value", "rate=fast"], 2, "'fast' is not a finite number"),
        (["--value", "rate=4000000000"], 2, "not a value of type int32"),
        (["--value", "rate=1", "--value", "rate=2"], 2, "twice"),
        (["--value", "rate=1,2"], 1, "does not hold 2 elements"),
        (["--input", "image=1,3"], 1, "rank 3, not 2"),
        (["--input", "image=1,4,8"], 1, "axis 1 is 4, but the model fixes it at 3"),
        (["--input", "image=1,c,8", "--dim", "c=4"], 1, "the model fixes c at 3"),
        (["--dim", "batch=1", "--dim", "batch=2"], 1, "--dim batch=2"),
        (["--assume", "height < 0"], 1, "no input"),
    ],
)
def test_a_bad_declaration_gets_one_clear_message(arguments, status, message):
    graph = "g (float[batch, 3, height] image, int32 rate) => (float[] y) { y = Relu(image) }"
    stderr = get_infer_error(graph, *arguments, status=status)
    assert message in stderr
    assert stderr.count("\n") == 1
