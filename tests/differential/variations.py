"""Mutates one property of a valid node, and compares its rule with ONNX Runtime at nearby sizes.

    PYTHONPATH=tests python -m differential.variations --only Attention

The nodes are the test cases of the specialised operators. A mutation changes an operand's rank, dtype, contents or
presence, whether it is a weight, an attribute, or the output count. Each violation of the promise is
printed with its node.
"""

import argparse
import random
import re
import resource
import sys
from dataclasses import dataclass, replace

import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

from differential.oracle import find_first_violation
from operators import test_microsoft_operators, test_onnx_families
from support import promise
from support.single_node import NODE_PATTERN, OPERAND_PATTERN, SingleNode

SCHEMAS = get_all_operator_schema()
ATTRIBUTE = re.compile(r'(\w+)=(\[.*?\]|\w+\[\d*\]\{.*?\}|"[^"]*"|[^,]+)')
MEMORY_LIMIT = 3 << 30


@dataclass(frozen=True)
class NodeLine:
    operator: str
    attributes: dict
    operands: list
    outputs: int

    @classmethod
    def parse(cls, text):
        parts = NODE_PATTERN.fullmatch(" ".join(text.split()))
        operator, _, attributes = parts["operator"].removesuffix(">").partition("<")
        return cls(operator, dict(ATTRIBUTE.findall(attributes)), parts["operands"].split(), int(parts["outputs"] or 1))

    def __str__(self):
        attributes = ", ".join(f"{name}={value}" for name, value in self.attributes.items() if value is not None)
        return f"{self.operator}<{attributes}>({' '.join(self.operands)}) -> {self.outputs}".replace("<>", "")

    def get_schema(self, opset):
        domain, _, name = self.operator.rpartition(".")
        known = (s for s in SCHEMAS if (s.domain, s.name) == (domain, name) and s.since_version <= opset)
        return max(known, key=lambda schema: schema.since_version)


def vary_operand(text):
    operand = OPERAND_PATTERN.fullmatch(text)
    if operand is None:
        return
    yield "_"
    dims = operand["dims"].split(",") if operand["dims"] else []
    before, after = text[: operand.start("dims")], text[operand.end("dims") :]
    shapes = [["1", *dims], [*dims, "1"]]
    if not operand["constant"]:
        shapes += [dims[1:], dims[:-1], []]
        shape = text.partition("]")[0] + "]"
        yield shape + "@" + after.lstrip("]!@")
        if "int" in operand["dtype"] and not operand["dtype"].startswith("u"):
            yield f"{shape}{operand['mark'] or ''}=-1"
    elif "int" in operand["dtype"]:
        yield from (re.sub(r"\{-?\d+", f"{{{first}", text) for first in (-1, 0, 99))
    yield from (before + ",".join(shape) + after for shape in shapes)


def vary_attribute(text):
    yield None
    if re.fullmatch(r"-?\d+", text):
        yield from (str(value) for value in (-1, 0, 1, int(text) + 1, 2 * int(text)))
    elif text.startswith("[") and '"' not in text:
        # Lists are only extended: kernels read out of bounds on a short one, with undefined results.
        items = text[1:-1].split(",")
        yield f"[{','.join([*items, items[-1]])}]"


def as_weight(operand):
    return operand if "{" in operand else re.sub(r"\][!@]?", "]@", operand)


def generate_variations(line, opset):
    schema = line.get_schema(opset)
    for index, operand in enumerate(line.operands):
        for other in vary_operand(operand):
            yield replace(line, operands=[*line.operands[:index], other, *line.operands[index + 1 :]])
    yield replace(line, operands=[line.operands[0], *map(as_weight, line.operands[1:])])
    for dtype in ("float16", "double"):
        yield replace(line, operands=[re.sub(r"^\[", f"{dtype}[", operand) for operand in line.operands])
    for name, value in line.attributes.items():
        yield from (replace(line, attributes=line.attributes | {name: other}) for other in vary_attribute(value))
    for name, attribute in sorted(schema.attributes.items()):
        if name not in line.attributes and attribute.type.name == "INT":
            yield from (replace(line, attributes=line.attributes | {name: other}) for other in ("-1", "0", "1", "2"))
    yield from (replace(line, outputs=count) for count in range(1, len(schema.outputs) + 1))


def runs_on_nonempty_input(model, feeds):
    filled = [feed for feed in feeds if all(array.size for array in feed.values())]
    return any(run.error is None for run in promise.run_feeds_isolated(model, filled))


def find_violation(text, opset):
    """A description of the first violation of the promise, or None.

    A node that runs at no size, or only on empty tensors, is ill formed. Either verdict is allowed for it.
    """
    node = SingleNode(text, opset)
    feeds = [node.make_feed(sizes) for sizes in [node.sizes, *node.generate_nearby_sizes(seed=0, count=10)]]
    found = find_first_violation(node.model, feeds, [])
    if found is None:
        return None
    feed, violation = found
    if violation.startswith(("exit 2", "passes the guards", "runs, but:")) and not runs_on_nonempty_input(
        node.model, feeds
    ):
        return None
    return f"on {promise.format_feed(feed)}: {violation}"


def list_varied_lines(pattern=""):
    """Each distinct variation of the lines that match, with its opset."""
    lines = [*test_microsoft_operators.RUNNABLE, *test_onnx_families.RUNNABLE]
    chosen = [(NodeLine.parse(text), opset) for text, opset in lines if re.search(pattern, text)]
    return sorted({(str(other), opset) for line, opset in chosen for other in generate_variations(line, opset)})


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", default="", help="vary the lines that match this pattern")
    parser.add_argument("--sample", type=int, help="try only this many variations")
    parser.add_argument("--seed", type=int, default=0, help="chooses the sample")
    options = parser.parse_args()
    onnxruntime.set_default_logger_severity(4)
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, resource.getrlimit(resource.RLIMIT_DATA)[1]))
    cases = list_varied_lines(options.only)
    if options.sample:
        cases = random.Random(options.seed).sample(cases, min(options.sample, len(cases)))
    violation_count = 0
    for text, opset in cases:
        if violation := find_violation(text, opset):
            violation_count += 1
            print(f"{text}\n    {violation}", flush=True)
    print(f"{len(cases)} variations, {violation_count} violations")
    return 1 if violation_count else 0


if __name__ == "__main__":
    sys.exit(main())
