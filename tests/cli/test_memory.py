import itertools
import json
import re

import pytest

from support.helpers import run_on_graph

# Live at the Add: x, which the caller holds, and a, b and y. The weights are w, since nothing reads k.
CHAIN = """g (float[n, 4] x) => (float[n, 8] y) <float[1] w = {2}> {
  a = Concat<axis = 1>(x, x)
  k = Constant<value = float[2] {1, 2}>()
  b = Mul(a, w)
  [sum] y = Add(a, b)
}"""

# The padding that rounds n up to a multiple of 16, which is largest just after one.
PADDING = """g (uint8[n] x) => (float[p] y) <int64[1] block = {16}> {
  size = Shape(x)
  negative = Neg(size)
  missing = Mod(negative, block)
  squared = Mul(missing, missing)
  y = ConstantOfShape(squared)
}"""


def run_memory(graph, *arguments):
    return json.loads(run_on_graph("memory", graph, "--json", *arguments).stdout)


def test_fixed_sizes_give_exact_numbers():
    usage = run_memory(CHAIN, "--dim", "n=10")
    assert (usage["peak_bytes"], usage["peak_node"], usage["exact"]) == (1120, "sum", True)
    assert (usage["weight_bytes"], usage["total_bytes"]) == (4, 1124)
    assert {name: tensor["bytes"] for name, tensor in usage["tensors"].items()} == {
        "x": 160,
        "a": 320,
        "b": 320,
        "y": 320,
    }
    assert [name for name, tensor in usage["tensors"].items() if tensor["at_peak"]] == ["x", "a", "b", "y"]
    assert 'peak     1,120 bytes (1.1 KiB) at node "sum"' in run_on_graph("memory", CHAIN, "--dim", "n=10").stdout


def test_an_output_is_live_until_the_end():
    graph = "g (float[8] x) => (float[8] early, float[8] y) { early = Relu(x)  a = Exp(x)  b = Exp(a)  y = Add(a, b) }"
    assert run_memory(graph)["peak_bytes"] == 5 * 32


def test_a_range_is_bounded_at_its_largest_accepted_size():
    usage = run_memory(CHAIN, "--dim", "n=4..30:4")
    assert (usage["peak_bytes"], usage["exact"]) == (28 * 112, False)


def test_an_open_dim_has_no_bound():
    usage = run_memory(CHAIN)
    assert usage["peak_bytes"] is None
    assert "no upper bound is known for n" in usage["why_unbounded"]


@pytest.mark.parametrize(("low", "high"), [(1, 32), (20, 32), (16, 17), (5, 1000)])
def test_a_size_that_is_not_monotonic(low, high):
    def compute_peak(n):
        return n + max(8 + 4 * (-n % 16) ** 2, 16)

    usage = run_memory(PADDING, "--dim", f"n={low}..{high}")
    assert usage["peak_bytes"] == max(map(compute_peak, range(low, high + 1)))
    assert usage["tensors"]["y"]["bytes"] == max(4 * (-n % 16) ** 2 for n in range(low, high + 1))


def test_related_dims_are_not_both_taken_at_their_largest():
    graph = "g (float[m, 1] a, float[1, n] b) => (float[m, n] y) { y = MatMul(a, b) }"
    sizes = [(m, n) for m, n in itertools.product(range(41), repeat=2) if m + n <= 40]
    assert run_memory(graph, "--assume", "m + n <= 40")["peak_bytes"] == max(4 * (m + n + m * n) for m, n in sizes)


def test_an_unrelated_dim_does_not_exhaust_the_step_budget():
    graph = "g (float[batch, seq, m, 1] a, float[1, n] b) => (float[batch, seq, m, n] y) { y = MatMul(a, b) }"
    ranges = [f"--dim={name}=1..1000" for name in ("batch", "seq", "m", "n")]
    usage = run_memory(graph, *ranges, "--assume", "m * n <= 12")
    assert usage["tensors"]["y"]["bytes"] == 4 * 1000 * 1000 * 12


def test_tensors_that_differ_in_constant_factors_each_get_their_own_capacity():
    graph = """g (float[m, n] x) => (int4[m, n] y, float[m, n, 3] z) <int64[1] last = {2}> {
      y = Cast<to = 22>(x)
      a = Unsqueeze(x, last)
      z = Concat<axis = 2>(a, a, a)
    }"""
    tensors = run_memory(graph, "--assume", "m + n <= 10")["tensors"]
    assert [tensors[name]["bytes"] for name in "xyz"] == [100, 13, 300]


