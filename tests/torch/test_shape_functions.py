"""PyTorch's own shape functions, loaded as a rules file, against the same functions under Python."""

import inspect
import random

import pytest
import torch
from torch.jit import _shape_functions as functions

from support import archives
from support.helpers import run_symshape
from support.rule_helpers import (
    REJECTED,
    compute_python_shapes,
    evaluate_inferred_shapes,
    infer_with_rules,
    make_evaluator,
)

ORIGINALS = {id(scripted): function for function, scripted in functions.script_func_map.items()}
CALLS_PER_SCHEMA = 12
SIZES_PER_CALL = 60


class Call:
    """Random arguments for a schema. Ranks and lengths are fixed; every size, and now and then an int, is a symbol."""

    def __init__(self, schema, generator):
        self.generator, self.ranks, self.integers = generator, {}, []
        self.rank, self.length = generator.randint(0, 5), generator.randint(1, 3)
        self.schema = torch._C.parse_schema(schema if "::" in schema else f"aten::{schema}")
        self.given = {
            argument.name: self.draw_argument(str(argument.type), argument.name)
            for argument in self.schema.arguments
            if not argument.has_default_value() or generator.random() < 0.6
        }

    def draw_argument(self, kind, name):
        pick = self.generator.choice
        if kind.startswith("Optional["):
            return None if kind == "Optional[Device]" or pick([False, True]) else self.draw_argument(kind[9:-1], name)
        if kind.startswith("List["):
            length = pick([self.length, self.length, self.rank, 2, 0])
            return [self.draw_argument(kind[5:-1], f"{name}{i}") for i in range(length)]
        if kind == "Tensor":
            self.ranks[name] = pick([self.rank, self.rank, self.rank, 0, 1, 2])
            return archives.Tensor(name)
        if kind == "int" and self.generator.random() < 0.1:
            self.integers.append(name)
            return archives.Int(name)
        if kind == "int":
            return pick([1, 1, 1, 2, 0, 0, -1, -2, 3])
        return pick({"bool": [False, True], "float": [0.5, 2.0, 1.3], "number": [0, 1, 5, -2, 2.5]}[kind])

    def draw_sizes(self):
        usual = self.generator.choice([1, 2, 3, 4, 9])
        rate = self.generator.random()

        def draw_size():
            return usual if self.generator.random() < rate else self.generator.choice([0, 1, 1, 2, 3, 6, 11])

        shapes = {name: [draw_size() for _ in range(rank)] for name, rank in self.ranks.items()}
        return shapes, {name: [self.generator.randint(0, 3)] for name in self.integers}

    def run_in_python(self, function, shapes, contents):
        def to_python_value(value):
            if isinstance(value, list):
                return [to_python_value(item) for item in value]
            if isinstance(value, archives.Int):
                return contents[value][0]
            return list(shapes[value]) if isinstance(value, archives.Tensor) else value

        values = [
            to_python_value(self.given.get(argument.name, argument.default_value)) for argument in self.schema.arguments
        ]
        return compute_python_shapes(function, *values[: len(inspect.signature(function).parameters)])

    def outputs(self):
        return [f"y{i}" for i in range(len(self.schema.returns))]

    def infer(self, path):
        symbols = (f"s{i}" for i in range(1000))
        inputs = {name: ("float32", [next(symbols) for _ in range(rank)]) for name, rank in self.ranks.items()}
        inputs |= {archives.Int(name): next(symbols) for name in self.integers}
        target = f"{self.schema.name.replace('::', '.')}.{self.schema.overload_name or 'default'}"
        archives.save_archive_file(
            path, archives.Graph(inputs, [archives.make_node(target, self.outputs(), **self.given)], self.outputs())
        )
        return infer_with_rules(functions.__file__, path)


def draw_call(schema, function, generator, must_run):
    for _ in range(5000):
        call = Call(schema, generator)
        samples = [call.draw_sizes() for _ in range(SIZES_PER_CALL)]
        if not must_run or any(call.run_in_python(function, *sample) != REJECTED for sample in samples):
            return call, samples
    raise AssertionError("no valid call was found")


def test_every_schema_is_registered():
    listing = run_symshape("ops", "--rules", functions.__file__).stdout
    schemas = len(functions.shape_compute_graph_mapping) + len(functions.bounded_compute_graph_mapping)
    assert listing.count("_shape_functions.py:") == schemas


@pytest.mark.parametrize("schema", functions.shape_compute_graph_mapping, ids=lambda schema: schema.split("(")[0])
def test_symbolic_results_agree_with_python(schema, tmp_path):
    function = ORIGINALS[id(functions.shape_compute_graph_mapping[schema])]
    generator = random.Random(schema)
    for number in range(CALLS_PER_SCHEMA):
        call, samples = draw_call(schema, function, generator, must_run=number % 3 != 0)
        inferred = call.infer(tmp_path / "call.pt2")
        for shapes, contents in samples:
            answer = evaluate_inferred_shapes(inferred, call.outputs(), shapes, contents)
            assert answer == call.run_in_python(function, shapes, contents), f"{call.given} at {shapes} {contents}"


@pytest.mark.parametrize("schema", functions.bounded_compute_graph_mapping)
def test_bounds_agree_with_python(schema, tmp_path):
    bounds = [ORIGINALS[id(scripted)] for scripted in functions.bounded_compute_graph_mapping[schema]]
    generator = random.Random(schema)
    for _ in range(CALLS_PER_SCHEMA):
        call = Call(schema, generator)
        inferred = call.infer(tmp_path / "call.pt2")
        shapes, contents = call.draw_sizes()
        claims = make_evaluator(inferred, shapes, contents)
        assert inferred["tensors"]["y0"]["dtype"] == "int64"
        for end, function in zip(("min", "max"), bounds, strict=True):
            dims = [inferred["symbols"].get(dim, {}).get(end, dim) for dim in inferred["tensors"]["y0"]["shape"]]
            assert [[claims.evaluate(dim) for dim in dims]] == call.run_in_python(function, shapes, contents)
