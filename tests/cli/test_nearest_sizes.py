"""`infer` reports rejected sizes with the same search, and therefore the same result, as `check`."""

import pytest

from support.helpers import run_on_graph

SIX_COLUMNS = "g (float[h, w] x) => (float[k, 6] y) <int64[2] target = {-1, 6}> { y = Reshape(x, target) }"
BLOCKS = "g (float[batch, 1, h, w] x) => (float[] y) { y = SpaceToDepth<blocksize = 8>(x) }"
SHARED_DIM = """g (float[n] a, float[n] b) => (float[] y) <int64[2] target = {-1, 4}> {
  sum = Add(a, b)
  y = Reshape(sum, target)
}"""
MASK = """g (float[total, 1] mask, float[past] a, float[seq] b) => (float[1] y) {
  both = Concat<axis = 0>(a, b)
  y = MatMul(both, mask)
}"""
POSITIONS = """g (float[past] a, float[seq] b) => (float[total] y) <int64 zero = {0}, int64 one = {1},
    float[8] table = {1, 2, 3, 4, 5, 6, 7, 8}> {
  both = Concat<axis = 0>(a, b)
  length = Size(both)
  positions = Range(zero, length, one)
  y = Gather(table, positions)
}"""
SIZE_INPUT = """g (int64[2] size) => (float[] y) <float[4, 1] weights = {1, 2, 3, 4}> {
  x = ConstantOfShape(size)
  y = MatMul(x, weights)
}"""
POOL = "g (float[1, 1, n] x) => (float[] y) { y = MaxPool<kernel_shape = [8], strides = [2]>(x) }"


def get_rejected_sizes(command, graph, flags):
    process = run_on_graph(command, graph, *flags.split(), status=1)
    lines = (process.stdout + process.stderr).splitlines()
    return [line.removeprefix("symshape:").strip() for line in lines if ", which " in line]


def format_rejection(location, size, nearest):
    plural = "s" if " and " in nearest else ""
    return f"{location} is {size}, which the model does not accept. Nearest accepted size{plural}: {nearest}."


@pytest.mark.parametrize(
    ("graph", "flags", "expected"),
    [
        (SIX_COLUMNS, "--input x=7,100", ("x: axis 0", 7, "6 and 9")),
        (BLOCKS, "--input x=1,1,20,16", ("x: axis 2", 20, "16 and 24")),
        (SHARED_DIM, "--input a=10 --input b=10", ("a: axis 0", 10, "8 and 12")),
        (MASK, "--input mask=4,1 --input a=2 --input b=3", ("b: axis 0", 3, "2")),
        (POSITIONS, "--input a=5 --input b=6", ("b: axis 0", 6, "3")),
        (SIZE_INPUT, "--value size=2,5", ("size: element 1", 5, "4")),
    ],
)
def test_infer_and_check_report_the_same_size(graph, flags, expected):
    assert get_rejected_sizes("check", graph, flags) == [format_rejection(*expected)]
    assert get_rejected_sizes("infer", graph, flags) == [format_rejection(*expected)]


def test_a_size_outside_an_assumed_guard_is_reported_as_by_check():
    expected = get_rejected_sizes("check", POOL, "--input x=1,1,2")
    assert expected[0].startswith("x: axis 2 is 2, which the model does not accept. Nearest accepted size: ")
    assert get_rejected_sizes("infer", POOL, "--input x=1,1,2") == expected


def test_each_rejected_axis_gets_a_line():
    assert get_rejected_sizes("infer", BLOCKS, "--input x=1,1,20,43") == [
        format_rejection("x: axis 2", 20, "16 and 24"),
        format_rejection("x: axis 3", 43, "40 and 48"),
    ]


def test_a_size_that_the_user_left_open_is_not_reported():
    assert get_rejected_sizes("infer", BLOCKS, "--dim w=43") == [format_rejection("x: axis 3", 43, "40 and 48")]


def test_a_size_that_an_open_dim_can_satisfy_is_not_reported():
    graph = """g (float[h, w] x, float[n] z) => (float[] p, float[] q) <int64[2] target = {-1, 6}> {
      p = Reshape(x, target)
      q = Reshape(z, target)
    }"""
    assert get_rejected_sizes("infer", graph, "--dim h=7 --dim n=10") == [format_rejection("z: axis 0", 10, "6 and 12")]


def test_a_relation_with_an_open_dim_still_bounds_the_fixed_one():
    (line,) = get_rejected_sizes("infer", POSITIONS, "--dim past=20")
    assert line in [format_rejection("a: axis 0", 20, nearest) for nearest in ("7", "8")]


def test_a_rejection_that_no_fixed_size_causes_has_no_nearest_sizes():
    assert get_rejected_sizes("infer", BLOCKS, "--dim h=16 --dim w=1..7") == []


def get_first_line(command, graph, flags):
    process = run_on_graph(command, graph, *flags.split(), status=1)
    return (process.stdout + process.stderr).splitlines()[0]


@pytest.mark.parametrize("command", ["check", "infer"])
def test_a_transposition_is_suggested_if_it_gives_the_expected_sizes(command):
    assert "ransposed to [1, 1, 16, 24], " in get_first_line(command, BLOCKS, "--input x=1,16,24,1")
    assert "ransposed" not in get_first_line(command, BLOCKS, "--input x=2,16,24,3")
    assert "ransposed" not in get_first_line(command, BLOCKS, "--input x=16,1,20,16")


@pytest.mark.parametrize("command", ["check", "infer"])
def test_the_size_that_an_output_keeps_is_named_beside_the_nearest(command):
    graph = """g (float[1, 1, n] x) => (float[] y) <float[1, 1, 1] w = {1}, float[3] double = {1, 1, 2},
        float[3] quadruple = {1, 1, 4}> {
      fine = Conv<strides = [4]>(x, w)
      coarse = Conv<strides = [2]>(fine, w)
      upsampled = Resize(coarse, , double)
      sum = Add(fine, upsampled)
      y = Resize(sum, , quadruple)
    }"""
    assert get_first_line(command, graph, "--input x=1,1,18").endswith(
        "Nearest accepted sizes: 16 and 21. 21 comes back as 24, and 24 comes back unchanged."
    )


@pytest.mark.parametrize("command", ["check", "infer"])
def test_a_full_cache_is_reported_rather_than_the_mode_input(command):
    graph = """g (float[seq] x, float[past] cache, bool[1] use_cache) => (float[] y)
        <float[8] table = {0, 0, 0, 0, 0, 0, 0, 0}> {
      y = If(use_cache) <else_branch = first () => (float[] a) { a = Identity(x) },
        then_branch = cached () => (float[] b) {
          start = Shape(cache)
          length = Shape(x)
          end = Add(start, length)
          positions = Slice(table, start, end)
          b = Add(x, positions)
        }>
    }"""
    assert get_first_line(command, graph, "--input x=3 --input cache=8 --value use_cache=1").endswith(
        format_rejection("cache: axis 0", 8, "7") + " At 7, a size of 1 is broadcast; 5 needs no broadcast."
    )