def test_an_enumeration_is_not_a_cross_product():
    graph = "g (float[m, n] x) => (float[m, n] y) { y = Relu(x) }"
    assert run_memory(graph, "--input", "x=2,100", "--input", "x=50,3")["peak_bytes"] == 2 * 4 * 200


def test_a_size_that_depends_on_data_is_taken_at_its_bound():
    usage = run_memory("g (float[m, n] x) => (int64[2, k] y) { y = NonZero(x) }", "--dim", "m=3", "--dim", "n=1..5")
    assert (usage["peak_bytes"], usage["exact"]) == (15 * 4 + 2 * 15 * 8, False)


def test_small_dtypes_and_sequences():
    graph = """g (float[5] x) => (int4[5] y, seq(float[5]) s) { y = Cast<to = 22>(x)  s = SequenceConstruct(x, x) }"""
    assert {name: tensor["bytes"] for name, tensor in run_memory(graph)["tensors"].items()} == {
        "x": 20,
        "y": 3,
        "s": 40,
    }


BRANCHES = """g (float[n] x, bool big) => (float[1] y) <int64[1] times = {100}> {
  y = If(CONDITION) <
    then_branch = a () => (float[1] p) { wide = Tile(x, times)  p = ReduceSum(wide) },
    else_branch = b () => (float[1] q) { q = ReduceSum(x) }>
}"""


@pytest.mark.parametrize(
    ("declaration", "expected_bytes"), [(["--value", "big=1"], 1621), (["--value", "big=0"], 21), ([], 1621)]
)
def test_the_branches_that_can_run_are_counted(declaration, expected_bytes):
    usage = run_memory(BRANCHES.replace("CONDITION", "big"), "--dim", "n=4", *declaration)
    assert (usage["peak_bytes"], usage["exact"], usage["uncounted"]) == (expected_bytes, bool(declaration), [])


def test_a_branch_counts_only_at_the_sizes_that_take_it():
    graph = BRANCHES.replace("y = If(CONDITION)", "size = Size(x)  small = Less(size, five)  y = If(small)")
    graph = graph.replace("<int64[1] times", "<int64 five = {5}, int64[1] times")
    assert run_memory(graph, "--dim", "n=1..100")["peak_bytes"] == 16 + 1 + 1 + 1600 + 4


def test_a_branch_that_depends_on_data_gives_a_bound():
    graph = BRANCHES.replace("y = If(CONDITION)", "s = ReduceSum(x)  c = Cast<to = 9>(s)  y = If(c)")
    usage = run_memory(graph, "--dim", "n=4")
    assert (usage["peak_bytes"], usage["exact"]) == (16 + 1 + 1 + 1600 + 4, False)


def test_each_call_of_a_function_is_counted_at_its_own_sizes():
    graph = """<ir_version: 10, opset_import: ["" : 21, "local" : 1]>
    g (float[2] a, float[50] b) => (float[1] p, float[1] q, float[1] r) {
      [first] p = local.Widen(a)  [second] q = local.Widen(b)  [third] r = local.Widen(b)
    }
    <domain: "local", opset_import: ["" : 21]>
    Widen (x) => (y) { times = Constant<value = int64[1] {10}>()  wide = Tile(x, times)  y = ReduceSum(wide) }"""
    usage = run_memory(graph)
    assert [usage["tensors"][f"{call}/wide"]["bytes"] for call in ("first", "second", "third")] == [80, 2000, 2000]
    assert (usage["peak_bytes"], usage["weight_bytes"]) == (208 + 8 + 2000 + 4, 8)


@pytest.mark.parametrize(("count", "largest"), [("3", 3), ("1000", 1000), ("1..500", 500)])
def test_a_tensor_that_grows_in_a_loop_is_counted_at_its_largest(count, largest):
    graph = """g (float[1] x, int64 count) => (float[?] y) <int64[1] times = {100}, bool go = {1}> {
      y = Loop(count, go, x) <body = b (int64 i, bool c, float[?] state) => (bool d, float[?] next) {
        d = Identity(c)  next = Concat<axis = 0>(state, x)  wide = Tile(next, times)
      }>
    }"""
    usage = run_memory(graph, "--dim", f"count={count}")
    assert usage["tensors"]["wide"]["bytes"] == 400 * (largest + 1)
    # The inputs, the body's inputs, and its results.
    assert usage["peak_bytes"] == 12 + (9 + 4 * largest) + (1 + 404 * (largest + 1))


