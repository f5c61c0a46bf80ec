"""Declarations given as Python objects reach the engine without being formatted and parsed."""

import numpy as np
import pytest
import symshape

from support.helpers import parse_model


def make_model_with_input_name(name):
    model = parse_model("g (float[n, m] x) => (float[] y) { y = com.example.Mystery(x) }")
    model.graph.input[0].name = model.graph.node[0].input[0] = name
    return model


@pytest.mark.parametrize("name", ["a=b,c", " padded "])
def test_an_input_name_may_contain_command_line_syntax(name):
    model = make_model_with_input_name(name)
    assert symshape.infer(model, inputs={name: [2, 3]}).shape(name) == (2, 3)
    # The unknown output makes `check` infer again at the given sizes.
    assert symshape.infer(model).check({name: (2, 3)}).dims == {"n": 2, "m": 3}


@pytest.mark.parametrize("scales", [2.5, [np.float32(2.5)], np.array([2.5])])
def test_floats_are_the_contents_of_a_float_input(scales):
    model = parse_model("g (float[10] x, float[1] scales) => (float[] y) { y = Resize(x, , scales) }")
    assert symshape.infer(model, values={"scales": scales}).shape("y") == (25,)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"dims": {"n": []}}, "expected sizes after"),
        ({"dims": {"n": range(3, 3)}}, "ends before it starts"),
        ({"dims": {"n": 2**70}}, f'dims={{"n": "{2**70}"}}: '),
        ({"assume": "nothing > 1"}, "assume='nothing > 1': no dim is named"),
        ({"inputs": {"x": [2, -5]}}, "axis 1 is -5"),
        ({"values": {"x": float("nan")}}, "not a finite number"),
    ],
)
def test_an_invalid_item_is_a_usage_error(keywords, message):
    with pytest.raises(symshape.UsageError, match=message):
        symshape.infer(make_model_with_input_name("x"), **keywords)
