"""Normalizes the keyword arguments that declare shapes, dims and values for the extension module."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

TYPE_CHECKING = False  # Importing `typing` would take longer than importing the whole package.
if TYPE_CHECKING:
    from typing import Any

    # A mapping by name, or the text of command-line flags.
    type Declared = Mapping[str, Any] | Iterable[str] | str | None
    type DataDims = Mapping[str, int | str | range] | Iterable[str] | str | None
    # The text of one flag, or a name and its items: int, float, bool, None, range, Dim or str.
    type Entry = str | tuple[str, list[Any]]

_INT64_MAX = 2**63 - 1


def _is_list(item: object) -> bool:
    return isinstance(item, Iterable) and not isinstance(item, str | range) and getattr(item, "ndim", 1) != 0


def _flatten_items(item: Any) -> list[Any]:
    """Ranges become ascending, and NumPy or PyTorch scalars become Python numbers."""
    if _is_list(item):
        return [leaf for child in item for leaf in _flatten_items(child)]
    if isinstance(item, range):
        ascending = item[::-1] if item.step < 0 else item
        if max(map(abs, (ascending.start, ascending.stop, ascending.step))) > _INT64_MAX:
            raise OverflowError(f"the bounds of {item!r} must fit in 64 bits")
        return [ascending]
    if isinstance(item, str):
        return [item.strip()]
    return [item.item() if getattr(item, "ndim", None) == 0 else item]


def _make_entry(name: str, declared: Any) -> Entry:
    """A string is in the command line's syntax and may list several items. The parser also validates an empty list."""
    if isinstance(declared, str):
        return f"{name}={declared}"
    items = _flatten_items(declared)
    return (str(name), items) if items else f"{name}="


def _make_entries(declared: Declared) -> list[Entry]:
    if isinstance(declared, Mapping):
        return [_make_entry(name, item) for name, item in declared.items()]
    return [*as_list(declared)]


def as_list(texts: Iterable[str] | str | None) -> list[str]:
    listed = [texts] if isinstance(texts, str) else list(() if texts is None else texts)
    if not all(isinstance(text, str) for text in listed):
        raise TypeError(f"expected strings, or for inputs, dims and values a dict by name, not {texts!r:.80}")
    return listed


def normalize_inputs(inputs: Declared) -> list[Entry]:
    """A list of shapes for one input is an enumeration."""
    if not isinstance(inputs, Mapping):
        return _make_entries(inputs)
    entries = []
    for name, shape in inputs.items():
        if getattr(shape, "ndim", 0) > 1:
            raise TypeError(f"{name}: give a shape, such as the array's .shape, and not the array")
        is_enumeration = _is_list(shape) and len(shape) > 0 and all(map(_is_list, shape))
        entries += [_make_entry(name, alternative) for alternative in (shape if is_enumeration else [shape])]
    return entries


def normalize_dims(dims: Declared) -> list[Entry]:
    for name, sizes in dims.items() if isinstance(dims, Mapping) else ():
        if isinstance(sizes, tuple) and len(sizes) == 2:
            low, high = sizes
            raise TypeError(f"{name}: write '{low}..{high}' for a range, or [{low}, {high}] for just those two sizes")
    return _make_entries(dims)


def format_data_dims(data_dims: DataDims) -> list[str]:
    if not isinstance(data_dims, Mapping):
        return as_list(data_dims)
    return [
        f"{name}={sizes.start}..{sizes.stop - 1}:{sizes.step}" if isinstance(sizes, range) else f"{name}={sizes}"
        for name, sizes in data_dims.items()
    ]


def normalize_values(values: Declared) -> list[Entry]:
    if isinstance(values, Mapping):
        values = {name: list(item) if isinstance(item, range) else item for name, item in values.items()}
    return _make_entries(values)
