"""Compares what symshape infers from a rule with what Python computes from it."""

import json
import subprocess

import numpy as np

from support.helpers import EXECUTABLE
from support.promise import FormulaEvaluator

REJECTED = "rejected"


def infer_with_rules(rules, model):
    """The document of `infer --json`, or None if symshape finds that no sizes are valid."""
    command = [EXECUTABLE, "infer", model, "--json", "--rules", rules]
    process = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert process.returncode in (0, 1), process.stderr
    return json.loads(process.stdout) if process.returncode == 0 else None


def make_evaluator(inferred, shapes, contents=None):
    feed = {name: np.broadcast_to(0, shape) for name, shape in shapes.items()}
    return FormulaEvaluator(inferred, feed | {name: np.array(values) for name, values in (contents or {}).items()})


def evaluate_inferred_shapes(inferred, outputs, shapes, contents=None):
    """The shapes of the outputs at these sizes, REJECTED, or the kind of a failed guard that is not required."""
    if inferred is None:
        return REJECTED
    evaluator = make_evaluator(inferred, shapes, contents)
    if guard := evaluator.find_failed_guard():
        return REJECTED if guard["kind"] == "required" else guard["kind"]
    return [[evaluator.evaluate(dim) for dim in evaluator.shape(name)] for name in outputs]


def compute_python_shapes(function, *arguments):
    """The shapes that a rule gives under plain Python. A negative size is a rejection too."""
    try:
        result = function(*arguments)
    except AssertionError, IndexError, ValueError, ZeroDivisionError:
        return REJECTED
    shapes = list(result) if isinstance(result, tuple) else [result]
    return REJECTED if any(dim < 0 for shape in shapes for dim in shape) else shapes
