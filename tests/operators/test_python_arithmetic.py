"""The functions that an exported program applies to sizes, against Python itself."""

import itertools
import math
import operator

import numpy as np
import pytest

from support import archives
from support.archives import Bool, Float, Graph, Int, make_node
from support.helpers import infer_json, list_rule_names
from support.promise import FormulaEvaluator, RunResult, find_run_violations

#: The functions that are not in the module `operator`.
FUNCTIONS = {
    "math.ceil": math.ceil, "math.floor": math.floor, "math.trunc": math.trunc, "torch.sym_int": int,
    "torch.sym_float": float, "torch.sym_sqrt": math.sqrt, "torch._sym_sqrt": math.sqrt, "torch.sym_not": operator.not_,
    "torch.sym_max": max, "torch.sym_min": min, "torch.sym_ite": lambda condition, a, b: a if condition else b,
}  # fmt: skip
UNARY = ["ceil", "floor", "trunc", "sym_int", "sym_float", "sym_sqrt", "_sym_sqrt", "sym_not", "neg", "pos"]

A, B, HALF, LESS = Int("a"), Int("b"), Float("half"), Bool("less")
BINARY_OPERANDS = [(A, B), (A, 2), (HALF, B), (HALF, -1.0), (2.5, HALF)]
OTHER_OPERANDS = {
    **{name: [(A,), (HALF,)] for name in UNARY},
    **{name: [(A, B), (A, 2)] for name in ("lshift", "rshift")},
    **{name: [(LESS, True), (LESS, False)] for name in ("and_", "or_")},
    "sym_ite": [(LESS, A, B)],
}
#: A result is scaled and shifted to a nonnegative integer, so that it can be observed as a size.
SCALE, SHIFT = 4, 9999


def make_graph(target, operands, kind):
    result = {bool: Bool, int: Int, float: Float}[kind]("result")
    nodes = [
        make_node("_operator.truediv", [HALF], A, 2),
        make_node("_operator.lt", [LESS], A, B),
        make_node(target, [result], *operands),
        make_node("_operator.mul", [Float("scaled")], result, float(SCALE)),
        make_node("math.trunc", [Int("whole")], Float("scaled")),
        make_node("_operator.add", [Int("size")], Int("whole"), SHIFT),
        make_node("aten.empty.memory_format", "y", size=[Int("size")]),
    ]
    return Graph({A: "s0", B: "s1"}, nodes, ["y"])


def call_function(function, operands, a, b):
    values = {A: a, B: b, HALF: a / 2, LESS: a < b}
    return function(*(values.get(operand, operand) for operand in operands))


def run_in_python(function, operands, a, b):
    try:
        return RunResult(tensors={"y": ("float32", [int(call_function(function, operands, a, b) * SCALE) + SHIFT])})
    except (ArithmeticError, ValueError) as error:
        return RunResult(str(error))


@pytest.mark.parametrize("name", [name for name in list_rule_names("python") if name != "guard"])
def test_every_function_computes_and_fails_as_in_python(name, tmp_path):
    target = next((target for target in FUNCTIONS if target.endswith(f".{name}")), f"_operator.{name}")
    function = FUNCTIONS.get(target) or getattr(operator, name)
    for operands in OTHER_OPERANDS.get(name, BINARY_OPERANDS):
        graph = make_graph(target, operands, type(call_function(function, operands, 5, 2)))
        document = infer_json(archives.save_archive_file(tmp_path / "model.pt2", graph))
        for a, b in itertools.product(range(-3, 4), repeat=2):
            evaluator = FormulaEvaluator(document, {A: np.asarray(a), B: np.asarray(b)})
            outcome = run_in_python(function, operands, a, b)
            assert outcome.error is None or evaluator.find_failed_guard(), (operands, a, b)
            assert find_run_violations(evaluator, outcome) == [], (operands, a, b)


def test_a_divisor_without_a_formula_is_unchecked(tmp_path):
    nodes = [make_node("_operator.pow", [Float("root")], A, 0.3), make_node("_operator.mod", [], 1, Float("root"))]
    [diagnostic] = infer_json(archives.save_archive_file(tmp_path / "model.pt2", Graph({A: "s0"}, nodes, [])))[
        "unchecked"
    ]
    assert "may be 0" in diagnostic["reason"]
