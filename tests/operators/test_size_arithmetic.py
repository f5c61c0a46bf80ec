"""Size arithmetic as exporters write it: the formulas and guards are simple, and match ONNX Runtime."""

import itertools

import numpy as np

from support.helpers import infer_json, parse_model
from support.promise import find_violations

END = 2**63 - 1


def infer_and_verify(graph, **sizes):
    """Infers a graph and compares the result with runs at every combination of the sizes given for its dims."""
    model, result = parse_model(graph), infer_json(graph)
    feeds = []
    for values in itertools.product(*sizes.values()):
        chosen = dict(zip(sizes, values, strict=True))
        shapes = {value.name: value.type.tensor_type.shape.dim for value in model.graph.input}
        feeds.append(
            {name: np.ones([chosen.get(d.dim_param, d.dim_value) for d in dims], "f") for name, dims in shapes.items()}
        )
    assert find_violations(model, result, feeds) == []
    return result


def test_slice_whose_end_subtracts_from_a_size():
    result = infer_and_verify(
        """g(float[n] x, float[m] t) => (float[?] y) <int64[1] zero = {0}, int64[1] three = {3}> {
            size = Shape(t)
            end = Sub(size, three)
            y = Slice(x, zero, end)
        }""",
        n=range(6),
        m=range(9),
    )
    assert result.shape("y") is not None
    assert result["unchecked"] == []


def test_tail_of_a_table_gives_one_limit():
    result = infer_and_verify(
        f"""g(float[n] x, float[8] table) => (float[?] z) <int64[1] rows = {{8}}, int64[1] end = {{{END}}}> {{
            size = Shape(x)
            start = Sub(rows, size)
            tail = Slice(table, start, end)
            y = Add(x, tail)
            again = Slice(table, start, end)
            z = Add(y, again)
        }}""",
        n=range(20),
    )
    assert result.shape("z") == ["n"]
    # A start of -1 takes one row, which broadcasts.
    assert result.get_conditions() == ["n <= 9"]


def test_positions_counted_from_a_mask_of_constants_are_bounded():
    result = infer_and_verify(
        """g(float[n] x, float[8] table) => (float[?] y) <int64 pad = {1}, int64 axis = {0}> {
            size = Shape(x)
            tokens = ConstantOfShape<value = int64[1] {0}>(size)
            padded = Equal(tokens, pad)
            real = Not(padded)
            mask = Cast<to = 7>(real)
            positions = CumSum(mask, axis)
            y = Gather(table, positions)
        }""",
        n=range(12),
    )
    assert result.get_conditions() == ["n <= 7"]
    assert result["unchecked"] == []


def test_power_of_one_half_gives_square_root():
    result = infer_and_verify(
        """g(float[n] x) => (float[?] y) <float half = {0.5}> {
            size = Shape(x)
            real = Cast<to = 1>(size)
            root = Pow(real, half)
            side = Cast<to = 7>(root)
            y = ConstantOfShape(side)
            whole = Pow(size, half)
            z = ConstantOfShape(whole)
        }""",
        n=[*range(18), 3678, 2047**2 - 1, 2047**2],
    )
    assert result.shape("y") == result.shape("z") == ["floor(sqrt(n))"]


def test_windows_need_each_axis_to_divide():
    result = infer_and_verify(
        """g(float[h, w] x) => (float[?, ?, ?, ?] y) <int64[1] three = {3}> {
            height = Shape<end = 1>(x)
            width = Shape<start = 1>(x)
            rows = Div(height, three)
            columns = Div(width, three)
            target = Concat<axis = 0>(rows, three, columns, three)
            y = Reshape(x, target)
        }""",
        h=range(11),
        w=range(11),
    )
    assert result.shape("y") == ["h // 3", 3, "w // 3", 3]
    assert sorted(condition[-10:] for condition in result.get_conditions()) == ["h % 3 == 0", "w % 3 == 0"]


def test_mask_must_not_broadcast_scores():
    result = infer_and_verify(
        """g(float[2, keys] scores, float[total] mask, float[keys, 3] values) => (float[?, ?] y) {
            masked = Add(scores, mask)
            y = MatMul(masked, values)
        }""",
        keys=range(4),
        total=range(4),
    )
    assert result.get_conditions() == ["keys == total or total == 1"]


def test_center_crop_formula_does_not_propagate():
    result = infer_and_verify(
        """g(float[h, w] x, float[4, 4] table) => (float[?] y)
            <int64[2] full = {4, 4}, int64[1] two = {2}, int64[1] flat = {-1}> {
            size = Shape(x)
            spare = Sub(full, size)
            start = Div(spare, two)
            end = Add(start, size)
            crop = Slice(table, start, end)
            positions = Reshape(crop, flat)
            tokens = Reshape(x, flat)
            y = Add(tokens, positions)
        }""",
        h=range(14),
        w=range(14),
    )
    assert result.shape("y") == ["h*w"]


def test_guard_on_a_broadcast_size_keeps_the_guard_of_the_broadcast():
    result = infer_and_verify(
        f"""g(float[h, w] x) => (float[?, ?] y)
            <int64[1] end = {{{END}}}, int64[1] one = {{1}}, int64[1] two = {{2}}> {{
            height = Shape<end = 1>(x)
            width = Shape<start = 1>(x)
            part = Slice(x, height, end, one, two)
            sum = Add(part, x)
            beyond = Add(width, width)
            nothing = Slice(x, beyond, end, one, two)
            y = Add(sum, nothing)
        }}""",
        h=range(6),
        w=range(6),
    )
    assert result["unchecked"] == []


def test_broadcast_on_one_side_of_a_threshold_stays_on_that_side():
    result = infer_and_verify(
        f"""g(float[h, w] x, float[4, 4] table) => (float[?, ?] y)
            <int64[1] end = {{{END}}}, int64[1] three = {{3}}> {{
            height = Shape<end = 1>(x)
            width = Shape<start = 1>(x)
            stop = Add(width, height)
            rows = Slice(table, width, stop)
            start = Sub(height, three)
            tail = Slice(x, start, end)
            y = Add(rows, tail)
        }}""",
        h=range(7),
        w=range(6),
    )
    assert result["unchecked"] == []


def test_later_requirement_simplifies_guard_on_divisor():
    result = infer_json("""
        g (float[h, w] x) => (float[] y, float[] z)
          <int64[2] halve = {2, 1}, int64[1] open = {-1}, int64[1] zero = {0}, int64[1] one = {1}> {
          size = Shape(x)  half = Div(size, halve)  rows = Slice(half, zero, one)
          target = Concat<axis=0>(rows, open)
          y = Reshape(x, target)
          last = Constant<value_int = 5>()  z = Gather(x, last)
        }""")
    assert "h >= 6" in result.get_conditions()
    assert not any(" or " in condition for condition in result.get_conditions())
