import itertools
import random

import numpy as np
import onnx
import openvino
import pytest

from support.helpers import infer_json, parse_model, run_symshape
from support.random_formulas import evaluate_formula, generate_condition
from support.runtime import RuntimeSessions, assert_same_results, make_random_floats, rewrite_model

POSITIONS = """g (float[batch, seq] x) => (float[batch, seq] y)
<float[8] table = {1, 2, 3, 4, 5, 6, 7, 8}, int64 zero = {0}, int64 one = {1}> {
  shape = Shape(x)
  length = Gather(shape, one)
  positions = Range(zero, length, one)
  rows = Gather(table, positions)
  y = Add(x, rows)
}"""


def test_a_violated_guard_is_named_in_terms_of_the_inputs(model_file):
    original = model_file(POSITIONS)
    guarded = rewrite_model("guard", original)
    assert "symshape guard: needs seq <= 8, where seq is x.shape[1]" in RuntimeSessions(guarded).get_error(
        x=make_random_floats(2, 9)
    )
    assert_same_results(original, guarded, x=make_random_floats(2, 8))


@pytest.mark.parametrize("shape", [(0, 3), (2, 0), (1, 1)])
def test_empty_inputs_still_run(model_file, shape):
    original = model_file(POSITIONS)
    assert_same_results(original, rewrite_model("guard", original), x=make_random_floats(*shape))


def test_declarations_are_checked(model_file):
    guarded = RuntimeSessions(rewrite_model("guard", model_file(POSITIONS), "--dim", "batch=2..6:2"))
    assert [batch for batch in range(8) if not guarded.get_error(x=make_random_floats(batch, 3))] == [2, 4, 6]
    assert "--dim batch=2..6:2" in guarded.get_error(x=make_random_floats(3, 3))


def test_axes_of_one_name_must_agree(model_file):
    guarded = rewrite_model("guard", model_file("g (float[n] a, float[n] b) => (float[n] y) { y = Add(a, b) }"))
    assert "b.shape[0] == a.shape[0]" in RuntimeSessions(guarded).get_error(
        a=make_random_floats(2), b=make_random_floats(3)
    )


def test_the_optimizer_does_not_merge_the_gate_into_the_next_node(model_file):
    graph = """g (float[n] x, float[1] step) => (float[1, n] y) <int64[1] axes = {1}> {
      column = Unsqueeze(step, axes)
      y = Add(column, x)
    }"""
    guarded = RuntimeSessions(rewrite_model("guard", model_file(graph), "--dim", "n=1..4"))
    assert guarded.get_error(x=make_random_floats(4), step=make_random_floats(1)) is None
    assert "symshape guard" in guarded.get_error(x=make_random_floats(5), step=make_random_floats(1))


def test_scalars_and_their_values(model_file):
    graph = """g (float[n] x, int64 i, float scale) => (float y) { item = Gather(x, i)  y = Mul(item, scale) }"""
    original = model_file(graph)
    guarded = rewrite_model("guard", original)
    scale = np.array(2, np.float32)
    assert_same_results(original, guarded, x=make_random_floats(3), i=np.array(-3), scale=scale)
    for index in (3, -4, np.iinfo(np.int64).max):
        assert "i is i.flat[0]" in RuntimeSessions(guarded).get_error(
            x=make_random_floats(3), i=np.array(index), scale=scale
        )


def test_an_input_outside_an_assumption_passes_later_checks(model_file):
    graph = """g (float[1, 1, n] x, float[m] z) => (float[1, 1, k] y) {
      pooled = MaxPool<kernel_shape = [2], strides = [2]>(x)
      y = Add(pooled, z)
    }"""
    original = model_file(graph)
    assert infer_json(original).get_conditions("assumed")
    guarded = RuntimeSessions(rewrite_model("guard", original))
    unguarded = RuntimeSessions(original)
    for n, m in itertools.product(range(1, 8), range(4)):
        feed = {"x": make_random_floats(1, 1, n), "z": make_random_floats(m)}
        assert bool(guarded.get_error(**feed)) == bool(unguarded.get_error(**feed))


