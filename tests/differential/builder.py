"""Grows a random graph around one input, the witness, on which every node is known to run."""

from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from support import promise

MAX_ELEMENTS = 20_000
MAX_RANK = 6


class NotApplicableError(Exception):
    """The operator cannot be added here. The builder rolls back the attempt."""


class MissingOutputError(Exception):
    """The runtime did not produce an output of the last node. The node is kept and gets no consumers."""


@dataclass(eq=False)
class Value:
    """A value of the graph with its value for the witness input: an array, a list for a sequence, or None."""

    name: str
    witness: np.ndarray | list | None
    dtype: np.dtype
    is_optional: bool = False

    @property
    def shape(self):
        return list(self.witness.shape)

    @property
    def rank(self):
        return self.witness.ndim

    @property
    def is_tensor(self):
        return isinstance(self.witness, np.ndarray)

    def make_value_info(self, dims=None):
        declared = helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(self.dtype), dims)
        if isinstance(self.witness, list):
            declared = helper.make_sequence_type_proto(declared)
        if self.is_optional:
            declared = helper.make_optional_type_proto(declared)
        return helper.make_value_info(self.name, declared)


@dataclass
class Input:
    """`dims` holds sizes and symbols. A parameter is an integer whose value varies in place of a size."""

    value: Value
    dims: list
    is_parameter: bool = False
    is_ranked: bool = True


def make_random_array(random, shape, dtype):
    """Has repeats and zeros, for operators whose sizes depend on data. Integers are 0, which is a safe index."""
    if np.issubdtype(dtype, np.integer):
        return np.zeros(shape, dtype)
    return np.random.default_rng(random.getrandbits(32)).integers(0, random.choice([1, 2, 4, 4]), shape).astype(dtype)


