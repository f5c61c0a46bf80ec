"""Compares the built-in rules with the schemas and CPU kernels of the installed ONNX Runtime.

A release that adds an operator, a kernel or an opset fails here until the rules follow it.
"""

import re

import onnx
import pytest
from onnx import helper
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema, get_all_opkernel_def

from operators.test_microsoft_operators import RUNNABLE
from support.helpers import infer_json, run_symshape
from support.single_node import SingleNode

# The newest schema of each operator that is not deprecated.
SCHEMAS = {
    (schema.domain, schema.name): schema
    for schema in sorted(get_all_operator_schema(), key=lambda schema: (not schema.deprecated, schema.since_version))
}
CPU_KERNELS = {(k.domain, k.op_name) for k in get_all_opkernel_def() if k.provider == "CPUExecutionProvider"}
STANDARD_OPERATORS = {(schema.domain, schema.name) for schema in onnx.defs.get_all_schemas_with_history()}
EXTENSIONS = SCHEMAS.keys() - STANDARD_OPERATORS
# A valid node of each operator whose rule is tested against its kernel.
TESTED_NODES = {re.match(r"(?:([\w.]+)\.)?(\w+)[<(]", node[0]).groups(""): node for node in reversed(RUNNABLE)}

# These wrap a compiled subgraph, so only the types that the file declares describe their outputs.
OPAQUE_OPERATORS = {("com.microsoft", "EPContext"), ("com.microsoft", "Snpe")}
# Other builds of the runtime register these, or its tools write them.
OTHER_BUILD_OPERATORS = {
    "AllReduce",
    "LayerNormalization",
    "NegativeLogLikelihoodLossInternal",
    "PythonOp",
    "SimplifiedLayerNormalization",
    "SoftmaxCrossEntropyLossInternal",
}
# These kernels need a decoder subgraph, a sparse input, bound buffers or weights packed for the processor.
UNTESTED_KERNELS = {
    "BeamSearch",
    "GreedySearch",
    "MatMulFpQ4",
    "Sampling",
    "SparseAttention",
    "SparseToDenseMatMul",
    "WhisperBeamSearch",
}


@pytest.fixture(scope="module")
def rules():
    return set(re.findall(r"^(?:(\S+)::)?(\w+)", run_symshape("ops").stdout, re.MULTILINE))


def make_generic_model(schema, version):
    """One node with unranked inputs and arbitrary values for the required attributes."""
    values = {"INT": 2, "INTS": [2], "FLOAT": 1.0, "FLOATS": [1.0], "STRING": "a", "STRINGS": ["a"]}
    attributes = {
        name: values[attribute.type.name]
        for name, attribute in schema.attributes.items()
        if (attribute.required or name == "index_topk") and attribute.type.name in values
    }
    inputs = [helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, None) for i in range(len(schema.inputs))]
    node = helper.make_node(schema.name, [value.name for value in inputs], ["y"], domain=schema.domain, **attributes)
    graph = helper.make_graph([node], "g", inputs, [onnx.ValueInfoProto(name="y")])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid(schema.domain, version)])


def test_every_schema_has_a_rule(rules):
    assert SCHEMAS.keys() - rules == OPAQUE_OPERATORS


def test_every_rule_has_a_schema(rules):
    domains = {domain for domain, _ in SCHEMAS}
    without_schema = rules - SCHEMAS.keys() - STANDARD_OPERATORS
    assert {name for domain, name in without_schema if domain in domains} == OTHER_BUILD_OPERATORS


@pytest.mark.parametrize(
    "operator",
    [
        ("", "Relu"),
        ("ai.onnx.ml", "Binarizer"),
        ("com.microsoft", "Gelu"),
        ("com.microsoft.nchwc", "GlobalMaxPool"),
        ("com.ms.internal.nhwc", "GlobalMaxPool"),
    ],
    ids=".".join,
)
def test_rules_cover_the_newest_opset(operator):
    newest = max(schema.since_version for schema in get_all_operator_schema() if schema.domain == operator[0])
    assert infer_json(make_generic_model(SCHEMAS[operator], newest))["trusted"] == []
    assert infer_json(make_generic_model(SCHEMAS[operator], newest + 100))["trusted"] != []


@pytest.mark.parametrize("operator", sorted(EXTENSIONS - OPAQUE_OPERATORS), ids=".".join)
def test_only_operators_without_a_cpu_kernel_report_a_missing_one(operator):
    if operator in TESTED_NODES:
        model = SingleNode(*TESTED_NODES[operator]).model
    else:
        model = make_generic_model(SCHEMAS[operator], SCHEMAS[operator].since_version)
    is_reported = any("no CPU kernel" in note["reason"] for note in infer_json(model)["unchecked"])
    has_kernel = operator in CPU_KERNELS
    assert is_reported != has_kernel


def test_every_cpu_kernel_is_compared_with_its_rule():
    assert {name for _, name in (CPU_KERNELS & EXTENSIONS) - TESTED_NODES.keys()} == UNTESTED_KERNELS
