"""Value ranges of inputs and proofs that internal indices are in bounds, checked against ONNX Runtime."""

import json

import numpy as np
import pytest

from support import promise
from support.helpers import infer_json, parse_model, run_on_graph, run_symshape


def make_lookup(nodes, table="float[9, 2]"):
    """`nodes` compute `indices` from `ids`."""
    return f"""g (int64[1, n] ids, {table} table, bool flag) => (float[] y)
        <int64[1] flat = {{-1}}, int64 two = {{2}}, int64[1] zero = {{0}}, int64[1] one = {{1}}> {{
      {nodes}  y = Gather(table, indices) }}"""


def infer_and_verify(graph):
    document = infer_json(graph)
    feeds = [
        {"ids": np.array([[0, value]]), "table": np.ones((9, 2), np.float32), "flag": np.array(flag)}
        for value in range(-13, 13)
        for flag in (False, True)
    ]
    assert promise.find_violations(parse_model(graph), document, feeds) == []
    return document


def get_bounds(document):
    return {name: (bounds["min"], bounds["max"]) for name, bounds in document["value_ranges"].items()}


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ("indices = Identity(ids)", (-9, 8)),
        ("a = Transpose(ids)  b = Reshape(a, flat)  indices = Cast<to=6>(b)", (-9, 8)),
        ("indices = Add(two, ids)", (-11, 6)),
        ("indices = Sub(ids, two)  other = Gather(table, ids)", (-7, 8)),
    ],
)
def test_indices_from_an_input_give_its_value_range(nodes, expected):
    document = infer_and_verify(make_lookup(nodes))
    assert (get_bounds(document), document["unchecked"]) == ({"ids": expected}, [])


def test_value_range_may_be_a_formula():
    document = infer_and_verify(make_lookup("indices = Identity(ids)", "float[rows, 2]"))
    assert get_bounds(document) == {"ids": ("-rows", "rows - 1")}
    assert "rows" in document.get_conditions()[0]


@pytest.mark.parametrize(
    "nodes", ["indices = Slice(ids, zero, one, one)", "indices = Sub(two, ids)", "indices = Mul(ids, two)"]
)
def test_indices_that_select_or_scale_the_input_are_unchecked(nodes):
    document = infer_and_verify(make_lookup(nodes))
    assert (document["value_ranges"], len(document["unchecked"])) == ({}, 1)


def make_branches(else_node):
    return make_lookup(f"""indices = Identity(zero)
        z = If(flag) <then_branch = a () => (float[] t) {{ t = Gather(table, ids) }},
                      else_branch = b () => (float[] e) {{ e = {else_node} }}>""")


def test_value_range_needs_every_branch():
    assert get_bounds(infer_and_verify(make_branches("Gather(table, ids)"))) == {"ids": (-9, 8)}
    document = infer_and_verify(make_branches("Identity(table)"))
    assert document["value_ranges"] == {}
    assert document["unchecked"][0]["reason"] == 'if it runs, the elements of "ids" must be in -9..8'


def test_summary_and_contract_state_the_value_range(tmp_path):
    graph = make_lookup("indices = Identity(ids)")
    assert "ids: every element in -9..8, for Gather" in run_on_graph("infer", graph).stdout
    path = tmp_path / "contract.json"
    run_on_graph("contract", graph, "-o", path)
    contract = json.loads(path.read_text())
    assert (contract["symshape"], get_bounds(contract["methods"]["forward"])) == (2, {"ids": (-9, 8)})
    call = ["check", path, "--input", "ids=1,2"]
    assert "Not checked: the value range of ids" in run_symshape(*call).stdout
    assert "Not checked" not in run_symshape(*call, "--value", "ids=8,-9").stdout
    assert "ids: element 1 is 9" in run_symshape(*call, "--value", "ids=8,9", status=1).stdout


def test_value_range_that_reads_an_element_does_not_prevent_an_export():
    graph = """g (int64[1, n] ids, int64[1] rows) => (float[] y) {
      table = ConstantOfShape(rows)  y = Gather(table, ids) }"""
    assert get_bounds(infer_json(graph)) == {"ids": ("-rows", "rows - 1")}
    process = run_on_graph("contract", graph, "--format", "executorch", "--embed", "--dim", "n=1..8")
    assert len(json.loads(process.stdout)["forward"]["inputs"]) == 2


def test_simplified_model_keeps_an_unused_lookup_that_can_fail(tmp_path):
    graph = """g (int64[1, n] ids, float[9] table) => (int64[?] y) { rows = Gather(table, ids)  y = Shape(rows) }"""
    run_on_graph("simplify", graph, "-o", tmp_path / "out.onnx")
    assert get_bounds(infer_json(tmp_path / "out.onnx")) == {"ids": (-9, 8)}


def make_position_buckets(bucket_count=8, threshold=4):
    """T5's relative position buckets. The logarithm of a distance below `threshold` is not selected."""
    return f"""g (float[n] x, float[{bucket_count}] table) => (float[] y)
        <int64 zero = {{0}}, int64 one = {{1}}, int64 threshold = {{{threshold}}}, int64 four = {{4}},
         int64 last = {{7}}, float scale = {{4}}> {{
      n = Size(x)  distance = Range(zero, n, one)  real = Cast<to=1>(distance)  ratio = Div(real, scale)
      log = Log(ratio)  stretched = Mul(log, scale)  step = Cast<to=7>(stretched)  far = Add(step, four)
      clamped = Min(far, last)  is_near = Less(distance, threshold)  bucket = Where(is_near, distance, clamped)
      y = Gather(table, bucket) }}"""


@pytest.mark.parametrize(("bucket_count", "threshold", "is_proved"), [(8, 4, True), (7, 4, False), (8, 0, False)])
def test_position_buckets_are_proved_in_bounds(bucket_count, threshold, is_proved):
    graph = make_position_buckets(bucket_count, threshold)
    document = infer_json(graph)
    feeds = [{"x": np.ones(n, np.float32), "table": np.ones(bucket_count, np.float32)} for n in (1, 5, 300)]
    assert promise.find_violations(parse_model(graph), document, feeds) == []
    assert (document["unchecked"] == []) == is_proved


def test_position_buckets_are_proved_in_bounds_in_a_branch():
    model = parse_model("""g (float[n] x, bool flag) => (float[] y)
        <int64 zero = {0}, int64 one = {1}, int64 last = {2}, float[3] table = {1, 2, 3}> {
      y = If(flag) <else_branch = a () => (float[] e) { e = Identity(x) }, then_branch = b () => (float[] t) {
        n = Size(x)  distance = Range(zero, n, one)  real = Cast<to=1>(distance)  floor = Floor(real)
        step = Cast<to=7>(floor)  size = Abs(step)  bucket = Min(size, last)  t = Gather(table, bucket) }>
    }""")
    assert infer_json(model)["unchecked"] == []


def test_masked_assignment_is_proved_in_bounds():
    """`x[mask] = x[mask]`, as PyTorch exports it."""
    graph = """g (float[n, m] x) => (float[] y) <int64 one = {1}> {
      mask = IsNaN(x)  found = NonZero(mask)  coordinates = Transpose(found)  selected = GatherND(x, coordinates)
      shape = Shape(x)  expanded = Expand(mask, shape)  again = NonZero(expanded)  targets = Transpose(again)
      y = ScatterND(x, targets, selected)  columns = Gather(found, one)  z = Gather<axis=1>(x, columns) }"""
    assert infer_json(graph)["unchecked"] == []
    assert len(infer_json(graph.replace("Gather<axis=1>", "Gather<axis=0>"))["unchecked"]) == 1