class Builder:
    def __init__(self, random, opset):
        self.random = random
        self.opset = opset
        self.imports = {"": opset}
        self.nodes, self.values, self.inputs, self.constants, self.functions = [], [], [], [], []
        self.symbols = {}
        self.values_by_name = {}
        self.depth = 0
        self.fixed_dim_probability = random.choice([0.05, 0.3, 0.3, 0.7])
        # symshape never assumes that a cache is not empty, so these names exercise its exact code paths.
        self.cache_name_probability = random.choice([0, 0, 0.3, 1])
        # Undeclared ranks and data-dependent values exercise its fallbacks.
        self.unknown_probability = random.choice([0, 0, 0, 0.25])

    # Random choices

    def flip_coin(self, probability=0.5):
        return self.random.random() < probability

    def choice(self, *options):
        return self.random.choice(options)

    def draw_int(self, low, high):
        if low > high:
            raise NotApplicableError
        return self.random.randint(low, high)

    def draw_size(self):
        return self.choice(1, 2, 2, 3, 3, 4, 5, 6, 8)

    def randomize_axis_sign(self, axis, rank):
        """The axis, counted from either end."""
        return axis - rank if self.opset >= 11 and self.flip_coin(0.3) else axis

    def draw_axes(self, rank, min_count=1):
        return self.random.sample(range(rank), self.draw_int(min_count, rank))

    def require(self, condition):
        if not condition:
            raise NotApplicableError

    # Operands

    def create_value(self, witness, dtype=None, is_optional=False):
        value = Value(f"v{len(self.values_by_name)}", witness, np.dtype(dtype or witness.dtype), is_optional)
        self.values_by_name[value.name] = value
        return value

    def make_dim(self, size):
        if self.flip_coin(self.fixed_dim_probability):
            return size
        equal_symbols = [name for name, witness in self.symbols.items() if witness == size]
        if equal_symbols and self.flip_coin(0.6):
            return self.random.choice(equal_symbols)
        name = f"{'past' if self.flip_coin(self.cache_name_probability) else 'n'}{len(self.symbols)}"
        self.symbols[name] = size
        return name

    def add_input(self, shape, dtype=np.float32):
        value = self.create_value(make_random_array(self.random, shape, dtype))
        self.inputs.append(
            Input(
                value, [self.make_dim(size) for size in shape], is_ranked=not self.flip_coin(self.unknown_probability)
            )
        )
        if dtype == np.float32 and self.flip_coin(0.3):
            return self.add("Relu", value)  # Unlike an empty input, an empty result has no memory to read by mistake.
        self.values.append(value)
        return value

    def add_parameter(self, number):
        is_data = self.flip_coin(2 * self.unknown_probability)
        value = self.create_value(np.array([number], np.float32 if is_data else np.int64))
        self.inputs.append(Input(value, [1], is_parameter=True))
        return self.add("Cast", value, to=onnx.TensorProto.INT64) if is_data else value

    def add_constant(self, contents, dtype=np.int64):
        self.constants.append(self.create_value(np.array(contents, dtype)))
        return self.constants[-1]

    def find_value(self, predicate):
        """A value that satisfies the predicate, preferably a recent one, or None."""
        candidates = [value for value in self.values if predicate(value)]
        return self.random.choice(candidates[-3:] if self.flip_coin() else candidates) if candidates else None

    def draw_tensor(self, min_rank=1, max_rank=4, dtype=np.float32):
        """A tensor whose rank is in that range. A `dtype` of None allows int64 too."""
        dtypes = [dtype] if dtype else [np.float32, np.int64]
        found = self.find_value(
            lambda value: value.is_tensor and value.dtype in dtypes and min_rank <= value.rank <= max_rank
        )
        if found and self.flip_coin(0.9):
            return found
        return self.add_input([self.draw_size() for _ in range(self.draw_int(min_rank, max_rank))], dtypes[0])

    def make_tensor(self, shape, dtype=np.float32):
        """A tensor that has this shape under the witness."""
        found = self.find_value(lambda value: value.is_tensor and value.dtype == dtype and value.shape == list(shape))
        if found and self.flip_coin(0.7):
            return found
        if dtype == np.int64 and np.prod(shape) <= 24 and self.flip_coin():
            numbers = [self.draw_int(-3, 9) for _ in range(int(np.prod(shape)))]
            return self.add_constant(np.reshape(numbers, shape))
        return self.add_input(shape, dtype)

    def draw_broadcastable_shape(self, shape):
        """A shape that broadcasts to this one."""
        return [
            1 if self.flip_coin(0.25) else size for size in shape[self.choice(0, 0, self.draw_int(0, len(shape))) :]
        ]

    def make_dim_tensor(self, tensor, axis):
        """An int64[1] that holds one of the tensor's dims."""
        if self.opset >= 15 and self.flip_coin():
            return self.add("Shape", tensor, start=axis, end=axis + 1)
        return self.add("Gather", self.add("Shape", tensor), self.add_constant([axis]))

    def make_number(self, target):
        """An int64[1] that is `target` under the witness, and may follow a size or a parameter under other inputs."""
        found = self.find_value(lambda value: value.dtype == np.int64 and np.array_equal(value.witness, [target]))
        if found and self.flip_coin(0.4):
            return found
        if self.flip_coin(0.25) or abs(target) > 1000:
            return self.add_constant([target])
        if self.flip_coin(0.12 + self.unknown_probability):
            return self.add_parameter(target)
        tensor = self.find_value(lambda value: value.is_tensor and target in value.shape) or self.draw_tensor()
        axis = tensor.shape.index(target) if target in tensor.shape else self.draw_int(0, tensor.rank - 1)
        length, size = self.make_dim_tensor(tensor, axis), tensor.shape[axis]
        if size == target:
            return length
        if size and target % size == 0 and self.flip_coin():
            return self.add("Mul", length, self.add_constant([target // size]))
        if 0 < target < size and size // (size // target) == target and self.flip_coin():
            return self.add("Div", length, self.add_constant([size // target]))
        if self.flip_coin(0.3):
            return self.add("Sub", self.add_constant([target + size]), length)
        return self.add("Add", length, self.add_constant([target - size]))

    def make_scalar(self, target):
        return self.add("Reshape", self.make_number(target), self.add_constant([]))

    def make_numbers(self, targets):
        if not targets or self.flip_coin(0.4):
            return self.add_constant(targets)
        joined = self.add("Concat", *[self.make_number(target) for target in targets], axis=0)
        if not self.flip_coin(self.unknown_probability):
            return joined
        return self.add(
            "Compress", joined, self.add("Cast", self.add_ones_input(len(targets)), to=onnx.TensorProto.BOOL)
        )

    def add_ones_input(self, count):
        """Floats that are all 1 under the witness."""
        value = self.create_value(np.ones(count, np.float32))
        self.inputs.append(Input(value, [count]))
        return value

    # Nodes

    def add(self, operator, *operands, outputs=1, **attributes):
        """Adds a node and returns its output, or a list of several. Operands and attributes may be None."""
        domain, _, name = operator.rpartition(".")
        names = [operand.name if operand else "" for operand in operands]
        while names and not names[-1]:
            names.pop()
        results = [f"v{len(self.values_by_name) + index}" for index in range(outputs)]
        node = helper.make_node(name, names, results, f"{name}_{results[0]}", domain=domain, **attributes)
        imports = {domain: 1, **self.imports}
        values = [self.create_value(*result) for result in list(self.run_node(node, imports))]
        self.imports = imports
        self.nodes.append(node)
        if any(value.witness is None and not value.is_optional for value in values):
            raise MissingOutputError
        self.values += [value for value in values if not value.is_optional]
        return values[0] if outputs == 1 else values

    def run_node(self, node, imports):
        operands = [self.values_by_name[name] for name in sorted(collect_input_names(node))]
        graph = helper.make_graph([node], "step", [operand.make_value_info() for operand in operands], [])
        try:
            session = promise.open_session(make_model(graph, imports, self.functions))
            results = session.run(None, {operand.name: operand.witness for operand in operands})
        except Exception as error:  # The runtime's exceptions share no other base.
            raise NotApplicableError from error
        for result, output in zip(results, session.get_outputs(), strict=True):
            is_optional = output.type.startswith("optional")
            for array in result if isinstance(result, list) else [result]:
                self.require(array is None or (array.size <= MAX_ELEMENTS and array.ndim <= MAX_RANK))
            default_dtype = np.int64 if "int64" in output.type else np.float32
            yield result, getattr(result, "dtype", default_dtype), is_optional

    @contextmanager
    def open_subgraph(self):
        """Nodes added meanwhile go to the list that this yields, and their values go out of scope afterwards."""
        nodes, values = self.nodes, self.values
        self.nodes, self.values = [], list(values)
        self.depth += 1
        try:
            yield self.nodes
        finally:
            self.nodes, self.values = nodes, values
            self.depth -= 1

    def apply_generators(self, generators, steps):
        """Applies `steps` generators, and stops after 10 that are not applicable."""
        failures = 0
        while steps > 0 and failures < 10:
            kept = len(self.nodes), len(self.values)
            try:
                self.random.choice(generators)(self)
                steps -= 1
            except MissingOutputError:
                steps -= 1
            except NotApplicableError:
                del self.nodes[kept[0] :], self.values[kept[1] :]
                failures += 1

    def build_model(self):
        inputs = [each.value.make_value_info(each.dims if each.is_ranked else None) for each in self.inputs]
        constants = [numpy_helper.from_array(each.witness, each.name) for each in self.constants]
        graph = helper.make_graph(self.nodes, "random", inputs, [], constants)
        return prune_model(make_model(graph, self.imports, self.functions))


def make_model(graph, imports, functions):
    opsets = [helper.make_opsetid(*each) for each in imports.items()]
    called = collect_op_types(graph.node)
    for function in reversed(functions):  # A function calls only those before it.
        called |= collect_op_types(function.node) if function.name in called else set()
    used = [function for function in functions if function.name in called]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets, functions=used)


def get_subgraphs(node):
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def collect_op_types(nodes):
    inner = [collect_op_types(graph.node) for node in nodes for graph in get_subgraphs(node)]
    return {node.op_type for node in nodes}.union(*inner)


def collect_input_names(node):
    """The values from outside that a node or its subgraphs read."""
    names = set(node.input) - {""}
    for graph in get_subgraphs(node):
        own = {each.name for each in graph.input} | {name for inner in graph.node for name in inner.output}
        names |= {name for inner in graph.node for name in collect_input_names(inner)} - own
    return names


def prune_model(model):
    """The model without unused inputs and constants, and with every unused value as an output."""
    graph = model.graph
    read = {name for node in graph.node for name in collect_input_names(node)}
    inputs = [each for each in graph.input if each.name in read]
    constants = [each for each in graph.initializer if each.name in read]
    outputs = [onnx.ValueInfoProto(name=name) for node in graph.node for name in node.output if name not in read]
    imports = {each.domain: each.version for each in model.opset_import}
    return make_model(helper.make_graph(graph.node, graph.name, inputs, outputs, constants), imports, model.functions)
