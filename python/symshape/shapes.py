"""The built-in shape functions, for rules to call. Under plain Python they run the engine's own code on integers."""

import ast
from collections.abc import Sequence
from typing import Any

from symshape import _core

Shape = Sequence[int]
PerAxis = int | Sequence[int] | None


def _call_library(name: str, *arguments: object) -> Any:
    return ast.literal_eval(_core.call_shape_library(f"{name}({', '.join(map(repr, arguments))})"))


def _compute_shape(name: str, *arguments: object) -> list[int]:
    return list(_call_library(name, *arguments))


def broadcast(*shapes: Shape) -> list[int]:
    """The shape that NumPy broadcasts these to."""
    return _compute_shape("broadcast", *shapes)


def concat(shapes: Sequence[Shape], axis: int = 0) -> list[int]:
    return _compute_shape("concat", shapes, axis)


def conv(
    x: Shape, weight: Shape, strides: PerAxis = 1, pads: PerAxis = 0, dilations: PerAxis = 1, groups: int = 1
) -> list[int]:
    """A convolution of `[batch, channels, ...]`. Pads are one for each axis, or all beginnings and then all ends."""
    return _compute_shape("conv", x, weight, strides, pads, dilations, groups)


def einsum(equation: str, *shapes: Shape) -> list[int]:
    return _compute_shape("einsum", equation, *shapes)


def matmul(a: Shape, b: Shape) -> list[int]:
    return _compute_shape("matmul", a, b)


def pool(
    x: Shape, kernel: Shape, strides: PerAxis = 1, pads: PerAxis = 0, dilations: PerAxis = 1, ceil_mode: bool = False
) -> list[int]:
    """Pooling over the last `len(kernel)` axes."""
    return _compute_shape("pool", x, kernel, strides, pads, dilations, ceil_mode)


def reduce(x: Shape, axes: Sequence[int] | None = None, keepdims: bool = False) -> list[int]:
    """A reduction over `axes`, or over all of them."""
    return _compute_shape("reduce", x, axes, keepdims)


def reshape(x: Shape, target: Shape) -> list[int]:
    """`target` with its -1 resolved. A 0 in it is a size."""
    return _compute_shape("reshape", x, target)


def slice_size(size: int, start: int | None = None, stop: int | None = None, step: int = 1) -> int:
    """The length of `[start:stop:step]` in an axis of `size`. The step is positive."""
    return int(_call_library("slice_size", size, start, stop, step))


def transpose(x: Shape, order: Sequence[int]) -> list[int]:
    return _compute_shape("transpose", x, order)


def wrap_axis(axis: int, rank: int) -> int:
    """The axis counted from the front."""
    return int(_call_library("wrap_axis", axis, rank))
