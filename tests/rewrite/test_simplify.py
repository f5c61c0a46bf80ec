import itertools

import numpy as np
import onnx
import pytest

from support.helpers import parse_model, run_symshape
from support.runtime import RuntimeSessions, assert_refines, make_random_floats, rewrite_model

INDICES = "int64[1] i0 = {0}, int64[1] i1 = {1}, int64[1] i2 = {2}, int64 zero = {0}, int64 one = {1}"


def list_operators(graph):
    operators = []
    for node in graph.node:
        operators += [node.op_type] if node.op_type != "Constant" else []
        for attribute in node.attribute:
            operators += list_operators(attribute.g)
    return operators


def get_constant_operand(graph, op_type, index):
    [node] = [node for node in graph.node if node.op_type == op_type]
    [tensor] = [tensor for tensor in graph.initializer if tensor.name == node.input[index]]
    return onnx.numpy_helper.to_array(tensor).tolist()


def generate_feeds(model, sizes):
    """Every combination of `sizes` for the open axes, each on its own, and both values of each bool input."""
    defaults = {tensor.name for tensor in model.graph.initializer}
    choices = {}
    for value in (value for value in model.graph.input if value.name not in defaults):
        tensor = value.type.tensor_type
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        shapes = itertools.product(*([dim.dim_value] if dim.dim_value else sizes for dim in tensor.shape.dim))
        if dtype.kind == "f" or tensor.shape.dim:
            choices[value.name] = [(3 * make_random_floats(*shape)).astype(dtype) for shape in shapes]
        else:
            choices[value.name] = [np.array(size, dtype) for size in sizes]
    return [dict(zip(choices, arrays, strict=True)) for arrays in itertools.product(*choices.values())]


@pytest.fixture
def simplify(model_file):
    """Simplifies a graph, compares the result with it on small sizes, and returns the result."""

    def simplify_graph(graph, *arguments, opset=21, sizes=(0, 1, 2, 3)):
        source = model_file(graph, opset=opset)
        result = rewrite_model("simplify", source, *arguments)
        assert assert_refines(source, result, generate_feeds(onnx.load(source), sizes)) > 0
        return onnx.load(result)

    return simplify_graph


SPLIT_HEADS = f"""g (float[batch, seq, 6] x) => (float[?, ?, ?, ?] y) <{INDICES}, int64[2] heads = {{LAST}}> {{
  shape = Shape(x)
  rows = Gather(shape, i0)
  columns = Gather(shape, i1)
  target = Concat<axis = 0>(rows, columns, heads)
  y = ReshapeATTRIBUTES(x, target)
}}"""


def make_split_heads(heads, attributes=""):
    return SPLIT_HEADS.replace("LAST", heads).replace("ATTRIBUTES", attributes)


@pytest.mark.parametrize(
    ("heads", "attributes", "expected"),
    [
        ("2, 3", "", [0, 0, 2, 3]),
        ("-1, 3", "", [0, 0, -1, 3]),
        ("2, 3", "<allowzero = 1>", [0, 0, 2, 3]),
        ("-1, 3", "<allowzero = 1>", [0, 0, 2, 3]),
    ],
)
def test_reshape_copies_sizes_with_zero(simplify, heads, attributes, expected):
    graph = simplify(make_split_heads(heads, attributes)).graph
    assert list_operators(graph) == ["Reshape"]
    assert get_constant_operand(graph, "Reshape", 1) == expected


def test_reshape_infers_a_product_with_minus_one(simplify):
    graph = simplify(f"""g (float[batch, seq, 6] x) => (float[?, ?] y) <{INDICES}, int64[1] width = {{6}}> {{
      shape = Shape(x)  rows = Gather(shape, i0)  columns = Gather(shape, i1)  count = Mul(rows, columns)
      target = Concat<axis = 0>(count, width)
      y = Reshape<allowzero = 1>(x, target)
    }}""").graph
    assert get_constant_operand(graph, "Reshape", 1) == [-1, 6]


def test_minus_one_is_not_used_beside_a_size_that_may_be_zero(simplify):
    graph = simplify(f"""g (float[batch, seq, 6] x) => (float[?, ?] y) <{INDICES}, int64[1] width = {{6}}> {{
      shape = Shape(x)  rows = Gather(shape, i0)  columns = Gather(shape, i1)  count = Mul(columns, width)
      target = Concat<axis = 0>(rows, count)
      y = Reshape<allowzero = 1>(x, target)
    }}""").graph
    assert "Concat" in list_operators(graph)


