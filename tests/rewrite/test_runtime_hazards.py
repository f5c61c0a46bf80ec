"""A written model gives its source's results where ONNX Runtime's load-time inference or optimizer is incorrect."""

import numpy as np
import onnx
import pytest

from differential.comparison import OPTIMIZATION_LEVELS, RunRequest, find_mismatch, run_model
from support.helpers import parse_model, run_symshape

WRITERS = ["infer", "guard", "freeze", "simplify"]


def make_ramp(*shape, dtype=np.float32):
    return np.arange(np.prod(shape), dtype=dtype).reshape(shape)


@pytest.fixture
def assert_same_results(model_file, tmp_path):
    """Writes the model, compares it with the source on `feed`, and returns it with the source's outputs."""

    def compare(graph, feed, command, *arguments, opset=21, levels=OPTIMIZATION_LEVELS):
        source = parse_model(graph, opset) if isinstance(graph, str) else graph
        run_symshape(command, model_file(source), *arguments, "-o", tmp_path / "out.onnx")
        written = onnx.load(tmp_path / "out.onnx")
        for optimize in levels:
            expected, actual = (
                run_model([feed], RunRequest(model.SerializeToString(), optimize, (0,)))[0]
                for model in (source, written)
            )
            assert isinstance(expected, list), expected
            assert find_mismatch(expected, actual) is None
        return written, expected

    return compare


def get_dims(model, name):
    info = next(
        info for info in [*model.graph.input, *model.graph.value_info, *model.graph.output] if info.name == name
    )
    return [dim.dim_param or dim.dim_value for dim in info.type.tensor_type.shape.dim]


def list_op_types(model):
    return [node.op_type for node in model.graph.node]


# A 0 in the target would copy a dim, so n >= 1 is assumed, and then `first` has 1 element.
FIRST_ELEMENT = """g (float[n] x, float[m] w) => (int64[1] y, float[?] z) <int64[1] zero = {0}, int64[1] one = {1}> {
    size = Shape(x)
    z = Reshape(w, size)
    first = Slice(x, zero, one)
    y = Shape(first)
}"""


def test_a_size_that_is_constant_only_under_an_assumed_guard_is_not_stored_as_a_number(assert_same_results):
    written, outputs = assert_same_results(FIRST_ELEMENT, {"x": make_ramp(0), "w": make_ramp(2)}, "infer")
    assert outputs[0].tolist() == [0]
    assert get_dims(written, "first") == ["1 #2"]


# The assumed guards exclude empty inputs, and then the Concat requires m == n.
CONCAT_OF_EMPTY = """g (float[a, m] x, float[a, n] w) => (int64[2] y, float[?, ?] z) {
    negated = Neg(x)
    joined = Concat<axis = 0>(negated, w)
    y = Shape(joined)
    total = ReduceSum(negated)
    shifted = Add(w, total)
    z = Sin(shifted)
}"""


def test_sizes_that_are_equal_only_under_an_assumed_guard_get_different_names(assert_same_results):
    written, _ = assert_same_results(CONCAT_OF_EMPTY, {"x": make_ramp(2, 0), "w": make_ramp(2, 3)}, "infer")
    assert get_dims(written, "negated") == ["a", "m"]
    assert get_dims(written, "shifted") == ["a", "n"]


def test_a_name_gets_a_suffix_where_its_formula_needs_an_assumed_guard(assert_same_results):
    graph = """g (float[n] x, float[m, k] w) => (float[?, ?] y) <int64[1] rest = {-1}> {
        size = Shape(x)  target = Concat<axis = 0>(size, rest)  matrix = Reshape(w, target)  y = Neg(matrix)
    }"""
    written, outputs = assert_same_results(graph, {"x": make_ramp(0), "w": make_ramp(2, 3)}, "infer")
    assert outputs[0].shape == (2, 3)
    assert get_dims(written, "matrix")[0] == "n #2"
    assert get_dims(written, "y")[0] == "n"


def test_shapes_that_the_source_stores_keep_their_numbers(assert_same_results):
    graph = FIRST_ELEMENT.replace("<int64[1] zero", "<int64[1] size, float[1] first, int64[1] zero")
    written, _ = assert_same_results(graph, {"x": make_ramp(2), "w": make_ramp(2)}, "infer")
    assert get_dims(written, "first") == [1]


def test_sizes_that_pass_through_int32_keep_their_names(assert_same_results):
    graph = """g (float[n, 6] x) => (float[?, ?] y) {
        shape = Shape(x)  narrow = Cast<to = 6>(shape)  wide = Cast<to = 7>(narrow)  copy = Reshape(x, wide)
        y = Relu(copy)
    }"""
    written, _ = assert_same_results(graph, {"x": make_ramp(2, 6)}, "infer")
    assert get_dims(written, "copy") == ["n", 6]


