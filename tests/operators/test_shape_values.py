"""Value propagation from tensor elements to dims, and the resulting guards."""

import pytest

from support.helpers import get_infer_error, infer_json


def test_five_stride_two_convolutions_are_one_quotient():
    layers = "".join(f"x{i + 1} = Conv<strides=[2], pads=[1, 1]>(x{i}, w) " for i in range(5))
    result = infer_json(f"g (float[batch, 1, height] x0, float[1, 1, 3] w) => (float[] x5) {{ {layers} }}")
    assert result.shape("x5") == ["batch", 1, "(height + 31) // 32"]
    assert result.get_conditions() == ["height >= 1"]


def test_shape_arithmetic_reaches_a_reshape():
    result = infer_json("""
        g (float[batch, seq, 8] x) => (float[] y) <int64[1] zero = {0}, int64[1] one = {1}, int64[1] rest = {-1}> {
          s = Shape(x)  b = Gather(s, zero)  n = Gather(s, one)  rows = Mul(b, n)
          target = Concat<axis=0>(rows, rest)  y = Reshape(x, target)
        }""")
    assert result.shape("y") == ["batch*seq", 8]
    assert result["unchecked"] == []


def test_expand_takes_the_shape_of_another_tensor():
    result = infer_json("g (float[3, 1, 2] x, float[1, 4, 2] y) => (float[] z) { s = Shape(y)  z = Expand(x, s) }")
    assert result.shape("z") == [3, 4, 2]


def test_expand_has_a_rank_when_only_the_length_of_its_operand_is_known():
    result = infer_json("g (float[3, 1, 2] x, float[4] v) => (float[] z) { s = Cast<to=7>(v)  z = Expand(x, s) }")
    shape = result.shape("z")
    assert (len(shape), shape[1], shape[3]) == (4, 3, 2)


@pytest.mark.parametrize(
    ("a", "b", "shape", "guards"),
    [
        ("2, 3", "2, n", [2, 3], ["n == 1 or n == 3"]),
        ("n", "m", ["broadcast(m, n)"], ["m == n or n == 1 or m == 1"]),
        ("n, 1", "m", ["n", "m"], []),
    ],
)
def test_broadcasting_is_exact(a, b, shape, guards):
    result = infer_json(f"g (float[{a}] a, float[{b}] b) => (float[] y) {{ y = Add(a, b) }}")
    assert (result.shape("y"), result.get_conditions()) == (shape, guards)


def test_later_equality_simplifies_broadcast():
    result = infer_json("""
        g (float[n, 1] a, float[m, 1] b) => (float[] y, float[] z) { y = Add(a, b)  z = Concat<axis=1>(a, b) }""")
    assert result.shape("y") == ["n", 1]
    assert result.get_conditions() == ["m == n"]


def test_a_range_that_indexes_a_table_limits_the_length():
    result = infer_json("""
        g (float[seq] x, float[512, 4] table) => (float[] y) <int64 zero = {0}, int64 one = {1}> {
          n = Size(x)  positions = Range(zero, n, one)  y = Gather(table, positions)
        }""")
    assert result.get_conditions() == ["seq <= 512"]
    assert result["unchecked"] == []


def test_a_limit_in_a_clamped_slice_is_stated_once():
    result = infer_json("""
        g (float[seq] x, float[128] table) => (float[] z) <int64[1] zero = {0}> {
          n = Shape(x)  part = Slice(table, zero, n)  y = Add(x, part)  z = Mul(y, part)
        }""")
    assert result.get_conditions() == ["seq <= 128"]
    assert result.shape("part") == ["seq"]


def test_indices_from_an_input_give_a_value_range_and_no_guard():
    result = infer_json("g (int64[seq] ids, float[512, 4] table) => (float[] y) { y = Gather(table, ids) }")
    assert result["guards"] == []
    assert result["value_ranges"] == {"ids": {"min": -512, "max": 511, "node": "Gather_0"}}


def test_empty_cache_is_not_excluded_by_assumption():
    result = infer_json("""
        g (float[seq, 4] x, float[n, 4] kept) => (float[] y, float[] all) <int64[2] pair = {2, 2}> {
          s = Shape<end=1>(kept)  target = Concat<axis=0>(pair, s)  y = Reshape(kept, target)
          all = Concat<axis=0>(kept, x)
        }""")
    assert result.shape("all") == ["n + seq", 4]
    assert result.get_conditions("assumed") == []


FLOAT_SIZE = """
    g (float[n] x) => (float[] y) <float[1] k = {{{constant}}}> {{
      s = Shape(x)  f = Cast<to=1>(s)  scaled = {op}(f, k)  whole = Ceil(scaled)  size = Cast<to=7>(whole)
      y = ConstantOfShape(size)
    }}"""


