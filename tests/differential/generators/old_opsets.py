"""Forms that operators had only before opset 9 or 11."""

import numpy as np

from differential.generators import generator
from differential.generators.control_flow import MAX_NESTING, add_subgraph_input, build_body, make_subgraph


@generator()
def add_upsample_by_attribute(g):
    g.require(g.opset < 9)
    x = g.draw_tensor(2, 5)
    scales = [g.choice(1.0, 1.5, 2.0, 2.3) if axis >= x.rank - 2 or g.flip_coin(0.1) else 1.0 for axis in range(x.rank)]
    g.add("Upsample", x, scales=scales, mode=g.choice("nearest", "linear"))


@generator()
def add_normalization_by_position(g):
    g.require(g.opset < 9)
    x = g.draw_tensor(2)
    g.add("BatchNormalization", x, *[g.make_tensor(x.shape[1:]) for _ in range(4)], spatial=0)


@generator()
def add_clip_by_attributes(g):
    g.require(g.opset < 11)
    size = g.add("Cast", g.make_number(g.draw_size()), to=1)
    clipped = g.add("Clip", size, min=g.choice(None, 2.0, 5.5), max=g.choice(None, 3.0, 6.5))
    g.add("Tile", g.draw_tensor(1, 1), g.add("Cast", clipped, to=7))


@generator()
def add_batched_scan(g):
    g.require(g.opset == 8 and g.depth < MAX_NESTING)
    x = g.draw_tensor(2)
    g.require(x.witness.size > 0)
    initial = g.make_tensor([x.shape[0], g.draw_size()])
    with g.open_subgraph() as nodes:
        state, row = add_subgraph_input(g, initial.witness[0]), add_subgraph_input(g, np.array(x.witness[0, 0]))
        outputs = [g.add("Neg", state), g.add("Identity", build_body(g, nodes))]
        body = make_subgraph(nodes, [state.make_value_info(), row.make_value_info()], outputs)
    g.add("Scan", None, initial, x, outputs=2, body=body, num_scan_inputs=1)
