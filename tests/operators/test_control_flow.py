"""The formulas and guards of If, Loop, Scan and functions, checked against ONNX Runtime."""

import itertools

import numpy as np

from support import promise
from support.helpers import get_infer_error, infer_json, parse_model, run_on_graph


def infer_and_verify(graph, sizes=(0, 1, 2, 3, 5)):
    """Infers a graph of float inputs, and runs it at every combination of the sizes."""
    model, result = parse_model(graph), infer_json(graph)
    dims = {value.name: value.type.tensor_type.shape.dim for value in model.graph.input}
    names = sorted({dim.dim_param for shape in dims.values() for dim in shape if dim.dim_param})
    feeds = []
    for choice in itertools.product(sizes, repeat=len(names)):
        size = dict(zip(names, choice, strict=True))
        shapes = {name: [size.get(dim.dim_param, dim.dim_value) for dim in shape] for name, shape in dims.items()}
        feeds.append({name: np.ones(shape, np.float32) for name, shape in shapes.items()})
    assert promise.find_violations(model, result, feeds) == []
    return result


def make_if_graph(then_node, else_node, after="z = Identity(y)"):
    return f"""
        g (float[n, m] x) => (float[] z) <int64[1] one = {{1}}, int64[1] zero = {{0}}, int64[2] pairs = {{-1, 2}}> {{
          rows = Shape<end=1>(x)  is_single = Equal(rows, one)
          y = If(is_single) <then_branch = a () => (float[] t) {{ t = {then_node} }},
                             else_branch = b () => (float[] e) {{ e = {else_node} }}>
          {after}
        }}"""


def test_if_with_provable_condition_uses_one_branch():
    assert infer_json(make_if_graph("Squeeze(x, zero)", "Identity(x)"), "--dim", "n=1").shape("y") == ["m"]


def test_branches_of_one_rank_give_conditional_dims():
    result = infer_and_verify(make_if_graph("Concat<axis=1>(x, x)", "Identity(x)"))
    assert result.shape("y") == ["n", "2*m if n == 1 else m"]


def test_branches_of_two_ranks_give_cases_that_later_operators_keep():
    result = infer_and_verify(make_if_graph("Squeeze(x, zero)", "Identity(x)", "z = Relu(y)"))
    cases = {case["when"]: case["shape"] for case in result["tensors"]["z"]["cases"]}
    assert cases == {"n == 1": ["m"], "n != 1": ["n", "m"]}


def test_an_operator_that_fails_for_one_case_turns_it_into_a_guard():
    result = infer_and_verify(make_if_graph("Squeeze(x, zero)", "Identity(x)", "z = Transpose<perm=[1, 0]>(y)"))
    assert result.get_conditions() == ["n != 1"]
    assert result.shape("z") == ["m", "n"]


def test_a_branch_guards_only_its_own_path():
    result = infer_and_verify(make_if_graph("Reshape(x, pairs)", "Identity(x)"))
    assert result.get_conditions() == ["n != 1 or m % 2 == 0"]


def test_summary_includes_path_condition_of_size_set():
    summary = run_on_graph("infer", make_if_graph("Reshape(x, pairs)", "Identity(x)")).stdout
    assert "m: multiples of 2 from 0, when n == 1" in summary


def test_a_model_whose_branches_both_fail_is_rejected():
    wrong = "Transpose<perm=[2, 1, 0]>(x)"
    assert "no input can run" in get_infer_error(make_if_graph(wrong, wrong))


def test_if_on_condition_of_symbolic_length_branches_once():
    result = infer_json("""g (bool[k] flag, float[n] x) => (y) {
        y = If(flag) <then_branch = t () => (a) { a = Relu(x) }, else_branch = e () => (b) { b = Neg(x) }> }""")
    assert (result.shape("y"), result.get_conditions(), result["unchecked"]) == (["n"], ["k == 1"], [])


def test_an_if_on_data_joins_its_branches():
    result = infer_json("""
        g (float[n, 4] x, float level) => (float[] y) <float zero = {0}> {
          is_up = Greater(level, zero)
          y = If(is_up) <then_branch = a () => (float[] t) { t = Concat<axis=0>(x, x) },
                         else_branch = b () => (float[] e) { e = Identity(x) }>
        }""")
    rows, columns = result.shape("y")
    assert {eval(rows, {"n": 5, "u0": taken}) for taken in (0, 1)} == {5, 10}
    assert columns == 4


