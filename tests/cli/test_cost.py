"""Tests of the `cost` command."""

import json

import pytest

from support.helpers import run_on_graph


def run_cost(graph, *arguments, opset=21):
    return json.loads(run_on_graph("cost", graph, "--json", *arguments, opset=opset).stdout)


def evaluate_macs(cost, **sizes):
    for name, formula in cost.get("definitions", {}).items():
        sizes[name] = eval(formula, sizes)
    return eval(str(cost["macs"]), sizes)


@pytest.mark.parametrize(
    ("inputs", "node", "expected"),
    [
        ("float[n,6,9,9] x, float[4,3,3,3] w", "Conv<group=2, strides=[2,2]>(x, w)", 5 * 4 * 4 * 4 * 27),
        ("float[n,6,9] x, float[6,2,3] w", "ConvTranspose<strides=[2]>(x, w)", 5 * 6 * 9 * 6),
        ("uint8[n,3,5] x, uint8[4,3,2] w", "ConvInteger(x, w)", 5 * 4 * 4 * 6),
        ("uint8[n,3,5] x, float s, uint8 z, uint8[4,3,2] w", "QLinearConv(x, s, z, w, s, z, s, z)", 5 * 4 * 4 * 6),
        ("float[n,1,2,3] a, float[7,3,4] b", "MatMul(a, b)", 5 * 7 * 2 * 3 * 4),
        ("float[n] a, float[n] b", "MatMul(a, b)", 5),
        ("float[3,n] a, float[4,3] b", "Gemm<transA=1, transB=1>(a, b)", 5 * 3 * 4),
        ("float[2,3,n] a, float[2,3,4] b", "com.microsoft.FusedMatMul<transA=1>(a, b)", 2 * 5 * 3 * 4),
        ("float[n,2,3] a, float[n,3,4] b", 'Einsum<equation="bij,bjk->bik">(a, b)', 5 * 2 * 3 * 4),
        ("float[n,7,2,3] a, float[3,4] b", 'Einsum<equation="...ij,jk">(a, b)', 5 * 7 * 2 * 3 * 4),
        ("float[n,3] a, float[3,4] b, float[4,2] c", 'Einsum<equation="ij,jk,kl->il">(a, b, c)', 60 + 40),
        ("float[n,3] a, float[3,4] b", 'Einsum<equation="ij,jk->k">(a, b)', 12),
        ("float[n,3] a", 'Einsum<equation="ij->ji">(a)', 0),
        (
            "float[n,2,3] x, float[2,16,3] w, float[2,16,4] r",
            'LSTM<hidden_size=4, direction="bidirectional">(x, w, r)',
            5 * 2 * 2 * 16 * 7,
        ),
        ("float[n,2,3] x, float[1,12,3] w, float[1,12,4] r", "GRU<hidden_size=4>(x, w, r)", 5 * 2 * 12 * 7),
        ("float[2,4,n,8] q, float[2,2,7,8] k, float[2,2,7,6] v", "Attention(q, k, v)", 2 * 4 * 5 * 7 * (8 + 6)),
        (
            "float[2,n,8] q, float[2,7,8] k, float[2,7,4] v",
            "com.microsoft.MultiHeadAttention<num_heads=2>(q, k, v)",
            2 * 5 * 7 * (8 + 4),
        ),
        (
            "float[2,n,8] x, float[8,24] w, float[24] b",
            "com.microsoft.Attention<num_heads=2>(x, w, b)",
            2 * 5 * (8 * 24 + 5 * 16),
        ),
        ("float[n,3] a", "Softmax(a)", 0),
    ],
)
def test_the_formula_and_the_number_match_a_count_by_definition(inputs, node, expected):
    graph = f"g ({inputs}) => (y) {{ y = {node} }}"
    assert evaluate_macs(run_cost(graph, opset=23), n=5) == expected
    assert run_cost(graph, "--dim", "n=5", opset=23)["macs"] == expected


LAYER = """g (float[n, 2] x) => (y) <float[2, 3] w = {1, 2, 3, 4, 5, 6}, float[3] b = {1, 2, 3}, float scale = {2},
                                     int64[1] flat = {-1}, float[2] unused = {1, 2}> {
  p = MatMul(x, w)  q = MatMul(x, w)  r = Sum(p, q, b, scale)  y = Reshape(r, flat)
}"""


def test_parameters_are_the_stored_weights_counted_once():
    cost = run_cost(LAYER)
    assert (cost["parameters"], cost["macs"], cost["max_macs"]) == (9, "12*n", None)
    assert cost["operators"] == {"MatMul": {"parameters": 6, "macs": "12*n"}, "Sum": {"parameters": 3, "macs": 0}}


