import numpy as np
import onnx
import pytest

from support.helpers import parse_model, run_symshape
from support.runtime import RuntimeSessions, assert_same_results, make_random_floats, rewrite_model

HEADS = """g (float[batch, seq, 6] x) => (float[batch, seq, 2, 3] y)
<int64[1] first = {0}, int64[1] second = {1}, int64[2] heads = {2, 3}, float[2] unused = {1, 2}> {
  shape = Shape(x)
  rows = Gather(shape, first)
  columns = Gather(shape, second)
  target = Concat<axis = 0>(rows, columns, heads)
  y = Reshape(x, target)
  dead = Relu(x)
}"""

BY_RATE = """g (float[n] x, int64 rate) => (float[m] y) <int64 high = {16000}, int64[1] one = {1}> {
  is_high = Equal(rate, high)
  y = If(is_high) <
    then_branch = a () => (float[m] out) <float[1] gain = {3}> {
      size = Shape(x)
      is_single = Equal(size, one)
      inner = If(is_single) <
        then_branch = c () => (float[m] same) { same = Identity(x) },
        else_branch = d () => (float[m] twice) { twice = Concat<axis = 0>(x, x) }>
      out = Mul(inner, gain)
    },
    else_branch = b () => (float[m] out) <float[1] gain = {5}> { out = Div(x, gain) }>
}"""


