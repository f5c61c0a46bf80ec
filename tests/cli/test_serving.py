"""Tests of `decoder`, of input patterns, and of the formats for TensorRT, Triton and OpenVINO."""

import functools
import importlib.metadata
import json
import re
import runpy

import openvino
import pytest
from google.protobuf import text_format

from support.decoders import DECODER
from support.helpers import ROOT, infer_json, run_on_graph

SEGMENTER = ROOT / "examples" / "segmenter.onnx"


def export_profiles(graph, *arguments):
    """For each profile, the shapes of each selector, each of which `check` must accept."""
    text = run_on_graph("contract", graph, "--format", "tensorrt", *arguments).stdout
    profiles = []
    for selector, flag in re.findall(r"--(min|opt|max)Shapes=(\S+)", text):
        run_on_graph("check", graph, "--input", flag)
        if selector == "min":
            profiles.append({})
        entries = (entry.split(":") for entry in flag.split(","))
        profiles[-1][selector] = {name: [int(size) for size in sizes.split("x")] for name, sizes in entries}
    assert re.findall(r"--profile=(\d)", text) == ([str(i) for i in range(len(profiles))] if profiles[1:] else [])
    return profiles


def test_a_decoder_is_paired_by_name_with_its_context_limit():
    assert json.loads(run_on_graph("decoder", DECODER, "--json").stdout) == {
        "context_limit": 64,
        "past_dim": "past",
        "sequence_dim": "seq",
        "total_dims": ["total"],
        "paired_by_name": True,
        "caches": [
            {"past": "past.0.key", "present": "present.0.key", "axis": 2},
            {"past": "past.0.value", "present": "present.0.value", "axis": 2},
        ],
    }


@pytest.mark.parametrize(
    "graph",
    [
        SEGMENTER,
        "g (float[b, m, 4] x, float[b, n, 4] z) => (y) { y = Concat<axis = 1>(x, z) }",
        "g (float[b, n] z, float[b, past, 4] x) => (y) { y = Concat<axis = 1>(x, x) }",
    ],
)
def test_other_models_are_not_decoders(graph):
    assert "no decoder" in run_on_graph("decoder", graph, status=1).stderr


@pytest.mark.parametrize("relations", [[], ["--dim=past=0..63", "--dim=total=past+seq", "--assume=past+seq<=64"]])
def test_a_decoder_gets_a_prefill_and_a_decode_profile(relations):
    def get_lengths(shapes):
        return shapes["ids"][1], shapes["past.0.key"][2], shapes["mask"][1]

    profiles = export_profiles(DECODER, "--dim=batch=1..2", "--dim=seq=1..16", *relations)
    assert [[get_lengths(profile[selector]) for selector in ("min", "opt", "max")] for profile in profiles] == [
        [(1, 0, 1), (9, 0, 9), (16, 48, 64)],
        [(1, 0, 1), (1, 32, 33), (1, 63, 64)],
    ]


def test_opt_applies_to_the_profile_that_contains_it():
    profiles = export_profiles(DECODER, "--dim=batch=1", "--dim=seq=1..16", "--opt=past.*.key=1,2,60,4")
    assert [profile["opt"]["past.0.value"][2] for profile in profiles] == [0, 60]


def test_dims_that_limit_each_other_each_reach_their_maximum():
    graph = "g (float[m, n] x) => (y) { y = Relu(x) }"
    profiles = export_profiles(graph, "--dim=m=1..100", "--dim=n=1..100", "--assume=m*n<=100")
    assert [profile["max"]["x"] for profile in profiles] == [[10, 10], [100, 1], [1, 100]]


@pytest.mark.parametrize("format_name", ["torch", "executorch"])
def test_a_subset_that_would_collapse_is_an_error(format_name):
    sizes = ("--dim=batch=1", "--dim=seq=1..40", "--dim=past=0..63", "--dim=total=past+seq")
    assert "keeps only" in run_on_graph("contract", DECODER, "--format", format_name, *sizes, status=2).stderr


EXPAND = "g (float[b, 1] x, int64[2] shape) => (y) { y = Expand(x, shape) }"


