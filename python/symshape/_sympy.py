"""Converts the Python expression of a Dim to SymPy."""

import ast
import operator
from collections.abc import Callable
from typing import Any

import sympy

from symshape._core import Dim


class f32(sympy.Function):  # type: ignore[misc]
    """Rounds to float32, once its argument is a number."""

    @classmethod
    def eval(cls, x: Any) -> Any:
        return sympy.Rational(sympy.Float(x.evalf(40), precision=24)) if x.is_number else None


class f64(sympy.Function):  # type: ignore[misc]
    """Rounds to float64, as each step of float arithmetic does."""

    @classmethod
    def eval(cls, x: Any) -> Any:
        return sympy.Rational(sympy.Float(x.evalf(40), precision=53)) if x.is_number else None


def _round_half_to_even(x: Any) -> Any:
    up = sympy.floor(x + sympy.S.Half)
    return sympy.Piecewise((up - sympy.Mod(up, 2), sympy.Eq(up - x, sympy.S.Half)), (up, True))


def _broadcast(*dims: Any) -> Any:
    return sympy.Piecewise(*((dim, sympy.Ne(dim, 1)) for dim in dims[:-1]), (dims[-1], True))


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": sympy.Abs,
    "broadcast": _broadcast,
    "ceil": sympy.ceiling,
    "f32": f32,
    "float": f64,
    "floor": sympy.floor,
    "int": lambda x: sympy.sign(x) * sympy.floor(sympy.Abs(x)),
    "max": sympy.Max,
    "min": sympy.Min,
    "round": _round_half_to_even,
    "sqrt": lambda x: f64(sympy.sqrt(x)),
}

_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: lambda a, b: sympy.floor(a / b),
    ast.Mod: sympy.Mod,
    ast.USub: operator.neg,
    ast.Not: sympy.Not,
    ast.And: sympy.And,
    ast.Or: sympy.Or,
    ast.Eq: sympy.Eq,
    ast.NotEq: sympy.Ne,
    ast.Lt: sympy.Lt,
    ast.LtE: sympy.Le,
    ast.Gt: sympy.Gt,
    ast.GtE: sympy.Ge,
}


def _convert_node(node: ast.expr, names: dict[str, Any]) -> Any:
    def convert_all(nodes: list[ast.expr]) -> list[Any]:
        return [_convert_node(operand, names) for operand in nodes]

    match node:
        case ast.Constant(value):
            return sympy.S(value) if isinstance(value, bool) else sympy.Rational(value)
        case ast.Name(name):
            return names[name]
        case ast.UnaryOp(op, operand):
            return _OPERATORS[type(op)](_convert_node(operand, names))
        case ast.BinOp(left, op, right):
            result = _OPERATORS[type(op)](*convert_all([left, right]))
            return result if result.is_integer or isinstance(op, ast.FloorDiv | ast.Mod) else f64(result)
        case ast.BoolOp(op, values):
            return _OPERATORS[type(op)](*convert_all(values))
        case ast.Compare(left, ops, rights):
            sides = convert_all([left, *rights])
            return sympy.And(*(_OPERATORS[type(op)](*sides[i : i + 2]) for i, op in enumerate(ops)))
        case ast.IfExp(test, body, otherwise):
            return sympy.Piecewise(tuple(convert_all([body, test])), (_convert_node(otherwise, names), True))
        case ast.Call(ast.Name(name), arguments):
            return _FUNCTIONS[name](*convert_all(arguments))
    raise NotImplementedError(ast.unparse(node))


def to_sympy(dim: Dim) -> Any:
    text, definitions = dim.spell()
    names = {name: sympy.Symbol(name, integer=True) for name in dim.symbols}
    for name, definition in definitions.items():
        names[name] = _convert_node(ast.parse(definition, mode="eval").body, names)
    return _convert_node(ast.parse(text, mode="eval").body, names)
