"""A generator is a function that adds an operator, or an idiom of a few, to a Builder.

Every module in this directory is loaded. It marks its generators with `@generator`.
"""

import contextlib
import importlib
import pkgutil
import re

import numpy as np

from differential.builder import NotApplicableError

GENERATORS = []


def generator(weight=1):
    """Registers a generator, which is drawn `weight` times as often as the rarest."""

    def register(function):
        GENERATORS.extend([function] * weight)
        return function

    return register


def find_generators(pattern):
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    chosen = [each for each in GENERATORS if re.search(pattern, f"{each.__module__}.{each.__name__}")]
    return sorted(chosen, key=lambda each: (each.__module__, each.__name__))


def expose_as_shape(g, numbers):
    """Only shapes are compared, so this turns integers into the shape of an empty tensor."""
    flat = g.add("Reshape", numbers, g.add_constant([-1]))
    sizes = g.add("Abs", g.add("Add", flat, g.add_constant([g.choice(0, 3)])))
    if g.opset >= 9:
        g.add("ConstantOfShape", g.add("Concat", g.add_constant([0]), sizes, axis=0))
    else:
        empty = g.add_constant(np.zeros([0] + [1] * sizes.witness.size), np.float32)
        g.add("Tile", empty, g.add("Concat", g.add_constant([1]), sizes, axis=0))


def expose_unused_integers(g):
    """Exposes as shapes some of the small integer tensors that no node reads."""
    read = {name for node in g.nodes for name in node.input} | {each.value.name for each in g.inputs}
    unread = [each for each in g.values if each.is_tensor and each.dtype == np.int64 and each.name not in read]
    for value in [each for each in unread if 0 < each.witness.size <= 5][-2:]:
        with contextlib.suppress(NotApplicableError):
            expose_as_shape(g, value)
