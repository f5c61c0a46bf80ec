"""Sizes that a graph computes in float32: the formulas are short where that is provable, and match ONNX Runtime."""

import itertools
import random

import numpy as np
import pytest

from support.helpers import infer_json, parse_model, run_on_graph
from support.promise import FORMULA_FUNCTIONS, FormulaEvaluator, find_violations


def infer_and_verify(graph, shapes):
    """Compares the inferred shapes with runs at `shapes` of the input `x`. No assumed guard may exclude one."""
    result = infer_json(graph)
    feeds = [{"x": np.zeros(shape, "f")} for shape in shapes]
    for feed in feeds:
        guard = FormulaEvaluator(result, feed).find_failed_guard()
        assert guard is None or guard["kind"] == "required", (feed["x"].shape, guard)
    assert find_violations(parse_model(graph), result, feeds) == []
    return result


def test_a_square_in_float32_is_not_assumed_to_be_exact_at_ordinary_lengths():
    graph = """g (float[n, n] x) => (float[?] y) <float two = {2.0}> {
      length = Shape<end = 1>(x)
      real = Cast<to = 1>(length)
      square = Pow(real, two)
      target = Cast<to = 7>(square)
      y = Reshape(x, target)
    }"""
    result = infer_and_verify(graph, [(n, n) for n in (1, 7, 4096, 4097, 4098, 4099)])
    assert result.shape("y") == ["n*n"]
    assert "also     other sizes may run, through float32 rounding" in run_on_graph("infer", graph).stdout


def test_a_comparison_of_an_area_in_float32_is_exact_beyond_its_precision():
    graph = """g (float[0, h, w] x) => (float[?] y) <float[1] limit = {16777216.0}> {
      size = Shape<start = 1>(x)
      area = ReduceProd(size)
      real = Cast<to = 1>(area)
      is_large = Greater(real, limit)
      count = Cast<to = 7>(is_large)
      y = ConstantOfShape(count)
    }"""
    result = infer_and_verify(graph, [(0, 5, 5), (0, 4096, 4096), (0, 97, 172961), (0, 4096, 4097)])
    assert result["unchecked"] == []


@pytest.mark.parametrize("grid", [5, 14, 37])
def test_a_position_grid_that_is_resized_by_a_float_scale_has_the_requested_size(grid):
    graph = f"""g (float[n] x) => (float[?] y) <float[1] offset = {{0.1}}, float[1] side = {{{grid}}},
        int64[1] shape = {{{grid}}}> {{
      length = Shape(x)
      real = Cast<to = 1>(length)
      padded = Add(real, offset)
      scale = Div(padded, side)
      table = ConstantOfShape(shape)
      y = Resize(table, , scale)
    }}"""
    result = infer_and_verify(graph, [(n,) for n in (*range(1, 80), 4095, 16384, 100001, 131072)])
    assert (result.shape("y"), result["unchecked"]) == (["n"], [])


SHORTER_SIDE_SIZES = {
    "scale": "scale = Div(side, shorter)  scaled = Mul(real, scale)  resized = Cast<to = 7>(scaled)",
    "product": "product = Mul(real, side)  scaled = Div(product, shorter)  resized = Cast<to = 7>(scaled)",
    "integer": "product = Mul(size, length)  smaller = ReduceMin(size)  resized = Div(product, smaller)",
}
CROP_STARTS = {
    "floor": "start = Div(excess, two)",
    "round": "e = Cast<to = 1>(excess)  h = Mul(e, half)  r = Round(h)  start = Cast<to = 7>(r)",
}


@pytest.mark.parametrize(("resize", "crop"), list(itertools.product(SHORTER_SIDE_SIZES, CROP_STARTS)))
def test_a_center_crop_after_resizing_the_shorter_side_has_a_constant_size(resize, crop):
    graph = f"""g (float[h, w] x) => (float[?, ?] y) <float side = {{32.0}}, int64 length = {{32}}, int64 crop = {{28}},
        int64 two = {{2}}, float half = {{0.5}}> {{
      size = Shape(x)
      real = Cast<to = 1>(size)
      shorter = ReduceMin(real)
      {SHORTER_SIDE_SIZES[resize]}
      image = Resize(x, , , resized)
      excess = Sub(resized, crop)
      {CROP_STARTS[crop]}
      end = Add(start, crop)
      y = Slice(image, start, end)
    }}"""
    result = infer_and_verify(graph, itertools.product([1, 7, 41, 47, 61, 333], repeat=2))
    assert result.shape("y") == [28, 28]


def test_a_condition_with_a_variable_divisor_is_solved():
    graph = """g (float[n] x) => (float[?, ?] y) <int64[1] four = {4}, int64[1] five = {5},
        int64[1] rest = {-1}, int64[2] pads = {0, 2}> {
      length = Shape(x)
      rounded = Add(length, four)
      blocks = Div(rounded, five)
      width = Mul(blocks, five)
      padded = Pad(x, pads)
      target = Concat<axis = 0>(rest, width)
      y = Reshape(padded, target)
    }"""
    infer_and_verify(graph, [(n,) for n in range(1, 30)])
    assert "accepts  n: 5k+3\n" in run_on_graph("infer", graph).stdout


@pytest.mark.parametrize("seed", range(24))
def test_an_affine_float_formula_is_exact_at_every_size_that_it_covers(seed):
    generator = random.Random(seed)
    offset = np.float32(generator.choice([0.1, 0.01, 0.3, -0.4, 2.7]))
    divisor = np.float32(generator.choice([3, 7, 37, 0.7]))
    factor = divisor * np.float32(generator.choice([1, 1, 2, 3]))
    operator, round_array = generator.choice([("Floor", np.floor), ("Ceil", np.ceil), ("Round", np.rint)])
    result = infer_json(f"""g (float[n] x) => (float[?] y) <float offset = {{{float(offset)}}},
        float divisor = {{{float(divisor)}}}, float factor = {{{float(factor)}}}, int64 three = {{3}}> {{
      length = Shape(x)
      real = Cast<to = 1>(length)
      sum = Add(real, offset)
      quotient = Div(sum, divisor)
      product = Mul(quotient, factor)
      rounded = {operator}(product)
      integer = Cast<to = 7>(rounded)
      size = Add(integer, three)
      y = ConstantOfShape(size)
    }}""")
    (formula,), limits = result.shape("y"), result.get_conditions("assumed")
    limit = int(limits[0].removeprefix("n <= ")) if limits else 1000
    sizes = np.arange(limit + 1)
    expected = round_array((sizes.astype("f") + offset) / divisor * factor) + 3
    evaluate = eval(f"lambda n: {formula}", dict(FORMULA_FUNCTIONS))
    assert np.array_equal(evaluate(sizes) if limits else [evaluate(int(n)) for n in sizes], expected)
