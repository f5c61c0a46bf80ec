"""The formulas that an archive records, as sympy prints them, against sympy's own values."""

import itertools

import pytest
import sympy
from torch.utils._sympy import functions as f

from support import archives
from support.helpers import infer_json
from support.promise import FORMULA_FUNCTIONS

a, b = sympy.symbols("s0 s1", integer=True, positive=True)
third = f.IntTrueDiv(a, 3)

FORMULAS = [
    f.FloorDiv(a + 3, b), f.CleanDiv(a * (a + 1), sympy.Integer(2)), f.CeilDiv(a, 3), f.Mod(a, b),
    f.ModularIndexing(a, 2, 3), f.Max(a, b, 3), f.Min(a, b), sympy.Abs(a - b), a**2, f.PowByNatural(a + b, 2),
    f.LShift(a, sympy.Integer(2)), f.RShift(a, sympy.Integer(1)), f.Identity(a + b), f.Where(a > b, a, 2 * b),
    f.FloorToInt(third), f.CeilToInt(third), f.RoundToInt(f.IntTrueDiv(a, 2)), f.TruncToInt(1.5 * f.ToFloat(a)),
    f.TruncToInt(f.FloatTrueDiv(f.ToFloat(a), 0.3)), f.CeilToInt(f.TruncToFloat(third) + 0.5),
    f.TruncToInt(f.FloatPow(third, 2.0)), f.TruncToInt(f.OpaqueUnaryFn_sqrt(f.ToFloat(a))),
    f.PythonMod(a - 5, 3),
    sympy.Piecewise((a, (a < 3) | sympy.Eq(b, 2)), (b, ~((a >= 5) & sympy.Ne(a, b))), (7, a <= b), (1, True)),
]  # fmt: skip
WITHOUT_FORMULA = [
    f.PowByNatural(2, a), f.BitwiseFn_bitwise_and(a, b), f.TruncToInt(f.OpaqueUnaryFn_log2(f.ToFloat(a))),
    f.TruncToInt(f.RoundDecimal(third, 1)), f.IsNonOverlappingAndDenseIndicator(a, b, b + 1, a),
]  # fmt: skip


def infer_derived_size(formula, directory):
    inputs = {"x": ("float32", ["s0", "s1"]), "z": ("float32", [sympy.srepr(formula)])}
    return infer_json(archives.save_archive_file(directory / "model.pt2", archives.Graph(inputs, [], ["z"])))


@pytest.mark.parametrize("formula", FORMULAS, ids=str)
def test_a_formula_has_the_value_that_sympy_gives_it(formula, tmp_path):
    conditions = infer_derived_size(formula, tmp_path).get_conditions("declared")
    for rows, columns in itertools.product(range(1, 8), repeat=2):
        size = int(formula.xreplace({a: sympy.Integer(rows), b: sympy.Integer(columns)}).doit())
        for candidate in (size, size + 1):
            sizes = {"x_dim0": rows, "x_dim1": columns, "z_dim0": candidate}
            assert all(eval(condition, FORMULA_FUNCTIONS, sizes) for condition in conditions) == (candidate == size)


@pytest.mark.parametrize("formula", WITHOUT_FORMULA, ids=str)
def test_a_size_without_a_formula_is_unchecked(formula, tmp_path):
    [unchecked_entry] = infer_derived_size(formula, tmp_path)["unchecked"]
    assert "z_dim0 == " in unchecked_entry["reason"]


def test_every_function_that_pytorch_exports_is_listed():
    listed = {type(part).__name__ for whole in FORMULAS + WITHOUT_FORMULA for part in sympy.preorder_traversal(whole)}
    rewritten_when_built = {"CeilDiv", "LShift", "RShift"}
    assert set(f.__all__) - listed - rewritten_when_built == set()