def test_expand_keeps_sizes_with_one(simplify):
    graph = simplify(f"""g (float[n, 1] x) => (float[?, ?] y) <{INDICES}> {{
      shape = Shape(x)  rows = Gather(shape, i0)  target = Concat<axis = 0>(rows, i2)  y = Expand(x, target)
    }}""").graph
    assert get_constant_operand(graph, "Expand", 1) == [1, 2]


def test_slice_to_the_end_gets_a_constant_end(simplify):
    graph = simplify(f"g (float[n] x) => (float[?] y) <{INDICES}> {{ end = Shape(x)  y = Slice(x, i1, end) }}").graph
    assert get_constant_operand(graph, "Slice", 2) == [2**63 - 1]


@pytest.mark.parametrize(
    "nodes",
    [
        "shape = Shape(x)  b = Reshape(a, shape)",
        "shape = Shape(x)  b = Expand(a, shape)",
        "end = Shape<end = 1>(x)  b = Slice(a, i0, end)",
        "pads = Concat<axis = 0>(i0, i0, i0, i0)  b = Pad(a, pads)",
        "b = Cast<to = 1>(a)",
        "b = Identity(a)",
        "b = Concat<axis = 0>(a)",
        "repeats = Concat<axis = 0>(i1, i1)  b = Tile(a, repeats)",
        "t = Transpose(a)  b = Transpose<perm = [1, 0]>(t)",
        "t = Unsqueeze(a, i1)  b = Squeeze(t, i1)",
        "t = Cast<to = 11>(a)  b = Cast<to = 1>(t)",
        "b = Identity(a)  dead = Exp(x)",
    ],
)
def test_a_no_op_is_removed(simplify, nodes):
    graph = f"g (float[m, n] x) => (float[m, n] y) <{INDICES}> {{ a = Neg(x)  {nodes}  y = Abs(b) }}"
    assert list_operators(simplify(graph).graph) == ["Neg", "Abs"]


@pytest.mark.parametrize(
    "nodes",
    [
        "start = Neg(i1)  end = Mul(start, huge)  b = Slice(a, start, end, i0, start)",
        "minus = Neg(i1)  pads = Concat<axis = 0>(i0, i1, i0, minus)  b = Pad(a, pads)",
        "t = Cast<to = 6>(a)  b = Cast<to = 1>(t)",
        "b = Transpose(a)",
    ],
)
def test_a_node_that_keeps_the_shape_but_changes_the_contents_stays(simplify, nodes):
    graph = f"""g (float[3, 3] x) => (float[3, 3] y) <{INDICES}, int64[1] huge = {{100}}> {{
      a = Neg(x)  {nodes}  y = Abs(b)
    }}"""
    assert len(list_operators(simplify(graph).graph)) > 2


def test_chains_are_joined(simplify):
    graph = simplify(f"""g (float[n] x, float[a, b, 2] z) => (float[?, ?, ?] y, float[?, ?, ?] w) <{INDICES}> {{
      p = Unsqueeze(x, i0)  y = Unsqueeze(p, i2)
      q = Transpose<perm = [1, 0, 2]>(z)  w = Transpose<perm = [0, 2, 1]>(q)
    }}""").graph
    assert list_operators(graph) == ["Reshape", "Transpose"]


def test_a_mask_that_depends_on_sizes_is_computed_once(simplify):
    layers = "".join(
        f"""s{i} = Shape(x{i})  n{i} = Gather(s{i}, zero)  r{i} = Range(zero, n{i}, one)  c{i} = Cast<to = 1>(r{i})
        x{i + 1} = Add(x{i}, c{i})  """
        for i in range(3)
    )
    operators = list_operators(simplify(f"g (float[n] x0) => (float[n] x3) <{INDICES}> {{ {layers} }}").graph)
    assert operators == ["Shape", "Gather", "Range", "Cast", "Add", "Add", "Add"]