def test_a_range_gives_an_upper_bound():
    assert run_cost(LAYER, "--dim", "n=4..30:4")["max_macs"] == 12 * 28


def test_packed_weights_count_as_their_unpacked_size():
    graph = f"""g (float[n, 16] x) => (y) <uint8[2, 1, 8] w = {{{",".join("1" * 16)}}}, float[2] s = {{1, 1}}> {{
      y = com.microsoft.MatMulNBits<K = 16, N = 2, bits = 4, block_size = 16>(x, w, s)
    }}"""
    cost = run_cost(graph)
    assert (cost["parameters"], cost["macs"]) == (32, "32*n")


def test_a_branch_counts_only_when_it_is_taken():
    graph = """g (float[n, n] x, bool square) => (y) {
      y = If(square) <then_branch = a () => (p) { p = MatMul(x, x) }, else_branch = b () => (q) { q = Relu(x) }>
    }"""
    assert [evaluate_macs(run_cost(graph), n=3, square=flag) for flag in (0, 1)] == [0, 27]


@pytest.mark.parametrize("count", [0, 1, 5, 200])
def test_a_loop_sums_its_iterations(count):
    graph = """g (float[1, 3] x, float[3, 2] w, int64 count) => (y) <bool go = {1}> {
      y = Loop(count, go, x) <body = b (int64 i, bool c, float[?, 3] state) => (bool d, float[?, 3] next) {
        d = Identity(c)  next = Concat<axis = 0>(state, x)  product = MatMul(next, w)
      }>
    }"""
    expected = sum(6 * (iteration + 2) for iteration in range(count))
    assert evaluate_macs(run_cost(graph), count=count) == expected
    assert run_cost(graph, "--value", f"count={count}")["macs"] == expected


@pytest.mark.parametrize("n", [1, 4, 5, 9, 1000])
def test_a_loop_over_chunks_counts_its_short_last_chunk(n):
    graph = """g (float[n, 3] x, float[3, 2] w) => (y) <bool go = {1}, int64[1] four = {4}, int64[1] three = {3}> {
      rows = Shape<end = 1>(x)  padded = Add(rows, three)  chunks = Div(padded, four)  count = Squeeze(chunks)
      empty = Constant<value = float[0, 2] {}>()
      y = Loop(count, go, empty) <body = b (int64 i, bool c, float[?, 2] state) => (bool d, float[?, 2] next) {
        d = Identity(c)  start = Mul(i, four)  end = Add(start, four)  chunk = Slice(x, start, end)
        product = MatMul(chunk, w)  next = Concat<axis = 0>(state, product)
      }>
    }"""
    assert evaluate_macs(run_cost(graph), n=n) == 6 * n


def test_a_scan_runs_its_body_for_each_slice():
    graph = """g (float[n, 3] x, float[3, 2] w) => (y) {
      y = Scan(x) <num_scan_inputs = 1, body = b (float[3] row) => (float[2] r) { r = MatMul(row, w) }>
    }"""
    assert run_cost(graph)["macs"] == "6*n"


def test_each_call_of_a_function_counts_with_its_attributes():
    graph = """<ir_version: 10, opset_import: ["" : 21, "local" : 1]>
    g (float[2, 3] a) => (p, q, r) {
      p = local.Gram<left = 1, right = 0>(a)  q = local.Gram<left = 0, right = 1>(a)
      r = local.Gram<left = 0, right = 1>(a)
    }
    <domain: "local", opset_import: ["" : 21]>
    Gram <left, right> (x) => (y) { y = Gemm<transA: int = @left, transB: int = @right>(x, x) }"""
    assert run_cost(graph)["macs"] == 18 + 12 + 12


def test_a_data_dependent_size_is_bounded():
    graph = """g (float[n, 3] x, bool[n] keep, float[3, 2] w) => (y) {
      kept = Compress<axis = 0>(x, keep)  y = MatMul(kept, w)
    }"""
    cost = run_cost(graph, "--dim", "n=200")
    assert (cost["macs"], cost["max_macs"]) == ("6*u0", 1200)
    assert run_cost(graph, "--dim", "n=200", "--dim", "u0=10")["macs"] == 60


def test_an_operator_without_a_rule_leaves_the_total_unknown():
    graph = "g (float[2, 2] x) => (y) { p = MatMul(x, x)  [custom] y = com.example.Mystery(p) }"
    cost = run_cost(graph)
    assert (cost["macs"], cost["uncounted"], cost["operators"]["MatMul"]["macs"]) == (None, ["custom"], 8)
    assert "at least 8" in run_on_graph("cost", graph).stdout
