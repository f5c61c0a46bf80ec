import numpy as np
from onnx import TensorProto, helper

from differential.generators import expose_as_shape, generator
from differential.generators.control_flow import MAX_NESTING, build_body, make_subgraph
from differential.generators.numbers import draw_number, make_condition
from differential.generators.sequences import make_sequence


def make_optional(g):
    if g.flip_coin(0.3):
        return g.add("Optional", type=helper.make_tensor_type_proto(TensorProto.FLOAT, None))
    return g.add("Optional", g.draw_tensor())


def add_if(g, test, then, otherwise):
    """An `If` whose branches each return what a function of their nodes does."""
    g.require(g.depth < MAX_NESTING)
    branches = {}
    for name, result in (("then_branch", then), ("else_branch", otherwise)):
        with g.open_subgraph() as nodes:
            branches[name] = make_subgraph(nodes, [], [result(nodes)])
    return g.add("If", test, **branches)


@generator(3)
def add_optional(g):
    g.require(g.opset >= 16)
    kind = g.choice("plain", "chosen", "chosen", "tensor")
    if kind == "chosen":
        held = add_if(g, make_condition(g, draw_number(g)), lambda _: make_optional(g), lambda _: make_optional(g))
    else:
        held = make_optional(g) if kind == "plain" else g.draw_tensor()
    present = g.add("OptionalHasElement", g.add("Identity", held) if g.flip_coin(0.2) else held)
    action = g.choice("get", "ask", "get if there")
    if action == "get":
        g.add("OptionalGetElement", held)
    elif action == "ask":
        expose_as_shape(g, g.add("Cast", present, to=TensorProto.INT64))
    else:
        add_if(g, present, lambda _: g.add("OptionalGetElement", held), lambda nodes: build_body(g, nodes, np.float32))


@generator()
def add_optional_sequence(g):
    items = g.add("OptionalGetElement", g.add("Optional", make_sequence(g)))
    g.add("SequenceAt", items, g.make_scalar(g.draw_int(-1, 0)))
