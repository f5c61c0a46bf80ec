"""The output of `infer`, and how every command handles usage errors and malformed files."""

import json
import subprocess

import onnx
import pytest

from support.helpers import EXECUTABLE, get_infer_error, infer_json, parse_model, run_on_graph, run_symshape

RELU = "g (float[n] x) => (float[n] y) { y = Relu(x) }"
UNKNOWN_OPERATOR = "g (float[n] x) => (float[] y) { [odd] a = com.example.Mystery(x)  y = Relu(a) }"
NONZERO = "g (float[m, n] x) => (int64[2, k] y) { [find] y = NonZero(x) }"
WRITING_COMMANDS = ["infer", "guard", "freeze", "report"]


def test_json_has_the_documented_keys():
    result = infer_json(NONZERO, "--dim", "m=1..4")
    assert result["symbols"] == {
        "m": {"input": "x", "axis": 0},
        "n": {"input": "x", "axis": 1},
        "u0": {"node": "find", "min": 0, "max": "m*n"},
    }
    assert result["guards"] == [
        {"condition": "1 <= m <= 4", "kind": "declared", "node": None, "reason": "--dim m=1..4"}
    ]
    assert result["tensors"] == {
        "x": {"dtype": "float32", "shape": ["m", "n"]},
        "y": {"dtype": "int64", "shape": [2, "u0"]},
    }
    assert (result["definitions"], result["unchecked"], result["trusted"]) == ({}, [], [])


def test_a_conditional_rank_is_listed_as_cases():
    claim = infer_json("g (float[2, n] x) => (float[] y) { y = Squeeze(x) }")["tensors"]["y"]
    assert claim["shape"] is None
    assert {case["when"]: case["shape"] for case in claim["cases"]} == {"n == 1": [2], "n != 1": [2, "n"]}


def test_rank_only_claims_no_dim_and_assumes_nothing():
    graph = "g (float[1, 1, n] x) => (float[] y) { y = MaxPool<kernel_shape = [2], strides = [2]>(x) }"
    assert infer_json(graph).get_conditions("assumed")
    result = infer_json(graph, "--rank-only")
    assert result["tensors"]["y"] == {"dtype": "float32", "shape": [None, None, None]}
    assert result.get_conditions("assumed") == []
    assert "float32[?, ?, ?]" in run_on_graph("infer", graph, "--rank-only").stdout


def test_dozens_of_cache_inputs_fit_one_screen():
    inputs = ", ".join(f"float[batch, past] cache{i}" for i in range(64))
    outputs = ", ".join(f"float[] present{i}" for i in range(64))
    nodes = " ".join(f"present{i} = Concat<axis = 1>(cache{i}, x)" for i in range(64))
    graph = f"g (float[batch, seq] x, {inputs}) => ({outputs}) {{ {nodes} }}"
    summary = run_on_graph("infer", graph).stdout
    assert len(summary.splitlines()) < 10
    assert "present* (64)  float32[batch, past + seq]" in summary
    assert "present63" in run_on_graph("infer", graph, "--all").stdout


def test_the_summary_lists_accepted_sizes_by_symbol():
    graph = """g (float[n] x, float[j] a, float[k] b) => (float[] y, float[] z) <int64[2] target = {-1, 16}> {
      y = Reshape(x, target)
      z = Add(a, b)
    }"""
    assert (
        "accepts  n: multiples of 16 from 16 to 64\n         j == k\n"
        in run_on_graph("infer", graph, "--dim", "n=1..70").stdout
    )


def test_the_summary_names_the_first_cause_of_imprecision():
    assert 'lost at  com.example::Mystery "odd": there is no rule' in run_on_graph("infer", UNKNOWN_OPERATOR).stdout
    assert 'u0 is 0..m*n, from NonZero "find"' in run_on_graph("infer", NONZERO).stdout


def test_strict_fails_on_an_unknown_and_writes_nothing(tmp_path):
    assert '"odd"' in run_on_graph("infer", UNKNOWN_OPERATOR, "--strict", "-o", tmp_path / "out.onnx", status=1).stderr
    assert not (tmp_path / "out.onnx").exists()
    run_on_graph("infer", NONZERO, "--strict")


def test_help_and_usage():
    assert "freeze" in run_symshape("--help").stdout
    assert "--budget" in run_symshape("memory", "--help").stdout
    assert run_symshape("--version").stdout.startswith("symshape 0.")
    assert "a command is needed" in run_symshape(status=2).stderr
    assert "did you mean 'infer'?" in run_symshape("infr", status=2).stderr
    assert "MODEL is required" in run_symshape("infer", status=2).stderr
    assert "--jsno" in run_on_graph("infer", RELU, "--jsno", status=2).stderr
    assert "--output is required" in run_on_graph("guard", RELU, status=2).stderr
    assert "empty" in run_on_graph("infer", RELU, "-o", "", status=2).stderr


