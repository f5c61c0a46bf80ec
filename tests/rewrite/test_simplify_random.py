"""Random graphs of shape arithmetic, simplified and compared with their sources."""

import os
import random
import re

import numpy as np
import pytest

from support.helpers import run_symshape
from support.runtime import RuntimeSessions, assert_refines, run_feed

SEEDS = range(*map(int, os.environ.get("SYMSHAPE_SEEDS", "0 40").split()))


class GraphWriter:
    """Writes nodes in ONNX's text syntax. Each tensor is float, with the rank that `ranks` records."""

    def __init__(self, generator, ranks, prefix="v"):
        self.generator, self.ranks, self.prefix, self.lines = generator, dict(ranks), prefix, []
        self.functions = []

    def add_node(self, text):
        name = f"{self.prefix}{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return name

    def add_integers(self, *values):
        return self.add_node(f"Constant<value_ints = {list(values)}>()")

    def add_dim(self, tensor, axis):
        return self.add_node(f"Gather({self.add_node(f'Shape({tensor})')}, {self.add_integers(axis)})")

    def add_size(self, tensor, axis):
        """Mostly the size of that axis, read from `tensor` or from another tensor."""
        kind = self.generator.choices(["same", "other", "constant", "arithmetic"], [12, 2, 1, 1])[0]
        if kind == "constant":
            return self.add_integers(self.generator.choice([0, 1, 2, -1]))
        if kind == "other":
            tensor = self.generator.choice(list(self.ranks))
        size = self.add_dim(tensor, min(axis, self.ranks[tensor] - 1))
        if kind == "arithmetic":
            operator = self.generator.choice(["Add", "Sub", "Mul", "Div"])
            return self.add_node(f"{operator}({size}, {self.add_integers(self.generator.choice([1, 2]))})")
        return size

    def add_concat(self, parts):
        return self.add_node(f"Concat<axis = 0>({', '.join(parts)})")

    def add_reshape(self, tensor, rank):
        sizes = [self.add_size(tensor, axis) for axis in range(rank)]
        index = self.generator.randrange(rank)
        change = self.generator.choice(["keep", "merge", "insert", "infer", "swap"])
        if change == "merge" and index > 0:
            sizes[index - 1 : index + 1] = [self.add_node(f"Mul({sizes[index - 1]}, {sizes[index]})")]
        elif change == "insert" and rank < 4:
            sizes.insert(index, self.add_integers(1))
        elif change == "infer":
            sizes[index] = self.add_integers(-1)
        elif change == "swap":
            sizes[0], sizes[index] = sizes[index], sizes[0]
        return f"Reshape<allowzero = {self.generator.randrange(2)}>({tensor}, {self.add_concat(sizes)})", len(sizes)

    def add_expand(self, tensor, rank):
        return f"Expand({tensor}, {self.add_concat([self.add_size(tensor, axis) for axis in range(rank)])})", rank

    def add_slice(self, tensor, rank):
        axis = self.generator.randrange(rank)
        start = self.generator.choice([self.add_integers(0), self.add_integers(1), self.add_size(tensor, axis)])
        step = self.add_integers(self.generator.choice([1, 1, 2]))
        return f"Slice({tensor}, {start}, {self.add_size(tensor, axis)}, {self.add_integers(axis)}, {step})", rank

    def add_transpose(self, tensor, rank):
        return f"Transpose<perm = {self.generator.sample(range(rank), rank)}>({tensor})", rank

    def add_unsqueeze(self, tensor, rank):
        axis = self.add_integers(self.generator.randrange(rank))
        return (f"Unsqueeze({tensor}, {axis})", rank + 1) if rank < 4 else (f"Flatten({tensor})", 2)

    def add_broadcast(self, tensor, rank):
        other = self.generator.choice(list(self.ranks))
        return f"Add({tensor}, {other})", max(rank, self.ranks[other])

    def add_scaling(self, tensor, rank):
        size = self.add_node(f"Cast<to = 1>({self.add_size(tensor, self.generator.randrange(rank))})")
        return f"Mul({tensor}, {size})", rank

    def write_body(self, name, rank, outer_ranks):
        """The nodes of a nested graph that reads `name`, and their result, which has the same rank."""
        body = GraphWriter(self.generator, {**outer_ranks, name: rank}, f"{self.prefix}{len(self.lines)}_{name}_")
        tensor = name
        for _ in range(3):
            candidate = body.add_step(tensor, allows_nesting=False)
            tensor = candidate if body.ranks[candidate] == rank else tensor
        result = body.add_node(f"Neg({tensor})")
        return "\n".join(body.lines), result

    def add_if(self, tensor, rank):
        condition = self.add_node(f"Greater({self.add_size(tensor, 0)}, {self.add_integers(1)})")
        branches = [self.write_body(tensor, rank, self.ranks) for _ in range(2)]
        then_branch, else_branch = (
            f"b () => ({format_type(rank)} {result}) {{ {nodes} }}" for nodes, result in branches
        )
        return f"If({condition}) <then_branch = {then_branch}, else_branch = {else_branch}>", rank

    def add_loop(self, tensor, rank):
        count = self.add_node(f"Squeeze({self.add_size(tensor, 0)})")
        nodes, result = self.write_body("state", rank, self.ranks)
        signature = f"(int64 i, bool go, {format_type(rank)} state) => (bool more, {format_type(rank)} {result})"
        return f"Loop({count}, , {tensor}) <body = b {signature} {{ more = Identity(go)\n{nodes} }}>", rank

    def add_calls(self, tensor, rank):
        name = f"local.f{len(self.functions)}"
        nodes, result = self.write_body("x", rank, {})
        self.functions.append(f'<domain: "local", opset_import: ["" : 21]> {name[6:]} (x) => ({result}) {{ {nodes} }}')
        first_result = self.add_node(f"{name}({tensor})")
        return f"{name}({self.add_node(f'Transpose({first_result})')})", rank

    def add_step(self, tensor, allows_nesting=True):
        steps = [self.add_reshape] * 3 + [self.add_expand, self.add_slice, self.add_transpose, self.add_unsqueeze]
        steps += [self.add_broadcast, self.add_scaling]
        steps += [self.add_if, self.add_loop, self.add_calls] if allows_nesting else []
        text, rank = self.generator.choice(steps)(tensor, self.ranks[tensor])
        result = self.add_node(text)
        self.ranks[result] = rank
        return result


