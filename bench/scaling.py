"""Shows how the time and memory of `infer -o` or `simplify` grow with the node count, for several kinds of graph."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import onnx
from onnx import helper
from timing import measure_process_cost


def make_value_info(name: str, *dims: int | str | None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, dims)


def add_node(graph: onnx.GraphProto, operator: str, *inputs: str) -> str:
    output = f"{graph.name}{len(graph.node)}"
    graph.node.add(op_type=operator, input=inputs, output=[output])
    return output


def build_chain(graph: onnx.GraphProto, node_count: int) -> str:
    x = "x"
    for i in range(node_count):
        x = add_node(graph, ("Relu", "Transpose", "Softmax", "Transpose")[i % 4], x)
    return x


def build_residual(graph: onnx.GraphProto, node_count: int) -> str:
    """Each block adds one of eight inputs, whose sizes may or may not be 1."""
    graph.input.extend(make_value_info(f"skip{i}", f"rows{i}", f"columns{i}") for i in range(8))
    x = "x"
    for i in range(node_count // 4):
        inner = add_node(graph, "Mul", add_node(graph, "Relu", x), f"skip{i % 8}")
        x = add_node(graph, "Add", x, add_node(graph, "Tanh", inner))
    return x


def build_many_inputs(graph: onnx.GraphProto, node_count: int) -> str:
    """A cache for every hundred nodes, each with a symbol of its own."""
    x = "x"
    for i in range(node_count // 100):
        graph.input.append(make_value_info(f"cache{i}", f"past{i}", "width"))
        keys = add_node(graph, "Concat", f"cache{i}", x)
        graph.node[-1].attribute.append(helper.make_attribute("axis", 0))
        x = add_node(graph, "MatMul", add_node(graph, "MatMul", x, add_node(graph, "Transpose", keys)), keys)
        for _ in range(96):
            x = add_node(graph, "Relu", x)
    return x


def build_nested_if(graph: onnx.GraphProto, node_count: int) -> str:
    """Nested If nodes, 25 levels deep, on conditions that the sizes do not decide."""
    depth = 25
    rows = add_node(graph, "Shape", "x")
    graph.node[-1].attribute.append(helper.make_attribute("end", 1))
    for level in range(depth):
        graph.initializer.append(helper.make_tensor(f"limit{level}", onnx.TensorProto.INT64, [1], [level + 1]))
    conditions = [add_node(graph, "Greater", rows, f"limit{level}") for level in range(depth)]
    x = "x"
    for nest_index in range(node_count // (3 * depth)):
        inner = graph
        results = []
        for level, condition in enumerate(conditions):
            results.append(add_node(inner, "If", condition))
            if level > 0:
                inner.output.append(make_value_info(results[-1], None, None))
            then_branch, else_branch = (
                inner.node[-1].attribute.add(name=name, type=onnx.AttributeProto.GRAPH).g
                for name in ("then_branch", "else_branch")
            )
            then_branch.name, else_branch.name = f"t{nest_index}_{level}_", f"e{nest_index}_{level}_"
            else_branch.output.append(
                make_value_info(add_node(else_branch, "Relu", add_node(else_branch, "Neg", x)), None, None)
            )
            inner = then_branch
        inner.output.append(make_value_info(add_node(inner, "Relu", x), None, None))
        x = results[0]
    return x


def build_shape_arithmetic(graph: onnx.GraphProto, node_count: int) -> str:
    """Each block swaps two axes by a Reshape whose target it computes, as a traced export does."""
    for axis in range(2):
        graph.initializer.append(helper.make_tensor(f"axis{axis}", onnx.TensorProto.INT64, [1], [axis]))
    x = "x"
    for _ in range(node_count // 7):
        sizes = [add_node(graph, "Gather", add_node(graph, "Shape", x), f"axis{axis}") for axis in (1, 0)]
        target = add_node(graph, "Concat", *sizes)
        graph.node[-1].attribute.append(helper.make_attribute("axis", 0))
        x = add_node(graph, "Reshape", x, target)
        graph.node[-1].attribute.append(helper.make_attribute("allowzero", 1))
        x = add_node(graph, "Softmax", x)
    return x


KINDS: dict[str, Callable[[onnx.GraphProto, int], str]] = {
    build.__name__.removeprefix("build_"): build
    for build in (build_chain, build_residual, build_many_inputs, build_nested_if, build_shape_arithmetic)
}

COMMANDS = {"infer": ["infer", "--strict"], "simplify": ["simplify"]}


def build_model(kind: str, node_count: int) -> bytes:
    model = onnx.ModelProto(ir_version=10, opset_import=[helper.make_opsetid("", 21)])
    model.graph.name = "v"
    model.graph.input.append(make_value_info("x", "batch", "width"))
    model.graph.output.append(make_value_info(KINDS[kind](model.graph, node_count), None, None))
    return model.SerializeToString()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("executable")
    parser.add_argument("--command", choices=COMMANDS, default="infer")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--nodes", nargs="+", type=int, default=[10_000, 100_000, 1_000_000])
    arguments = parser.parse_args()

    print(f"{'graph':14}{'nodes':>10}{'ms':>10}{'µs a node':>12}{'MB':>8}")
    with tempfile.TemporaryDirectory() as directory:
        model = Path(directory) / "model.onnx"
        for kind in arguments.kinds:
            for nodes in arguments.nodes:
                model.write_bytes(build_model(kind, nodes))
                cost = measure_process_cost(
                    [arguments.executable, *COMMANDS[arguments.command], model, "-o", "/dev/null"], rounds=2
                )
                row = f"{cost.seconds * 1e3:10.1f}{cost.seconds * 1e6 / nodes:12.2f}{cost.megabytes:8.0f}"
                print(f"{kind:14}{nodes:10}{row}", flush=True)


if __name__ == "__main__":
    main()
