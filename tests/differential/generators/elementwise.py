import numpy as np
from onnx import TensorProto

from differential.generators import generator


@generator(2)
def add_unary(g):
    g.add(
        g.choice("Relu", "Neg", "Sigmoid", "Identity", "IsNaN", "Erf", "Floor", "Dropout", "Softsign"), g.draw_tensor(0)
    )


@generator(5)
def add_binary(g):
    x = g.draw_tensor(0, dtype=None)
    operands = [x, g.make_tensor(g.draw_broadcastable_shape(x.shape), x.dtype)]
    g.random.shuffle(operands)
    g.add(g.choice("Add", "Sub", "Mul", "Less", "Equal", "Max", "Min", "PRelu"), *operands)


@generator(2)
def add_variadic(g):
    shape = g.draw_tensor().shape
    g.add(
        g.choice("Sum", "Mean", "Max"),
        *[g.make_tensor(g.draw_broadcastable_shape(shape)) for _ in range(g.draw_int(1, 3))],
    )


@generator(2)
def add_where(g):
    x = g.draw_tensor(dtype=None)
    g.add(
        "Where",
        g.make_tensor(g.draw_broadcastable_shape(x.shape), np.bool_),
        x,
        g.make_tensor(g.draw_broadcastable_shape(x.shape), x.dtype),
    )


@generator()
def add_clip(g):
    x = g.draw_tensor(0, dtype=None)
    g.add("Clip", x, *[g.make_tensor(g.choice([], [1]), x.dtype) if g.flip_coin(0.7) else None for _ in range(2)])


@generator()
def add_cast(g):
    g.add("Cast", g.draw_tensor(0, dtype=None), to=g.choice(TensorProto.FLOAT, TensorProto.INT32, TensorProto.BOOL))


@generator()
def add_random_tensor(g):
    g.add(g.choice("RandomNormalLike", "RandomUniformLike", "EyeLike", "Multinomial"), g.draw_tensor(2, 2))