def format_type(rank):
    return f"float[{', '.join('?' * rank)}]"


def generate_graph(generator):
    writer = GraphWriter(generator, {"a": 3, "b": 3})
    tensor = "a"
    for _ in range(generator.randint(2, 6)):
        tensor = writer.add_step(tensor if generator.random() < 0.85 else generator.choice(list(writer.ranks)))
    signature = f"g (float[n, m, 2] a, float[n, m, 2] b) => ({format_type(writer.ranks[tensor])} {tensor})"
    header = '<ir_version: 10, opset_import: ["" : 21, "local" : 1]>'
    return "\n".join([header, signature, "{", *writer.lines, "}", *writer.functions])


def generate_feeds(generator):
    for _ in range(24):
        sizes = [generator.randrange(4) for _ in range(4)]
        shapes = [sizes[:2], sizes[:2] if generator.random() < 0.6 else sizes[2:]]
        arrays = [np.arange(2 * n * m, dtype=np.float32).reshape(n, m, 2) + 1 for n, m in shapes]
        yield {"a": arrays[0], "b": -3 * arrays[1]}


def is_runnable(path, feeds):
    try:
        session = RuntimeSessions(path).sessions[0]
    except Exception:  # The runtime rejects some graphs when it loads them.
        return False
    # `simplify` refuses a model that no input within its signature can run.
    return any(run_feed(session, feed) is not None for feed in feeds if feed["a"].shape == feed["b"].shape)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_simplified_graph_refines_its_source(model_file, seed):
    generator = random.Random(seed)
    feeds = list(generate_feeds(generator))
    source = model_file(generate_graph(generator))
    while not is_runnable(source, feeds):
        source = model_file(generate_graph(generator))
    result = source.with_name("simplified.onnx")
    printed = run_symshape("simplify", source, "-o", result).stdout
    before, after = map(int, re.match(r"nodes +(\d+) before, (\d+) after", printed).groups())
    assert after <= before
    assert assert_refines(source, result, feeds) > 0
