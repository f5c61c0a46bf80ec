"""Loop counters, chunked sequences and size inputs, checked against ONNX Runtime."""

import itertools
import random

import numpy as np
import onnxruntime
import pytest

from support import promise
from support.helpers import infer_json, parse_model, run_on_graph

INT64_MAX = 2**63 - 1
LENGTHS = [*range(14), 70]


def make_feeds(lengths=LENGTHS):
    return [{"x": np.ones((length, 2), np.float32)} for length in lengths]


def infer_and_verify(graph, feeds, *arguments):
    document = infer_json(graph, *arguments)
    assert promise.find_violations(parse_model(graph), document, feeds) == []
    return document


def evaluate_shape(document, tensor, feed):
    evaluator = promise.FormulaEvaluator(document, feed)
    assert evaluator.find_failed_guard() is None
    return [evaluator.evaluate(dim) for dim in evaluator.shape(tensor)]


def make_counting_loop(dtype, condition, step=1, limit=INT64_MAX):
    """Stacks one row of `x` in each iteration. `condition` computes `again` from the counter `next` and `n`."""
    code = {"int64": 7, "int32": 6, "uint8": 2}[dtype]
    return f"""g (float[rows, 2] x) => (float[] y)
        <int64 limit = {{{limit}}}, int64 zero = {{0}}, {dtype} start = {{0}}, {dtype} step = {{{step}}},
         {dtype} five = {{5}}, bool yes = {{1}}> {{
      shape = Shape(x)  count = Gather(shape, zero)  n = Cast<to={code}>(count)
      end, y = Loop(limit, yes, start) <body = b
          (int64 i, bool c, {dtype} k) => (bool again, {dtype} next, float[2] row) {{
        index = Cast<to=7>(k)  row = Gather(x, index)  next = Add(k, step)  {condition}
      }}>
    }}"""


@pytest.mark.parametrize("dtype", ["int64", "int32"])
@pytest.mark.parametrize("limit", [INT64_MAX, 2**31 - 1])
@pytest.mark.parametrize(
    ("condition", "step", "expected_count"),
    [
        ("again = Less(next, n)", 1, 13),
        ("again = Greater(n, next)", 3, 5),
        ("a = Less(next, n)  b = LessOrEqual(next, five)  again = And(a, b)", 1, 6),
        ("done = Equal(next, n)  again = Not(done)", 1, 13),
    ],
)
def test_while_loop_has_an_exact_iteration_count(dtype, limit, condition, step, expected_count):
    document = infer_and_verify(make_counting_loop(dtype, condition, step, limit), make_feeds())
    assert evaluate_shape(document, "y", make_feeds([13])[0]) == [expected_count, 2]
    assert document["unchecked"] == []


def test_narrow_counter_is_exact_only_where_it_cannot_wrap():
    graph = make_counting_loop("uint8", "wide = Cast<to=7>(next)  again = Less(wide, count)")
    assert infer_and_verify(graph, make_feeds(), "--dim", "rows=1..200").shape("y") == ["rows", 2]
    assert evaluate_shape(infer_json(graph), "y", make_feeds([13])[0]) == [None, 2]


def make_growing_loop(operands):
    return f"""g (float[n, 2] x) => (float[] y)
        <int64 limit = {{{INT64_MAX}}}, int32[1] ten = {{10}}, float[1, 2] row = {{0, 0}}, bool yes = {{1}}> {{
      y = Loop(limit, yes, x) <body = b (int64 i, bool c, float[?, 2] before) => (bool again, float[?, 2] after) {{
        after = Concat<axis=0>({operands})  rows = Shape<end=1>(after)  narrow = Cast<to=6>(rows)
        less = Less(narrow, ten)  again = Squeeze(less)
      }}>
    }}"""


def test_loop_that_appends_until_a_length_is_exact():
    document = infer_and_verify(make_growing_loop("before, row"), make_feeds())
    assert [evaluate_shape(document, "y", feed)[0] for feed in make_feeds([1, 9, 12])] == [10, 10, 13]


def test_size_without_a_formula_is_unknown_and_not_from_data():
    graph = make_growing_loop("before, before, row")
    document = infer_and_verify(graph, make_feeds())
    assert {symbol.get("unknown") for symbol in document["symbols"].values() if "node" in symbol} == {True}
    assert "by data" not in run_on_graph("infer", graph).stdout