def make_loop_graph(body, trip_count="Size(b)", outputs="y"):
    return f"""
        g (float[n, 2] a, float[t] b) => (float[] y) <bool go = {{1}}, float[3, 2] more = {{1, 1, 1, 1, 1, 1}}> {{
          trip_count = {trip_count}
          {outputs} = Loop(trip_count, go, a) <body = step (int64 i, bool c, float[] x) => {body}>
        }}"""


def test_a_carried_dim_that_grows_has_a_closed_form():
    result = infer_and_verify(make_loop_graph("(bool d, float[] z) { d = Identity(c)  z = Concat<axis=0>(x, more) }"))
    assert result.shape("y") == ["n + 3*t", 2]
    assert (result["guards"], result["unchecked"]) == ([], [])


def test_a_carried_dim_that_doubles_is_unknown_but_keeps_its_rank():
    result = infer_and_verify(make_loop_graph("(bool d, float[] z) { d = Identity(c)  z = Concat<axis=0>(x, x) }"))
    assert "u" in result.shape("y")[0]
    assert result.shape("y")[1] == 2


def test_a_short_loop_unrolls_even_where_the_rank_grows():
    body = "(bool d, float[] z) <int64[1] front = {0}> { d = Identity(c)  z = Unsqueeze(x, front) }"
    assert infer_json(make_loop_graph(body, "Constant<value_int=3>()")).shape("y") == [1, 1, 1, "n", 2]


def test_last_iteration_bounds_index():
    body = "(bool d, float[] z, float[2] row) { d = Identity(c)  z = Identity(x)  row = Gather(a, i) }"
    result = infer_and_verify(make_loop_graph(body, outputs="y, rows"))
    assert result.shape("rows") == ["t", 2]
    assert result["unchecked"] == []


def test_a_while_loop_on_a_counter_has_a_known_length():
    result = infer_and_verify(
        """
        g (float[n] a) => (float[] y) <bool go = {1}, int64 zero = {0}, int64 two = {2}, float[1] one = {1}> {
          size = Size(a)
          last, y = Loop(, go, zero, a) <body =
              step (int64 i, bool c, int64 k, float[] x) => (bool d, int64 j, float[] z) {
            j = Add(k, two)  d = Less(j, size)  z = Concat<axis=0>(x, one)
          }>
        }""",
        range(12),
    )
    assert "u" not in result.shape("y")[0]


def test_scan_stacks_iteration_outputs():
    result = infer_and_verify("""
        g (float[k] start, float[t, k] xs) => (float[] total, float[] ys) {
          total, ys = Scan(start, xs) <num_scan_inputs = 1, scan_output_axes = [1],
            body = step (float[] sum, float[] x) => (float[] next, float[] y) {
              next = Add(sum, x)  y = Concat<axis=0>(x, x)
            }>
        }""")
    assert result.shape("ys") == ["2*k", "t"]
    assert "t >= 1" in result.get_conditions()


FUNCTIONS = """
    <ir_version: 10, opset_import: ["" : 21, "local" : 1]>
    g (float[n, m] x) => (float[] y, float[] z) { y = local.Outer(x)  z = local.Outer<times=[3, 1]>(x) }
    <domain: "local", opset_import: ["" : 21, "local" : 1]>
    Outer <times: ints = [1, 2]> (v) => (w) { w = local.INNER<repeats: ints = @times>(v) }
    <domain: "local", opset_import: ["" : 21]>
    Inner <repeats> (v) => (w) { r = Constant<value_ints: ints = @repeats>()  w = Tile(v, r) }"""


def test_attributes_and_their_defaults_pass_through_nested_functions():
    result = infer_and_verify(FUNCTIONS.replace("INNER", "Inner"))
    assert (result.shape("y"), result.shape("z")) == (["n", "2*m"], ["3*n", "m"])


def test_recursive_function_is_rejected():
    assert "calls itself" in get_infer_error(FUNCTIONS.replace("INNER", "Outer"), status=2)


def test_deeply_nested_loops_give_unknown_shapes():
    body = "y0 = Relu(x0)"
    for level in range(1, 17):
        inner = level - 1
        body = f"""y{level} = Loop(trip_count, , x{level}) <body = b{level} (int64 i{inner}, bool c{inner},
            float[] x{inner})
            => (bool d{inner}, float[] y{inner}) {{ d{inner} = Identity(c{inner})  {body} }}>"""
    result = infer_json(f"g (float[n] x16, int64 trip_count) => (float[] y16, float[] z) {{ {body}  z = Neg(x16) }}")
    assert (result.dtype("y16"), result.shape("z")) == ("float32", ["n"])
    assert any("too many nested loops" in entry["reason"] for entry in result["unchecked"])
