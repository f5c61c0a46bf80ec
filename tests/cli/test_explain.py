from support.helpers import run_on_graph

GRAPH = """g (float[past, 4] cache, float[seq, 4] x) => (float[k, 8] y) <int64[2] target = {-1, 8}> {
  [act] active = Relu(x)
  [join] both = Concat<axis = 0>(cache, active)
  [scale] scaled = Exp(both)
  [fold] y = Reshape(scaled, target)
}"""


def run_explain(graph, *arguments, status=0):
    process = run_on_graph("explain", graph, *arguments, status=status)
    return [" ".join(line.split()) for line in (process.stdout + process.stderr).splitlines()]


def test_only_the_nodes_that_change_a_dim_are_shown():
    assert run_explain(GRAPH, "y") == [
        "y float32[(past + seq) // 2, 8]",
        "axis 0: (past + seq) // 2",
        'input "cache", axis 0 past',
        'input "x", axis 0 seq',
        'Concat "join" past + seq',
        'Reshape "fold" (past + seq) // 2',
        "axis 1: 8",
        'constant "target", element 1 8',
    ]


def test_a_dim_is_followed_through_shape_arithmetic():
    graph = """g (float[n] x) => (float[m] y) <int64[1] three = {3}> {
      size = Shape(x)
      [triple] longer = Mul(size, three)
      y = ConstantOfShape(longer)
    }"""
    assert run_explain(graph, "y")[1:] == ["axis 0: 3*n", 'input "x", axis 0 n', 'Mul "triple" 3*n']


def test_a_long_chain_is_elided_in_the_middle():
    nodes = "".join(f"x{i + 1} = Concat<axis = 0>(x{i}, one)\n" for i in range(100))
    lines = run_explain(f"g (float[n] x0) => (float[m] x100) <float[1] one = {{1}}> {{ {nodes} }}", "x100")
    assert len(lines) == 15
    assert "... 89 more steps" in lines


def test_an_unknown_shape_is_traced_to_its_first_node():
    graph = "g (float[n] x) => (float[] y) { a = Relu(x)  [odd] b = com.example.Mystery(a)  [last] y = Exp(b) }"
    lines = run_explain(graph, "y")
    assert lines[1].startswith('com.example::Mystery "odd" unknown: there is no rule')
    assert lines[2].startswith('Exp "last"')


def test_a_data_dependent_size_shows_its_bounds():
    lines = run_explain("g (float[n] x) => (int64[k, 1] y) { [find] a = NonZero(x)  y = Transpose(a) }", "y")
    assert 'NonZero "find" u0, which depends on data: 0..n' in lines


def test_each_guard_is_explained():
    lines = run_explain(GRAPH, "--guard", "--dim", "seq=1..9")
    assert lines[:2] == ["1 <= seq <= 9 (declared)", "--dim seq=1..9"]
    assert lines[2] == "(past + seq) % 2 == 0 (required)"
    assert 'Concat "join" past + seq' in lines
    assert lines[-1].startswith('Reshape "fold"')


def test_a_node_name_selects_its_output_and_case_is_ignored():
    assert run_explain(GRAPH, "join") == run_explain(GRAPH, "BOTH") == run_explain(GRAPH, "both")


def test_the_steps_are_limited_and_every_guard_keeps_its_node():
    count = 1000
    weights = ", ".join(f"float[k{i}] w{i}" for i in range(count))
    nodes = "".join(f"x{i + 1} = Concat<axis = 0>(x{i}, one)  y{i} = MatMul(x{i + 1}, w{i})\n" for i in range(count))
    lines = run_explain(f"g (float[n] x0, {weights}) => (float y0) <float[1] one = {{1}}> {{ {nodes} }}", "--guard")
    assert lines[-2] == "... trace truncated at the step limit"
    assert sum(line.startswith("MatMul") for line in lines) == count


def test_usage_errors():
    assert "did you mean 'scaled'?" in run_explain(GRAPH, "scald", status=2)[0]
    assert "either" in run_explain(GRAPH, status=2)[0]
    assert "either" in run_explain(GRAPH, "y", "--guard", status=2)[0]


TRACED_GRAPH = """g (float[batch, seq, 8] x) => (float[] y) <int64[2] heads = {10, 2}, int64[1] rest = {4}> {
  size = Shape<end = 1>(x)
  target = Concat<axis = 0>(size, heads, rest)
  [split] y = Reshape(x, target)
}"""


def test_a_pinned_dim_is_traced_to_its_constant():
    expected = ['input "x", axis 1 seq', 'constant "heads", element 0 10']
    lines = run_explain(TRACED_GRAPH, "--guard")
    index = lines.index("seq == 10 (required)")
    assert lines[index + 1 : index + 3] == expected
    assert lines[index + 3].startswith('Reshape "split"')
    lines = run_explain(TRACED_GRAPH, "y")
    assert lines[lines.index("axis 1: 10") + 1 :][:2] == expected


def test_a_table_that_fixes_a_product_of_dims_is_named():
    graph = """g (float[h, w] x) => (float[] y) <float[6] table = {1, 2, 3, 4, 5, 6}, int64[1] all = {-1}> {
      flat = Reshape(x, all)  scaled = Neg(table)  y = Add(flat, scaled)
    }"""
    assert 'constant "table", axis 0 6' in run_explain(graph, "--guard")


def test_infer_points_out_a_pinned_dim():
    assert 'seq is declared dynamic, but Reshape "split" pins it to 10' in run_on_graph("infer", TRACED_GRAPH).stdout
    assert "pins" not in run_on_graph("infer", GRAPH, "--dim", "seq=2").stdout


def test_infer_points_out_an_output_that_a_resize_fixes():
    graph = """g (float[n, 1, h, w] x) => (float[] y) <int64[2] sizes = {6, 8}> {
      [up] large = Resize<axes = [2, 3]>(x, "", "", sizes)  y = Relu(large)
    }"""
    assert 'output "y" is fixed on axes 2, 3 while the inputs vary: Resize "up"' in run_on_graph("infer", graph).stdout
    assert "is fixed" not in run_on_graph("infer", graph.replace("h, w", "3, 4")).stdout


def test_a_name_for_a_fixed_axis_points_to_unfreeze():
    graph = "g (float[1, n, 3] x) => (float[] y) { y = Relu(x) }"
    for command in (["infer"], ["explain", "y"], ["contract"]):
        message = run_on_graph(command[0], graph, *command[1:], "--input", "x=batch,m,3").stderr
        assert "the model fixes batch at 1; use symshape unfreeze" in message
    assert run_on_graph("infer", graph, "--input", "x=1,m,3").stderr == ""