@pytest.mark.parametrize(("source", "is_unknown"), [("Identity(x)", None), ("Sin(positions)", True)])
def test_nonzero_depends_on_data_only_if_its_input_does(source, is_unknown):
    graph = f"""g (float[n] x) => (int64[] y) {{
      shape = Shape(x)  positions = ConstantOfShape(shape)  source = {source}  y = NonZero(source) }}"""
    assert infer_json(graph)["symbols"]["u0"].get("unknown") is is_unknown


CHUNK_LOOP = """g (float[n, 2] x) => (float[] y)
    <int64 zero = {{0}}, int64 three = {{3}}, int64 four = {{4}}, int64[1] axis = {{0}}, bool yes = {{1}}> {{
  shape = Shape(x)  rows = Gather(shape, zero)  padded = Add(rows, three)  count = Div(padded, four)
  empty = {empty}
  all = Loop(count, yes, empty) <body = b (int64 i, bool c, {carried} before) => (bool again, {carried} after) {{
    offset = Mul(i, four)  start = Unsqueeze(offset, axis)  end = Add(start, four)  chunk = Slice(x, start, end, axis)
    after = {append}(before, chunk)  again = Identity(c)
  }}>
  y = {finish}(all)
}}"""


@pytest.mark.parametrize(
    ("empty", "carried", "append", "finish"),
    [
        ("SequenceEmpty<dtype=1>()", "seq(float[])", "SequenceInsert", "ConcatFromSequence<axis=0>"),
        ("Slice(x, axis, axis, axis)", "float[?, 2]", "Concat<axis=0>", "Identity"),
    ],
)
def test_loop_over_chunks_with_a_shorter_last_one_restores_the_length(empty, carried, append, finish):
    graph = CHUNK_LOOP.format(empty=empty, carried=carried, append=append, finish=finish)
    document = infer_and_verify(graph, make_feeds())
    assert (document.shape("y"), document["unchecked"]) == (["n", 2], [])


def test_split_by_a_uniform_list_gives_uniform_items():
    graph = """g (float[n, 2] x) => (float[] y) <int64 last = {-1}> {
      count = Shape<end=1>(x)  ones = ConstantOfShape<value = int64[1] {1}>(count)
      rows = SplitToSequence(x, ones)  y = SequenceAt(rows, last)  z = ConcatFromSequence<axis=1>(rows) }"""
    document = infer_and_verify(graph, make_feeds())
    assert (document.shape("y"), document.shape("z"), document["unchecked"]) == ([1, 2], [1, "2*n"], [])


def test_split_by_a_list_with_a_remainder_is_exact():
    graph = """g (float[n, 2] x) => (float[] y) <int64[1] three = {3}, int64 last = {-1}, int64 first = {0}> {
      rows = Shape<end=1>(x)  count = Div(rows, three)  rest = Mod(rows, three)  full = Expand(three, count)
      sizes = Concat<axis=0>(full, rest)  parts = SplitToSequence(x, sizes)
      y = SequenceAt(parts, last)  z = SequenceAt(parts, first) }"""
    document = infer_and_verify(graph, make_feeds())
    [feed] = make_feeds([11])
    assert (evaluate_shape(document, "y", feed), evaluate_shape(document, "z", feed)) == ([2, 2], [3, 2])
    assert document["unchecked"] == []


GRID = """g (float[n] x, int64[1, 2] grid) => (float[] y) <int64 zero = {0}> {
  sizes = Gather(grid, zero)  y = Reshape<allowzero=1>(x, sizes) }"""


def test_small_matrix_of_sizes_has_symbols():
    grids = itertools.product([-1, 1, 2, 3], repeat=2)
    feeds = [{"x": np.ones(6, np.float32), "grid": np.array([grid])} for grid in grids]
    document = infer_and_verify(GRID, feeds)
    assert document["symbols"]["grid_1"] == {"input": "grid", "element": 1}
    assert evaluate_shape(document, "y", {"x": np.ones(6), "grid": np.array([[2, 3]])}) == [2, 3]
    assert document["unchecked"] == []


