"""The `rule` decorator, and the conversion of decorated functions to source code that the engine compiles."""

import ast
import inspect
import textwrap
import types
import typing
from collections.abc import Callable, Sequence
from typing import Annotated, Any

type Contents[Value] = Value
"""Marks a parameter that takes the elements of a small tensor, not its dims: `size: Contents[list[int]]`."""

_REGISTRATIONS = "__symshape_rules__"


def rule[Function: Callable[..., Any]](
    schema: str,
    *,
    since: int | None = None,
    until: int | None = None,
    dtype: str | Sequence[str] | None = None,
    upper: Callable[..., Any] | None = None,
) -> Callable[[Function], Function]:
    """Marks a function as the shape rule of an operator. The function itself is unchanged.

    `schema` is a name such as `com.example::Fold`, or a PyTorch schema. `since` and `until` limit the opsets. `dtype`
    names a dtype or a parameter, for all outputs or for each. With `upper`, the two functions give the lower and the
    upper bound of each shape. To use the rule, pass the function in `rules=` or its file to `--rules`.
    """
    if not isinstance(schema, str):
        raise TypeError('write @rule("domain::Name"), with the name of the operator')
    options = {"since": since, "until": until, "dtype": dtype, "upper": upper}

    def register(function: Function) -> Function:
        given = {name: value for name, value in options.items() if value is not None}
        vars(function).setdefault(_REGISTRATIONS, []).append((schema, given))
        return function

    return register


def generate_source(function: Callable[..., Any]) -> str:
    """Returns the text of a rules file with a decorated function, and the functions and constants that it uses."""
    if not hasattr(function, _REGISTRATIONS):
        raise TypeError(f"{function!r} is not a rule; decorate it with @rule")
    collector = _DependencyCollector()
    calls = []
    for schema, options in getattr(function, _REGISTRATIONS):
        keywords = "".join(f", {name}={collector.format_value(value)}" for name, value in options.items())
        calls.append(f"_symshape.rule({schema!r}{keywords})({collector.format_value(function)})")
    return "\n".join(["import symshape as _symshape", *collector.statements, *calls, ""])


class _DependencyCollector:
    """Collects the statements that bind names as they are bound where a function was defined."""

    def __init__(self) -> None:
        self.statements: list[str] = []
        self.bindings: dict[str, object] = {}

    def format_value(self, value: object) -> str:
        if not isinstance(value, types.FunctionType):
            return repr(value)
        self.bind_name(value.__name__, value)
        return value.__name__

    def bind_name(self, name: str, value: object) -> None:
        if name in self.bindings:
            if self.bindings[name] != value:
                raise ValueError(f"a rule and the functions that it calls use the name {name!r} for different objects")
            return
        self.bindings[name] = value
        package = getattr(value, "__module__", None)
        if isinstance(value, types.ModuleType):
            self.statements.append(f"import {value.__name__} as {name}")
        elif package in ("math", "symshape.shapes") and inspect.isroutine(value):
            self.statements.append(f"from {package} import {value.__name__} as {name}")
        elif isinstance(value, types.FunctionType):
            self.define_function(name, value)
        elif _is_literal(value):
            self.statements.append(f"{name} = {value!r}")
        else:
            raise TypeError(f"a rule cannot use {name!r}, which is a {type(value).__name__}")

    def define_function(self, name: str, function: types.FunctionType) -> None:
        definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
        if not isinstance(definition, ast.FunctionDef) or hasattr(function, "__wrapped__"):
            raise TypeError(f"a rule can call only plain functions made by def, which {name!r} is not")
        definition.name, definition.decorator_list, definition.returns = name, [], None
        _resolve_signature(definition.args, function)
        self.statements.append(ast.unparse(definition))
        for used, value in _find_free_variables(definition, function).items():
            self.bind_name(used, value)


def _is_literal(value: object) -> bool:
    if isinstance(value, list | tuple):
        return type(value) in (list, tuple) and all(map(_is_literal, value))
    return value is None or type(value) in (bool, int, float, str)


def _resolve_signature(arguments: ast.arguments, function: types.FunctionType) -> None:
    """Replaces annotations and defaults by their values, since the names in them may be out of scope."""
    hints = inspect.get_annotations(function, eval_str=True)
    for argument in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs):
        argument.annotation = (
            _parse_expression(_format_type_hint(hints[argument.arg])) if argument.arg in hints else None
        )
    keywords = function.__kwdefaults__ or {}
    arguments.defaults = [_parse_expression(repr(value)) for value in function.__defaults__ or ()]
    arguments.kw_defaults = [
        _parse_expression(repr(keywords[a.arg])) if a.arg in keywords else None for a in arguments.kwonlyargs
    ]


def _parse_expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _format_type_hint(hint: Any) -> str:
    origin, members = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        return _format_type_hint(members[0])
    if origin is not None:
        generic = "Union" if origin in (typing.Union, types.UnionType) else origin.__name__
        return f"{generic}[{', '.join(map(_format_type_hint, members))}]"
    return "None" if hint in (None, ..., type(None)) else getattr(hint, "__name__", "Any")


def _find_free_variables(definition: ast.FunctionDef, function: types.FunctionType) -> dict[str, object]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    visible = function.__globals__ | {name: cell.cell_contents for name, cell in cells}
    names = [node for statement in definition.body for node in ast.walk(statement) if isinstance(node, ast.Name)]
    local = {*function.__code__.co_varnames, *(name.id for name in names if isinstance(name.ctx, ast.Store))}
    return {name.id: visible[name.id] for name in names if name.id in visible and name.id not in local}
