"""Generates inputs by varying the sizes of the witness input."""

import math

import numpy as np

from differential.builder import make_random_array

SIZES = [0, 0, 1, 1, 2, 3, 4, 5, 7, 8, 9, 12, 17]
LARGE_SIZES = [31, 64, 101, 250, 1031]
MAX_ELEMENTS = 100_000


def draw_nearby_size(random, size):
    return max(0, random.choice([size - 1, size + 1, size + 2, 2 * size, *random.sample(SIZES, 4)]))


def vary_sizes(random, witness):
    """Changes one symbol, or all that are equal under the witness, so that some of the inputs stay valid."""
    sizes = dict(witness)
    for _ in range(random.choice([1, 1, 1, 2, 3, 6]) if witness else 0):
        name = random.choice(list(witness))
        size = random.choice(LARGE_SIZES) if random.random() < 0.1 else draw_nearby_size(random, witness[name])
        together = random.random() < 0.5
        sizes |= {other: size for other in witness if other == name or (together and witness[other] == witness[name])}
    return sizes


def make_feeds(builder, model, count):
    random = builder.random
    used = {each.name for each in model.graph.input}
    inputs = [each for each in builder.inputs if each.value.name in used]
    witness = {name: size for name, size in builder.symbols.items() if any(name in each.dims for each in inputs)}
    feeds = [{each.value.name: each.value.witness for each in inputs}]
    for _ in range(count - 1):
        sizes = vary_sizes(random, witness)
        shapes = [[sizes.get(dim, dim) for dim in each.dims] for each in inputs]
        if any(math.prod(shape) > MAX_ELEMENTS for shape in shapes):
            continue
        feeds.append(
            {each.value.name: make_input_array(random, each, shape) for each, shape in zip(inputs, shapes, strict=True)}
        )
    return feeds


def make_input_array(random, declared, shape):
    if not declared.is_parameter:
        return make_random_array(random, shape, declared.value.dtype)
    return declared.value.witness if random.random() < 0.6 else np.array([random.randint(-5, 9)], declared.value.dtype)