def test_a_subgraph_that_cannot_be_analysed_leaves_no_bound():
    graph = """g (float[n] x) => (float[n] y) {
      [call] y = com.example.Run(x) <body = b (float[n] a) => (float[n] r) { r = Relu(a) }>
    }"""
    usage = run_memory(graph, "--dim", "n=4")
    assert (usage["total_bytes"], usage["uncounted"]) == (None, ["call"])
    assert '"call"' in run_on_graph("memory", graph, "--budget", "1GiB", status=1).stderr


def test_a_size_from_data_can_be_bounded():
    graph = """g (float[n] x) => (float[?] y) {
      total = ReduceSum(x)  [length] size = Cast<to = 7>(total)  y = ConstantOfShape(size)
    }"""
    name = re.search(r"--dim (u\d+)=", run_memory(graph, "--dim", "n=2")["why_unbounded"])[1]
    assert run_memory(graph, "--dim", "n=2", "--dim", f"{name}=0..100")["peak_bytes"] == 8 + 8 + 400
    assert run_memory(graph, "--dim", f"{name}=..10*n", "--budget", "4408")["largest"] == 100
    assert "named 'u99'" in run_on_graph("memory", graph, "--dim", "u99=5", status=2).stderr
    assert "upper bound" in run_on_graph("memory", graph, "--dim", f"{name}=5..", status=2).stderr


def test_weights_include_constant_nodes_and_subgraphs():
    graph = """g (float[2] x, bool c) => (float[2] y) <float16[3] unused = {1, 2, 3}, float[2] shared = {1, 2}> {
      y = If(c) <
        then_branch = a () => (float[2] p) <float[2] inner = {3, 4}> { p = Sum(x, shared, inner) },
        else_branch = b () => (float[2] q) { k = Constant<value_floats = [5.0]>()  q = Sum(x, shared, k) }>
    }"""
    assert run_memory(graph)["weight_bytes"] == 8 + 8 + 4


def test_an_unknown_shape_leaves_no_bound():
    usage = run_memory("g (float[4] x) => (float[] y) { y = com.example.Mystery(x) }")
    assert usage["peak_bytes"] is None
    assert '"y"' in usage["why_unbounded"]


@pytest.mark.parametrize(
    ("budget", "largest"),
    [("1124", 10), ("1123B", 9), ("11,204 bytes", 100), ("1 KiB", 9), ("1.5mb", 13392), ("512MiB", 4793490)],
)
def test_a_budget_finds_the_largest_size(budget, largest):
    usage = run_memory(CHAIN, "--budget", budget)
    assert (usage["dim"], usage["largest"], usage["total_bytes"]) == ("n", largest, 112 * largest + 4)


def test_a_budget_considers_only_accepted_sizes():
    assert run_memory(CHAIN, "--dim", "n=7..:7", "--budget", "2kB")["largest"] == 14
    assert run_memory(CHAIN, "--dim", "n=1..5", "--budget", "1GiB")["largest"] == 5
    assert run_memory(PADDING, "--dim", "n=1..40", "--budget", "60")["largest"] == 32


def test_a_budget_counts_data_dependent_sizes_at_their_bound():
    assert run_memory("g (float[n] x) => (int64[1, k] y) { y = NonZero(x) }", "--budget", "1200")["largest"] == 100


def test_infeasible_and_malformed_budgets():
    assert (
        "at n = 3 the peak is 336 bytes, and the weights take 4"
        in run_on_graph("memory", CHAIN, "--dim", "n=3..", "--budget", "100", status=1).stderr
    )
    assert "every size is fixed" in run_on_graph("memory", CHAIN, "--dim", "n=3", "--budget", "1MiB", status=2).stderr
    two = "g (float[m, n] x) => (float[m, n] y) { y = Relu(x) }"
    assert "all but one of m, n" in run_on_graph("memory", two, "--budget", "1MiB", status=2).stderr
    for budget in ("512M", "lots", "nan", "1e30"):
        assert budget in run_on_graph("memory", CHAIN, "--budget", budget, status=2).stderr