def operators(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def shapes(values):
    return {v.name: [d.dim_param or d.dim_value for d in v.type.tensor_type.shape.dim] for v in values}


def test_shape_computations_fold_and_dead_nodes_are_removed(model_file):
    original = model_file(HEADS)
    frozen = rewrite_model("freeze", original, "--input", "x=2x5x6")
    graph = onnx.load(frozen).graph
    assert operators(frozen) == ["Reshape"]
    assert [tensor.name for tensor in graph.initializer] == ["target"]
    assert shapes([*graph.input, *graph.output]) == {"x": [2, 5, 6], "y": [2, 5, 2, 3]}
    assert_same_results(original, frozen, x=make_random_floats(2, 5, 6))


@pytest.mark.parametrize("batch", [0, 1, 4])
def test_some_dims_may_stay_open(model_file, batch):
    original = model_file(HEADS)
    frozen = rewrite_model("freeze", original, "--dim", "seq=5")
    assert shapes(onnx.load(frozen).graph.output) == {"y": ["batch", 5, 2, 3]}
    assert operators(frozen) == ["Reshape"]
    assert_same_results(original, frozen, x=make_random_floats(batch, 5, 6))


@pytest.mark.parametrize(("rate", "left"), [(16000, ["Concat", "Mul"]), (8000, ["Div"])])
def test_decided_branches_are_inlined_and_constant_inputs_are_removed(model_file, rate, left):
    original = model_file(BY_RATE)
    frozen = rewrite_model("freeze", original, "--dim", "n=4", "--value", f"rate={rate}")
    assert operators(frozen) == left
    assert [value.name for value in onnx.load(frozen).graph.input] == ["x"]
    assert_same_results(original, frozen, x=make_random_floats(4), rate=np.array(rate))


@pytest.mark.parametrize("n", [1, 3])
def test_an_undecided_branch_stays(model_file, n):
    original = model_file(BY_RATE)
    frozen = rewrite_model("freeze", original, "--value", "rate=16000")
    assert operators(frozen).count("If") == 1
    assert_same_results(original, frozen, x=make_random_floats(n), rate=np.array(16000))


def test_an_unused_result_of_an_inlined_branch_is_removed(model_file):
    graph = """g (float[n] x, bool flag) => (float[n] y) {
      y, unused = If(flag) <
        then_branch = a () => (float[n] p, float[n] q) { p = Relu(x)  q = Exp(x) },
        else_branch = b () => (float[n] p, float[n] q) { p = Abs(x)  q = Neg(x) }>
    }"""
    assert operators(rewrite_model("freeze", model_file(graph), "--value", "flag=true")) == ["Relu"]


def test_a_given_input_that_is_still_read_becomes_a_constant(model_file):
    graph = (
        "g (int64[n] x, int64 step, float[1] scale) => (int64[n] y, float[1] z) { y = Mul(x, step)  z = Exp(scale) }"
    )
    original = model_file(graph)
    frozen = rewrite_model("freeze", original, "--value", "step=3", "--value", "scale=0.5")
    assert [value.name for value in onnx.load(frozen).graph.input] == ["x"]
    assert_same_results(original, frozen, x=np.arange(4), step=np.array(3), scale=np.array([0.5], np.float32))


def test_an_output_may_fold(model_file):
    original = model_file("g (float[m, n] x) => (int64[2] y) { y = Shape(x) }")
    frozen = rewrite_model("freeze", original, "--input", "x=2,3")
    assert operators(frozen) == []
    assert_same_results(original, frozen, x=make_random_floats(2, 3))


def test_a_guard_stays_as_a_check_when_its_node_is_folded_away(model_file):
    graph = """g (float[n] x) => (float[n] y) <int64[2] target = {-1, 4}, int64[1] last = {1}> {
      rows = Reshape(x, target)
      shape = Shape(rows)
      width = Gather(shape, last)
      scale = Cast<to = 1>(width)
      y = Mul(x, scale)
    }"""
    original = model_file(graph)
    frozen = rewrite_model("freeze", original)
    assert "rows" not in [name for node in onnx.load(frozen).graph.node for name in node.output]
    assert "symshape guard: needs n % 4 == 0" in RuntimeSessions(frozen).get_error(x=make_random_floats(6))
    assert_same_results(original, frozen, x=make_random_floats(8))


def test_a_guard_needs_no_check_while_its_node_stays(model_file):
    graph = "g (float[m, n] x) => (float[k, 4] y) <int64[2] target = {-1, 4}> { y = Reshape(x, target) }"
    assert operators(rewrite_model("freeze", model_file(graph), "--dim", "m=1")) == ["Reshape"]


def test_a_declared_range_stays_as_a_check(model_file):
    frozen = RuntimeSessions(rewrite_model("freeze", model_file(HEADS), "--dim", "batch=1", "--dim", "seq=1..4"))
    assert [seq for seq in range(1, 7) if not frozen.get_error(x=make_random_floats(1, seq, 6))] == [1, 2, 3, 4]


def test_a_size_that_the_others_imply_is_fixed_too(model_file):
    graph = "g (float[m, j] a, float[k, 3] b) => (float[m, 3] y) { y = MatMul(a, b) }"
    frozen = rewrite_model("freeze", model_file(graph), "--input", "a=2,5")
    assert shapes(onnx.load(frozen).graph.input) == {"a": [2, 5], "b": [5, 3]}


def test_a_default_that_shapes_depend_on_can_no_longer_be_overridden(model_file):
    graph = "g (float[n] x, int64[2] target = {2, 3}) => (float[a, b] y) { y = Reshape(x, target) }"
    assert shapes(onnx.load(rewrite_model("freeze", model_file(graph))).graph.input) == {"x": [6]}


@pytest.mark.parametrize("sizes", [["--input", "x=2,10"], ["--dim", "n=10"]])
def test_rejected_sizes_are_refused_with_the_nearest_valid_ones(model_file, tmp_path, sizes):
    graph = "g (float[m, n] x) => (float[m, k, 4] y) <int64[3] target = {0, -1, 4}> { y = Reshape(x, target) }"
    message = run_symshape("freeze", model_file(graph), *sizes, "-o", tmp_path / "out.onnx", status=1).stderr
    assert "x: axis 1 is 10, which the model does not accept. Nearest accepted sizes: 8 and 12." in message
    assert "Reshape" in message
    assert not (tmp_path / "out.onnx").exists()


def test_sizes_that_only_an_empty_input_could_run_are_refused(model_file, tmp_path):
    # The runtime's Concat skips its checks for an empty part.
    graph = """g (float[batch, n, 2] a, float[batch, 4, 2] b) => (float[batch, n, 4] y) {
      pooled = ReduceMax<axes = [-1]>(a)
      y = Concat<axis = 2>(pooled, b)
    }"""
    source = model_file(graph, opset=13)
    message = run_symshape("freeze", source, "--dim", "n=5", "-o", tmp_path / "out.onnx", status=1).stderr
    assert "Nearest accepted size: 4." in message


def test_the_nearest_size_satisfies_a_relation(model_file, tmp_path):
    graph = """g (float[past] a, float[seq] b) => (float[total] y) <int64 zero = {0}, int64 one = {1},
        float[8] table = {1, 2, 3, 4, 5, 6, 7, 8}> {
      both = Concat<axis = 0>(a, b)
      length = Size(both)
      positions = Range(zero, length, one)
      y = Gather(table, positions)
    }"""
    sizes = ["--dim", "past=5", "--dim", "seq=6"]
    message = run_symshape("freeze", model_file(graph), *sizes, "-o", tmp_path / "out.onnx", status=1).stderr
    assert "b: axis 0 is 6, which the model does not accept. Nearest accepted size: 3." in message


def test_an_equality_reports_the_last_input_as_check_does(model_file, tmp_path):
    graph = """g (float[total, 1] mask, float[past] a, float[seq] b) => (float[1] y) {
      both = Concat<axis = 0>(a, b)
      y = MatMul(both, mask)
    }"""
    sizes = ["--dim", "total=9", "--dim", "past=2", "--dim", "seq=3"]
    message = run_symshape("freeze", model_file(graph), *sizes, "-o", tmp_path / "out.onnx", status=1).stderr
    assert "b: axis 0 is 3, which the model does not accept. Nearest accepted size: 7." in message


def test_external_weights_follow_to_another_directory(tmp_path):
    model = parse_model("g (float[n, 64] x) => (float[n, 64] y) { y = MatMul(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(make_random_floats(64, 64), "w"))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights.bin")
    (tmp_path / "out").mkdir()
    run_symshape("freeze", tmp_path / "model.onnx", "--dim", "n=2", "-o", tmp_path / "out" / "model.onnx")
    assert_same_results(tmp_path / "model.onnx", tmp_path / "out" / "model.onnx", x=make_random_floats(2, 64))


@pytest.mark.parametrize("is_external", [False, True])
def test_weights_of_several_slices_stream_through_unchanged(tmp_path, is_external):
    weights = make_random_floats(1500, 1500)
    model = parse_model("g (float[n, 1500] x) => (float[n, 1500] y) { y = MatMul(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=is_external, location="weights.bin")
    result = tmp_path / "out" / "model.onnx"
    result.parent.mkdir()
    for _ in range(2):
        run_symshape("freeze", tmp_path / "model.onnx", "--dim", "n=2", "-o", result)
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(onnx.load(result).graph.initializer[0]), weights)
    assert len(list(result.parent.iterdir())) == 1 + is_external


def test_a_model_can_be_frozen_in_place(model_file):
    path = model_file(HEADS)
    run_symshape("freeze", path, "--input", "x=2,5,6", "-o", path)
    assert operators(path) == ["Reshape"]


@pytest.mark.parametrize("command", ["freeze", "infer"])
def test_a_size_that_differs_between_runtimes_is_neither_folded_nor_stored(model_file, command):
    original = model_file("""g (float[n] x) => (float[?] y, int64[1] size) <float[1] scales = {0.7}> {
      y = Resize(x, , scales)
      size = Shape(y)
    }""")
    written = rewrite_model(command, original, "--dim", "n=10")
    onnx.checker.check_model(written, full_check=True)
    assert not onnx.load(written).graph.output[0].type.tensor_type.shape.dim[0].HasField("dim_value")
    assert [
        session.run(["size"], {"x": make_random_floats(10)})[0][0] for session in RuntimeSessions(written).sessions
    ] == [7, 7]
