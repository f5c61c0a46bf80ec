"""Times inference per node under a user's rule. Each node has a distinct attribute, so that no result is cached."""

import sys
import tempfile
from pathlib import Path

from onnx import TensorProto, helper
from timing import measure_command_time

NODE_COUNT = 50_000
ROUNDS = 5
RULES = """
from symshape import rule

@rule("com.example::Fold")
def fold(x: list[int], factor: int) -> list[int]:
    assert x[1] % factor == 0, "width must fold evenly"
    return [x[0], x[1] // factor, factor]

@rule("com.example::Pool")
def pool(x: list[int], factor: int) -> list[int]:
    assert len(x) >= 3, "expected spatial axes"
    out = x[:2]
    for size in x[2:]:
        assert size + 2 >= factor, "the window must fit"
        out.append((size + 2 - factor) // 2 + 1)
    return out

@rule("com.example::Add")
def add(a: list[int], b: list[int]) -> list[int]:
    out = []
    for p, q in zip(a, b):
        if p != q and p != 1 and q != 1:
            raise ValueError("cannot broadcast")
        out.append(q if p == 1 else p)
    return out
"""
# The operator and its inputs. "Add" has four pairs of equal dims; in "open Add", one pair may differ.
CASES = {
    "Fold": ("Fold", ["x"]),
    "Pool": ("Pool", ["x"]),
    "Add": ("Add", ["x", "x"]),
    "open Add": ("Add", ["x", "z"]),
    "built-in Softmax": ("Softmax", ["x"]),
}


def write_model(path: Path, operator: str, inputs: list[str]) -> None:
    domain = "" if operator == "Softmax" else "com.example"
    nodes = [helper.make_node(operator, inputs, [f"y{i}"], domain=domain, factor=4, layer=i) for i in range(NODE_COUNT)]
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", "c", "h", "w"])
    z = helper.make_tensor_value_info("z", TensorProto.FLOAT, ["m", "c", "h", "w"])
    graph = helper.make_graph(nodes, "g", [x, z], [helper.make_empty_tensor_value_info("y0")])
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.example", 1)]
    path.write_bytes(helper.make_model(graph, opset_imports=opsets).SerializeToString())


def main(executable: str) -> None:
    print("CPU time of the whole process, reading the model included")
    with tempfile.TemporaryDirectory() as directory:
        model, rules = Path(directory, "model.onnx"), Path(directory, "rules.py")
        rules.write_text(RULES)
        for name, (operator, inputs) in CASES.items():
            write_model(model, operator, inputs)
            best = measure_command_time([executable, "infer", model, "--strict", "--rules", rules], ROUNDS)
            print(f"{name:18}{best / NODE_COUNT * 1e6:6.2f} µs a node")


if __name__ == "__main__":
    main(sys.argv[1])
