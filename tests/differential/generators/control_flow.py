import numpy as np
from onnx import helper

from differential import generators
from differential.generators import generator
from differential.generators.numbers import draw_number, make_condition

MAX_NESTING = 2


def build_body(g, nodes, dtype=np.float32):
    """Adds a few operators to a subgraph, and returns a tensor that it computes."""
    g.apply_generators(
        generators.find_generators(r"\.(elementwise|layout|indexing|algebra|numbers|control_flow|functions)\."),
        g.draw_int(1, 2),
    )
    produced = {name for node in nodes for name in node.output}
    result = g.find_value(lambda value: value.name in produced and value.is_tensor and value.dtype == dtype)
    return result or g.add("Identity", g.draw_tensor(dtype=dtype))


def make_subgraph(nodes, inputs, outputs):
    return helper.make_graph(nodes, "body", inputs, [value.make_value_info() for value in outputs])


def add_subgraph_input(g, witness):
    g.values.append(g.create_value(witness))
    return g.values[-1]


@generator(5)
def add_branch(g):
    g.require(g.depth < MAX_NESTING)
    test = g.add_input([1], np.bool_) if g.flip_coin(0.2) else make_condition(g, draw_number(g))
    dtype = g.choice(np.float32, np.float32, np.int64)
    branches = {}
    for name in ("then_branch", "else_branch"):
        with g.open_subgraph() as nodes:
            branches[name] = make_subgraph(nodes, [], [build_body(g, nodes, dtype)])
    g.add("If", test, **branches)


def make_next_state(g, state, nodes):
    if not state.is_tensor:
        return g.add("SequenceInsert", state, build_body(g, nodes) if g.flip_coin() else g.draw_tensor())
    if state.dtype == np.int64:
        return g.add(g.choice("Add", "Add", "Mul", "Max", "Sub"), state, draw_number(g))
    kind = g.choice("keep", "grow", "grow", "shrink", "turn", "double", "anything")
    if kind == "grow":
        return g.add("Concat", state, g.make_tensor([g.draw_size(), *state.shape[1:]]), axis=0)
    if kind == "double":
        return g.add("Concat", state, state, axis=-1)
    if kind == "shrink":
        return g.add("Slice", state, g.add_constant([1]), g.add_constant([2**63 - 1]))
    if kind == "keep":
        return g.add("Add", state, g.make_tensor(g.draw_broadcastable_shape(state.shape)))
    return g.add("Transpose", state) if kind == "turn" else build_body(g, nodes)


@generator(5)
def add_loop(g):
    g.require(g.depth < MAX_NESTING)
    trip_count = (
        g.add("Min", g.make_scalar(g.draw_int(1, 3)), g.add_constant(6))
        if g.flip_coin(0.2)
        else g.make_scalar(g.draw_int(1, 3))
    )
    initial = g.choice(g.draw_tensor, g.draw_tensor, lambda: draw_number(g), lambda: g.add("SequenceEmpty"))()
    with g.open_subgraph() as nodes:
        step, condition_input = add_subgraph_input(g, np.array(0)), g.create_value(np.array(True))
        state = add_subgraph_input(g, initial.witness) if initial.is_tensor else g.create_value([], np.float32)
        outputs = [g.add("Less", step, g.make_scalar(2)) if g.flip_coin(0.2) else g.add("Identity", condition_input)]
        outputs.append(make_next_state(g, state, nodes))
        if g.flip_coin(0.3):
            g.add("Gather", g.draw_tensor(), step)
        if g.flip_coin(0.4):
            outputs.append(g.add("Identity", build_body(g, nodes)))
        body = make_subgraph(
            nodes, [step.make_value_info([]), condition_input.make_value_info([]), state.make_value_info()], outputs
        )
    results = g.add("Loop", trip_count, g.add_constant(True, np.bool_), initial, outputs=len(outputs) - 1, body=body)
    carried = results[0] if len(outputs) > 2 else results
    if not carried.is_tensor:
        g.add("ConcatFromSequence", carried, axis=0, new_axis=g.draw_int(0, 1))


@generator(2)
def add_scan(g):
    g.require(g.depth < MAX_NESTING)
    initial, x = g.draw_tensor(), g.draw_tensor()
    axis = g.draw_int(0, x.rank - 1)
    g.require(x.shape[axis] > 0)
    scanned = [x, *([g.make_tensor([x.shape[axis], g.draw_size()])] if g.flip_coin(0.3) else [])]
    axes = [axis, 0][: len(scanned)]
    with g.open_subgraph() as nodes:
        state = add_subgraph_input(g, initial.witness)
        rows = [
            add_subgraph_input(g, np.array(each.witness.take(0, at))) for each, at in zip(scanned, axes, strict=True)
        ]
        outputs = [g.add("Add", state, g.make_tensor(g.draw_broadcastable_shape(state.shape))), build_body(g, nodes)]
        outputs[1] = g.add("Identity", outputs[1])
        body = make_subgraph(nodes, [each.make_value_info() for each in (state, *rows)], outputs)
    layout = {"scan_input_axes": axes, "scan_output_axes": [g.draw_int(0, outputs[1].rank)]}
    g.add("Scan", initial, *scanned, outputs=2, body=body, num_scan_inputs=len(scanned), **layout)
