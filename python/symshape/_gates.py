"""The compatibility gates `diff` and `covers`."""

from __future__ import annotations

import os
from collections.abc import Iterable

from symshape import _core, _declarations, _models
from symshape._analysis import Analysis, load_rules
from symshape._contract import Contract

TYPE_CHECKING = False
if TYPE_CHECKING:
    from symshape._analysis import AnyRules
    from symshape._declarations import Declared

    type Source = _models.AnyModel | Contract | Analysis


def _load_source(source: Source) -> _core.Model | _core.Contract:
    if isinstance(source, Analysis):
        source = source.contract()
    if isinstance(source, Contract):
        return source._native
    stored = _core.read_stored_contract(os.fsdecode(source)) if isinstance(source, str | os.PathLike) else None
    return _models.load_model(source) if stored is None else stored


def _run_gate(
    sources: list[Source],
    method: str,
    inputs: Declared,
    dims: Declared,
    values: Declared,
    assume: Iterable[str] | str | None,
    rules: AnyRules | Iterable[AnyRules] | None,
) -> _core.Compatibility:
    return _core.run_gate(
        [_load_source(source) for source in sources],
        method,
        _declarations.normalize_inputs(inputs),
        _declarations.normalize_dims(dims),
        _declarations.normalize_values(values),
        _declarations.as_list(assume),
        load_rules(rules),
    )


def diff(
    old: Source,
    new: Source,
    *,
    inputs: Declared = None,
    dims: Declared = None,
    values: Declared = None,
    assume: Iterable[str] | str | None = None,
    rules: AnyRules | Iterable[AnyRules] | None = None,
    method: str = "",
) -> _core.Compatibility:
    """Whether `new` accepts every call that `old` does, with the same output dtypes and shapes.

    Each is a model, the path of a contract, a `Contract`, or an `Analysis`, which stands for its contract. The
    declarations are those of `infer`, in the names of `old`, and restrict the calls that are compared.
    """
    return _run_gate([old, new], method, inputs, dims, values, assume, rules)


def covers(
    target: Source,
    *,
    inputs: Declared = None,
    dims: Declared = None,
    values: Declared = None,
    assume: Iterable[str] | str | None = None,
    rules: AnyRules | Iterable[AnyRules] | None = None,
    method: str = "",
) -> _core.Compatibility:
    """Whether every call within the declarations is valid. A guard on undeclared dims alone is taken to hold."""
    return _run_gate([target], method, inputs, dims, values, assume, rules)