def test_a_size_is_computed_from_its_formula_and_read_from_the_input(simplify):
    graph = simplify(f"""g (float[n] x) => (int64[1] y) <{INDICES}> {{
      doubled = Concat<axis = 0>(x, x)  size = Shape(doubled)  more = Add(size, i2)  half = Div(more, i2)
      y = Mul(half, i1)
    }}""").graph
    assert list_operators(graph) == ["Shape", "Add"]
    assert graph.node[0].input == ["x"]


def test_equal_small_constants_are_merged(simplify):
    graph = simplify("""g (float[n] x) => (float[n] y) <float a = {2}, float b = {2}> {
      c = Constant<value = float {2}>()  p = Mul(x, a)  q = Add(p, b)  y = Sub(q, c)
    }""").graph
    assert [tensor.name for tensor in graph.initializer] == ["a"]
    assert len(graph.node) == 3


def test_large_constants_of_one_shape_are_not_merged(simplify):
    model = parse_model("g (float[20] x) => (float[20] y) { p = Mul(x, a)  y = Add(p, b) }")
    for name, value in [("a", 2), ("b", 3)]:
        tensor = onnx.numpy_helper.from_array(np.full(20, value, np.float32))
        model.graph.node.insert(0, onnx.helper.make_node("Constant", [], [name], value=tensor))
    assert len(simplify(model).graph.node) == 4


def test_a_computed_weight_does_not_become_a_constant_that_the_runtime_prepacks(simplify):
    model = parse_model(
        "g (float[n, 600] x) => (float[n, 64] y) { a = Identity(w)  b = Identity(a)  y = MatMul(x, b) }"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(make_random_floats(600, 64) / 100, "w"))
    assert list_operators(simplify(model, sizes=[1]).graph) == ["Identity", "MatMul"]


def test_random_nodes_are_not_merged(model_file):
    graph = "g (float[n] x) => (float[n] y) { a = RandomNormalLike(x)  b = RandomNormalLike(x)  y = Sub(a, b) }"
    assert list_operators(onnx.load(rewrite_model("simplify", model_file(graph))).graph).count("RandomNormalLike") == 2


def test_outputs_keep_their_names_when_they_become_equal(simplify):
    graph = simplify("""g (float[n] x) => (float[n] a, float[n] b, float[n] c, int64[1] d, int64[1] e) {
      a = Relu(x)  b = Relu(x)  c = Identity(x)  rank = Shape(x)  d = Shape(rank)  e = Shape(rank)
    }""").graph
    assert [value.name for value in graph.output] == list("abcde")
    assert list_operators(graph).count("Relu") == 1


@pytest.mark.parametrize("command", ["simplify", "freeze"])
def test_axes_of_one_name_may_have_different_sizes(model_file, command):
    source = model_file("""g (float[n] a, float[n] b) => (float[?] p, float[?] q) {
      p_shape = Shape(a)  p = ConstantOfShape(p_shape)  q_shape = Shape(b)  q = ConstantOfShape(q_shape)
    }""")
    feeds = [{"a": make_random_floats(2), "b": make_random_floats(5)}]
    assert assert_refines(source, rewrite_model(command, source), feeds) == 1


def test_an_input_with_a_default_can_still_be_overridden(model_file):
    source = model_file("""g (float[n] x, int64[2] target = {2, 3}, float idle = {1}) => (int64[2] y) {
      rows = Reshape(x, target)  y = Shape(rows)
    }""")
    feeds = [{"x": make_random_floats(6)}, {"x": make_random_floats(4), "target": np.int64([4, 1])}]
    result = rewrite_model("simplify", source)
    assert assert_refines(source, result, feeds) == 2
    assert [value.name for value in onnx.load(result).graph.input] == ["x", "target", "idle"]


def test_a_default_value_in_a_target_is_not_taken_for_a_constant(model_file):
    source = model_file(f"""g (float[m, n] x, int64[1] rows = {{9}}) => (float[?, ?] y) <{INDICES}> {{
      size = Shape<end = 1>(x)  copied = Mul(size, i0)  target = Concat<axis = 0>(rows, copied)  y = Reshape(x, target)
    }}""")
    assert assert_refines(source, rewrite_model("simplify", source), [{"x": make_random_floats(4, 0)}]) == 1