def test_the_entry_of_a_shape_tensor_holds_its_values():
    flags = run_on_graph("contract", EXPAND, "--format=tensorrt", "--dim=b=1", "--value=shape=2,3").stdout
    assert flags.split() == [f"--{selector}Shapes=x:1x1,shape:2x3" for selector in ("min", "opt", "max")]
    ranges = ("--dim=b=1", "--dim=shape_0=1", "--dim=shape_1=2..9")
    assert "--maxShapes=x:1x1,shape:1x9" in run_on_graph("contract", EXPAND, "--format=tensorrt", *ranges).stdout
    assert "--value" in run_on_graph("contract", EXPAND, "--format=tensorrt", "--dim=b=1", status=2).stderr


@pytest.mark.parametrize("format_name", ["torch", "executorch", "triton", "openvino"])
def test_every_format_takes_a_value_of_several_elements(format_name):
    assert run_on_graph("contract", EXPAND, "--format", format_name, "--dim=b=1..2", "--value=shape=2,3").stdout


def test_a_static_model_gets_no_shape_flags():
    process = run_on_graph("contract", "g (float[1, 3] x) => (y) { y = Relu(x) }", "--format=tensorrt")
    assert (process.stdout, "static" in process.stderr) == ("", True)


@functools.cache
def load_triton_schema():
    """Runs the generated module alone, because importing its package needs gRPC."""
    path = importlib.metadata.distribution("tritonclient").locate_file("tritonclient/grpc/model_config_pb2.py")
    return runpy.run_path(str(path))["ModelConfig"]


def parse_triton_config(graph, *arguments):
    text = run_on_graph("contract", graph, "--format=triton", *arguments).stdout
    config = text_format.Parse(text, load_triton_schema()())
    return config.max_batch_size, {tensor.name: list(tensor.dims) for tensor in (*config.input, *config.output)}


def test_triton_batches_only_a_bounded_axis_that_every_tensor_has():
    assert parse_triton_config(SEGMENTER, "--dim=batch=1..8", "--dim=height=64") == (
        8,
        {"image": [3, 64, -1], "mask": [1, 64, -1], "tokens": [8, -1]},
    )
    assert parse_triton_config(SEGMENTER)[0] == 0
    graph = 'g (float[b, 4] "x\\"é", int64 k) => (y) { y = ReduceSum<keepdims = 0>("x\\"é") }'
    assert parse_triton_config(graph, "--dim=b=1..8") == (0, {'x"é': [-1, 4], "k": [1], "y": [1]})


def test_triton_rejects_a_type_that_it_lacks():
    graph = "g (float[n] x) => (y) { y = SequenceConstruct(x) }"
    assert "sequence" in run_on_graph("contract", graph, "--format=triton", status=2).stderr


def test_openvino_reshapes_to_bounds_that_include_every_valid_call(model_file):
    path = model_file(DECODER)
    bounds = json.loads(run_on_graph("contract", path, "--format=openvino", "--dim=batch=2", "--dim=seq=4..").stdout)
    model = openvino.Core().read_model(path)
    model.reshape(bounds)
    assert [str(port.partial_shape) for port in model.inputs] == ["[2,4..64]", "[2,4..]", *["[2,2,..60,4]"] * 2]


@pytest.mark.parametrize(
    ("flag", "expected_sizes"),
    [
        ("k.*=2,3", [[2, 3], [2, 3], None, None]),
        ("k*=2,3", [[2, 3], [2, 3], [2, 3], None]),
        ("k.0:2x3,'v:0':4x5", [[2, 3], None, None, [4, 5]]),
        ("k.*:2x3", [[2, 3], [2, 3], None, None]),
    ],
)
def test_input_takes_patterns_and_the_syntax_of_trtexec(flag, expected_sizes):
    names = ["k.0", "k.10", "k.0.scale", "v:0"]
    inputs = ", ".join(f'float[?, ?] "{name}"' for name in names)
    document = infer_json(f'g ({inputs}) => (y) {{ y = Relu("k.0") }}', "--input", flag)
    shapes = [document.shape(name) for name in names]
    assert [shape if isinstance(shape[0], int) else None for shape in shapes] == expected_sizes


def test_check_takes_patterns():
    call = ("--input=ids=1,2", "--input=mask=1,7", "--input=past.*.key=1,2,5,4", "--input=past.*.value=1,2,5,4")
    assert json.loads(run_on_graph("check", DECODER, *call, "--json").stdout)["dims"]["past"] == 5
    assert "no input is named" in run_on_graph("check", DECODER, "--input=present.*=1", status=2).stderr
