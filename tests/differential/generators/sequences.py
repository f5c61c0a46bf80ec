from differential.generators import expose_as_shape, generator
from differential.generators.layout import draw_partition


def make_sequence(g):
    x = g.draw_tensor()
    if g.flip_coin(0.4):
        return g.add("SequenceConstruct", x, *[make_similar_tensor(g, x.shape) for _ in range(g.draw_int(0, 2))])
    if g.flip_coin(0.15):
        return g.add("SequenceInsert", g.add("SequenceEmpty"), x)
    axis = g.draw_int(-x.rank, x.rank - 1)
    kind = g.choice("single", "chunks", "listed")
    if kind == "listed":
        return g.add(
            "SplitToSequence", x, g.make_numbers(draw_partition(g, x.shape[axis], g.draw_int(1, 3))), axis=axis
        )
    chunk = g.make_scalar(g.draw_int(1, 3)) if kind == "chunks" else None
    return g.add("SplitToSequence", x, chunk, axis=axis, keepdims=g.choice(0, 1, 1))


def make_similar_tensor(g, shape):
    return g.make_tensor([g.draw_size(), *shape[1:]] if shape and g.flip_coin(0.4) else shape)


@generator(5)
def add_sequence(g):
    items = g.find_value(lambda value: not value.is_tensor and value.witness) if g.flip_coin() else None
    items = items or make_sequence(g)
    count = len(items.witness)
    g.require(count > 0)
    position = g.make_scalar(g.draw_int(-count, count - 1))
    action = g.choice("at", "at", "length", "insert", "erase", "concat", "concat")
    if action == "insert":
        items = g.add(
            "SequenceInsert", items, make_similar_tensor(g, items.witness[0].shape), position if g.flip_coin() else None
        )
    elif action == "erase":
        items = g.add("SequenceErase", items, position if g.flip_coin() else None)
    if action == "length":
        expose_as_shape(g, g.add("SequenceLength", items))
    elif action == "at" or (action != "concat" and g.flip_coin()):
        g.add("SequenceAt", items, position)
    else:
        g.add("ConcatFromSequence", items, axis=g.choice(0, 0, -1, 1), new_axis=g.choice(0, 0, 1))
