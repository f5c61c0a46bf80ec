"""Rewrites keep the values that annotations, training information, sharding specs and GRAPHS attributes name."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from support.helpers import parse_model, run_symshape, save_model
from support.runtime import assert_same_results

TRAINING_HEADER = '<ir_version: 10, opset_import: ["" : 21, "ai.onnx.preview.training" : 1]>'
# Freezing inlines the first branch, and `p` becomes `y`.
BRANCHED = """g (float[n] x) => (float[n] y) <bool c = {1}, float outer = {5}> {
    y = If(c) <
        then_branch = t () => (float[n] p) <float scale = {2}> { inner = Neg(x)  p = Relu(inner) },
        else_branch = e () => (float[n] q) <float scale = {3}> { inner = Abs(x)  q = Mul(inner, scale) }>
}"""


@pytest.fixture
def rewrite_model(tmp_path):
    def run_command(command, model, *arguments):
        run_symshape(command, save_model(model, tmp_path / "model.onnx"), "-o", tmp_path / "out.onnx", *arguments)
        return onnx.load(tmp_path / "out.onnx")

    return run_command


def get_initializers(graph):
    return {tensor.name: numpy_helper.to_array(tensor).tolist() for tensor in graph.initializer}


def get_operators(graph):
    return [node.op_type for node in graph.node]


def add_annotation(graph, tensor_name, **parameters):
    annotation = graph.quantization_annotation.add(tensor_name=tensor_name)
    for key, value in parameters.items():
        annotation.quant_parameter_tensor_names.add(key=key, value=value)


def add_sharding_specs(node):
    configuration = node.device_configurations.add(configuration_id="mesh")
    for name in [*node.input, *node.output]:
        configuration.sharding_spec.add(tensor_name=name, device=[0, 1])


def assert_specs_name_operands(graph):
    [node] = [node for node in graph.node if node.device_configurations]
    assert [spec.tensor_name for spec in node.device_configurations[0].sharding_spec] == [*node.input, *node.output]
    return node


def test_freeze_keeps_what_a_quantization_annotation_names(rewrite_model):
    model = parse_model("""g (float[n] x) => (float[n] y) <float scale = {0.5}, uint8 zero = {3}, float unused = {1}> {
        side = Neg(x)  y = Relu(x)
    }""")
    add_annotation(model.graph, "side", SCALE_TENSOR="scale", ZERO_POINT_TENSOR="zero")
    add_annotation(model.graph, "undefined", SCALE_TENSOR="")
    frozen = rewrite_model("freeze", model).graph
    assert get_initializers(frozen) == {"scale": 0.5, "zero": 3}
    assert get_operators(frozen) == ["Neg", "Relu"]
    assert frozen.quantization_annotation == model.graph.quantization_annotation


def test_freeze_moves_the_annotations_of_an_inlined_branch(tmp_path, rewrite_model):
    model = parse_model(BRANCHED)
    add_annotation(model.graph.node[0].attribute[0].g, "p", SCALE_TENSOR="scale", ZERO_POINT_TENSOR="outer")
    frozen = rewrite_model("freeze", model).graph
    [annotation] = frozen.quantization_annotation
    assert annotation.tensor_name == "y"
    assert [get_initializers(frozen)[entry.value] for entry in annotation.quant_parameter_tensor_names] == [2, 5]
    assert_same_results(tmp_path / "model.onnx", tmp_path / "out.onnx", x=np.float32([-1, 2]))


def test_sharding_specs_follow_the_renamed_values_of_an_inlined_branch(rewrite_model):
    model = parse_model(BRANCHED)
    add_sharding_specs(model.graph.node[0].attribute[0].g.node[1])
    node = assert_specs_name_operands(rewrite_model("freeze", model).graph)
    assert [*node.input, *node.output] == ["inner", "y"]


def test_sharding_specs_follow_a_guarded_input(rewrite_model):
    model = parse_model("g (float[n] x) => (float[n] y) { y = Relu(x) }")
    add_sharding_specs(model.graph.node[0])
    assert assert_specs_name_operands(rewrite_model("guard", model, "--dim", "n=1..4").graph).input != ["x"]


def test_sharding_specs_follow_the_shape_barrier_of_a_nonportable_node(rewrite_model):
    pool = 'y = MaxPool<kernel_shape = [3, 3], dilations = [2, 2], auto_pad = "SAME_UPPER">(x)'
    model = parse_model(f"g (float[1, 1, h, w] x) => (float[1, 1, ?, ?] y) {{ {pool} }}")
    add_sharding_specs(model.graph.node[0])
    frozen = rewrite_model("freeze", model, "--input", "x=1,1,9,9").graph
    assert assert_specs_name_operands(frozen).input != ["x"]


def test_freeze_keeps_what_training_reads_and_assigns(rewrite_model):
    model = parse_model(f"""{TRAINING_HEADER} g (float[2] x) => (float[2] y)
        <float[2] w = {{1, 2}}, float rate = {{0.5}}, float reset = {{4}}, float nested = {{6}}, float idle = {{1}}> {{
        doubled = Add(w, w)  y = Mul(x, doubled)  loss = ReduceSum(y)  probe = Neg(x)
    }}""")
    algorithm = onnx.parser.parse_graph("""a (bool c) => (float[2] next, float extra) {
        dw = ai.onnx.preview.training.Gradient<xs = ["w"], zs = ["x"], y = "loss">(w, x)
        step = Mul(dw, rate)  next = Sub(w, step)  seen = Abs(probe)
        extra = If(c) <then_branch = t () => (float p) { p = Neg(nested) }, else_branch = e () => (float rate) {}>
    }""")
    initialization = onnx.parser.parse_graph("i () => (float zero) { zero = Constant<value_float = 0.0>() }")
    training = model.training_info.add(algorithm=algorithm, initialization=initialization)
    training.update_binding.add(key="w", value="next")
    training.initialization_binding.add(key="reset", value="zero")
    frozen = rewrite_model("freeze", model)
    assert get_initializers(frozen.graph) == {"w": [1, 2], "rate": 0.5, "reset": 4, "nested": 6}
    assert get_operators(frozen.graph) == ["Add", "Mul", "ReduceSum", "Neg"]
    assert frozen.training_info == model.training_info


def test_new_names_avoid_those_of_the_training_algorithm(rewrite_model):
    def get_guard_names():
        return {
            name for node in rewrite_model("guard", model, "--dim", "n=1..4").graph.node for name in node.output
        } - {"y"}

    model = parse_model("g (float[n] x) => (float[n] y) { y = Relu(x) }")
    taken_names = get_guard_names()
    model.training_info.add().algorithm.node.extend(helper.make_node("Neg", ["y"], [name]) for name in taken_names)
    assert taken_names
    assert taken_names.isdisjoint(get_guard_names())


def test_freeze_keeps_what_the_graphs_of_a_list_attribute_capture(rewrite_model):
    model = parse_model(BRANCHED)
    graphs = [onnx.parser.parse_graph(f"s () => (float[] r) {{ r = Neg({name}) }}") for name in ["scale", "outer"]]
    node = helper.make_node("Switch", ["inner"], ["p"], domain="com.example", cases=graphs, default=7)
    model.graph.node[0].attribute[0].g.node[1].CopyFrom(node)
    frozen = rewrite_model("freeze", model).graph
    [(cases, default)] = [node.attribute for node in frozen.node if node.op_type == "Switch"]
    assert [get_initializers(frozen)[graph.node[0].input[0]] for graph in cases.graphs] == [2, 5]
    assert default.i == 7
