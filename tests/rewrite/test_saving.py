"""The commands that write a model keep its weights reachable and private, and change no shared file."""

import os
import resource
import signal
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from support.external_models import (
    assert_has_weight,
    make_external_tensor,
    read_files,
    save_cached_model,
    save_external_model,
    write_weights,
)
from support.helpers import EXECUTABLE, parse_model, run_symshape, save_model

WRITER_COMMANDS = [["infer"], ["guard"], ["freeze"], ["contract", "--embed"]]
for_each_writer = pytest.mark.parametrize("command", WRITER_COMMANDS, ids=" ".join)


@pytest.fixture(autouse=True)
def default_umask():
    previous_umask = os.umask(0o022)
    yield
    os.umask(previous_umask)


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def list_names(directory):
    return sorted(file.name for file in directory.iterdir())


@for_each_writer
@pytest.mark.parametrize("output_name", ["out.onnx", "model.onnx"])
def test_output_in_a_cache_snapshot_loads_and_leaves_the_blobs_unchanged(tmp_path, command, output_name):
    source = save_cached_model(tmp_path)
    blobs = read_files(tmp_path / "blobs")
    run_symshape(*command, source, "-o", source.with_name(output_name))
    assert_has_weight(source.with_name(output_name))
    assert read_files(tmp_path / "blobs") == blobs
    assert list_names(source.parent) == sorted({"model.onnx", "weights", output_name, f"{output_name}.data"})


@pytest.mark.parametrize("command", [["infer"], ["contract"], ["report"]], ids=" ".join)
def test_output_onto_another_models_cache_entry_leaves_the_blobs_unchanged(tmp_path, command):
    output = save_cached_model(tmp_path)
    blobs = read_files(tmp_path / "blobs")
    run_symshape(*command, save_external_model(tmp_path / "source", weight=3), "-o", output)
    assert not output.is_symlink()
    assert read_files(tmp_path / "blobs") == blobs


def test_writing_in_place_replaces_a_link_whose_data_is_beside_its_target(tmp_path):
    target = save_external_model(tmp_path / "store")
    stored_files = read_files(target.parent)
    (tmp_path / "current.onnx").symlink_to(target)
    run_symshape("infer", tmp_path / "current.onnx", "-o", tmp_path / "current.onnx")
    assert_has_weight(tmp_path / "current.onnx")
    assert read_files(target.parent) == stored_files


@pytest.mark.parametrize("link_method", ["symlink_to", "hardlink_to"])
def test_linked_data_is_copied_because_onnx_rejects_it(tmp_path, link_method):
    source = save_external_model(tmp_path)
    getattr(tmp_path / "weights", link_method)((tmp_path / "weights").rename(tmp_path / "original"))
    run_symshape("infer", source, "-o", tmp_path / "out.onnx")
    assert_has_weight(tmp_path / "out.onnx")


def test_data_is_shared_through_a_linked_directory(tmp_path):
    source = save_external_model(tmp_path / "source")
    (tmp_path / "alias").symlink_to("source")
    run_symshape("infer", source, "-o", tmp_path / "alias" / "out.onnx")
    assert list_names(source.parent) == ["model.onnx", "out.onnx", "weights"]


@for_each_writer
@pytest.mark.parametrize(("link_directory", "target_directory"), [("source", "a"), ("a", "source"), ("a", "b")])
def test_output_through_a_link_loads_from_both_paths(tmp_path, command, link_directory, target_directory):
    source = save_external_model(tmp_path / "source")
    (tmp_path / "a").mkdir()
    (tmp_path / "b").mkdir()
    link, target = tmp_path / link_directory / "link.onnx", tmp_path / target_directory / "target.onnx"
    link.symlink_to(target)
    write_weights(target.with_name("link.onnx.data"), 1)
    run_symshape(*command, source, "-o", link)
    assert link.is_symlink()
    assert_has_weight(link)
    assert_has_weight(target)


