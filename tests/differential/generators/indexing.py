import numpy as np
from onnx import TensorProto, numpy_helper

from differential.generators import expose_as_shape, generator

EXTREMES = [2**63 - 1, 2**63 - 1, -(2**63), -(2**63) + 1, 2**31 - 1, -(2**31), 10**9]


def make_index_vector(g, size):
    """A vector of indices into an axis of `size`, mostly computed from other sizes."""
    g.require(size > 0)
    if g.opset < 11 or g.flip_coin(0.3):
        return g.make_numbers([g.draw_int(-size, size - 1) for _ in range(g.draw_int(1, 3))])
    count = g.draw_int(1, size)
    start = g.draw_int(0, size - count)
    if g.flip_coin(0.15):
        ones = g.add("ConstantOfShape", g.make_number(count), value=numpy_helper.from_array(np.array([1])))
        vector = g.add("CumSum", ones, g.add_constant(0), exclusive=g.draw_int(0, 1), reverse=g.draw_int(0, 1))
    else:
        vector = g.add(
            "Range", g.make_scalar(start), g.make_scalar(start + count), g.add_constant(g.choice(1, 1, 1, 2))
        )
    for _ in range(g.choice(0, 0, 1, 1, 2)):
        vector = transform_indices(g, vector)
    return vector


def transform_as_floats(g, vector):
    floats = g.add("Cast", vector, to=TensorProto.FLOAT)
    if g.flip_coin(0.3):
        limit = g.add("Cast", g.make_scalar(g.draw_int(2, 6)), to=TensorProto.FLOAT)
        start, step = (
            g.add_constant(g.choice(0, -1, 0.5, 7), np.float32),
            g.add_constant(g.choice(1, 2, -1, 0.5), np.float32),
        )
        floats = g.add("Range", start, limit, step)
    kind = g.choice("keep", "keep", "slice", "pick", "unary", "scale")
    if kind == "slice":
        return g.add("Slice", floats, g.make_number(g.draw_int(-2, 2)), g.make_number(g.draw_int(-1, 6)))
    if kind == "pick":
        return g.add("Gather", floats, g.make_number(g.draw_int(-2, 1)))
    if kind == "unary":
        return g.add(g.choice("Neg", "Sqrt", "Relu", "Sigmoid"), g.add("Abs", floats))
    return g.add("Mul", floats, g.add_constant(0.5, np.float32)) if kind == "scale" else floats


def transform_indices(g, vector):
    kind = g.choice("arithmetic", "arithmetic", "slice", "pair", "unary", "grid", "clip", "join", "scaled", "float")
    if kind == "arithmetic":
        return g.add(
            g.choice("Add", "Sub", "Mul", "Div", "Mod", "Min", "Max"), vector, g.make_number(g.choice(-2, -1, 1, 2))
        )
    if kind == "slice":
        bounds = [g.make_number(g.draw_int(-2, 2)), g.make_number(g.draw_int(-1, 6))]
        return g.add("Slice", vector, *bounds, g.add_constant([0]), g.add_constant([g.choice(1, 1, 2, -1)]))
    if kind == "scaled":
        same = g.add("Expand", g.make_number(g.draw_int(0, 1)), g.add("Shape", vector))
        return g.add(g.choice("Mul", "Add"), *g.random.sample([same, g.make_number(g.draw_int(0, 2))], 2))
    if kind == "float":
        return g.add("Cast", transform_as_floats(g, vector), to=TensorProto.INT64)
    if kind == "pair":
        return g.add(g.choice("Add", "Sub", "Min"), vector, g.choice(vector, g.add("Neg", vector)))
    if kind == "unary":
        return g.add(g.choice("Neg", "Abs"), vector)
    if kind == "clip":
        return g.add("Clip", vector, g.make_scalar(g.draw_int(-1, 1)), g.make_scalar(g.draw_int(0, 3)))
    other = g.add("Range", g.add_constant(0), g.make_scalar(g.draw_int(1, 2)), g.add_constant(1))
    if kind == "join":
        return g.add("Concat", vector, other, axis=0)
    grid = g.add(g.choice("Add", "Sub", "Mul"), g.add("Reshape", vector, g.add_constant([-1, 1])), other)
    return g.add("Reshape", grid, g.add_constant([-1]))


def make_indices(g, shape, size):
    if g.flip_coin(0.2):
        return g.add_input(shape, np.int64)
    g.require(size > 0)
    if g.flip_coin():
        return g.add_constant(np.reshape([g.draw_int(-size, size - 1) for _ in range(int(np.prod(shape)))], shape))
    return g.add("Expand", g.make_number(g.draw_int(-size, size - 1)), g.make_numbers(shape))


def make_coordinates(g, sizes):
    """An int64[rows, len(sizes)] whose columns index axes of those sizes."""
    first = g.add("Reshape", make_index_vector(g, sizes[0]), g.add_constant([-1, 1]))
    rest = [g.add("Expand", g.make_number(g.draw_int(-size, size - 1)), g.add("Shape", first)) for size in sizes[1:]]
    return g.add("Concat", first, *rest, axis=1)