def test_a_check_cannot_divide_by_zero(model_file):
    graph = "g (float[m, n] x) => (float[m, n] y) { y = Relu(x) }"
    guarded = RuntimeSessions(rewrite_model("guard", model_file(graph), "--assume", "n == 0 or m % n == 1"))
    assert guarded.get_error(x=make_random_floats(5, 0)) is None
    assert guarded.get_error(x=make_random_floats(5, 2)) is None
    assert "symshape guard" in guarded.get_error(x=make_random_floats(4, 2))


@pytest.mark.parametrize("operator", ["Add(active, b)", "MatMul(active, w)"])
def test_a_size_that_depends_on_data_is_checked_where_it_first_exists(model_file, operator):
    graph = """g (float[2, n] x, bool[n] keep) => (float[?, ?] y) <float[3, 1] w = {1, 2, 3}, float[3] b = {1, 2, 3}> {
      picked = Compress<axis = 1>(x, keep)
      active = Relu(picked)
      y = LAST
    }""".replace("LAST", operator)
    original = model_file(graph)
    guarded = rewrite_model("guard", original)
    assert "u0 is picked.shape[1]" in RuntimeSessions(guarded).get_error(
        x=make_random_floats(2, 4), keep=np.array([1, 1, 0, 0], bool)
    )
    assert_same_results(original, guarded, x=make_random_floats(2, 4), keep=np.array([1, 1, 0, 1], bool))
    nodes = onnx.load(guarded).graph.node
    last_check = max(i for i, node in enumerate(nodes) if node.name.startswith("symshape guard"))
    assert last_check < [node.op_type for node in nodes].index("Relu")


def test_an_overridden_default_is_not_checked_against_the_guards_of_the_default(model_file):
    graph = """g (float[n] x, int64[2] target = {2, 3}) => (float[a, b] y) { y = Reshape(x, target) }"""
    original = model_file(graph)
    guarded = rewrite_model("guard", original)
    assert "symshape guard" in RuntimeSessions(guarded).get_error(x=make_random_floats(8))
    assert_same_results(original, guarded, x=make_random_floats(8), target=np.array([2, 4]))


def test_a_checked_tensor_keeps_its_static_shape(model_file):
    original = model_file("""g (float[1, m, 8, 8] x, float[2] size) => (float[?, ?, ?, ?] y) {
      leading = Shape<end = 2>(x)
      spatial = Cast<to = 7>(size)
      sizes = Concat<axis = 0>(leading, spatial)
      y = Resize(x, "", "", sizes)
    }""")
    guarded = rewrite_model("guard", original)
    assert_same_results(original, guarded, x=make_random_floats(1, 2, 8, 8), size=np.array([4, 5], np.float32))
    assert "symshape guard" in RuntimeSessions(guarded).get_error(
        x=make_random_floats(1, 2, 8, 8), size=np.array([4, -1], np.float32)
    )


def test_a_sparse_input_is_never_read(model_file, tmp_path):
    graph = "g (float[n, k] a, float[k, m] b) => (float[n, m] y) { y = com.microsoft.SparseToDenseMatMul(a, b) }"
    model = parse_model(graph)
    model.graph.input[0].CopyFrom(onnx.helper.make_sparse_tensor_value_info("a", onnx.TensorProto.FLOAT, ["n", "k"]))
    source = model_file(model)
    guarded = rewrite_model("guard", source, "--dim", "k=1..4")
    assert RuntimeSessions(guarded).sessions[-1].get_inputs()[0].type == "sparse_tensor(float)"
    assert any("k is b.shape[0]" in node.name for node in onnx.load(guarded).graph.node)
    assert (
        "sparse input" in run_symshape("guard", source, "--dim", "n=1..4", "-o", tmp_path / "out.onnx", status=2).stderr
    )