def test_an_empty_scan_output_keeps_its_shape_while_some_size_is_open(model_file):
    source = model_file("""g (float[n] a, float[m] b) => (float[?, ?] y) <bool yes = {1}, int64[1] nine = {9}> {
      count = Size(b)  size = Shape(a)  half = Div(size, size)  length = Sub(nine, half)
      y = Loop(count, yes) <body = b (int64 i, bool go) => (bool more, float[?] item) {
        more = Identity(go)  item = ConstantOfShape(length)
      }>
    }""")
    result = rewrite_model("simplify", source, "--dim", "n=2")
    assert "Div" in list_operators(onnx.load(result).graph)
    assert assert_refines(source, result, [{"a": make_random_floats(2), "b": make_random_floats(2)}]) == 1
    [expected, actual] = (
        RuntimeSessions(path).sessions[0].run(None, {"a": make_random_floats(2), "b": make_random_floats(0)})[0]
        for path in (source, result)
    )
    assert actual.shape == expected.shape


def test_a_node_that_only_rejects_sizes_stays_if_a_check_would_be_larger(simplify):
    graph = simplify(f"""g (float[n] x) => (int64[1] y) <{INDICES}, int64[2] target = {{-1, 2}}> {{
      rows = Reshape(x, target)  shape = Shape(rows)  y = Gather(shape, i1)
    }}""").graph
    assert list_operators(graph) == ["Reshape"]


def test_a_long_computation_that_only_rejects_sizes_becomes_a_check(simplify):
    chain = "".join(f"x{i + 1} = Sin(x{i})  " for i in range(40))
    graph = simplify(f"""g (float[n] x0) => (float[n] y) <int64[2] target = {{-1, 2}}> {{
      {chain} rows = Reshape(x40, target)  y = Neg(x0)
    }}""").graph
    assert "Sin" not in list_operators(graph)


def test_a_node_that_rejects_data_stays(simplify):
    graph = simplify("""g (int64[n] ids) => (int64[1] y) <float[2] table = {1, 2}> {
      rows = Gather(table, ids)  y = Shape(rows)
    }""", sizes=(0, 1, 3, 9)).graph  # fmt: skip
    assert "Gather" in list_operators(graph)


def test_sizes_from_data_are_not_confused(simplify):
    simplify(
        """g (float[n] a, float[m] b) => (float[?, ?] y) <float zero = {0}> {
          positive = Greater(a, zero)  p = Compress(a, positive)  negative = Less(b, zero)  q = Compress(b, negative)
          size = Shape(q)  fitted = Reshape<allowzero = 1>(p, size)  target = Concat<axis = 0>(size, size)
          y = Expand(fitted, target)
        }""",
        sizes=(0, 1, 2, 4),
    )


HEADS_OF = """shape = Shape({0})  rows = Gather(shape, i0)  target = Concat<axis = 0>(rows, i2, i1)
  {1} = Reshape({0}, target)"""


def test_branches_are_simplified_and_decided_ones_inlined(simplify):
    graph = simplify(f"""g (float[n, 2] x, bool flag) => (float[?, ?, ?] y) <{INDICES}> {{
      y = If(flag) <
        then_branch = a () => (float[?, ?, ?] p) {{ {HEADS_OF.format("x", "p")} }},
        else_branch = b () => (float[?, ?, ?] q) {{
          width = Shape<start = 1>(x)  is_single = Equal(width, i1)
          q = If(is_single) <
            then_branch = c () => (float[?, ?, ?] r) {{ r = Unsqueeze(x, i0) }},
            else_branch = d () => (float[?, ?, ?] r) {{ r = Unsqueeze(x, i1) }}>
        }}>
    }}""").graph
    assert list_operators(graph) == ["If", "Reshape", "Unsqueeze"]


def test_a_guard_that_both_branches_state_is_verified(simplify):
    branch = "b () => (float[?, ?] {0}) {{ s = Shape(x)  t = Concat<axis = 0>(s, minus_one)  {0} = Reshape(x, t) }}"
    graph = f"""g (float[n] x, bool flag) => (float[?, ?] y) <int64[1] minus_one = {{-1}}> {{
      y = If(flag) <then_branch = {branch.format("p")}, else_branch = {branch.format("q")}>
    }}"""
    assert list_operators(simplify(graph).graph) == ["If", "Reshape", "Reshape"]


