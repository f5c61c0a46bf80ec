"""Reading the ONNX files that exporters write, and rejecting malformed ones."""

import random
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from support.helpers import EXECUTABLE, ROOT, get_infer_error, infer_json, parse_model

EXAMPLE = ROOT / "examples" / "segmenter.onnx"
FILL_GRAPH = "g (float[n] x) => (float[] y) { sizes = Cast<to = 7>(stored)  y = ConstantOfShape(sizes) }"


def make_fill_model(stored):
    """A model whose output has the contents of `stored` as its shape."""
    model = parse_model(FILL_GRAPH)
    model.graph.initializer.append(stored)
    return model


def make_external_fill_model(location, offset=0):
    tensor = TensorProto(name="stored", data_type=TensorProto.INT64, dims=[2], data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value=str(location))
    tensor.external_data.add(key="offset", value=str(offset))
    return make_fill_model(tensor)


def test_the_example_matches_its_text_form():
    assert onnx.load(EXAMPLE) == onnx.parser.parse_model(EXAMPLE.with_suffix(".txt").read_text())


@pytest.mark.parametrize(
    "dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64"]
)
@pytest.mark.parametrize("raw", [False, True])
def test_small_constants_are_decoded(dtype, raw):
    array = np.array([2, 100], dtype)
    stored = helper.make_tensor("stored", helper.np_dtype_to_tensor_dtype(array.dtype), [2], array, raw)
    assert infer_json(make_fill_model(stored)).shape("y") == [2, 100]


@pytest.mark.parametrize(("dtype", "value"), [("int8", -3), ("int16", -3), ("int32", -3), ("uint8", 250)])
def test_narrow_integers_keep_their_sign(dtype, value):
    model = parse_model(
        "g (float[n] x) => (float[] y) <int64[1] k = {5}> { a = Cast<to=7>(c) b = Add(a, k) y = Expand(x, b) }"
    )
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    model.graph.initializer.append(numpy_helper.from_array(np.array([value], dtype), "c"))
    assert infer_json(model).shape("y") == [value + 5]


def test_a_tensor_without_contents_has_unknown_values():
    stripped = TensorProto(name="stored", data_type=TensorProto.INT64, dims=[2])
    assert not any(isinstance(dim, int) for dim in infer_json(make_fill_model(stripped)).shape("y"))


@pytest.mark.parametrize("indices", [[0, 2], [[0], [2]]])
def test_a_sparse_initializer_counts_as_dense(indices):
    model = parse_model(FILL_GRAPH)
    values = numpy_helper.from_array(np.array([4, 5]), "stored")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), [3])
    model.graph.sparse_initializer.append(sparse)
    assert infer_json(model).shape("y") == [4, 0, 5]


def test_a_small_external_constant_is_read(tmp_path, model_file):
    (tmp_path / "data").mkdir()
    np.array([9, 2, 3]).tofile(tmp_path / "data" / "weights")
    assert infer_json(model_file(make_external_fill_model("data/weights", offset=8))).shape("y") == [2, 3]


def test_a_model_and_its_data_may_be_links_into_one_directory(tmp_path, model_file):
    (tmp_path / "store").mkdir()
    (tmp_path / "snapshot").mkdir()
    np.array([2, 3]).tofile(tmp_path / "store" / "b")
    (tmp_path / "snapshot" / "model.onnx").symlink_to(model_file(make_external_fill_model("weights"), "store/a"))
    (tmp_path / "snapshot" / "weights").symlink_to("../store/b")
    assert infer_json(tmp_path / "snapshot" / "model.onnx").shape("y") == [2, 3]


@pytest.mark.parametrize(
    "location", ["../outside", "{directory}/outside", "link", "up/outside", "absent", "short", "."]
)
def test_other_external_data_stays_unknown(tmp_path, model_file, location):
    np.array([2, 3]).tofile(tmp_path / "outside")
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "link").symlink_to("../outside")
    (tmp_path / "model" / "up").symlink_to("..")
    (tmp_path / "model" / "short").write_bytes(bytes(15))
    shape = infer_json(
        model_file(make_external_fill_model(location.format(directory=tmp_path)), "model/model.onnx")
    ).shape("y")
    assert [isinstance(dim, str) for dim in shape] == [True, True]


def test_nodes_may_be_out_of_order_even_through_a_subgraph():
    graph = """g (float[n] x, bool c) => (float[] y) {
        y = If(c) <then_branch = t () => (float[] p) { p = Relu(b) }, else_branch = e () => (float[] q) { q = Neg(b) }>
        b = Concat<axis = 0>(a, a)
        a = Relu(x)
    }"""
    assert infer_json(graph).shape("y") == ["2*n"]


def test_the_last_constant_of_a_name_wins():
    graph = """g (float[1] x) => (float[] y) <int64[1] c = {2}, int64[1] c = {3}> {
        c = Constant<value = int64[1] {4}>()
        y = Expand(x, c)
        c = Constant<value = int64[1] {5}>()
    }"""
    assert infer_json(graph).shape("y") == [5]


