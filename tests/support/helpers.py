"""Runs the `symshape` executable on graphs written as text."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import onnx
import onnx.parser

ROOT = Path(__file__).resolve().parents[2]
EXECUTABLE = Path(os.environ.get("SYMSHAPE", ROOT / "build" / "symshape")).resolve()


def parse_model(graph, opset=21):
    """A model from ONNX's text syntax. A graph without a `<...>` header imports the usual domains."""
    if not graph.lstrip().startswith("<"):
        domains = f'"" : {opset}, "ai.onnx.ml" : 3, "com.microsoft" : 1, "com.example" : 1'
        graph = f"<ir_version: 10, opset_import: [{domains}]>\n{graph}"
    return onnx.parser.parse_model(graph)


def save_model(graph, path, opset=21):
    """Writes a graph, given as text or as a ModelProto, and returns the path."""
    model = parse_model(graph, opset) if isinstance(graph, str) else graph
    Path(path).write_bytes(model.SerializeToString())
    return Path(path)


def run_symshape(*arguments, status=0):
    """Runs symshape, checks its exit status, and returns the finished process with `stdout` and `stderr` as text."""
    process = subprocess.run(
        [EXECUTABLE, *map(str, arguments)], capture_output=True, text=True, timeout=120, check=False
    )
    assert process.returncode == status, (
        f"exit {process.returncode}, expected {status}\n{process.stdout}{process.stderr}"
    )
    return process


def run_on_graph(command, graph, *arguments, status=0, opset=21):
    """Runs one command on a graph, given as text, as a ModelProto or as the Path of a file."""
    if isinstance(graph, Path):
        return run_symshape(command, graph, *arguments, status=status)
    with tempfile.TemporaryDirectory() as directory:
        return run_symshape(
            command, save_model(graph, Path(directory) / "model.onnx", opset), *arguments, status=status
        )


def list_rule_names(domain):
    """The operators of a namespace that have a rule."""
    return sorted(set(re.findall(rf"^{domain}::(\w+)", run_symshape("ops", f"{domain}::*").stdout, re.MULTILINE)))


class InferenceDocument(dict):
    """The document that `infer --json` prints."""

    def shape(self, tensor):
        return self["tensors"][tensor]["shape"]

    def dtype(self, tensor):
        return self["tensors"][tensor]["dtype"]

    def get_conditions(self, kind="required"):
        return [guard["condition"] for guard in self["guards"] if guard["kind"] == kind]


def infer_json(graph, *arguments, opset=21):
    return InferenceDocument(json.loads(run_on_graph("infer", graph, "--json", *arguments, opset=opset).stdout))


def get_infer_error(graph, *arguments, status=1, opset=21):
    """The message with which `infer_json` rejects a graph."""
    process = run_on_graph("infer", graph, *arguments, status=status, opset=opset)
    assert process.stdout == ""
    return process.stderr
