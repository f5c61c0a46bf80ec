"""Arithmetic on sizes, and the tensors that are created from the results."""

import numpy as np
from onnx import TensorProto, numpy_helper

from differential.generators import expose_as_shape, generator

FACTORS = [0.1, 0.25, 0.3, 0.5, 0.7, 1 / 3, 1, 1.5, 2, 2.5, 3, 7, -1, -2]


def draw_number(g):
    return g.make_number(g.draw_int(-2, 9))


def apply_integer_operator(g, x):
    kind = g.choice("binary", "binary", "divide", "divide", "unary", "choose", "power", "narrow")
    if kind == "binary":
        return g.add(g.choice("Add", "Sub", "Mul", "Max", "Min"), *g.random.sample([x, draw_number(g)], 2))
    if kind == "divide":
        divisor = (
            g.make_number(g.choice(2, 3, 4, -2))
            if g.flip_coin(0.3)
            else g.add_constant([g.choice(2, 2, 3, 4, 8, -2, -3)])
        )
        return g.add("Div", x, divisor) if g.flip_coin(0.6) else g.add("Mod", x, divisor, fmod=g.choice(0, 0, 1))
    if kind == "unary":
        return g.add(g.choice("Neg", "Abs", "Sign"), x)
    if kind == "power":
        return g.add("Pow", x, g.add_constant([g.draw_int(0, 2)]))
    if kind == "narrow":
        return g.add("Cast", g.add("Cast", x, to=g.choice(TensorProto.INT32, TensorProto.BOOL)), to=TensorProto.INT64)
    return g.add("Where", make_condition(g, x), x, draw_number(g))


def make_condition(g, x):
    test = g.add(g.choice("Equal", "Less", "Greater"), x, draw_number(g))
    if g.flip_coin(0.2):
        return g.add("Not", test)
    return g.add(g.choice("And", "Or", "Xor"), test, make_condition(g, draw_number(g))) if g.flip_coin(0.2) else test


@generator(8)
def add_integer_chain(g):
    x = draw_number(g)
    for _ in range(g.draw_int(1, 4)):
        x = apply_integer_operator(g, x)
    expose_as_shape(g, x)


@generator(6)
def add_float_chain(g):
    code, dtype = g.choice(*[(TensorProto.FLOAT, np.float32)] * 3, (TensorProto.DOUBLE, np.float64))
    x = g.add("Cast", draw_number(g), to=code)
    for _ in range(g.draw_int(1, 4)):
        if g.flip_coin(0.35):
            x = g.add(g.choice("Floor", "Ceil", "Ceil", "Round", "Neg", "Abs", "Relu"), x)
        elif g.flip_coin(0.05):
            x = g.add("Sqrt", g.add("Abs", x))
        elif g.flip_coin(0.2):
            x = g.add(g.choice("Add", "Sub", "Mul", "Max"), x, g.add("Cast", draw_number(g), to=code))
        else:
            operator = g.choice("Add", "Sub", "Mul", "Mul", "Div", "Div", "Max", "Min")
            x = g.add(operator, x, g.add_constant([g.choice(*FACTORS)], dtype))
    if g.flip_coin(0.15):
        x = g.add(g.choice("Less", "Greater"), x, g.add_constant([g.choice(*FACTORS)], dtype))
    expose_as_shape(g, g.add("Cast", x, to=TensorProto.INT64))


@generator(4)
def add_shape(g):
    x = g.draw_tensor(0)
    if g.opset >= 15 and g.flip_coin(0.3):
        g.add("Shape", x, start=g.draw_int(-5, 3), end=g.draw_int(-2, 5))
    else:
        g.add(g.choice("Shape", "Shape", "Size"), x)


@generator(2)
def add_constant_of_shape(g):
    value = numpy_helper.from_array(np.array([g.draw_int(0, 3)], g.choice(np.int64, np.float32)))
    g.add("ConstantOfShape", g.make_numbers([g.draw_size() for _ in range(g.draw_int(0, 3))]), value=value)


@generator(3)
def add_arange(g):
    step = g.choice(1, 1, 2, 3, -1, -2)
    start, limit = sorted([g.draw_int(-2, 3), g.draw_int(2, 9)], reverse=step < 0)
    operands = [
        g.make_scalar(start),
        g.make_scalar(limit),
        g.make_scalar(step) if g.flip_coin(0.2) else g.add_constant(step),
    ]
    if g.flip_coin(0.3):
        operands = [g.add("Cast", each, to=TensorProto.FLOAT) for each in operands[:2]]
        operands.append(g.add_constant(step * g.choice(1, 0.5, 0.7, 1.5), np.float32))
    g.add("Range", *operands)


@generator()
def add_one_hot(g):
    indices = g.draw_tensor(0, 2, np.int64)
    g.add("OneHot", indices, g.make_number(g.draw_size()), g.make_tensor([2]), axis=g.draw_int(-1, indices.rank))
