"""Convolutions, pools and resampling."""

import math

import numpy as np
from onnx import TensorProto

from differential.generators import generator


def draw_window_attributes(g, kernel, dilates=True):
    attributes = {"strides": [g.choice(1, 1, 2, 2, 3) for _ in kernel]}
    if dilates and g.flip_coin(0.3):
        attributes["dilations"] = [g.draw_int(1, 3) for _ in kernel]
    if g.flip_coin(0.3):
        attributes["auto_pad"] = g.choice("VALID", "SAME_UPPER", "SAME_LOWER")
    elif g.flip_coin(0.7):
        attributes["pads"] = [g.draw_int(0, size - 1) for size in kernel * 2]
    return attributes


def make_weights(g, shape):
    return g.add_constant(np.ones(shape), np.float32) if g.flip_coin(0.6) else g.make_tensor(shape)


def draw_image_and_kernel(g):
    x = g.draw_tensor(3, 5)
    g.require(x.witness.size > 0)
    return x, [g.draw_int(1, 4) for _ in x.shape[2:]]


@generator(5)
def add_conv(g):
    x, kernel = draw_image_and_kernel(g)
    groups = g.choice(1, 1, x.shape[1])
    features = groups * g.draw_int(1, 2)
    bias = make_weights(g, [features]) if g.flip_coin() else None
    filters = make_weights(g, [features, x.shape[1] // groups, *kernel])
    g.add(
        "Conv",
        x,
        filters,
        bias,
        group=groups,
        kernel_shape=kernel if g.flip_coin() else None,
        **draw_window_attributes(g, kernel),
    )


@generator(3)
def add_conv_transpose(g):
    x, kernel = draw_image_and_kernel(g)
    groups, features = g.choice(1, 1, x.shape[1]), g.draw_int(1, 2)
    attributes = draw_window_attributes(g, kernel)
    if g.flip_coin(0.4):
        attributes["output_padding"] = [g.draw_int(0, stride - 1) for stride in attributes["strides"]]
    if g.flip_coin(0.15):
        attributes["output_shape"] = [g.draw_int(1, 3) * size for size in x.shape[2:]]
    bias = make_weights(g, [features * groups]) if g.flip_coin() else None
    g.add("ConvTranspose", x, make_weights(g, [x.shape[1], features, *kernel]), bias, group=groups, **attributes)


@generator(6)
def add_pool(g):
    x, kernel = draw_image_and_kernel(g)
    operator, dilates_since, rounds_since = g.choice(("MaxPool", 10, 10), ("AveragePool", 19, 10), ("LpPool", 18, 18))
    attributes = draw_window_attributes(g, kernel, g.opset >= dilates_since)
    ceil_mode = 1 if g.opset >= rounds_since and g.flip_coin(0.4) else None
    outputs = g.draw_int(1, 2) if operator == "MaxPool" else 1
    g.add(operator, x, outputs=outputs, kernel_shape=kernel, ceil_mode=ceil_mode, **attributes)


@generator()
def add_global_pool(g):
    g.add(g.choice("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"), g.draw_tensor(3, 5))


@generator()
def add_unpool(g):
    x, kernel = draw_image_and_kernel(g)
    strides = [g.draw_int(1, 3) for _ in kernel]
    g.add("MaxUnpool", x, g.add_input(x.shape, np.int64), kernel_shape=kernel, strides=strides)


@generator()
def add_deform_conv(g):
    x, kernel = g.draw_tensor(4, 4), [g.draw_int(1, 2), g.draw_int(1, 2)]
    strides = [g.draw_int(1, 2), g.draw_int(1, 2)]
    window_counts = [(size - width) // step + 1 for size, width, step in zip(x.shape[2:], kernel, strides, strict=True)]
    offsets = g.make_tensor([x.shape[0], 2 * math.prod(kernel), *[max(count, 0) for count in window_counts]])
    g.add("DeformConv", x, make_weights(g, [2, x.shape[1], *kernel]), offsets, strides=strides)


@generator()
def add_col2im(g):
    block = [g.draw_int(1, 2), g.draw_int(1, 3)]
    image = [size + g.draw_int(0, 2) for size in block]
    window_counts = math.prod(size - width + 1 for size, width in zip(image, block, strict=True))
    columns = g.make_tensor([g.draw_int(1, 2), g.draw_int(1, 2) * math.prod(block), window_counts])
    g.add("Col2Im", columns, g.make_numbers(image), g.add_constant(block))


@generator(6)
def add_resize(g):
    x = g.draw_tensor(1, 5)
    mode = g.choice("nearest", "nearest", "linear", "linear", "cubic")
    resized = g.draw_axes(x.rank) if g.flip_coin(0.3) else list(range(x.rank))[-2:]
    axes = resized if g.opset >= 18 and g.flip_coin(0.4) else None
    listed = axes or range(x.rank)
    sizes = [g.draw_size() if axis in resized else x.shape[axis] for axis in listed]
    factors = [g.choice(0.3, 0.5, 0.7, 1, 1.5, 2, 2, 3) if axis in resized else 1 for axis in listed]
    scales = g.add_constant(factors, np.float32)
    if g.flip_coin(0.15):
        scales = g.add("Mul", scales, g.add("Cast", g.make_numbers([1] * len(factors)), to=TensorProto.FLOAT))
    if g.opset < 11:
        g.add("Resize" if g.opset == 10 else "Upsample", x, scales, mode=mode)
        return
    nothing = g.add_constant([], np.float32) if g.opset < 13 else None
    attributes = {"mode": mode, "axes": axes, "antialias": 1 if g.opset >= 18 and g.flip_coin(0.1) else None}
    if g.flip_coin():
        g.add("Resize", x, nothing, scales, **attributes)
    else:
        policy = g.choice("not_larger", "not_smaller") if g.opset >= 18 and g.flip_coin(0.3) else None
        g.add("Resize", x, nothing, nothing, g.make_numbers(sizes), keep_aspect_ratio_policy=policy, **attributes)


@generator()
def add_grid_sample(g):
    x = g.draw_tensor(4, 5)
    extents = [g.draw_int(1, 3) for _ in x.shape[2:]]
    if g.opset >= 20 and g.flip_coin():
        theta = g.make_tensor([x.shape[0], len(extents), len(extents) + 1])
        grid = g.add("AffineGrid", theta, g.make_numbers(x.shape[:2] + extents))
    else:
        grid = g.make_tensor([x.shape[0], *extents, len(extents)])
    g.add("GridSample", x, grid)


@generator()
def add_roi_operator(g):
    x, count = g.draw_tensor(4, 4), g.draw_size()
    if g.flip_coin(0.3):
        g.add("MaxRoiPool", x, g.add_constant(np.zeros([count, 5]), np.float32), pooled_shape=[2, 3])
    else:
        images = g.add("Expand", g.make_number(g.draw_int(0, x.shape[0] - 1)), g.make_number(count))
        g.add("RoiAlign", x, g.make_tensor([count, 4]), images, output_height=2, sampling_ratio=2)
