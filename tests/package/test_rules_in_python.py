"""The `rule` decorator, and rules under plain Python."""

import math
import re

import pytest
import symshape
from symshape import Contents, rule, shapes
from symshape.shapes import wrap_axis as wrap

from support.helpers import ROOT, parse_model

Shape = list[int]
BLOCK = 4


def pad_to_block(size: int, block: int = BLOCK) -> int:
    return math.ceil(size / block) * block


def make_model(node):
    return parse_model(f"g (float[n, m] x) => (float[] y) {{ {node} }}")


def format_dims(analysis):
    return [str(dim) for dim in analysis["y"].shape]


def test_decorated_function_includes_its_dependencies():
    extra = [1]

    @rule("com.example::Pad", dtype="int8")
    def pad(x: Shape, size: Contents[Shape] | None, axis: int = -1) -> Shape:
        assert size is not None
        return shapes.broadcast([size[0], pad_to_block(x[wrap(axis, len(x))])], extra)

    assert pad([2, 5], [3]) == [3, 8]
    analysis = symshape.infer(make_model("s = Shape(x)\n y = com.example.Pad(x, s)"), rules=pad)
    assert (analysis["y"].dtype, format_dims(analysis)) == ("int8", ["n", "4*((m + 3) // 4)"])
    assert symshape.operators("example", rules=[pad]) == ["com.example::Pad"]


def test_upper_bound_gives_a_data_dependent_size():
    def compute_upper_bound(x):
        return [x[0]]

    @rule("com.example::Pick", upper=compute_upper_bound)
    def compute_lower_bound(x):
        return [0]

    assert symshape.infer(make_model("y = com.example.Pick(x)"), rules=[compute_lower_bound]).tally.data_dependent == 1


def test_misuse_raises_a_specific_error():
    @rule("com.example::Op")
    def read_file(x):
        return [len(open("sizes"))]

    with pytest.raises(symshape.UsageError, match="'open' is not a function that a rule can call"):
        symshape.infer(make_model("y = Relu(x)"), rules=read_file)
    with pytest.raises(TypeError, match="decorate it with @rule"):
        symshape.infer(make_model("y = Relu(x)"), rules=pad_to_block)


def test_the_shape_library_on_integers():
    assert shapes.broadcast([2, 1], (3,)) == [2, 3]
    assert shapes.concat([[2, 3], [2, 4]], -1) == [2, 7]
    assert shapes.conv([1, 3, 9], [8, 3, 3], strides=2, pads=[0, 1]) == [1, 8, 4]
    assert shapes.einsum("ij,jk->ki", [2, 3], [3, 4]) == [4, 2]
    assert shapes.matmul([5, 2, 3], [3]) == [5, 2]
    assert shapes.pool([3, 5], [2], 2, ceil_mode=True) == [3, 3]
    assert shapes.reduce([2, 3]) == []
    assert shapes.reshape([2, 6], [-1, 4]) == [3, 4]
    assert shapes.slice_size(10, -7, step=2) == 4
    assert shapes.transpose([2, 3], [1, 0]) == [3, 2]
    with pytest.raises(symshape.RejectedError, match="2 against 3"):
        shapes.broadcast([2], [3])


def test_the_examples_in_the_manual_run_under_python():
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "rules.md").read_text(), re.DOTALL):
        exec(example, names)
    assert names["fold"]([2, 8], 4) == [2, 2, 4]
    assert names["linear"]([2, 3], [5, 3], [5], transposed=True) == [2, 5]