def test_a_function_has_its_own_opset():
    graph = """<ir_version: 10, opset_import: ["" : 21, "local" : 1]>
        g (float[n, 1] x) => (float[] y) { y = local.f(x) }
        <domain: "local", opset_import: ["" : 11]> f (a) => (b) { b = Squeeze<axes = [1]>(a) }"""
    assert infer_json(graph).shape("y") == ["n"]


def test_a_domain_need_not_be_imported_and_may_be_named_ai_onnx():
    model = parse_model(
        '<ir_version: 10, opset_import: ["ai.onnx" : 21]> g (float[n] x) => (float[] y) { y = Gelu(x) }'
    )
    for domain in ["ai.onnx", "com.microsoft"]:
        model.graph.node[0].domain = domain
        assert infer_json(model).shape("y") == ["n"]


def test_old_initializers_are_constants_although_they_are_inputs():
    header = '<ir_version: 3, opset_import: ["" : 9]>'
    inferred = infer_json(header + "g (float[6] x, int64[2] s = {2, 3}) => (float[] y) { y = Reshape(x, s) }")
    assert (inferred.shape("y"), inferred["trusted"]) == ([2, 3], [])


def test_repeated_graph_fields_are_merged(tmp_path):
    rest = onnx.ModelProto(graph=onnx.GraphProto(node=[helper.make_node("Relu", ["x"], ["y"])]))
    (tmp_path / "m").write_bytes(
        parse_model("g (float[n] x) => (float[] y) {}").SerializeToString() + rest.SerializeToString()
    )
    assert infer_json(tmp_path / "m").shape("y") == ["n"]


def test_a_model_may_be_piped_in():
    process = subprocess.run(
        [EXECUTABLE, "infer", "/dev/stdin"], input=EXAMPLE.read_bytes(), capture_output=True, check=True
    )
    assert b"tensors exact" in process.stdout


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("[first] a = Add(x, y)  [second] y = Relu(a)", 'Relu "second" is part of a cycle'),
        ("y = Add(x, y)", "is part of a cycle"),
        ("[sum] y = Add(x, bias)", 'Add "sum" reads "bias", which is not defined'),
        ("z = Relu(x)", 'the graph output "y" is not defined'),
        ("y = Relu(x)  [again] y = Neg(x)", 'Neg "again" defines "y", which is already defined'),
        ("x = Constant<value_float = 1.0>()  y = Relu(x)", 'defines "x", which is already defined'),
    ],
)
def test_an_invalid_graph_is_rejected(nodes, message):
    assert message in get_infer_error(f"g (float[n] x) => (float[] y) {{ {nodes} }}", status=2)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "it is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n", "Git LFS pointer"),
        (b"<!DOCTYPE html><title>404</title>", "not an ONNX model"),
        (EXAMPLE.read_bytes()[:300], "truncated"),
        (EXAMPLE.read_bytes()[:-6], "truncated"),
    ],
    ids=["empty", "lfs", "html", "truncated in the graph", "truncated after the graph"],
)
def test_a_file_that_is_not_a_model_is_rejected(tmp_path, contents, message):
    (tmp_path / "model.onnx").write_bytes(contents)
    error_text = get_infer_error(tmp_path / "model.onnx", "-o", tmp_path / "out.onnx", status=2)
    assert message in error_text
    assert "model.onnx" in error_text
    assert not (tmp_path / "out.onnx").exists()


def test_errors_name_the_limit():
    assert "rank 65; the limit is 64" in get_infer_error(
        f"g (float[{','.join('1' * 65)}] x) => (float[] x) {{}}", status=2
    )
    huge = TensorProto(name="stored", data_type=TensorProto.FLOAT, dims=[2**40, 2**40])
    assert "overflows" in get_infer_error(make_fill_model(huge), status=2)

    model = parse_model("g (bool c) => (bool c) {}")
    graph = model.graph
    for _ in range(65):
        graph = graph.node.add(op_type="If", input=["c"]).attribute.add(name="then_branch").g
        graph.name = "inner"
    assert "nested more than 64 deep" in get_infer_error(model, status=2)


def test_corrupt_bytes_never_crash(tmp_path):
    generator = random.Random(1)
    for _ in range(60):
        corrupt = bytearray(EXAMPLE.read_bytes())
        for _ in range(3):
            corrupt[generator.randrange(len(corrupt))] = generator.randrange(256)
        (tmp_path / "m").write_bytes(corrupt)
        command = [EXECUTABLE, "infer", tmp_path / "m", "-o", tmp_path / "out"]
        process = subprocess.run(command, capture_output=True, text=True, check=False)
        assert process.returncode in (0, 1, 2), process.stderr
        assert "internal error" not in process.stderr
