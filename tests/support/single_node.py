"""Turns a line of text into a model of one node, and checks its rule at many sizes near the ones given.

    Name<attributes>(operand operand ...) -> number of outputs

An operand is `[2,3]` (float32), `int32[2]`, `int32[2]=4` (filled with 4), `int64[2]{3,4}` (a constant), or `_`
(omitted). Every dim of an input becomes a symbol of its own, unless the shape is fixed as in `[2,3]!`. `[2,3]@` is a
weight: kernels prepack weights, and then skip some checks. Dims of equal size also change together, so give unrelated
dims different sizes.
"""

import itertools
import random
import re
from collections import ChainMap
from dataclasses import dataclass

import numpy as np
import onnx
import onnx.numpy_helper
import onnx.parser

from support import promise
from support.helpers import infer_json

NODE_PATTERN = re.compile(r"(?P<operator>[\w.]+(?:<.*>)?)\((?P<operands>.*)\)(?: -> (?P<outputs>\d+))?")
OPERAND_PATTERN = re.compile(
    r"(?P<dtype>\w*)\[(?P<dims>[\d,]*)\](?P<mark>[!@])?(?:=(?P<fill>\S+)|(?P<constant>\{.*\}))?"
)
DOMAINS = {"ai.onnx.ml": 3, "ai.onnx.preview": 1, "ai.onnx.preview.training": 1}
DOMAINS |= {"com.microsoft": 1, "com.microsoft.nchwc": 1}
RANDOM_FEED_COUNT = 30


@dataclass
class Input:
    name: str
    dtype: str
    dims: list
    fill: str
    fixed: bool

    def format_declaration(self):
        dims = [str(size) if self.fixed else f"{self.name}_{axis}" for axis, size in enumerate(self.dims)]
        return f"{self.dtype}[{','.join(dims)}] {self.name}"

    def is_parameter(self):
        return not self.dims and self.dtype in ("int32", "int64")

    def get_varied_sizes(self):
        """The dims, or the value of an integer scalar."""
        if self.fixed:
            return []
        return [int(self.fill)] if self.is_parameter() else self.dims

    def make_array(self, sizes):
        if self.is_parameter():
            return np.array(int(self.fill) if self.fixed else sizes[0], self.dtype)
        sizes = self.dims if self.fixed else sizes
        if self.dtype == "string":
            return np.full(sizes, self.fill.replace("+", " "), object)
        return np.full(sizes, float(self.fill)).astype({"float": "float32"}.get(self.dtype, self.dtype))


class SingleNode:
    def __init__(self, line, opset=21, **versions):
        parts = NODE_PATTERN.fullmatch(" ".join(line.split()))
        self.inputs, weights, constants, names = [], [], [], []
        for position, text in enumerate(parts["operands"].split()):
            names.append('""' if text == "_" else f"x{position}")
            if text == "_":
                continue
            operand = OPERAND_PATTERN.fullmatch(text)
            dtype = operand["dtype"] or "float"
            if operand["constant"]:
                constants.append(f"{dtype}[{operand['dims']}] {names[-1]} = {operand['constant']}")
            else:
                dims = [int(size) for size in operand["dims"].split(",") if size]
                fill = operand["fill"] or ("0" if "int" in dtype else "1")
                given = Input(names[-1], dtype, dims, fill, fixed=operand["mark"] == "!")
                (weights if operand["mark"] == "@" else self.inputs).append(given)
        self.outputs = [f"y{position}" for position in range(int(parts["outputs"] or 1))]
        versions = {"": opset, **DOMAINS, **{name.replace("_", "."): number for name, number in versions.items()}}
        imports = ", ".join(f'"{domain}" : {version}' for domain, version in versions.items())
        graph = f"""<ir_version: 10, opset_import: [{imports}]>
            node ({", ".join(tensor.format_declaration() for tensor in self.inputs)}) => ({", ".join(self.outputs)})
            <{", ".join(constants)}> {{ {", ".join(self.outputs)} = {parts["operator"]}({", ".join(names)}) }}"""
        self.model = onnx.parser.parse_model(graph.replace("[] ", " ").replace("<>", ""))
        for tensor in weights:
            self.model.graph.initializer.append(
                onnx.numpy_helper.from_array(tensor.make_array(tensor.get_varied_sizes()), tensor.name)
            )
        self.sizes = [size for tensor in self.inputs for size in tensor.get_varied_sizes()]

    def make_feed(self, sizes):
        remaining_sizes = iter(sizes)
        return {
            tensor.name: tensor.make_array(list(itertools.islice(remaining_sizes, len(tensor.get_varied_sizes()))))
            for tensor in self.inputs
        }

    def generate_nearby_sizes(self, seed, count):
        """Changes each size alone, then equal sizes together, then several of those at once. Last, all are 0."""
        groups = [(index,) for index in range(len(self.sizes))]
        groups += [
            tuple(index for index, size in enumerate(self.sizes) if size == shared) for shared in set(self.sizes)
        ]
        changes = [
            dict.fromkeys(group, new)
            for group in sorted(set(groups))
            for old in [self.sizes[group[0]]]
            for new in sorted({0, 1, abs(old - 1), old + 1, 2 * old} - {old})
        ]
        generator = random.Random(seed)
        if changes:
            several = (generator.choices(changes, k=generator.choice([2, 2, 3])) for _ in range(count))
            changes += [dict(ChainMap(*chosen)) for chosen in several]
            changes.append(dict.fromkeys(range(len(self.sizes)), 0))
        return [[change.get(index, size) for index, size in enumerate(self.sizes)] for change in changes]

    def evaluate_shapes(self, document):
        """The outputs' shapes at the sizes given, which must pass the guards. An inexact shape or dim is None."""
        claims = promise.FormulaEvaluator(document, self.make_feed(self.sizes))
        assert claims.find_failed_guard() is None
        shapes = [claims.shape(output) for output in self.outputs]
        return [None if shape is None else [claims.evaluate(dim) for dim in shape] for shape in shapes]

    def check(self, exact=True, checked=True, seed=0, count=RANDOM_FEED_COUNT):
        """`exact`: every dim is a formula in the inputs. `checked`: the guards claim to be sufficient."""
        document = infer_json(self.model)
        (run,) = promise.run_feeds_isolated(self.model, [self.make_feed(self.sizes)])
        assert run.error is None
        feeds = [self.make_feed(sizes) for sizes in [self.sizes, *self.generate_nearby_sizes(seed, count)]]
        assert promise.find_violations(self.model, document, feeds) == []
        if document.get_conditions("assumed"):
            # `check` assumes nothing, so the rule must also be right at the sizes that an assumed guard excludes.
            assert promise.find_violations(self.model, infer_json(self.model, "--rank-only"), feeds) == []
        shapes = self.evaluate_shapes(document)
        assert None not in shapes
        assert all(document.dtype(output) for output in self.outputs)
        assert all(None not in shape for shape in shapes) == exact
        assert bool(document["unchecked"] or document["value_ranges"]) != checked
