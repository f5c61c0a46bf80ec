import math

from differential.generators import generator


def add_with_axes(g, operator, x, axes, since, **attributes):
    """Adds an operator whose axes became an input in opset `since`."""
    if g.opset < since:
        return g.add(operator, x, axes=axes or None, **attributes)
    if axes and g.flip_coin(0.08):
        return g.add(operator, x, g.add("Concat", *map(g.add_parameter, axes), axis=0), **attributes)
    return g.add(operator, x, None if axes is None else g.add_constant(axes), **attributes)


def draw_reshape_target(g, shape):
    """Another shape with as many elements."""
    target = list(shape)
    for _ in range(g.draw_int(1, 2)):
        axis = g.draw_int(0, len(target) - 1)
        factors = [factor for factor in range(1, 5) if target[axis] % factor == 0]
        if axis + 1 < len(target) and g.flip_coin():
            target[axis : axis + 2] = [math.prod(target[axis : axis + 2])]
        else:
            factor = g.choice(*factors)
            target[axis : axis + 1] = g.random.sample([factor, target[axis] // factor], 2)
    return target


@generator(6)
def add_reshape(g):
    x = g.draw_tensor(dtype=None)
    target = draw_reshape_target(g, x.shape)
    allow_zero = g.opset >= 14 and g.flip_coin(0.3)
    if not allow_zero:
        target = [
            0 if x.shape[axis : axis + 1] == [size] and g.flip_coin(0.3) else size for axis, size in enumerate(target)
        ]
    if g.flip_coin():
        target[g.draw_int(0, len(target) - 1)] = -1
    g.add("Reshape", x, g.make_numbers(target), allowzero=1 if allow_zero else None)


@generator()
def add_flatten(g):
    x = g.draw_tensor(dtype=None)
    g.add("Flatten", x, axis=g.draw_int(-x.rank, x.rank))


@generator(2)
def add_squeeze(g):
    x = g.draw_tensor(dtype=None)
    ones = [g.randomize_axis_sign(axis, x.rank) for axis, size in enumerate(x.shape) if size == 1]
    add_with_axes(g, "Squeeze", x, None if g.flip_coin(0.2) else ones[: g.draw_int(0, 2)], 13)


@generator(2)
def add_unsqueeze(g):
    x = g.draw_tensor(0, 3, dtype=None)
    rank = x.rank + g.draw_int(1, 2)
    add_with_axes(
        g,
        "Unsqueeze",
        x,
        [g.randomize_axis_sign(axis, rank) for axis in g.random.sample(range(rank), rank - x.rank)],
        13,
    )


@generator(2)
def add_transpose(g):
    x = g.draw_tensor(dtype=None)
    g.add("Transpose", x, perm=g.draw_axes(x.rank, x.rank) if g.flip_coin(0.8) else None)


@generator(3)
def add_expand(g):
    x = g.draw_tensor(0, 3, dtype=None)
    target = [g.draw_size()] * g.draw_int(0, 1) + [g.draw_size() if size == 1 else size for size in x.shape]
    g.add("Expand", x, g.make_numbers(g.draw_broadcastable_shape(target)))


@generator(2)
def add_tile(g):
    x = g.draw_tensor(dtype=None)
    g.add("Tile", x, g.make_numbers([g.draw_int(1, 3) for _ in x.shape]))


@generator(5)
def add_concat(g):
    x = g.draw_tensor(dtype=None)
    axis = g.draw_int(0, x.rank - 1)
    sizes = [g.choice(x.shape[axis], g.draw_size()) for _ in range(g.draw_int(1, 2))]
    parts = [x, *[g.make_tensor([*x.shape[:axis], size, *x.shape[axis + 1 :]], x.dtype) for size in sizes]]
    g.random.shuffle(parts)
    g.add("Concat", *parts, axis=g.randomize_axis_sign(axis, x.rank))


def draw_partition(g, size, count):
    cuts = sorted(g.draw_int(0, size) for _ in range(count - 1))
    return [end - start for start, end in zip([0, *cuts], [*cuts, size], strict=True)]


@generator(3)
def add_split(g):
    x = g.draw_tensor(dtype=None)
    axis, count = g.draw_int(0, x.rank - 1), g.draw_int(1, 4)
    sizes = draw_partition(g, x.shape[axis], count)
    axis = g.randomize_axis_sign(axis, x.rank)
    if g.flip_coin():
        g.add("Split", x, outputs=count, axis=axis, num_outputs=count if g.opset >= 18 else None)
    elif g.opset >= 13:
        g.add("Split", x, g.make_numbers(sizes), outputs=count, axis=axis)
    else:
        g.add("Split", x, outputs=count, axis=axis, split=sizes)


@generator(4)
def add_pad(g):
    x = g.draw_tensor(dtype=None)
    mode = g.choice("constant", "constant", "reflect", "edge", "wrap" if g.opset >= 19 else "constant")
    axes = (
        [g.randomize_axis_sign(axis, x.rank) for axis in g.draw_axes(x.rank)]
        if g.opset >= 18 and g.flip_coin(0.3)
        else None
    )
    pads = [g.choice(0, 0, 0, 0, 1, 1, 2, -1) for _ in range(2 * len(axes or x.shape))]
    if g.opset < 11:
        g.add("Pad", x, pads=pads, mode=mode)
    else:
        value = g.make_tensor([1], x.dtype) if g.flip_coin(0.2) else None
        g.add("Pad", x, g.make_numbers(pads), value, axes and g.add_constant(axes), mode=mode)


@generator()
def add_center_crop_pad(g):
    x = g.draw_tensor()
    axes = g.draw_axes(x.rank)
    g.add(
        "CenterCropPad",
        x,
        g.make_numbers([g.draw_size() for _ in axes]),
        axes=[g.randomize_axis_sign(axis, x.rank) for axis in axes],
    )


@generator()
def add_depth_space_operator(g):
    batch, channels, height, width = (g.draw_int(1, 3) for _ in range(4))
    if g.flip_coin():
        g.add("DepthToSpace", g.make_tensor([batch, 4 * channels, height, width]), blocksize=2)
    else:
        g.add("SpaceToDepth", g.make_tensor([batch, channels, 2 * height, 2 * width]), blocksize=2)
