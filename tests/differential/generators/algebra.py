"""Reductions, normalizations and matrix products."""

import numpy as np

from differential.generators import generator
from differential.generators.layout import add_with_axes


@generator(6)
def add_reduce(g):
    operator = "Reduce" + g.choice("Sum", "Sum", "Prod", "Max", "Min", "Mean", "L1", "L2", "LogSumExp", "SumSquare")
    x = g.draw_tensor(0, dtype=None)
    if operator in ("ReduceMax", "ReduceMin") and g.opset >= 20 and g.flip_coin():
        x = g.make_tensor(x.shape, np.bool_)
    since = 13 if operator == "ReduceSum" else 18
    axes = None if g.flip_coin(0.2) else [g.randomize_axis_sign(axis, x.rank) for axis in g.draw_axes(x.rank, 0)]
    noop = 1 if g.opset >= since and g.flip_coin(0.2) else None
    add_with_axes(g, operator, x, axes, since, keepdims=g.draw_int(0, 1), noop_with_empty_axes=noop)


@generator(2)
def add_arg_min_max(g):
    x = g.draw_tensor()
    axis = g.draw_int(-x.rank, x.rank - 1)
    found = g.add(g.choice("ArgMax", "ArgMin"), x, axis=axis, keepdims=g.draw_int(0, 1))
    if g.flip_coin(0.3):
        g.add("Gather", g.make_tensor([x.shape[axis]]), found)


@generator(2)
def add_cumulative_operator(g):
    x = g.draw_tensor(dtype=None)
    operator = "CumProd" if g.opset >= 26 and g.flip_coin() else "CumSum"
    axis = g.draw_int(-x.rank, x.rank - 1)
    axis = g.add_parameter(axis) if g.flip_coin(0.1) else g.add_constant(axis)
    g.add(operator, x, axis, exclusive=g.draw_int(0, 1), reverse=g.draw_int(0, 1))


@generator(2)
def add_axis_normalization(g):
    x = g.draw_tensor()
    g.add(g.choice("Softmax", "LogSoftmax", "Hardmax", "LpNormalization"), x, axis=g.draw_int(-x.rank, x.rank - 1))


@generator(2)
def add_channel_normalization(g):
    x = g.draw_tensor(2)
    operator, count = g.choice(("BatchNormalization", 4), ("InstanceNormalization", 2), ("LRN", 0))
    g.add(operator, x, *[g.make_tensor([x.shape[1]]) for _ in range(count)], size=3 if operator == "LRN" else None)


@generator()
def add_group_normalization(g):
    x = g.draw_tensor(2)
    groups = g.choice(1, 2, x.shape[1])
    shape = [x.shape[1] if g.opset >= 21 else groups]
    g.add("GroupNormalization", x, g.make_tensor(shape), g.make_tensor(shape), num_groups=groups)


@generator()
def add_mean_variance_normalization(g):
    x = g.draw_tensor()
    g.add("MeanVarianceNormalization", x, axes=g.draw_axes(x.rank))


@generator(2)
def add_layer_normalization(g):
    x = g.draw_tensor()
    axis = g.draw_int(-x.rank, x.rank - 1)
    scale, bias = (g.make_tensor(g.choice(x.shape[axis:], g.draw_broadcastable_shape(x.shape))) for _ in range(2))
    if g.opset >= 23 and g.flip_coin():
        g.add("RMSNormalization", x, scale, axis=axis)
    else:
        g.add("LayerNormalization", x, scale, bias if g.flip_coin() else None, outputs=g.draw_int(1, 3), axis=axis)


@generator(5)
def add_matmul(g):
    a = g.draw_tensor()
    batch = g.draw_broadcastable_shape([g.draw_size()] * g.draw_int(0, 1) + a.shape[:-2])
    g.add("MatMul", a, g.make_tensor([a.shape[-1]] if g.flip_coin(0.15) else [*batch, a.shape[-1], g.draw_size()]))


@generator(2)
def add_gemm(g):
    a = g.draw_tensor(2, 2)
    flip_a, flip_b = g.draw_int(0, 1), g.draw_int(0, 1)
    rows, inner, columns = a.shape[flip_a], a.shape[1 - flip_a], g.draw_size()
    bias = g.make_tensor(g.draw_broadcastable_shape([rows, columns])) if g.flip_coin(0.7) else None
    g.add(
        "Gemm", a, g.make_tensor([columns, inner] if flip_b else [inner, columns]), bias, transA=flip_a, transB=flip_b
    )


@generator(2)
def add_einsum(g):
    sizes = {label: g.draw_size() for label in "ijkl"}
    terms = ["".join(g.random.choices("ijkl", k=g.draw_int(1, 3))) for _ in range(g.draw_int(1, 3))]
    used = sorted(set("".join(terms)))
    batch, dots = ([g.draw_size()], "...") if g.flip_coin(0.3) else ([], "")
    result = f"->{dots}{''.join(g.random.sample(used, g.draw_int(0, len(used))))}" if g.flip_coin(0.8) else ""
    operands = [g.make_tensor(g.draw_broadcastable_shape(batch) + [sizes[label] for label in term]) for term in terms]
    g.add("Einsum", *operands, equation=",".join(dots + term for term in terms) + result)


@generator()
def add_det_or_trilu(g):
    x = g.draw_tensor(2)
    if g.flip_coin():
        g.add("Det", g.make_tensor([*x.shape[:-1], x.shape[-2]]))
    else:
        g.add("Trilu", x, g.make_number(g.draw_int(-1, 2)) if g.flip_coin() else None)