def test_a_model_that_would_need_a_barrier_does_not_grow(simplify):
    graph = simplify("""g (float[1, 1, 9, 9] x) => (float[?, ?, ?, ?] y) {
      same = Identity(x)  y = MaxPool<kernel_shape = [3, 3], dilations = [2, 2], auto_pad = "SAME_UPPER">(same)
    }""").graph
    assert list_operators(graph) == ["MaxPool"]
    assert [value.name for value in graph.input] == ["x"]


def test_an_stft_of_a_rank_2_signal_does_not_stop_the_simplification(simplify):
    graph = """g (float[batch, n] x) => (float[?, ?, ?, ?] y) <int64 step = {2}, float[4] window = {1, 1, 1, 1}> {
      shape = Shape(x)  same = Reshape(x, shape)  y = STFT(same, step, window)
    }"""
    assert list_operators(simplify(graph, sizes=(4, 9)).graph) == ["STFT"]


def test_inlining_renames_a_value_whose_name_is_taken(simplify):
    branches = """<then_branch = a () => (float[n] p) {{ t = Neg({0})  p = Exp(t) }},
      else_branch = b () => (float[n] q) {{ q = Abs({0}) }}>"""
    graph = f"""g (float[n] x) => (float[n] y) <bool yes = {{1}}> {{
      first = If(yes) {branches.format("x")}  y = If(yes) {branches.format("first")}
    }}"""
    assert list_operators(simplify(graph).graph) == ["Neg", "Exp", "Neg", "Exp"]


LOOP = f"""g (float[n, 2] x, int64 count) => (float[?, ?] y) <{INDICES}, bool yes = {{1}}> {{
  y = Loop(count, yes, x) <body = b (int64 i, bool go, float[?, ?] state) => (bool more, float[?, ?] next) {{
    more = Identity(go)
    {HEADS_OF.format("state", "heads")}
    squared = Mul(heads, heads)
    flat = Reshape(squared, shape)
    next = STEP
  }}>
}}"""


@pytest.mark.parametrize("step", ["Neg(flat)", "Concat<axis = 0>(flat, x)"])
def test_a_loop_body_is_simplified(simplify, step):
    assert "Shape" not in list_operators(simplify(LOOP.replace("STEP", step)).graph)


def test_a_size_is_not_folded_if_only_a_failing_iteration_changes_it(simplify):
    simplify(f"""g (float[2] x, int64 count) => (float[?] y) <{INDICES}, bool yes = {{1}}> {{
      y = Loop(count, yes, x) <body = b (int64 i, bool go, float[?] state) => (bool more, float[?] next) {{
        more = Identity(go)  size = Shape(state)  twos = ConstantOfShape(size)  pair = Reshape(twos, i2)
        next = Concat<axis = 0>(pair, x)
      }}>
    }}""")


@pytest.mark.parametrize(
    "node", ["Expand(x, target)", "Reshape<allowzero = 1>(empty, with_minus_one)"], ids=["Expand", "Reshape"]
)
def test_a_target_that_is_always_empty_stays_dynamic(simplify, node):
    simplify(f"""g (float[n, 1] x) => (float[?, ?] y) <{INDICES}, int64[1] minus_one = {{-1}}> {{
      rows = Shape<end = 1>(x)  none = Sub(rows, rows)  empty = Slice(x, none, none)
      target = Concat<axis = 0>(rows, none)  with_minus_one = Concat<axis = 0>(none, minus_one)
      y = {node}
    }}""")


def test_a_scan_body_is_simplified(simplify):
    graph = f"""g (float[steps, n, 2] x) => (float[?, ?, ?, ?] y) <{INDICES}> {{
      y = Scan<num_scan_inputs = 1, body = b (float[?, 2] item) => (float[?, ?, ?] heads) {{
        {HEADS_OF.format("item", "heads")}
      }}>(x)
    }}"""
    assert list_operators(simplify(graph, sizes=(1, 2, 3)).graph) == ["Scan", "Reshape"]


