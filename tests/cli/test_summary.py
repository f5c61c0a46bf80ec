"""The summary leads with the sizes that a model was built for, and stays short."""

import itertools
import re

import onnx.helper
import pytest

from support.helpers import infer_json, parse_model, run_on_graph
from support.promise import FORMULA_FUNCTIONS

# Adds rows `past..past + seq` of a table of 16 positions to the new tokens, and appends them to the cache.
CACHED_STEP = """
    start = Shape(cache)
    length = Shape(x)
    end = Add(start, length)
    positions = Slice(table, start, end)
    embedded = Add(x, positions)
    appended = Concat<axis = 0>(cache, embedded)"""
TABLE = "<float[16] table = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}, int64[1] zero = {0}>"
DECODER = f"g (float[seq] x, float[past] cache) => (float[?] embedded, float[?] appended) {TABLE} {{ {CACHED_STEP} }}"
MERGED_DECODER = f"""g (float[seq] x, float[past] cache, bool[1] use_cache) => (float[?] y, float[?] present) {TABLE} {{
  y, present = If(use_cache) <
    then_branch = cached () => (float[?] embedded, float[?] appended) {{ {CACHED_STEP} }},
    else_branch = first () => (float[?] a, float[?] b) {{
      count = Shape(x)
      rows = Slice(table, zero, count)
      a = Add(x, rows)
      b = Identity(a)
    }}>
}}"""


def get_summary(graph, *flags):
    return run_on_graph("infer", graph, *flags).stdout


def test_a_clamped_slice_becomes_a_limit_and_the_json_stays_exact():
    assert get_summary(DECODER).splitlines()[2:6] == [
        "outputs  embedded  float32[seq]",
        "         appended  float32[past + seq]",
        "accepts  past + seq <= 16",
        "also     other sizes may run, through clamping a slice (see --all)",
    ]
    assert "broadcast(" in infer_json(DECODER).shape("embedded")[0]
    assert "broadcast(" in get_summary(DECODER, "--all")


def test_the_regular_shapes_equal_the_exact_ones_on_the_regular_domain():
    summary, document = get_summary(DECODER), infer_json(DECODER)
    condition = re.search(r"accepts  (.*)", summary)[1]
    shown = re.search(r"appended  float32\[(.*)\]", summary)[1]
    regular_count = 0
    for seq, past in itertools.product(range(20), repeat=2):
        sizes = {"seq": seq, "past": past, **FORMULA_FUNCTIONS}
        if eval(condition, sizes):
            regular_count += 1
            assert all(eval(guard, sizes) for guard in document.get_conditions())
            assert eval(shown, sizes) == eval(document.shape("appended")[0], sizes)
    assert regular_count == 17 * 18 // 2


def test_a_mode_input_splits_the_summary_once():
    summary = get_summary(MERGED_DECODER)
    assert summary[summary.index("outputs") : summary.index("2 of 2")] == (
        "outputs  y          float32[seq]\n"
        "when use_cache == 0:\n"
        "  outputs  present  float32[seq]\n"
        "  accepts  seq: 0..16\n"
        "when use_cache == 1:\n"
        "  outputs  present  float32[past + seq]\n"
        "  accepts  past + seq <= 16\n"
        "  also     other sizes may run, through clamping a slice (see --all)\n"
    )


def test_the_guards_of_one_mode_do_not_make_the_other_irregular():
    graph = MERGED_DECODER.replace("appended = Concat<axis = 0>(cache, embedded)", "appended = Add(cache, embedded)")
    first_mode = get_summary(graph).split("when ")[1]
    assert "seq: 0..16" in first_mode
    assert "also" not in first_mode


def test_a_declared_mode_needs_no_split():
    summary = get_summary(MERGED_DECODER, "--value", "use_cache=1")
    assert "when" not in summary
    assert "declared use_cache == 1\naccepts  past + seq <= 16\n" in summary


def test_a_value_that_is_used_as_a_size_is_not_a_mode():
    summary = get_summary("g (int64[2] size) => (float[?, ?] y) { y = ConstantOfShape(size) }")
    assert "float32[size[0], size[1]]" in summary
    assert "when" not in summary


def test_sizes_that_run_only_through_a_broadcast_are_listed_apart():
    summary = get_summary("g (float[n] x, float[3] bias) => (float[?] y) { y = Add(x, bias) }")
    assert "accepts  n: 3\nalso     runs at n: 1, through broadcasting a size of 1 (see --all)\n" in summary


def test_a_broadcast_that_every_nonempty_input_needs_is_regular():
    graph = """g (float[seq] x, float[past] cache) => (float[?] y) {
      keys = Concat<axis = 0>(cache, x)
      y = Add(keys, x)
    }"""
    summary = get_summary(graph)
    assert "also" not in summary
    assert "seq == 1" in summary


def test_a_broadcast_in_one_branch_does_not_restrict_the_other():
    graph = """g (float[m] a, float[n] b, float[k] c) => (float[?] y) <int64 limit = {8}> {
      length = Size(c)
      is_long = Greater(length, limit)
      y = If(is_long) <then_branch = t () => (float[?] s) { sum = Add(a, b)  s = Identity(c) },
                       else_branch = e () => (float[?] i) { i = Identity(c) }>
    }"""
    assert re.search(r"accepts  k <= 8 or ", get_summary(graph))


def test_sizes_that_never_run_are_dropped():
    graph = """g (float[h, w] x) => (float[?, ?, ?, ?] y) <int64[2] window = {4, 4}, int64[4] order = {0, 2, 1, 3}> {
      size = Shape(x)
      counts = Div(size, window)
      parts = Concat<axis = 0>(counts, window)
      target = Gather(parts, order)
      y = Reshape(x, target)
    }"""
    summary = get_summary(graph)
    assert "accepts  h: multiples of 4\n         w: multiples of 4\n" in summary


