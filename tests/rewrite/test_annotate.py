"""`infer -o`: the model with its shapes stored in it."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from support.helpers import ROOT, infer_json, parse_model, run_symshape

EXAMPLE = ROOT / "examples" / "segmenter.onnx"
CACHE = """g (float[batch, past] cache, float[batch, seq] x) => (float[?, ?] y) {
    joined = Concat<axis = 1>(cache, x)
    y = Relu(joined)
}"""


@pytest.fixture
def annotated(tmp_path, model_file):
    def annotate(graph, *arguments):
        run_symshape("infer", graph if graph is EXAMPLE else model_file(graph), "-o", tmp_path / "out.onnx", *arguments)
        onnx.checker.check_model(tmp_path / "out.onnx")
        return onnx.load(tmp_path / "out.onnx")

    return annotate


def shapes(graph):
    return {
        info.name: [getattr(dim, dim.WhichOneof("value")) if dim.WhichOneof("value") else None for dim in shape.dim]
        for info in [*graph.input, *graph.value_info, *graph.output]
        if info.type.tensor_type.HasField("shape")
        for shape in [info.type.tensor_type.shape]
    }


def outputs(model, **inputs):
    """With every optimization on."""
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return [output.tolist() for output in onnxruntime.InferenceSession(source).run(None, inputs)]


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def test_formulas_become_dim_params(annotated):
    stored = shapes(annotated(CACHE).graph)
    assert stored["joined"] == stored["y"] == ["batch", "past + seq"]


def test_a_scalar_has_an_empty_shape(annotated):
    assert shapes(annotated("g (float[n] x) => (int64 y) { s = Size(x)  y = Neg(s) }").graph)["s"] == []


def test_guards_and_symbols_go_into_the_metadata(annotated):
    metadata = {entry.key: json.loads(entry.value) for entry in annotated(EXAMPLE).metadata_props}
    guards = [{"condition": guard["condition"], "kind": guard["kind"]} for guard in infer_json(EXAMPLE)["guards"]]
    assert metadata["symshape.guards"] == guards != []
    assert metadata["symshape.symbols"]["height"] == {"input": "image", "axis": 2}


def test_annotating_again_changes_nothing(annotated):
    once = annotated(EXAMPLE)
    assert annotated(once) == once


def test_all_else_is_preserved(annotated):
    model = parse_model(CACHE)
    model.doc_string = model.graph.doc_string = model.graph.node[0].doc_string = "kept"
    model.metadata_props.add(key="author", value="someone")
    model.graph.value_info.append(helper.make_tensor_value_info("joined", TensorProto.FLOAT, [1, 1], "kept"))
    model.graph.output[0].type.denotation = "TENSOR"
    model.graph.output[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    unknown_field = b"\xf8\x07\x2a"
    model.graph.node[1].MergeFromString(unknown_field)

    expected = onnx.ModelProto()
    expected.CopyFrom(model)
    for info in [*expected.graph.value_info, *expected.graph.output]:
        for dim, name in zip(info.type.tensor_type.shape.dim, ["batch", "past + seq"], strict=True):
            dim.dim_param = name
    result = annotated(model)
    del result.metadata_props[1:]
    assert result.SerializeToString() == expected.SerializeToString()


def test_declared_sizes_and_names_go_into_the_inputs(annotated):
    stored = shapes(annotated(CACHE, "--dim", "batch=2", "--input", "x=batch,tokens", "--dim", "past=0..9").graph)
    assert (stored["cache"], stored["x"], stored["y"]) == ([2, "past"], [2, "tokens"], [2, "past + tokens"])


def test_other_input_dims_stay_as_they_are(annotated):
    model = parse_model("g (float[a, b, c] x) => (float[?, ?, ?] y) <float[2, 1] w = {1, 2}> { y = MatMul(x, w) }")
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch size"
    model.graph.input[0].type.tensor_type.shape.dim[1].ClearField("dim_param")
    assert annotated(model).graph.input == model.graph.input


def test_a_formula_never_takes_the_name_of_another_size(annotated):
    model = parse_model("""g (float[past] cache, float[total] mask) => (float[?] y, float[?] z) <float[1] one = {1}> {
        y = Concat<axis = 0>(cache, one)
        z = Relu(mask)
    }""")
    model.graph.input[1].type.tensor_type.shape.dim[0].dim_param = "past + 1"
    assert shapes(annotated(model).graph)["y"] == ["(past + 1)"]


def test_stale_shapes_do_not_mislead_the_optimizer(annotated):
    graph = """g (float[n] x, bool c) => (int64[1] y, int64[1] z) <float[1] doubled> {
        doubled = Concat<axis = 0>(x, x)
        y = Shape(doubled)
        z = If(c) <
            then_branch = t () => (int64[1] p) <float[1] inner> { inner = Relu(doubled)  p = Shape(inner) },
            else_branch = e () => (int64[1] q) { q = Shape(x) }>
    }"""
    inputs = {"x": ramp(3), "c": np.array(True)}
    assert outputs(annotated(graph), **inputs) == [[6], [6]] != outputs(parse_model(graph), **inputs)


def test_a_branch_that_is_never_taken_does_not_stop_the_runtime(annotated):
    model = annotated("""g (float[n, m] x) => (float[?, ?] y) <float[4, 1] w = {1, 2, 3, 4}, int64[1] one = {1}> {
        demands_four = MatMul(x, w)
        a = Relu(x)
        b = Neg(a)
        columns = Shape<start = 1>(b)
        is_thin = Equal(columns, one)
        y = If(is_thin) <
            then_branch = t () => (float[] p) { p = Squeeze(b, one) },
            else_branch = e () => (float[] q) { q = Identity(b) }>
    }""")
    assert (shapes(model.graph)["a"], shapes(model.graph)["y"]) == (["n", "4"], ["n", 4])
    assert outputs(model, x=ramp(1, 4)) == [[[0, -1, -2, -3]]]


def test_a_reachable_branch_keeps_static_sizes_upstream(annotated):
    model = annotated("""g (float[n, 4] x, bool c) => (float[?, ?] y) {
        a = Relu(x)
        y = If(c) <
            then_branch = t () => (float[] p) { p = Neg(a) },
            else_branch = e () => (float[] q) { q = Abs(a) }>
    }""")
    assert shapes(model.graph)["a"] == ["n", 4]


def get_branch(graph, name):
    return next(each.g for node in graph.node for each in node.attribute if each.name == name)


def test_shapes_are_stored_inside_branches(annotated):
    model = annotated("""g (float[n, 4] x, bool c) => (float[?, ?] y) {
        y = If(c) <
            then_branch = t () => (float[] p) { doubled = Concat<axis = 0>(x, x)  p = Neg(doubled) },
            else_branch = e () => (float[] q) { q = Transpose(x) }>
    }""")
    assert shapes(get_branch(model.graph, "then_branch")) == {"doubled": ["2*n", 4], "p": ["2*n", 4]}
    assert shapes(get_branch(model.graph, "else_branch")) == {"q": [4, "n"]}


@pytest.mark.parametrize("trip_count", ["three", "count"])
def test_a_loop_body_stores_only_the_dims_that_all_iterations_share(annotated, trip_count):
    graph = """g (float[1, m] x, int64 count) => (float[?, ?] y) <int64 three = {3}> {
        y = Loop(TRIP_COUNT, "", x) <body = b (int64 i, bool go, float[] rows) => (bool on, float[] more) {
            on = Identity(go)
            joined = Concat<axis = 0>(rows, x)
            more = Relu(joined)
        }>
    }""".replace("TRIP_COUNT", trip_count)
    model = annotated(graph)
    assert shapes(get_branch(model.graph, "body"))["joined"] == [None, "m"]
    assert outputs(model, x=ramp(1, 2), count=np.array(3)) == [[[0, 1]] * 4]


def test_stored_shapes_hold_when_a_default_is_overridden(annotated):
    model = annotated("""g (float[n] x, int64[1] k = {2}) => (float[1] y) {
        largest, indices = TopK(x, k)
        shape = Shape(largest)
        y = Cast<to = 1>(shape)
    }""")
    assert outputs(model, x=ramp(9)) == [[2]]
    assert outputs(model, x=ramp(9), k=np.array([7])) == [[7]]


DEAD_SQUEEZE = """g (float[n, m] x, bool enabled) => (float[?, ?] y) <int64[1] one = {1}> {
    y = If(enabled) <
        then_branch = outer () => (float[] result) {
            columns = Shape<start = 1>(x)
            is_thin = Equal(columns, one)
            result = If(is_thin) <
                then_branch = t () => (float[] p) { vector = Squeeze(x, one)  p = Unsqueeze(vector, one) },
                else_branch = e () => (float[] q) { q = Neg(x) }>
        },
        else_branch = other () => (float[] r) { r = Abs(x) }>
}"""


@pytest.mark.parametrize("command", ["infer", "freeze"])
def test_a_declared_size_removes_the_branch_that_the_runtime_would_reject(model_file, command):
    path = model_file(DEAD_SQUEEZE)
    run_symshape(command, path, "--input", "x=1,3", "-o", path)
    onnx.checker.check_model(path, full_check=True)
    assert outputs(path, x=ramp(1, 3), enabled=np.array(True)) == [[[0, -1, -2]]]
    assert outputs(path, x=ramp(1, 3), enabled=np.array(False)) == [[[0, 1, 2]]]


def test_a_removed_branch_leaves_a_check_of_its_condition(annotated):
    model = annotated(DEAD_SQUEEZE, "--input", "x=1,3", "--value", "enabled=1")
    assert "If" not in [node.op_type for node in model.graph.node]
    assert outputs(model, x=ramp(1, 3), enabled=np.array(True)) == [[[0, -1, -2]]]
    with pytest.raises(Exception, match="symshape guard"):
        outputs(model, x=ramp(1, 3), enabled=np.array(False))


def test_stored_names_that_can_break_the_runtime_are_reported_and_corrected(model_file, annotated):
    graph = """g (float[n] x, float[m] z) => (float[?] y) <float[size] a, float[size] b, float[size] c, float[size] d> {
        a = Sin(x)
        b = Cos(a)
        total = ReduceSum(b)
        c = Add(z, total)
        d = Sin(c)
        y = Cos(d)
    }"""
    inputs = {"x": ramp(1), "z": ramp(5)}
    with pytest.raises(Exception, match="re-use buffer"):
        outputs(parse_model(graph), **inputs)
    document = infer_json(graph)
    assert [entry["reason"][0] for entry in document["contradicted"]] == ["c", "d"]
    assert "have one stored shape" in document["unchecked"][0]["reason"]
    run_symshape("check", model_file(graph), "--input", "x=1", "--input", "z=5", status=3)
    run_symshape("check", model_file(graph), "--input", "x=5", "--input", "z=5")
    assert len(outputs(annotated(graph), **inputs)[0]) == 5


def test_branches_of_an_old_opset_may_still_differ_in_shape(model_file, tmp_path):
    source = model_file(
        """g (float[n] x, bool c) => (float[?] y) <int64[1] two = {2}, int64[1] three = {3}, float[1] w = {1}> {
            size = Shape(x)
            zero = Sub(size, size)
            y = If(c) <
                then_branch = t () => (float[] p) { a = Add(zero, two)  p = Tile(w, a) },
                else_branch = e () => (float[] q) { b = Add(zero, three)  q = Tile(w, b) }>
        }""",
        opset=9,
    )
    run_symshape("infer", source, "-o", tmp_path / "out.onnx")
    assert outputs(tmp_path / "out.onnx", x=ramp(1), c=np.array(False)) == [[1, 1, 1]]
    run_symshape("infer", source, "--dim", "n=1", "-o", tmp_path / "fixed.onnx")
    assert outputs(tmp_path / "fixed.onnx", x=ramp(1), c=np.array(False)) == [[1, 1, 1]]


def test_a_loop_that_never_runs_keeps_the_shape_of_its_result(annotated):
    graph = """g (float[3] x, int64 trip_count) => (float[?, ?] y) {
        y = Loop(trip_count, "") <
            body = b (int64 i, bool go) => (bool on, float[3] row) { on = Identity(go)  row = Relu(x) }>
    }"""
    session = onnxruntime.InferenceSession(annotated(graph).SerializeToString())
    assert session.run(None, {"x": ramp(3), "trip_count": np.array(0)})[0].shape == (0, 3)


def test_a_scan_output_of_zero_iterations_is_the_same_as_in_the_source(annotated):
    graph = """g (float[n, 3] x, int64 count) => (float[?, ?] last, float[?] rows) {
        last, rows = Loop(count, "", x) <body = b (int64 i, bool go, float[] a) => (bool on, float[] z, float[] row) {
            on = Identity(go)  z = Relu(a)  negated = Neg(z)  row = Abs(negated)
        }>
    }"""
    inputs = {"x": ramp(2, 3), "count": np.array(0)}
    sessions = [
        onnxruntime.InferenceSession(model.SerializeToString()) for model in (parse_model(graph), annotated(graph))
    ]
    assert sessions[0].run(None, inputs)[1].shape == sessions[1].run(None, inputs)[1].shape


def test_declared_types_after_an_unknown_operator_are_kept(annotated):
    graph = "g (float[n] x) => (float[n, 8] y) <float[n, 8] a> { a = com.example.Embed(x)  y = Relu(a) }"
    stored = shapes(annotated(graph).graph)
    assert stored["a"] == stored["y"] == ["n", 8]


def test_cases_keep_what_they_have_in_common(annotated):
    model = annotated("g (float[n, 3] x) => (float[n, 3] y) { a = Squeeze(x)  y = Relu(a) }")
    assert shapes(model.graph) == {"x": ["n", 3], "y": [None, None]}


def test_sequences_have_types_too(annotated):
    model = annotated("""g (float[n, 3] x, float[m, 3] z) => (int64 y) {
        items = SequenceConstruct(x, z)
        y = SequenceLength(items)
    }""")
    assert list(model.graph.value_info) == [
        helper.make_tensor_sequence_value_info("items", TensorProto.FLOAT, [None, 3])
    ]


def test_rank_only_stores_no_dims(annotated):
    assert shapes(annotated(CACHE, "--rank-only").graph)["y"] == [None, None]


def test_nodes_come_out_sorted(annotated):
    model = annotated("g (float[n] x) => (float[n] y) { y = Neg(a)  a = Relu(x) }")
    assert [node.op_type for node in model.graph.node] == ["Relu", "Neg"]


def test_the_output_may_be_the_input(model_file):
    path = model_file(CACHE)
    run_symshape("infer", path, "-o", path)
    assert shapes(onnx.load(path).graph)["y"] == ["batch", "past + seq"]
    assert list(path.parent.iterdir()) == [path]


@pytest.fixture(params=[True, False], ids=["one file", "a file each"])
def with_external_weights(tmp_path, request):
    """Weights in the top graph, in a subgraph and in an attribute."""
    model = parse_model("""g (float[n, 300] x, bool c) => (float[n, 300] y) {
        k = Constant<value = float {0}>()
        a = Sum(x, w, k)
        y = If(c) <then_branch = t () => (float[] p) { p = Mul(a, v) },
            else_branch = e () => (float[] q) { q = Neg(a) }>
    }""")
    model.graph.initializer.append(numpy_helper.from_array(ramp(300), "w"))
    model.graph.node[0].attribute[0].t.CopyFrom(numpy_helper.from_array(ramp(300) * 2, "k"))
    model.graph.node[2].attribute[0].g.initializer.append(numpy_helper.from_array(ramp(300) + 1, "v"))
    path = tmp_path / "source" / "model.onnx"
    path.parent.mkdir()
    onnx.save(model, path, save_as_external_data=True, all_tensors_to_one_file=request.param, convert_attribute=True)
    return path


def test_external_weights_resolve_from_another_directory(tmp_path, with_external_weights):
    inputs = {"x": ramp(2, 300), "c": np.array(True)}
    (tmp_path / "out.onnx.data").write_text("someone else's")
    run_symshape("infer", with_external_weights, "-o", tmp_path / "out.onnx")
    onnx.checker.check_model(tmp_path / "out.onnx")
    assert outputs(tmp_path / "out.onnx", **inputs) == outputs(with_external_weights, **inputs)
    assert (tmp_path / "out.onnx.data").read_text() == "someone else's"

    files = sorted(tmp_path.iterdir())
    run_symshape("infer", with_external_weights, "-o", tmp_path / "out.onnx")
    assert sorted(tmp_path.iterdir()) == files


def test_external_weights_are_shared_within_their_directory_and_never_overwritten(with_external_weights):
    directory = with_external_weights.parent
    weights = {file: file.read_bytes() for file in directory.iterdir() if file != with_external_weights}
    run_symshape("infer", with_external_weights, "-o", directory / "out.onnx")
    assert (
        "holds the model's weights" in run_symshape("infer", with_external_weights, "-o", min(weights), status=2).stderr
    )
    assert {file: file.read_bytes() for file in directory.iterdir() if file.suffix != ".onnx"} == weights


def test_a_file_outside_the_directory_is_never_copied(tmp_path, model_file):
    for directory in ["source", "target"]:
        (tmp_path / directory).mkdir()
    (tmp_path / "private").write_bytes(bytes(4))
    model = parse_model("g (float[n] x) => (float[n] y) { y = Add(x, w) }")
    weights = model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL)
    weights.external_data.add(key="location", value="../private")
    run_symshape("infer", model_file(model, "source/model.onnx"), "-o", tmp_path / "target" / "out.onnx")
    assert [file.name for file in (tmp_path / "target").iterdir()] == ["out.onnx"]