def test_float_arithmetic_becomes_integer_formula_below_precision_limit():
    result = infer_json(FLOAT_SIZE.format(op="Div", constant=3))
    assert result.shape("y") == ["(n + 2) // 3"]
    assert result.get_conditions("assumed") == ["n <= 16777216"]


def test_inexact_float_arithmetic_keeps_float_formula():
    result = infer_json(FLOAT_SIZE.format(op="Mul", constant=0.7))
    assert "f32(" in result.shape("y")[0]


def test_halves_taken_by_slicing_are_equal_to_halves_by_division():
    result = infer_json("""
        g (float[n] x) => (float[] even) <int64[1] zero = {0}, int64[1] two = {2}> {
          s = Shape(x)  half = Div(s, two)  rest = Sub(s, half)  even = ConstantOfShape(rest)
        }""")
    assert result.shape("even") == ["(n + 1) // 2"]


def test_guards_on_one_size_merge():
    result = infer_json("""
        g (float[n] x) => (float[] a, float[] b) <int64[2] fours = {-1, 4}, int64[2] sixes = {-1, 6}> {
          a = Reshape(x, fours)  b = Reshape(x, sixes)
        }""")
    assert result.get_conditions() == ["n % 12 == 0"]


def test_a_model_that_no_input_can_run_names_the_node():
    message = get_infer_error("""
        g (float[n] x, float[3] a, float[5] b) => (float[] z) {
          y = Concat<axis=0>(x, a)  p = Add(y, a)  z = Add(y, b)
        }""")
    assert "no input can run" in message
    assert 'Add "Add_2"' in message
    assert "3 against 5" in message


def test_an_assumption_cannot_prove_that_no_input_runs():
    result = infer_json("""
        g (float[0, n] x) => (float[] y) {
          s = Shape<start=1>(x)  square = Concat<axis=0>(s, s)  y = Reshape(x, square)
        }""")
    assert result.get_conditions("assumed") == []
    assert result.get_conditions() == ["n == 0"]


def test_operator_without_rule_affects_only_its_consumers():
    result = infer_json("""
        g (float[n, 4] x) => (float[] y, float[] z) <float[a, 7] m> {
          m = com.example.Mystery(x)  y = Relu(m)  z = Relu(x)
        }""")
    assert result.shape("z") == ["n", 4]
    assert [result["symbols"][dim]["node"] for dim in result.shape("y")] == ["Mystery_0", "Mystery_0"]
    assert [entry["node"] for entry in result["trusted"]] == ["Mystery_0"]


def test_a_check_on_a_size_from_data_is_listed_with_its_condition():
    result = infer_json("""
        g (float[2, n] x, bool[n] keep, float[3] bias) => (float[] y) {
          kept = Compress<axis=1>(x, keep)  y = Add(kept, bias)
        }""")
    assert result.shape("y") == [2, 3]
    assert result["guards"] == []
    assert "u0 == 1 or u0 == 3" in [entry.get("condition") for entry in result["unchecked"]]


def test_one_mask_gives_one_size():
    result = infer_json("g (bool[n] m) => (int64[] y) { a = NonZero(m)  b = NonZero(m)  y = Add(a, b) }")
    assert result.shape("y") == [1, "u0"]
    assert result["unchecked"] == []


def test_a_thousand_residual_broadcasts_stay_exact_with_one_guard_each():
    count = 1000
    inputs = "".join(f", float[n{i}] s{i}" for i in range(count))
    blocks = "".join(f"m{i} = Mul(x{i}, s{i})  x{i + 1} = Add(x{i}, m{i}) " for i in range(count))
    result = infer_json(f"g (float[n] x0{inputs}) => (float[] x{count}) {{ {blocks} }}", "--strict")
    assert len(result["guards"]) == count


def test_a_guard_on_a_size_scaled_in_floats_is_solved():
    graph = FLOAT_SIZE.format(op="Mul", constant=0.7).replace("y = ConstantOfShape(size)", "y = Gather(table, size)")
    result = infer_json(graph.replace("float[n] x", "float[n] x, float[8] table"))
    assert result.get_conditions() == ["n <= 10"]


def test_size_divided_by_its_exact_quotient_is_constant():
    result = infer_json("""
        g (float[n] x) => (float[] y) <int64[1] four = {4}, int64[1] rest = {-1}> {
          s = Shape(x)  quarter = Div(s, four)  exact = Concat<axis=0>(quarter, four)  z = Reshape(x, exact)
          loose = Concat<axis=0>(quarter, rest)  y = Reshape(x, loose)
        }""")
    assert result.shape("y") == ["n // 4", 4]