def test_dims_have_the_names_that_the_file_gives_them():
    model = parse_model("g (float[a, b] x) => (float[?, ?] y) { y = Concat<axis = 1>(x, x) }")
    model.graph.input[0].CopyFrom(onnx.helper.make_tensor_value_info("x", 1, ["p2o.Dim.0", "frames / 2"]))
    assert 'float32[p2o.Dim.0, 2*"frames / 2"]' in get_summary(model)
    assert infer_json(model).shape("y") == ["p2o_Dim_0", "2*frames_2"]
    assert "float32[p2o.Dim.0, 2*length]" in get_summary(model, "--input", "x=?,length")


def test_a_dim_that_the_inputs_show_as_another_size_is_not_mentioned():
    graph = "g (float[n, k] a, float[m, 4] b, float[8, 2] w) => (float[?, ?] y, float[?, ?] z) {"
    summary = get_summary(graph + "y = Concat<axis = 1>(a, b)  z = MatMul(a, w) }")
    assert re.search(r"a +float32\[(.), 8\]\n +b +float32\[\1, 4\]", summary)
    assert "accepts" not in summary


def test_a_data_dependent_size_in_a_note_is_defined():
    graph = """g (float[n] x, float[5] w) => (float y) {
      found = NonZero(x)
      values = Cast<to = 1>(found)
      product = MatMul(values, w)
      y = ReduceSum<keepdims = 0>(product)
    }"""
    summary = get_summary(graph)
    assert "needs u0 == 5" in summary
    assert re.search(r"sizes    u0 is 0\.\.n, from NonZero", summary)


def test_repeated_notes_and_outputs_share_a_line():
    outputs = ", ".join(f"float[n] y{i}" for i in range(30))
    nodes = " ".join(f"[odd{i}] z{i} = com.example.Mystery(x)  y{i} = Relu(x)" for i in range(30))
    graph = f"g (float[n] x) => ({outputs}) {{ {nodes} }}"
    assert 'lost at  com.example::Mystery "odd0" and 29 more: there is no rule' in get_summary(graph)
    assert "  y* (30)  float32[3]\n" in run_on_graph("check", graph, "--input", "x=3").stdout


def test_many_wrong_stored_types_are_counted():
    stored = ", ".join(f"float[7] y{i}" for i in range(9))
    nodes = " ".join(f"y{i} = Relu(x)" for i in range(9))
    lines = get_summary(f"g (float[n] x) => ({stored}) {{ {nodes} }}").splitlines()
    assert lines[-2].startswith("wrong in the file 9 stored types do not hold for every accepted input")
    assert lines[-1].endswith("y0 is declared as float32[7] but is float32[n]")


@pytest.mark.parametrize("name_length", [30, 90])
def test_long_lines_are_wrapped(name_length):
    dims = ", ".join(letter * name_length for letter in "abcd")
    summary = get_summary(f"g (float[{dims}] x) => (float[?, ?] {'y' * 400}) {{ {'y' * 400} = Flatten(x) }}")
    assert max(map(len, summary.splitlines())) <= 160
    assert len(summary.splitlines()) < 12


def test_an_error_abbreviates_long_types():
    dims = ", ".join(letter * 90 for letter in "abcdefgh")
    graph = f"g (float[{dims}, 2] x, float[{dims}, 3] w) => (float[] y) {{ y = Add(x, w) }}"
    message = run_on_graph("infer", graph, status=1).stderr
    assert "would have to broadcast 2 against 3" in message
    assert len(message) < 320


def test_a_float_formula_is_shown_without_its_rounding():
    graph = "g (float[n] x) => (float[?] y) <float[1] scale = {0.7}> { y = Resize(x, , scale) }"
    assert "float32[floor(n*0.7)]\nfloats   each step is rounded to float32" in get_summary(graph)
    assert "float32[floor(f32(f32(n)*0.699999988079071))]" in get_summary(graph, "--all")


def test_a_target_size_that_is_a_quotient_is_regular_where_it_is_not_zero():
    graph = """g (float[a, b, c] x, int64[2] grid) => (float[?, ?, ?] y) <int64 two = {2}, int64[1] rest = {-1}> {
      halves = Div(grid, two)
      target = Concat<axis = 0>(halves, rest)
      y = Reshape(x, target)
    }"""
    summary = get_summary(graph, "--dim", "grid_0=0..", "--dim", "grid_1=0..")
    assert re.search(r"outputs  y +float32\[grid\[0\] // 2, grid\[1\] // 2, ", summary)
    assert "a 0 that Reshape copies" in summary


def test_a_float_input_that_holds_sizes_is_assumed_to_be_whole():
    graph = "g (float[2] size) => (float[?, ?] y) { shape = Cast<to = 7>(size)  y = ConstantOfShape(shape) }"
    assert "size[1] is a whole number" in get_summary(graph)


def test_conditions_on_float_formulas_of_data_share_a_line():
    graph = """g (float[n] x) => (float[?, ?] y) <float[2] scales = {1, 2}> {
      indices = NonZero(x)
      found = Cast<to = 1>(indices)
      resized = Resize(found, , scales)
      doubled = Concat<axis = 1>(found, found)
      y = Add(resized, doubled)
    }"""
    assert "needs a size that is computed from data in float32 to fit" in get_summary(graph)
    assert "f32(" in get_summary(graph, "--all")
