"""Random graphs with fixed sizes, for the tests of `unfreeze`. Many axes have size 1, like the batch."""

import math
import random

import numpy as np
from onnx import TensorProto, helper, numpy_helper

MAX_ELEMENTS = 600
MAX_RANK = 5


class StaticGraph:
    """Each `add_*` method applies an operator to `x`, and returns the result and its shape, or None."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.generator = np.random.default_rng(seed)
        self.opset = self.random.choice([11, 12, 13, 18, 21])
        self.nodes, self.initializers, self.shapes, self.inputs, self.batch_axes = [], [], {}, {}, {}

    def build_model(self, operator_count):
        self.create_input(self.choose_shape(), is_batched=True)
        methods = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        outputs = []
        while len(outputs) < operator_count:
            x = self.random.choice(list(self.shapes)[-3:])
            result = self.random.choice(methods)(x, self.shapes[x])
            if result and len(result[1]) <= MAX_RANK and math.prod(result[1]) <= MAX_ELEMENTS:
                self.shapes[result[0]] = list(result[1])
                outputs.append(result[0])
        consumed = {name for node in self.nodes for name in node.input}
        outputs = [
            name for name in outputs if name not in consumed or name == outputs[-1] or self.random.random() < 0.2
        ]
        inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in self.inputs.items()]
        outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, self.shapes[name]) for name in outputs]
        graph = helper.make_graph(self.nodes, "g", inputs, outputs, self.initializers)
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", self.opset)])

    def choose_shape(self, rank=None):
        return [self.random.choice([1, 1, 2, 3, 4]) for _ in range(self.random.randint(1, 4) if rank is None else rank)]

    def choose_axis(self, rank):
        """An axis, and a spelling of it that may be negative."""
        axis = self.random.randrange(rank)
        return axis, self.random.choice([axis, axis - rank])

    def create_input(self, shape, is_batched):
        name = f"x{len(self.inputs)}"
        if is_batched:
            self.batch_axes[name] = self.random.choice([0, 0, self.random.randint(0, len(shape))])
            shape = [*shape[: self.batch_axes[name]], 1, *shape[self.batch_axes[name] :]]
        self.inputs[name] = self.shapes[name] = shape
        return name

    def create_constant(self, values, dtype=np.int64):
        self.initializers.append(numpy_helper.from_array(np.array(values, dtype), f"c{len(self.initializers)}"))
        return self.initializers[-1].name

    def create_weights(self, shape):
        return self.create_constant(self.generator.standard_normal(shape), np.float32)

    def create_operand(self, shape):
        """A tensor of `shape`: a constant, a shared input, an earlier result, or a batched input in some layout."""
        kind = self.random.randrange(5)
        earlier = [name for name, other in self.shapes.items() if math.prod(other) == math.prod(shape)]
        if kind == 0:
            return self.create_weights(shape)
        if kind == 1:
            return self.create_input(list(shape), is_batched=False)
        source = self.random.choice(earlier) if kind < 4 and earlier else self.create_input(list(shape), True)
        return self.emit_node("Reshape", source, self.create_constant(shape))

    def create_indices(self, shape, size):
        """Constant indices below `size`, or indices that depend on the data."""
        if self.random.random() < 0.5:
            return self.create_constant(self.generator.integers(-size, size, shape))
        # The scores come straight from an input, so rounding cannot change their order.
        scores = self.create_input([*shape, size], is_batched=True)
        scores = self.emit_node("Reshape", scores, self.create_constant([*shape, size]))
        return self.emit_node("ArgMax", scores, axis=-1, keepdims=0)

    def emit_node(self, op_type, *inputs, output_count=1, **attributes):
        outputs = [f"v{len(self.nodes)}_{index}" for index in range(output_count)]
        self.nodes.append(helper.make_node(op_type, inputs, outputs, **attributes))
        return outputs[0]

    def emit_with_axes(self, op_type, x, axes, input_opset, **attributes):
        if axes and self.opset >= input_opset:
            return self.emit_node(op_type, x, self.create_constant(axes), **attributes)
        return self.emit_node(op_type, x, **attributes, **({"axes": axes} if axes else {}))

    def add_binary(self, x, shape):
        other = [self.random.choice([size, size, 1, 3 if size == 1 else size]) for size in shape]
        other = self.random.choice([other, other[self.random.randint(0, len(other)) :], [2, *other]])
        operands = self.random.sample([x, self.create_operand(other)], 2)
        op_type = self.random.choice(["Add", "Sub", "Mul", "Max"])
        return self.emit_node(op_type, *operands), np.broadcast_shapes(shape, other)

    def add_clip(self, x, shape):
        bounds = [self.random.choice(["", self.create_operand([])]), self.create_operand([])]
        return self.emit_node("Clip", x, *bounds[: self.random.randint(1, 2)]), shape

    def add_reshape(self, x, shape):
        target, remaining = [], math.prod(shape)
        for _ in range(self.random.randint(0, 3)):
            target.append(self.random.choice([size for size in range(1, remaining + 1) if remaining % size == 0]))
            remaining //= target[-1]
        spelling = [*target, self.random.choice([remaining, -1])]
        return self.emit_node("Reshape", x, self.create_constant(spelling)), [*target, remaining]

    def add_reshape_by_shape(self, x, shape):
        flat = self.emit_node("Reshape", self.emit_node("Tanh", x), self.create_constant([-1]))
        return self.emit_node("Reshape", flat, self.emit_node("Shape", x)), shape

    def add_flatten(self, x, shape):
        axis = self.random.randint(0, len(shape))
        return shape and (self.emit_node("Flatten", x, axis=axis), [math.prod(shape[:axis]), math.prod(shape[axis:])])

    def add_squeeze(self, x, shape):
        axes = [axis for axis, size in enumerate(shape) if size == 1 and self.random.random() < 0.5]
        kept = [size for axis, size in enumerate(shape) if (axis not in axes if axes else size != 1)]
        return self.emit_with_axes("Squeeze", x, axes, 13), kept

    def add_unsqueeze(self, x, shape):
        axis, spelling = self.choose_axis(len(shape) + 1)
        return self.emit_with_axes("Unsqueeze", x, [spelling], 13), [*shape[:axis], 1, *shape[axis:]]

    def add_transpose(self, x, shape):
        permutation = self.random.sample(range(len(shape)), len(shape))
        return shape and (self.emit_node("Transpose", x, perm=permutation), [shape[axis] for axis in permutation])

    def add_expand(self, x, shape):
        target = [2] * self.random.randint(0, 1) + [self.random.choice([1, 2 if size == 1 else size]) for size in shape]
        return target and (
            self.emit_node("Expand", x, self.create_constant(target)),
            np.broadcast_shapes(shape, target),
        )

    def add_tile(self, x, shape):
        repeats = [self.random.choice([1, 1, 2]) for _ in shape]
        return shape and (
            self.emit_node("Tile", x, self.create_constant(repeats)),
            np.multiply(shape, repeats).tolist(),
        )

    def add_pad(self, x, shape):
        pads = np.array([[self.random.choice([0, 0, 1]) for _ in shape] for _ in range(2)], np.int64)
        mode = self.random.choice(["constant", "edge"])
        return shape and (
            self.emit_node("Pad", x, self.create_constant(pads.ravel()), mode=mode),
            (pads.sum(0) + shape).tolist(),
        )

    def add_slice(self, x, shape):
        if not shape:
            return None
        axis, spelling = self.choose_axis(len(shape))
        start = self.random.choice([0, self.random.randrange(shape[axis])])
        end, step = self.random.choice([(shape[axis], 1), (shape[axis], 2), (start + 1, 1), (-99, -1)])
        operands = [self.create_constant([value]) for value in (start, end, spelling, step)]
        return self.emit_node("Slice", x, *operands), [
            *shape[:axis],
            len(range(shape[axis])[start:end:step]),
            *shape[axis + 1 :],
        ]

    def add_concat(self, x, shape):
        if not shape:
            return None
        axis, spelling = self.choose_axis(len(shape))
        parts = self.random.sample([x, self.create_operand([*shape[:axis], 2, *shape[axis + 1 :]])], 2)
        return self.emit_node("Concat", *parts, axis=spelling), [*shape[:axis], shape[axis] + 2, *shape[axis + 1 :]]

    def add_single_axis_operator(self, x, shape):
        if not shape:
            return None
        axis, spelling = self.choose_axis(len(shape))
        halved = [*shape[:axis], shape[axis] // 2, *shape[axis + 1 :]]
        match self.random.choice(["Softmax", "CumSum", "TopK", "Split", "LayerNormalization"]):
            case "CumSum":
                return self.emit_node("CumSum", x, self.create_constant(spelling)), shape
            case "TopK" if shape[axis] > 1:
                return self.emit_node(
                    "TopK", x, self.create_constant([halved[axis]]), axis=spelling, output_count=2
                ), halved
            case "Split" if shape[axis] % 2 == 0:
                attributes = {"num_outputs": 2} if self.opset >= 18 else {}
                return self.emit_node("Split", x, axis=spelling, output_count=2, **attributes), halved
            case "LayerNormalization" if self.opset >= 18:
                return self.emit_node(
                    "LayerNormalization", x, self.create_weights(shape[axis:]), axis=spelling, epsilon=0.1
                ), shape
        return self.emit_node("Softmax", x, axis=spelling), shape

    def add_reduction(self, x, shape):
        axes = [axis for axis in range(len(shape)) if self.random.random() < 0.4]
        keepdims = self.random.randint(0, 1)
        op_type = self.random.choice(["ReduceSum", "ReduceMean", "ReduceMax", "ReduceL1"])
        is_reduced = [not axes or axis in axes for axis in range(len(shape))]
        result = [
            1 if reduced else size for size, reduced in zip(shape, is_reduced, strict=True) if keepdims or not reduced
        ]
        return self.emit_with_axes(op_type, x, axes, 13 if op_type == "ReduceSum" else 18, keepdims=keepdims), result

    def add_matmul(self, x, shape):
        if not shape:
            return None
        leading = [self.random.choice([1, size]) for size in shape[:-2]]
        leading = self.random.choice([[], leading, [2, *leading]])
        if self.random.random() < 0.5:
            other = self.random.choice([[shape[-1]], [*leading, shape[-1], 2]])
            return self.emit_node("MatMul", x, self.create_operand(other)), (np.zeros(shape) @ np.zeros(other)).shape
        other = self.random.choice([[shape[-2:][0]], [*leading, 2, shape[-2:][0]]])
        return self.emit_node("MatMul", self.create_operand(other), x), (np.zeros(other) @ np.zeros(shape)).shape

    def add_gemm(self, x, shape):
        if len(shape) != 2:
            return None
        transpose_a, transpose_b = self.random.randint(0, 1), self.random.randint(0, 1)
        rows, inner = shape[::-1] if transpose_a else shape
        right = self.create_operand([3, inner] if transpose_b else [inner, 3])
        bias = self.create_operand(self.random.choice([[], [3], [rows, 1], [rows, 3]]))
        return self.emit_node("Gemm", x, right, bias, transA=transpose_a, transB=transpose_b, alpha=0.5, beta=2.0), [
            rows,
            3,
        ]

    def add_einsum(self, x, shape):
        if not shape or self.opset < 12:
            return None
        labels = "abcdefghij"[: len(shape)]
        axis = self.random.randrange(len(shape))
        kept = self.random.sample(range(len(shape)), self.random.randint(0, len(shape)))
        equation = f"{labels},{labels[axis]}z->{''.join(labels[index] for index in kept)}z"
        result = self.emit_node("Einsum", x, self.create_operand([shape[axis], 2]), equation=equation)
        return result, [*(shape[index] for index in kept), 2]

    def add_convolution(self, x, shape):
        if len(shape) not in (3, 4):
            return None
        weights = self.create_weights([2, shape[1]] + [3] * (len(shape) - 2))
        return self.emit_node("Conv", x, weights, pads=[1, 1] * (len(shape) - 2)), [shape[0], 2, *shape[2:]]

    def add_resize(self, x, shape):
        if len(shape) != 4:
            return None
        sizes, empty = [*shape[:2], 2 * shape[2], 2 * shape[3]], self.create_constant([], np.float32)
        operands = self.random.choice(
            [[self.create_constant([1, 1, 2, 2], np.float32)], [empty, self.create_constant(sizes)]]
        )
        return self.emit_node("Resize", x, empty, *operands, mode="linear"), sizes

    def add_gather(self, x, shape):
        if not shape:
            return None
        axis, spelling = self.choose_axis(len(shape))
        indices = self.choose_shape(self.random.randint(0, 2))
        data = self.random.choice([x, self.create_weights(shape)])
        result = self.emit_node("Gather", data, self.create_indices(indices, shape[axis]), axis=spelling)
        return result, [*shape[:axis], *indices, *shape[axis + 1 :]]

    def add_gather_elements(self, x, shape):
        if not shape:
            return None
        axis, spelling = self.choose_axis(len(shape))
        indices_shape = [self.random.choice([size, size, 1]) for size in shape]
        indices_shape[axis] = 1
        indices = self.create_indices(indices_shape, shape[axis])
        if self.random.random() < 0.5:
            return self.emit_node("GatherElements", x, indices, axis=spelling), indices_shape
        return self.emit_node("ScatterElements", x, indices, self.create_operand(indices_shape), axis=spelling), shape

    def add_gather_nd(self, x, shape):
        if not shape:
            return None
        depth = self.random.randint(1, len(shape))
        leading = [1] * self.random.randint(0, 2)
        indices = self.create_indices([*leading, depth], min(shape[:depth]))
        data = self.random.choice([x, self.create_weights(shape)])
        if self.random.random() < 0.5:
            return self.emit_node("GatherND", data, indices), [*leading, *shape[depth:]]
        return self.emit_node("ScatterND", data, indices, self.create_operand([*leading, *shape[depth:]])), shape


class TwoRowGraph(StaticGraph):
    """One input with a batch of 2, whose rows the operators may mix. Other operands are constants."""

    def create_input(self, shape, is_batched):
        if self.inputs:
            return self.random.choice([self.create_weights(shape), self.create_constant(np.ones(shape), np.float32)])
        name = super().create_input(shape, is_batched)
        self.shapes[name][self.batch_axes[name]] = 2
        return name