@pytest.mark.parametrize("command", WRITERS)
def test_a_gather_of_a_negative_range_does_not_become_a_slice(assert_same_results, command):
    graph = """g (float[n] x) => (float[?] y, int64[1] count) <int64 five = {5}, int64 two = {2}> {
        size = Size(x)
        start = Sub(size, five)
        indices = Range(start, size, two)
        y = Gather(x, indices)
        count = Shape(indices)
    }"""
    _, outputs = assert_same_results(graph, {"x": make_ramp(4)}, command)
    assert outputs[0].tolist() == [3, 1, 3]


@pytest.mark.parametrize("command", ["infer", "freeze"])
def test_a_fixed_size_does_not_give_an_empty_reshape_a_minus_one(assert_same_results, command):
    graph = """g (float[0, k] x, float[m] a, float[n] b) => (float[?, ?, ?] y) <int64[1] zero = {0}> {
        rows = Shape(a)
        columns = Shape(b)
        target = Concat<axis = 0>(zero, rows, columns)
        y = Reshape(x, target)
    }"""
    feed = {"x": make_ramp(0, 4), "a": make_ramp(2), "b": make_ramp(3)}
    _, outputs = assert_same_results(graph, feed, command, "--input", "a=2")
    assert outputs[0].shape == (0, 2, 3)


def test_a_reshape_that_copies_its_leading_dims_is_unchanged(assert_same_results):
    graph = """g (float[b, s, 6] x) => (float[?, ?, ?, ?] y)
        <int64 zero = {0}, int64 one = {1}, int64[1] axes = {0}, int64[2] heads = {2, 3}> {
        shape = Shape(x)
        batch = Gather(shape, zero)  batch_entry = Unsqueeze(batch, axes)
        length = Gather(shape, one)  length_entry = Unsqueeze(length, axes)
        target = Concat<axis = 0>(batch_entry, length_entry, heads)
        positive = Relu(x)
        y = Reshape(positive, target)
    }"""
    written, _ = assert_same_results(graph, {"x": make_ramp(0, 2, 6)}, "infer")
    assert list_op_types(written) == list_op_types(parse_model(graph))


@pytest.mark.parametrize("command", ["infer", "freeze"])
def test_a_captured_value_is_not_removed_when_the_optimizer_inlines_a_branch(assert_same_results, command):
    graph = """<ir_version: 10, opset_import: ["" : 21, "local" : 1]>
    g (float[n] x, float[m] w) => (int64[1] size, float[?] y) {
        sine = Sin(x)
        size = Shape(sine)
        y = local.Select(sine, w)
    }
    <domain: "local", opset_import: ["" : 21]>
    Select (a, b) => (c) {
        first = Shape(a)  second = Shape(b)  is_equal = Equal(first, second)
        c = If(is_equal) <then_branch = t () => (float[] p) { p = Neg(b) },
            else_branch = e () => (float[] q) { q = Abs(a) }>
    }"""
    assert_same_results(graph, {"x": make_ramp(2), "w": make_ramp(3)}, command, "--input", "x=2", "--input", "w=3")


EMPTY_LOOP_BODY = """Loop(count, "") <
    body = b (int64 i, bool go) => (bool on, float[] row) { on = Identity(go)  row = Relu(x) }>"""


@pytest.mark.parametrize("is_in_function", [False, True])
def test_fixed_sizes_do_not_change_the_scan_output_of_zero_iterations(assert_same_results, is_in_function):
    graph = f"""<ir_version: 10, opset_import: ["" : 21, "local" : 1]>
    g (float[n, 3] x, int64 count) => (float[?, ?, ?] y) {{
        y = {"local.Repeat(x, count)" if is_in_function else EMPTY_LOOP_BODY}
    }}
    <domain: "local", opset_import: ["" : 21]>
    Repeat (x, count) => (y) {{ y = {EMPTY_LOOP_BODY} }}"""
    feed = {"x": make_ramp(2, 3), "count": np.array(0)}
    written, outputs = assert_same_results(graph, feed, "infer", "--input", "x=2,3")
    assert outputs[0].shape == (0, 0, 3)
    assert get_dims(written, "x") == [2, 3]


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize(("value_info", "shape"), [("float[3] x", (0, 3)), ("float[] x", (0, 0))])
def test_the_scan_output_of_zero_iterations_has_only_the_sizes_that_the_source_shows(
    assert_same_results, command, value_info, shape
):
    graph = f"""g (float[n] w, int64 count) => (float[?, ?] y)
        <{value_info}, int64[1] zero = {{0}}, int64[1] three = {{3}}> {{
        size = Shape(w)  nothing = Mul(size, zero)  length = Add(nothing, three)  x = ConstantOfShape(length)
        y = {EMPTY_LOOP_BODY}
    }}"""
    _, outputs = assert_same_results(graph, {"w": make_ramp(2), "count": np.array(0)}, command)
    assert outputs[0].shape == shape