@pytest.mark.parametrize("command", ["infer", "guard", "freeze", "simplify"])
def test_written_model_reads_a_matrix_of_sizes(command, tmp_path):
    run_on_graph(command, GRID, "-o", tmp_path / "out.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "out.onnx")
    [result] = session.run(None, {"x": np.ones(6, np.float32), "grid": np.array([[2, 3]])})
    assert result.shape == (2, 3)


def test_small_matrix_of_tokens_has_no_symbols():
    graph = """g (int64[1, 2] ids, float[9] table) => (int64[] y) { rows = Gather(table, ids)  y = NonZero(rows) }"""
    document = infer_json(graph)
    assert (document["guards"], document["value_ranges"]["ids"]["max"]) == ([], 8)


FLOAT_SIZE = """g (float[1] x, float[2] size) => (float[] y) <float two = {2}> {
  whole = Cast<to=7>(size)  y = Expand(x, whole)
  scaled = Mul(size, two)  doubled = Cast<to=7>(scaled)  z = Expand(x, doubled) }"""


def make_size_feed(*size):
    return {"x": np.ones(1, np.float32), "size": np.array(size, np.float32)}


def test_float_sizes_are_assumed_to_be_whole_numbers():
    document = infer_and_verify(FLOAT_SIZE, [make_size_feed(*size) for size in [(3, 4), (0, 2), (2.5, 1), (-1, 2)]])
    assert evaluate_shape(document, "z", make_size_feed(3, 4)) == [6, 8]
    assert promise.is_outside_assumptions(document, make_size_feed(2.5, 1))
    assert "[3, 4]" in run_on_graph("check", FLOAT_SIZE, "--value", "size=3,4").stdout


@pytest.mark.parametrize("command", ["infer", "guard", "freeze", "simplify"])
def test_written_model_accepts_fractional_float_sizes(command, tmp_path):
    run_on_graph(command, FLOAT_SIZE.replace("(float[] y)", "(float[] z)"), "-o", tmp_path / "out.onnx")
    [result] = onnxruntime.InferenceSession(tmp_path / "out.onnx").run(None, make_size_feed(2.5, 1))
    assert result.shape == (5, 2)


def test_float_scales_are_not_assumed_to_be_whole_numbers():
    graph = """g (float[1, 1, h, w] x, float[4] scales) => (float[] y) { y = Resize(x, "", scales) }"""
    assert not any("element" in symbol for symbol in infer_json(graph)["symbols"].values())


def make_random_loop(generator):
    """Concatenates windows of `x` while a counter passes a comparison with the length of `x`."""
    dtype, code = generator.choice([("int64", 7), ("int32", 6)])
    step = generator.choice([1, 1, 2, 3, -1, -2])
    comparison = generator.choice(["Less", "LessOrEqual"] if step > 0 else ["Greater", "GreaterOrEqual"])
    start, end = ("bound", "n") if step > 0 else ("n", "bound")
    limit = generator.choice(["limit", "limit", "count"])
    return f"""g (float[rows, 2] x) => (float[] y)
        <int64 limit = {{{generator.choice([INT64_MAX, 2**31 - 1, 3, 66])}}}, int64 zero = {{0}}, int64[1] axis = {{0}},
         {dtype} bound = {{{generator.randint(-1, 2)}}}, {dtype} step = {{{step}}}, bool yes = {{1}},
         int64[1] width = {{{generator.choice([abs(step), 1, 4])}}}> {{
      shape = Shape(x)  count = Gather(shape, zero)  n = Cast<to={code}>(count)  enter = {comparison}({start}, {end})
      last, y = Loop({limit}, {generator.choice(["yes", "enter"])}, {start}, x) <body = b
          (int64 i, bool c, {dtype} k, float[?, 2] before) => (bool again, {dtype} next, float[?, 2] after) {{
        wide = Cast<to=7>(k)  first = Unsqueeze(wide, axis)  stop = Add(first, width)
        window = Slice(x, first, stop, axis)
        after = Concat<axis=0>(before, window)  next = Add(k, step)
        again = {comparison}({generator.choice(["next", "next", "k"])}, {end})
      }}>
      wide_last = Cast<to=7>(last)  magnitude = Abs(wide_last)  length = Unsqueeze(magnitude, axis)
      z = ConstantOfShape(length)
    }}"""


@pytest.mark.parametrize("seed", range(12))
def test_random_loops_keep_the_promise(seed):
    infer_and_verify(make_random_loop(random.Random(seed)), make_feeds())