def test_a_function_is_simplified_for_all_its_calls(simplify):
    model = simplify(f"""<ir_version: 10, opset_import: ["" : 21, "local" : 1]>
    g (float[n, 2] a, float[m, 2] b) => (float[?, ?, ?] p, float[?, ?, ?] q) {{ p = local.f(a)  q = local.f(b) }}
    <domain: "local", opset_import: ["" : 21]>
    f (x) => (y) {{
      i0 = Constant<value_ints = [0]>()  i1 = Constant<value_ints = [1]>()  i2 = Constant<value_ints = [2]>()
      {HEADS_OF.format("x", "y")}
    }}""")
    assert list_operators(model.functions[0]) == ["Reshape"]


def test_a_size_that_differs_between_calls_is_not_folded(simplify):
    simplify("""<ir_version: 10, opset_import: ["" : 21, "local" : 1]>
    g (float[2] a, float[3] b) => (int64[1] p, int64[1] q) { p = local.f(a)  q = local.f(b) }
    <domain: "local", opset_import: ["" : 21]>
    f (x) => (y) { size = Shape(x)  y = Mul(size, size) }""")


def test_no_shape_remains_when_all_sizes_are_fixed(model_file):
    source = model_file(LOOP.replace("STEP", "Neg(flat)").replace("Mul(heads, heads)", "Expand(heads, target)"))
    result = rewrite_model("simplify", source, "--dim", "n=3")
    assert "Shape" not in list_operators(onnx.load(result).graph)
    assert assert_refines(source, result, [{"x": make_random_floats(3, 2), "count": np.array(n)} for n in (0, 2)]) == 2
    assert RuntimeSessions(result).get_error(x=make_random_floats(4, 2), count=np.array(1))


def test_declarations_are_checked_and_their_inputs_kept(model_file):
    source = model_file("g (float[n] a, float[n] b, float[n] c, int64 k) => (float[n] y) { y = Sum(a, b, c) }")
    result = source.with_name("out.onnx")
    printed = run_symshape("simplify", source, "--dim", "n=1..4", "--value", "k=2", "-o", result).stdout
    assert "checks  one size for all axes of one name: n" in printed
    sessions = RuntimeSessions(result)

    def get_error(sizes, k):
        return sessions.get_error(**dict(zip("abc", map(make_random_floats, sizes), strict=True)), k=np.array(k))

    assert get_error([4, 4, 4], 2) is None
    assert "n <= 4" in get_error([5, 5, 5], 2)
    assert "k == 2" in get_error([4, 4, 4], 3)
    assert "one size for all axes" in get_error([4, 4, 1], 2)


def make_float_roundings(count):
    layers = "".join(
        f"""s{i} = Shape(x{i})  f{i} = Cast<to = 1>(s{i})  h{i} = Div(f{i}, two)  c{i} = Ceil(h{i})
        d{i} = Mul(c{i}, two)  e{i} = Cast<to = 7>(d{i})  a{i} = Sub(e{i}, s{i})  p{i} = Concat<axis = 0>(i0, a{i})
        padded{i} = Pad(x{i}, p{i})  x{i + 1} = Sin(padded{i})  """
        for i in range(count)
    )
    return f"g (float[n] x0) => (float[?] x{count}) <{INDICES}, float two = {{2}}> {{ {layers} }}"


@pytest.mark.parametrize(("layer_count", "has_limit"), [(2, False), (12, True)])
def test_a_size_limit_is_checked_only_if_it_saves_many_nodes(simplify, layer_count, has_limit):
    graph = simplify(make_float_roundings(layer_count)).graph
    assert any(node.name.startswith("symshape guard: needs n <= 16777") for node in graph.node) == has_limit
    assert ("Ceil" in list_operators(graph)) != has_limit


def test_the_command_prints_node_counts_and_keeps_the_opset(model_file, tmp_path):
    source = model_file(make_split_heads("2, 3"), opset=11)
    assert run_symshape("simplify", source, "-o", tmp_path / "out.onnx").stdout == "nodes   5 before, 1 after\n"
    assert onnx.load(tmp_path / "out.onnx").opset_import == onnx.load(source).opset_import


def test_a_node_without_a_rule_stays(model_file):
    source = model_file("g (float[n] x) => (float[n] y) { a = com.example.Log(x)  b = com.example.Log(x)  y = Neg(x) }")
    assert list_operators(onnx.load(rewrite_model("simplify", source)).graph) == ["Log", "Log", "Neg"]