@pytest.mark.parametrize("arguments", [["guard"], ["freeze"], ["infer", "--dim", "n=3"], ["freeze", "--dim", "n=3"]])
def test_branches_of_an_old_opset_keep_their_own_shapes(assert_same_results, arguments):
    graph = """g (int64[n] x, float[n] w, bool[1] c) => (int64[?] y) <int64[1] one = {1}, int64[1] flat = {-1}> {
        selected = If(c) <then_branch = t () => (int64[] p) { p = Identity(x) },
            else_branch = e () => (int64[] q) { q = Concat<axis = 0>(one) }>
        y = Reshape(selected, flat)
    }"""
    feed = {"x": make_ramp(3, dtype=np.int64), "w": make_ramp(3), "c": np.array([True])}
    assert_same_results(graph, feed, *arguments, opset=10)


def test_guard_hides_a_wrongly_inferred_rank_because_its_checks_add_reusable_buffers(assert_same_results):
    graph = """g (float[a, a, b] x, float[3, b, 8] w) => (int64[1] y, int64[?] z)
        <int64[0] no_axes = {}, int64[1] zero = {0}> {
        squeezed = Squeeze(x, no_axes)
        shape = Shape(squeezed)
        y = Gather(shape, zero)
        z = Shape(w)
    }"""
    written, _ = assert_same_results(graph, {"x": make_ramp(1, 1, 6), "w": make_ramp(3, 6, 8)}, "guard")
    inferred = onnx.shape_inference.infer_shapes(written).graph.value_info
    assert not any(info.name == "squeezed" and info.type.tensor_type.HasField("shape") for info in inferred)


def test_a_folded_frame_step_does_not_make_the_runtime_reject_an_unranked_window(assert_same_results):
    graph = """g (float[n, 14, 2] x, float[] window) => (float[?, ?, ?, ?] y)
        <int64[1] two = {2}, int64[0] scalar = {}> {
        step = Reshape(two, scalar)
        y = STFT<onesided = 0>(x, step, window)
    }"""
    assert_same_results(graph, {"x": make_ramp(1, 14, 2), "window": make_ramp(6)}, "freeze", levels=[False])


@pytest.mark.parametrize("command", ["infer", "freeze", "simplify"])
@pytest.mark.parametrize(
    ("opset", "else_node"), [(10, "Transpose(x)"), (11, "Squeeze<axes = [1]>(x)")], ids=["merged", "invalid"]
)
def test_fixed_sizes_do_not_make_the_runtime_reject_a_branch_in_a_function(
    assert_same_results, command, opset, else_node
):
    graph = f"""<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]>
    g (float[n, m] x, bool c) => (float[?, ?] y) {{ y = local.Select(x, c) }}
    <domain: "local", opset_import: ["" : {opset}]>
    Select (x, c) => (y) {{
        y = If(c) <then_branch = t () => (float[] p) {{ p = Neg(x) }},
            else_branch = e () => (float[] q) {{ q = {else_node} }}>
    }}"""
    assert_same_results(graph, {"x": make_ramp(2, 3), "c": np.array(True)}, command, "--input", "x=2,3")


@pytest.mark.parametrize("command", ["infer", "freeze", "simplify"])
def test_fixed_sizes_do_not_make_the_runtime_reject_a_body_that_never_runs(assert_same_results, command):
    graph = """g (float[n, m] x, int64 count) => (float[?, ?] y) <int64[1] one = {1}> {
        y = Loop(count, "", x) <body = b (int64 i, bool go, float[] a) => (bool on, float[] z) {
            on = Identity(go)  vector = Squeeze(x, one)  z = Add(a, vector)
        }>
    }"""
    assert_same_results(graph, {"x": make_ramp(2, 3), "count": np.array(0)}, command, "--input", "x=2,3")


def test_freeze_does_not_fix_an_implied_size_that_reaches_the_scan_output_of_zero_iterations(assert_same_results):
    graph = f"""g (float[n] x, int64 count) => (float[?, ?] y, float z) <float[2] w = {{1, 2}}> {{
        z = MatMul(x, w)
        y = {EMPTY_LOOP_BODY}
    }}"""
    _, outputs = assert_same_results(graph, {"x": make_ramp(2), "count": np.array(0)}, "freeze")
    assert outputs[0].shape == (0, 0)


@pytest.mark.parametrize("command", ["simplify", "freeze"])
def test_a_function_of_opset_8_gets_no_integer_constant_node(assert_same_results, command):
    graph = """<ir_version: 10, opset_import: ["" : 8, "local" : 1]>
    g (float[n, 3] x, float[2] w) => (float[?, ?] y) <int64[1] zero = {0}> { y = local.Select(x, w, zero) }
    <domain: "local", opset_import: ["" : 8]>
    Select (x, w, zero) => (y) {
        size = Shape(w)  indices = Concat<axis = 0>(zero, size)  y = Gather<axis = 1>(x, indices)
    }"""
    _, outputs = assert_same_results(graph, {"x": make_ramp(1, 3), "w": make_ramp(2)}, command)
    assert outputs[0].tolist() == [[0, 2]]