@generator(8)
def add_slice(g):
    x = g.draw_tensor(dtype=None)
    axes = g.draw_axes(x.rank)[:2]

    def bound(axis):
        return g.choice(*EXTREMES) if g.flip_coin(0.25) else g.draw_int(-x.shape[axis] - 2, x.shape[axis] + 2)

    starts, ends = [g.choice(0, bound(axis)) for axis in axes], [bound(axis) for axis in axes]
    steps = [g.choice(1, 1, 1, 2, 3, -1, -1, -2) for _ in axes]
    axes = [g.randomize_axis_sign(axis, x.rank) for axis in axes]
    if g.opset < 10:
        g.add("Slice", x, starts=starts, ends=ends, axes=axes)
    else:
        strides = g.make_numbers(steps) if g.flip_coin(0.2) else g.add_constant(steps)
        g.add(
            "Slice",
            x,
            g.make_numbers(starts),
            g.make_numbers(ends),
            g.add_constant(axes),
            strides if g.flip_coin(0.7) else None,
        )


@generator(8)
def add_gather(g):
    x = g.draw_tensor(dtype=None)
    axis = g.draw_int(0, x.rank - 1)
    size = x.shape[axis]
    indices = g.make_scalar(g.draw_int(-size, size - 1)) if g.flip_coin(0.3) else make_index_vector(g, size)
    g.add("Gather", x, indices, axis=g.randomize_axis_sign(axis, x.rank))


@generator(4)
def add_single_index(g):
    """Tests the value range of a long index vector through one of its elements."""
    vector = make_index_vector(g, g.draw_int(2, 9))
    g.require(vector.shape[0] > 0)
    if g.flip_coin(0.3):
        expose_as_shape(g, g.add(g.choice("ReduceMax", "ReduceMin", "ReduceSum"), vector))
    else:
        expose_as_shape(g, g.add("Gather", vector, g.make_scalar(g.draw_int(-vector.shape[0], vector.shape[0] - 1))))


@generator(3)
def add_gather_or_scatter_elements(g):
    x = g.draw_tensor(dtype=None)
    axis = g.draw_int(0, x.rank - 1)
    shape = [g.draw_size() if index == axis else g.draw_int(1, size) for index, size in enumerate(x.shape)]
    indices = make_indices(g, shape, x.shape[axis])
    if g.flip_coin():
        g.add("GatherElements", x, indices, axis=g.randomize_axis_sign(axis, x.rank))
    else:
        g.add("ScatterElements" if g.opset >= 11 else "Scatter", x, indices, g.make_tensor(shape, x.dtype), axis=axis)


@generator(3)
def add_gather_or_scatter_nd(g):
    x = g.draw_tensor(dtype=None)
    depth = g.draw_int(1, x.rank)
    indices = make_coordinates(g, x.shape[:depth])
    if g.flip_coin():
        g.add("GatherND", x, indices)
    else:
        g.add("ScatterND", x, indices, g.make_tensor([indices.shape[0], *x.shape[depth:]], x.dtype))


@generator()
def add_batched_gather(g):
    x = g.draw_tensor(2)
    batch = g.draw_int(1, x.rank - 1)
    depth = g.draw_int(1, x.rank - batch)
    indices = make_indices(g, [*x.shape[:batch], *[g.draw_size()] * g.draw_int(0, 1), depth], 1)
    g.add("GatherND", x, indices, batch_dims=batch)


@generator()
def add_reverse_sequence(g):
    x = g.draw_tensor(2)
    batch = g.draw_int(0, 1)
    lengths = g.add("Expand", g.make_number(g.draw_int(0, x.shape[1 - batch])), g.make_number(x.shape[batch]))
    g.add("ReverseSequence", x, lengths, batch_axis=batch, time_axis=1 - batch)


@generator(2)
def add_nonzero(g):
    x = g.draw_tensor(0, dtype=None)
    found = g.add("NonZero", x)
    if x.rank > 0 and g.flip_coin():
        g.add("GatherND", g.make_tensor(x.shape), g.add("Transpose", found))


@generator(2)
def add_compress(g):
    x = g.draw_tensor(dtype=None)
    axis = g.draw_int(0, x.rank - 1) if g.flip_coin(0.7) else None
    g.add("Compress", x, g.make_tensor([x.witness.size if axis is None else x.shape[axis]], np.bool_), axis=axis)


@generator()
def add_unique(g):
    x = g.draw_tensor(dtype=None)
    g.add("Unique", x, outputs=4, axis=g.draw_int(-x.rank, x.rank - 1) if g.flip_coin() else None)


@generator(2)
def add_top_k(g):
    x = g.draw_tensor(dtype=None)
    axis = g.draw_int(0, x.rank - 1)
    k = g.draw_int(0, x.shape[axis])
    if g.opset < 10:
        g.add("TopK", x, outputs=2, axis=axis, k=k)
    else:
        g.add("TopK", x, g.make_number(k), outputs=2, axis=g.randomize_axis_sign(axis, x.rank))


@generator()
def add_non_max_suppression(g):
    batch, classes, count = g.draw_int(1, 2), g.draw_int(1, 3), g.draw_size()
    limit = g.make_number(g.draw_int(1, 4)) if g.flip_coin(0.9) else None
    g.add("NonMaxSuppression", g.make_tensor([batch, count, 4]), g.make_tensor([batch, classes, count]), limit)