def test_common_usage_errors_are_accepted_or_explained(model_file, tmp_path):
    path = model_file(RELU)
    assert run_symshape("help", "memory").stdout == run_symshape("memory", "--help").stdout
    assert run_symshape("-V").stdout == run_symshape("--version").stdout
    assert run_symshape("infer", path, "--JSON").stdout == run_symshape("infer", path, "--json").stdout
    assert "symshape infer model.onnx" in run_symshape(path, status=2).stderr
    assert "did you mean '--input'?" in run_symshape("infer", "--inputs", "x=3", path, status=2).stderr
    assert '"m=2" belongs to no flag' in run_symshape("infer", path, "--dim", "n=1", "m=2", status=2).stderr
    assert (
        "-o writes the model" in run_symshape("infer", path, "--json", "-o", tmp_path / "shapes.json", status=2).stderr
    )


@pytest.mark.parametrize("command", ["infer", "guard", "freeze"])
def test_a_dash_means_standard_input_and_output(command, tmp_path):
    source = parse_model(RELU).SerializeToString()
    process = subprocess.run(
        [EXECUTABLE, command, "-", "-o", "-"], input=source, cwd=tmp_path, capture_output=True, check=True
    )
    assert onnx.ModelProto.FromString(process.stdout).graph.node[0].op_type == "Relu"
    assert not list(tmp_path.iterdir())


def test_flags_may_come_before_the_model(model_file):
    assert json.loads(run_symshape("infer", "--dim", "n=3", model_file(RELU), "--json").stdout)["tensors"]["y"][
        "shape"
    ] == [3]


BAD_FILES = {
    "empty": b"",
    "truncated": parse_model(RELU).SerializeToString()[:30],
    "pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12345\n",
    "cycle": parse_model("g (float[n] x) => (float[n] y) { a = Add(x, y)  y = Relu(a) }").SerializeToString(),
    "no producer": parse_model("g (float[n] x) => (float[n] y) { y = Add(x, undefined) }").SerializeToString(),
}


@pytest.mark.parametrize("command", WRITING_COMMANDS)
@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_file_gets_one_message_and_preserves_the_output_file(tmp_path, command, kind):
    (tmp_path / "model.onnx").write_bytes(BAD_FILES[kind])
    (tmp_path / "out").write_text("original")
    process = run_symshape(command, tmp_path / "model.onnx", "-o", tmp_path / "out", status=2)
    assert (process.stdout, process.stderr.count("\n")) == ("", 1)
    assert (tmp_path / "out").read_text() == "original"
    assert len(list(tmp_path.iterdir())) == 2


def test_paths_that_cannot_be_read(tmp_path):
    assert "No such file" in get_infer_error(tmp_path / "absent.onnx", status=2)
    assert "directory" in get_infer_error(tmp_path, status=2)


@pytest.mark.parametrize("command", WRITING_COMMANDS)
def test_paths_that_cannot_be_written(tmp_path, command):
    assert "No such file" in run_on_graph(command, RELU, "-o", tmp_path / "absent" / "out", status=2).stderr
    assert "No space" in run_on_graph(command, RELU, "-o", "/dev/full", status=2).stderr


def test_a_full_standard_output_is_an_error(model_file):
    with open("/dev/full", "w") as full:
        process = subprocess.run(
            [EXECUTABLE, "infer", model_file(RELU)], stdout=full, stderr=subprocess.PIPE, check=False
        )
    assert (process.returncode, b"No space" in process.stderr) == (2, True)


def test_a_page_never_replaces_its_model(model_file):
    path = model_file(RELU)
    run_symshape("report", path, "-o", path, status=2)
    assert onnx.load(path).graph.node[0].op_type == "Relu"


def test_a_model_that_no_input_can_run_names_the_node():
    message = get_infer_error("g (float[2] a, float[3] b) => (float[] y) { [sum] y = Add(a, b) }")
    assert all(part in message for part in ("no input can run", 'Add "sum"', "2", "3"))


CONTROL_CHARACTERS = "\x1b]0;owned\x07\n\u202e"


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["infer", "--all"], 0),
        (["infer", "--strict"], 1),
        (["infer", "--dim", "nothing=1"], 2),
        (["infer", "--input", "nothing=1"], 2),
        (["infer", "--dim", "n=2", "--dim", "m=3"], 1),
        (["infer", "--json"], 0),
        (["memory", "--all"], 0),
        (["explain", "y"], 0),
        (["explain", "--guard"], 0),
    ],
)
def test_control_characters_in_names_are_escaped(arguments, status):
    model = parse_model("g (float[n] x, float[m] z) => (float[] y) { a = Add(x, z)  y = com.example.Mystery(a) }")
    model.graph.input[0].name = model.graph.node[0].input[0] = "x" + CONTROL_CHARACTERS
    model.graph.node[0].name = model.graph.node[1].name = model.graph.node[1].op_type = CONTROL_CHARACTERS
    process = run_on_graph(arguments[0], model, *arguments[1:], status=status)
    assert not set(process.stdout + process.stderr) & set("\x1b\x07\u202e")
    assert "\\x07\n" not in process.stdout + process.stderr


def test_json_is_valid_for_names_that_are_not_utf8(tmp_path):
    model = parse_model("g (float[n] QQ) => (float[n] y) { y = Relu(QQ) }")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString().replace(b"QQ", b'\xff"'))
    assert infer_json(tmp_path / "model.onnx")["inputs"] == ['\\xff"']