def test_concurrent_writers_keep_each_graph_with_its_weights(tmp_path):
    sources = [save_external_model(tmp_path / str(weight), weight, element_count=2**21) for weight in range(6)]
    for iteration in range(3):
        output = tmp_path / f"outputs{iteration}" / "out.onnx"
        output.parent.mkdir()
        with ThreadPoolExecutor(len(sources)) as executor:
            list(executor.map(lambda source, output=output: run_symshape("infer", source, "-o", output), sources))
        assert_has_weight(output, int(onnx.load(output, load_external_data=False).doc_string))
        copies = output.parent.glob("*.data")
        assert sorted(np.fromfile(copy, np.float32, 1).item() for copy in copies) == list(range(6))


def test_models_from_one_source_share_one_copy_of_the_weights(tmp_path):
    first, second = (save_external_model(tmp_path / f"source{weight}", weight) for weight in (1, 2))
    for name, source in (("a", first), ("b", first), ("c", second), ("d", second)):
        run_symshape("freeze", source, "-o", tmp_path / f"{name}.onnx")
        assert_has_weight(tmp_path / f"{name}.onnx", 1 if source == first else 2)
    assert sorted(copy.name for copy in tmp_path.glob("*.data")) == ["a.onnx.data", "c.onnx.data"]


def save_model_with_data_files(directory, file_count):
    model = parse_model(
        f"g (float[1] x) => (float[?] y) {{ y = Sum(x{''.join(f', w{i}' for i in range(file_count))}) }}"
    )
    directory.mkdir()
    for index in range(file_count):
        model.graph.initializer.append(make_external_tensor(f"w{index}", f"w{index}"))
        write_weights(directory / f"w{index}", index)
    return save_model(model, directory / "model.onnx")


def run_with_limit(limit_kind, limit, *arguments):
    def set_limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(limit_kind, (limit, limit))

    return subprocess.run([EXECUTABLE, *arguments], capture_output=True, preexec_fn=set_limit, check=False).returncode


def test_data_files_may_outnumber_the_descriptor_limit(tmp_path):
    source = save_model_with_data_files(tmp_path / "source", 200)
    assert run_with_limit(resource.RLIMIT_NOFILE, 100, "infer", source, "-o", tmp_path / "out.onnx") == 0
    tensors = onnx.load(tmp_path / "out.onnx").graph.initializer
    assert [numpy_helper.to_array(tensor)[0] for tensor in tensors] == list(range(200))


def test_a_failed_copy_leaves_no_file(tmp_path):
    source = save_model_with_data_files(tmp_path / "source", 100)
    write_weights(source.with_name("w99"), 0, element_count=2**16)
    assert run_with_limit(resource.RLIMIT_FSIZE, 2**16, "infer", source, "-o", tmp_path / "out.onnx") == 2
    assert list_names(tmp_path) == ["source"]


def test_a_copy_does_not_take_the_name_of_missing_data(tmp_path):
    source = save_external_model(tmp_path / "source")
    model = onnx.load(source, load_external_data=False)
    model.graph.initializer.append(make_external_tensor("missing", "./out.onnx.data"))
    run_symshape("infer", save_model(model, source), "-o", tmp_path / "out.onnx")
    assert list_names(tmp_path) == ["out.onnx", "out.onnx.1.data", "source"]


@pytest.mark.parametrize(("source_mode", "expected_mode"), [(0o600, 0o600), (0o640, 0o640), (0o444, 0o644)])
def test_outputs_are_as_private_as_their_sources(tmp_path, source_mode, expected_mode):
    source = save_external_model(tmp_path / "source")
    source.with_name("weights").chmod(source_mode)
    run_symshape("infer", source, "-o", tmp_path / "a.onnx")
    assert (get_mode(tmp_path / "a.onnx"), get_mode(tmp_path / "a.onnx.data")) == (0o644, expected_mode)
    source.chmod(source_mode)
    run_symshape("infer", source, "-o", tmp_path / "b.onnx")
    assert get_mode(tmp_path / "b.onnx") == expected_mode


def test_a_replaced_output_and_its_reused_copy_become_private(tmp_path):
    source = save_external_model(tmp_path / "source")
    run_symshape("infer", source, "-o", tmp_path / "out.onnx")
    for file in source.parent.iterdir():
        file.chmod(0o600)
    run_symshape("infer", source, "-o", tmp_path / "out.onnx")
    assert {file.name: get_mode(file) for file in tmp_path.glob("out*")} == {"out.onnx": 0o600, "out.onnx.data": 0o600}


