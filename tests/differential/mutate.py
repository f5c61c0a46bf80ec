"""Applies one random mutation to a graph, to cover forms that no generator produces."""

import numpy as np
import onnx
from onnx import AttributeProto, helper

EXTREMES = [2**31 - 1, -(2**31), 2**32, 2**62, 2**63 - 1, -(2**63)]


def mutate_number(g, number):
    if g.flip_coin(0.15) or abs(number) > 1000:
        return g.choice(*EXTREMES)
    return g.choice(0, 1, 2, -1, -2, number + 1, number - 1, -number - 1, g.draw_int(-6, 6))


def mutate_numbers(g, numbers):
    kind = g.choice("change", "change", "change", "drop", "repeat") if numbers else "add"
    if kind == "change":
        position = g.draw_int(0, len(numbers) - 1)
        return [mutate_number(g, number) if at == position else number for at, number in enumerate(numbers)]
    return {"add": [g.draw_int(-1, 2)], "drop": numbers[:-1], "repeat": numbers + numbers[-1:]}[kind]


def mutate_rank(g, dims):
    return g.choice([1, *dims], [*dims, 1], dims[1:], dims[:-1])


def change_attribute(g, node):
    if node.domain not in ("", "com.microsoft") or not onnx.defs.has(node.op_type, g.opset, node.domain):
        return False
    schema = onnx.defs.get_schema(node.op_type, g.opset, node.domain)
    kinds = {name: int(each.type) for name, each in sorted(schema.attributes.items())}
    names = [name for name, kind in kinds.items() if kind in (AttributeProto.INT, AttributeProto.INTS)]
    names = [name for name in names if name != "saturate"]  # With an invalid value, Cast leaves its result unwritten.
    if not names:
        return False
    name = g.choice(*names)
    old = next((each for each in node.attribute if each.name == name), AttributeProto())
    new = mutate_number(g, old.i) if kinds[name] == AttributeProto.INT else mutate_numbers(g, list(old.ints))
    if old.name:
        node.attribute.remove(old)
    if not old.name or g.flip_coin(0.85):
        node.attribute.append(helper.make_attribute(name, new, attr_type=kinds[name]))
    return True


def change_constant(g, node):
    constants = [each for each in g.constants if each.name in node.input and each.dtype == np.int64]
    if not constants:
        return False
    constant = g.choice(*constants)
    if g.flip_coin(0.2):
        constant.witness = np.resize(constant.witness, mutate_rank(g, constant.shape))
    else:
        numbers = np.array(mutate_numbers(g, constant.witness.ravel().tolist()), np.int64)
        constant.witness = numbers.reshape(constant.shape) if numbers.size == constant.witness.size else numbers
    return True


def change_rank(g, node):
    inputs = [each for each in g.inputs if each.value.name in node.input and not each.is_parameter]
    if not inputs:
        return False
    changed = g.choice(*inputs)
    changed.dims = mutate_rank(g, changed.dims)
    changed.value.witness = np.resize(changed.value.witness, [g.symbols.get(dim, dim) for dim in changed.dims])
    return True


def drop_operand(g, node):
    if len(node.input) < 2:
        return False
    del node.input[-1]
    return True


def mutate_graph(g):
    changes = [change_attribute, change_attribute, change_constant, change_constant, change_rank, drop_operand]
    for _ in range(20 if g.nodes else 0):
        if g.choice(*changes)(g, g.choice(*g.nodes, g.nodes[-1], g.nodes[-1])):
            return