def test_a_required_minimum_is_not_absorbed_by_an_assumption(model_file):
    original = model_file("""g (float[n, m] x) => (float[?, ?] y) <int64[4] pads = {2, 0, 0, 0}, int64[1] rest = {-1}> {
      rows = Shape<end = 1>(x)
      padded = Pad<mode = "reflect">(x, pads)
      target = Concat<axis = 0>(rest, rows)
      y = Reshape(padded, target)
    }""")
    assert "n >= 3" not in infer_json(original).get_conditions("assumed")
    assert "symshape guard" in RuntimeSessions(rewrite_model("guard", original)).get_error(x=make_random_floats(2, 2))


def test_checks_fail_in_openvino(model_file):
    guarded = rewrite_model("guard", model_file(POSITIONS, opset=18), "--dim", "batch=1..4")
    compiled = openvino.Core().compile_model(guarded, "CPU")
    assert compiled({"x": make_random_floats(4, 8)})[0].shape == (4, 8)
    for shape, condition_text in [((5, 8), "batch <= 4"), ((4, 9), "seq <= 8")]:
        with pytest.raises(RuntimeError, match=f"symshape guard: needs .*{condition_text}"):
            compiled({"x": make_random_floats(*shape)})


def test_given_floats_are_checked(model_file):
    graph = """g (float[n] x, float[1] scales) => (float[m] y) { y = Resize(x, , scales) }"""
    guarded = RuntimeSessions(rewrite_model("guard", model_file(graph), "--value", "scales=0.7"))
    assert guarded.get_error(x=make_random_floats(4), scales=np.array([0.7], np.float32)) is None
    assert "scales ==" in guarded.get_error(x=make_random_floats(4), scales=np.array([2], np.float32))


def test_a_rank_that_only_the_user_declared_is_checked(model_file, tmp_path):
    source = model_file("g (float[] x) => (float[] y) { y = Relu(x) }")
    run_symshape("guard", source, "--input", "x=n,3", "-o", tmp_path / "guarded.onnx")
    guarded = RuntimeSessions(tmp_path / "guarded.onnx")
    assert guarded.get_error(x=make_random_floats(2, 3)) is None
    assert "x of rank 2" in guarded.get_error(x=make_random_floats(3))
    assert "symshape guard" in guarded.get_error(x=make_random_floats(2, 4))


def test_an_input_of_half_bytes_can_be_checked(model_file):
    graph = "g (int4[n] x) => (float[n] y) <float scale = {2}> { y = DequantizeLinear(x, scale) }"
    guarded = RuntimeSessions(rewrite_model("guard", model_file(graph), "--dim", "n=1..4"))
    assert [value.type for value in guarded.sessions[-1].get_inputs()] == ["tensor(int4)"]


def test_a_model_without_guards_gains_no_nodes(model_file):
    guarded = rewrite_model("guard", model_file("g (float[n] x) => (float[n] y) { y = Relu(x) }"))
    assert [node.op_type for node in onnx.load(guarded).graph.node] == ["Relu"]


def test_an_opset_without_integer_arithmetic_is_refused(model_file, tmp_path):
    source = model_file("g (float[n] x) => (float[n] y) { y = Relu(x) }", opset=5)
    assert "opset 5" in run_symshape("guard", source, "--dim", "n=1..4", "-o", tmp_path / "out.onnx", status=2).stderr
    assert not (tmp_path / "out.onnx").exists()


@pytest.mark.parametrize("opset", [7, 9, 13, 21])
def test_checks_agree_with_python_on_random_conditions(model_file, opset):
    source = model_file("g (float[m, n] x) => (float[m, n] y) { y = Relu(x) }", opset=opset)
    generator = random.Random(opset)
    points = list(itertools.product([0, 1, 2, 3, 5, 10], [0, 1, 4, 7, 20]))
    for _ in range(12):
        text = generate_condition(generator, points)
        path = rewrite_model("guard", source, "--assume", text)
        onnx.checker.check_model(path, full_check=True)
        guarded = RuntimeSessions(path)
        for m, n in points:
            assert (guarded.get_error(x=make_random_floats(m, n)) is None) == evaluate_formula(text, m=m, n=n), (
                text,
                m,
                n,
            )
