"""Fills the shapes of a sample call with arrays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from symshape import _core
from symshape._errors import UsageError


def _get_numpy_dtype(argument: _core.CallArgument) -> np.dtype[Any]:
    name = argument.dtype or ("int64" if argument.values else "float32")
    if name == "string":
        return np.dtype(object)
    if hasattr(np, name):
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError as error:
        raise UsageError(f"{argument.name}: NumPy needs the package ml_dtypes for the dtype {name}") from error
    candidates = (candidate for candidate in dir(ml_dtypes) if candidate.replace("_", "") in (name, f"{name}fn"))
    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, next(candidates, name)))
    return dtype


def _make_array(argument: _core.CallArgument, random: np.random.Generator) -> np.ndarray:
    dtype = _get_numpy_dtype(argument)
    if argument.values:
        return np.array(argument.values, dtype).reshape(argument.shape)
    if argument.dtype == "string":
        return np.full(argument.shape, "a", dtype)
    if not dtype.name.startswith(("int", "uint", "bool")):
        return np.asarray(random.random(argument.shape)).astype(dtype)
    low, high = argument.value_range
    if high is None or "mask" in argument.name.lower():
        # Attention derives sequence lengths from its mask, and 1 is valid for most other integer inputs too.
        value = 1 if low is None else max(low, 1)
        return np.full(argument.shape, value if high is None else min(value, high), dtype)
    low = min(0, high) if low is None else max(low, min(0, high))
    if dtype.kind in "iu":
        high = min(high, np.iinfo(dtype).max)
    return np.asarray(random.integers(low, max(low, high), argument.shape, endpoint=True)).astype(dtype)


def make_arrays(
    call: Iterable[_core.CallArgument], seed: int, floats: Mapping[str, list[float]] | None = None
) -> dict[str, np.ndarray]:
    """`floats` holds the declared contents of float inputs, which a contract omits."""
    random = np.random.default_rng(seed)
    arrays = {argument.name: _make_array(argument, random) for argument in call}
    for name, elements in (floats or {}).items():
        arrays[name] = np.array(elements, arrays[name].dtype).reshape(arrays[name].shape)
    return arrays