def make_sparse_tensor():
    indices = make_external_tensor("indices", "weights", 150)
    indices.data_type = TensorProto.INT64
    return helper.make_sparse_tensor(make_external_tensor("sparse", "weights", 150), indices, [1000])


def make_attributes(depth):
    """An attribute of each type that can contain a tensor."""
    tensor, sparse = make_external_tensor("t", "weights"), make_sparse_tensor()
    attributes = {"tensor": tensor, "tensors": [tensor] * 2, "sparse": sparse, "sparses": [sparse] * 2}
    if depth > 0:
        attributes |= {"graphs": [make_graph(depth - 1)] * 2, "graph": make_graph(depth - 1)}
    return [helper.make_attribute(name, value) for name, value in attributes.items()]


def make_node(output, depth):
    return onnx.NodeProto(op_type="Op", domain="com.example", output=[output], attribute=make_attributes(depth))


def make_graph(depth):
    """Two of its nodes have identical attributes, which the reader decodes only once unless they are external."""
    constants = [helper.make_node("Constant", [], [name], value=make_external_tensor("", "weights")) for name in "ab"]
    outputs = [onnx.ValueInfoProto(name=name) for name in ["a", "b", "c", "w", "sparse"]]
    return helper.make_graph(
        [*constants, make_node("c", depth)],
        "g",
        [],
        outputs,
        [make_external_tensor("w", "weights")],
        sparse_initializer=[make_sparse_tensor()],
    )


def find_locations(message):
    """Follows ONNX's own schema, so it reaches every tensor."""
    if isinstance(message, TensorProto):
        yield from (entry.value for entry in message.external_data if entry.key == "location")
    for field, value in message.ListFields():
        if field.message_type is not None:
            for child in value if field.is_repeated else [value]:
                yield from find_locations(child)


@for_each_writer
def test_every_external_tensor_is_relocated(tmp_path, command):
    model = parse_model("g () => () {}")
    model.graph.CopyFrom(make_graph(2))
    model.training_info.add(initialization=make_graph(2), algorithm=make_graph(2))
    model.functions.add(name="f", domain="local", node=[make_node("c", 1)], attribute_proto=make_attributes(1))
    run_symshape(*command, save_model(model, save_external_model(tmp_path / "source")), "-o", tmp_path / "out.onnx")
    locations = list(find_locations(onnx.load(tmp_path / "out.onnx", load_external_data=False)))
    assert locations == ["out.onnx.data"] * len(list(find_locations(model)))
    assert (tmp_path / "out.onnx.data").read_bytes() == (tmp_path / "source" / "weights").read_bytes()


def test_the_schema_has_no_other_field_that_contains_a_tensor():
    containers = {"ModelProto", "TrainingInfoProto", "FunctionProto", "GraphProto", "NodeProto", "AttributeProto"}
    containers |= {"SparseTensorProto", "TensorProto"}
    field_counts = {
        name: count
        for name, message in onnx.ModelProto.DESCRIPTOR.file.message_types_by_name.items()
        if (
            count := sum(
                field.message_type is not None and field.message_type.name in containers for field in message.fields
            )
        )
    }
    assert field_counts == {
        "ModelProto": 3,
        "TrainingInfoProto": 2,
        "FunctionProto": 2,
        "GraphProto": 3,
        "NodeProto": 1,
        "AttributeProto": 6,
        "SparseTensorProto": 2,
    }


@pytest.mark.parametrize(("embed_mode", "expected_context"), [(0, b"out.onnx.data"), (1, b"weights")])
def test_the_file_of_an_execution_provider_context_is_relocated(tmp_path, embed_mode, expected_context):
    node = f'y = com.microsoft.EPContext<ep_cache_context = "weights", embed_mode = {embed_mode}>(x)'
    source = save_model(f"g (float[1] x) => (float[1] y) {{ {node} }}", save_external_model(tmp_path / "source"))
    run_symshape("infer", source, "-o", tmp_path / "out.onnx")
    assert onnx.load(tmp_path / "out.onnx").graph.node[0].attribute[0].s == expected_context
    assert (tmp_path / "out.onnx.data").exists() == (embed_mode == 0)
