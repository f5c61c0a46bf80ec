"""An untrusted model reads no file outside its directory, its names are escaped, and `-o` loses no data."""

import ast
import json
import os
import re
import resource
import shlex
import signal
import subprocess
import tempfile
import unicodedata
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from support import archives
from support.external_models import read_files
from support.helpers import EXECUTABLE, parse_model, run_symshape

MODEL_WRITERS = [["infer"], ["guard"], ["freeze"], ["contract", "--embed"]]
TEXT_WRITERS = [["contract"], ["contract", "--format", "torch"], ["report"]]
PRINTING_COMMANDS = [
    ["infer", "--all"],
    ["infer", "--json"],
    ["memory", "--all"],
    ["memory", "--json"],
    ["explain", "y"],
]
SECRET = np.array([31337, 73313])


def for_each_command(commands):
    return pytest.mark.parametrize("command", commands, ids=" ".join)


def make_model_with_external_shape(location):
    """A model whose output has the contents of an external file as its shape."""
    model = parse_model("g (float[1] x) => (y) { y = Expand(x, stored) }")
    tensor = model.graph.initializer.add(name="stored", data_type=TensorProto.INT64, dims=[2])
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=location)
    return model


def leaks_secret(command, model, target, **options):
    """Whether the command prints the secret or writes it into the directory `target`."""
    output = [] if command in PRINTING_COMMANDS else ["-o", target / "out"]
    arguments = [EXECUTABLE, command[0], model, *command[1:], *output]
    process = subprocess.run(arguments, capture_output=True, check=True, timeout=60, **options)
    all_output = b"".join([process.stdout, process.stderr, *read_files(target).values()])
    return b"31337" in all_output or SECRET.tobytes() in all_output


@for_each_command(PRINTING_COMMANDS[:2] + MODEL_WRITERS + TEXT_WRITERS[::2])
def test_external_data_outside_the_directory_is_never_read(tmp_path, model_file, command):
    for directory in ("model", "model/inner", "model-sibling", "target"):
        (tmp_path / directory).mkdir()
    for file in ("secret", "model-sibling/secret", "model/own"):
        SECRET.tofile(tmp_path / file)
    links = {
        "link": "../secret",
        "absolute": tmp_path / "secret",
        "up": "..",
        "near": "../model-sibling",
        "loop": "loop",
    }
    for name, target in links.items():
        (tmp_path / "model" / name).symlink_to(target)
    os.mkfifo(tmp_path / "model" / "pipe")

    def is_read(location):
        return leaks_secret(
            command, model_file(make_model_with_external_shape(location), "model/model.onnx"), tmp_path / "target"
        )

    outside = ["../secret", "inner/../../secret", f"{tmp_path}/secret", "up/secret", "near/secret", "link\0", "pipe"]
    assert list(filter(is_read, [*outside, *links])) == []
    assert is_read("inner/../own")


def test_a_piped_model_has_no_directory(tmp_path):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        SECRET.tofile(f"{directory}/secret")
        model = make_model_with_external_shape(f"{Path(directory).relative_to('/dev')}/secret").SerializeToString()
        assert not leaks_secret(["infer"], "/dev/stdin", tmp_path, input=model)


@pytest.fixture
def source(tmp_path, model_file):
    """A model of 100 kB, beside its external data and a file of rules."""
    SECRET.tofile(tmp_path / "weights")
    (tmp_path / "rules.py").write_text('from symshape import rule\n@rule("a::b")\ndef f(x): return []')
    model = make_model_with_external_shape("weights")
    model.doc_string = "a" * 100_000
    return model_file(model)


@for_each_command(MODEL_WRITERS)
def test_a_model_may_replace_its_source(source, command):
    run_symshape(*command, source, "-o", source)
    assert len(onnx.load(source).doc_string) == 100_000
    assert len(read_files(source.parent)) == 3


@for_each_command(MODEL_WRITERS + TEXT_WRITERS)
def test_no_other_input_is_ever_replaced(source, command):
    before = read_files(source.parent)
    for name in ["weights", "rules.py"] + [source.name] * (command in TEXT_WRITERS):
        run_symshape(*command, source, "--rules", source.with_name("rules.py"), "-o", source.with_name(name), status=2)
    assert read_files(source.parent) == before


@for_each_command(MODEL_WRITERS + TEXT_WRITERS)
@pytest.mark.parametrize(("signal_handler", "status"), [(signal.SIG_IGN, 2), (signal.SIG_DFL, -signal.SIGXFSZ)])
def test_a_write_that_fails_or_is_killed_loses_nothing(source, command, signal_handler, status):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal_handler)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    output = source if command in MODEL_WRITERS else source.with_name("earlier")
    output.exists() or output.write_text("previous contents")
    before = read_files(source.parent)
    arguments = [EXECUTABLE, *command, source, "-o", output]
    assert subprocess.run(arguments, capture_output=True, preexec_fn=limit_file_size, check=False).returncode == status
    assert read_files(source.parent) == before


TERMINAL_INJECTION = "\x1b]0;owned\x07\r\nforged\x7f\x9b2J\u202e{}%s"
CODE_INJECTIONS = ['$(touch owned) `id` ;\\ "', '"]}; import os #\\', "</script><img src=x onerror=alert(1)><!--"]


def make_model_with_name_suffix(suffix):
    """A model in which each name that a command may show ends in `suffix`."""
    model = parse_model("""g (float[n] x, float[n, m] z) => (float[3, k] y) {
        a = Add(x, z)  b = NonZero(a)  y = com.example.Mystery(b)
    }""")
    for value in model.graph.input:
        value.name += suffix
        for dim in value.type.tensor_type.shape.dim:
            dim.dim_param += suffix
    for node in model.graph.node:
        node.name = node.op_type + suffix
        node.op_type += suffix * bool(node.domain)
        node.domain += suffix * bool(node.domain)
        for names in (node.input, node.output):
            names[:] = [name if name == "y" else name + suffix for name in names]
    return model


def assert_output_is_escaped(*arguments):
    process = subprocess.run([EXECUTABLE, *arguments], capture_output=True, check=False)
    text = (process.stdout + process.stderr).decode()
    assert "owned" in text
    assert [c for c in text if c != "\n" and unicodedata.category(c) in ("Cc", "Cf")] == [], text
    assert not re.search(r"^(symshape: )?\s*forged", text, re.MULTILINE), text


COMMANDS_THAT_PRINT_NAMES = [
    *PRINTING_COMMANDS,
    ["infer", "--strict"],
    ["infer", "--dim", "nothing=1"],
    ["infer", "--input", "nothing=1"],
    ["explain", "--guard"],
    ["explain", "nothing"],
    ["check"],
    ["contract"],
    *(["contract", "--format", name] for name in ("torch", "tensorrt")),
]


@for_each_command(COMMANDS_THAT_PRINT_NAMES)
def test_names_in_a_model_are_escaped(model_file, command):
    assert_output_is_escaped(command[0], model_file(make_model_with_name_suffix(TERMINAL_INJECTION)), *command[1:])


@for_each_command([["infer", "--all"], ["infer", "--json"], ["contract"]])
def test_names_in_a_program_are_escaped(tmp_path, command):
    unknown = archives.make_node(f"my.op{TERMINAL_INJECTION}.default", "y", self=archives.Tensor(TERMINAL_INJECTION))
    graph = archives.Graph({TERMINAL_INJECTION: ("float32", ["s0"])}, [unknown], ["y"])
    assert_output_is_escaped(
        *command,
        archives.save_archive_file(
            tmp_path / "model.pt2", archives.make_program(graph, guards=[repr(TERMINAL_INJECTION)])
        ),
    )


@pytest.mark.parametrize("nodes", ["y = Add(x, z)", "y = Concat(x, z)", "y = Add(x, y)", 'y = Pad<mode = "@">(x, z)'])
def test_names_in_an_error_are_escaped(model_file, nodes):
    model = parse_model(f"g (float[2] x, float[3] z) => (y) {{ {nodes} }}")
    model.graph.node[0].name = TERMINAL_INJECTION
    assert_output_is_escaped("infer", model_file(model))


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_names_in_a_verdict_are_escaped(tmp_path, model_file, flags):
    model = parse_model("g (float[n] x) => (y) { k = Constant<value_ints = [2, -1]>()  y = Reshape(x, k) }")
    model.graph.node[1].name = model.graph.node[1].output[0] = model.graph.output[0].name = TERMINAL_INJECTION
    run_symshape("contract", model_file(model), "-o", tmp_path / "contract.json")
    for file in ("model.onnx", "contract.json"):
        for size in (3, 4):
            assert_output_is_escaped("check", tmp_path / file, "--input", f"x={size}", *flags)


def make_model_with_input_name(name):
    model = parse_model("g (float[n] x) => (y) { y = Relu(x) }")
    model.graph.input[0].name = model.graph.node[0].input[0] = name
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = name
    return model


def export_contract(model, name):
    [symbol] = json.loads(run_symshape("infer", model, "--json").stdout)["symbols"]
    return run_symshape("contract", model, "--format", name, "--dim", f"{symbol}=2..8").stdout


@pytest.mark.parametrize("name", CODE_INJECTIONS)
def test_a_name_is_shell_quoted_in_the_tensorrt_flags(model_file, name):
    flags = export_contract(model_file(make_model_with_input_name(name)), "tensorrt")
    assert shlex.split(flags) == [f"--minShapes={name}:2", f"--optShapes={name}:5", f"--maxShapes={name}:8"]
    assert re.fullmatch(r"(--\w+='[^']*'\s)+", flags)


@pytest.mark.parametrize("name", [*CODE_INJECTIONS, TERMINAL_INJECTION, "lambda", "Dim", "__import__"])
def test_a_name_stays_a_string_in_the_torch_source(model_file, name):
    _, dim, shapes = ast.parse(export_contract(model_file(make_model_with_input_name(name)), "torch")).body
    assert (dim.value.func.id, [key.value for key in shapes.value.keys]) == ("Dim", [name])


def test_names_in_the_executorch_schema_are_escaped(model_file):
    model = make_model_with_input_name(TERMINAL_INJECTION)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "n"
    assert_output_is_escaped("contract", model_file(model), "--format", "executorch", "--embed", "--dim", "n=2..8")


def test_names_in_the_report_are_escaped(tmp_path, model_file):
    def get_html_tags(suffix):
        run_symshape(
            "report",
            model_file(make_model_with_name_suffix(suffix), f"{suffix.replace('/', '')}.onnx"),
            "-o",
            tmp_path / "page.html",
        )
        return re.findall(r"<[/!]?[\w-]+", (tmp_path / "page.html").read_text())

    assert get_html_tags(CODE_INJECTIONS[2]) == get_html_tags("plain")
