"""Shape inference as a pass over an `onnx_ir.Model`."""

import contextlib
from collections.abc import Iterator

import onnx
import onnx_ir as ir

from symshape import _drop_ins, _models, _weights
from symshape._errors import Error

__all__ = ["ShapeInferencePass"]


@contextlib.contextmanager
def _detach_weights(model: ir.Model) -> Iterator[None]:
    """Temporarily replaces large initializers by empty external tensors, so that they are not computed or copied."""
    weights = [
        (value, tensor)
        for value in model.graph.initializers.values()
        if (tensor := value.const_value) is not None
        and tensor.dtype != ir.DataType.STRING
        and not isinstance(tensor, ir.ExternalTensor)
        and tensor.size > _weights.MAX_ELEMENTS_READ
    ]
    directory = _models.find_external_data_directory(model) or ""
    try:
        for value, tensor in weights:
            shape = ir.Shape(tensor.shape.numpy())
            value.const_value = ir.ExternalTensor("", 0, 0, tensor.dtype, shape=shape, name="", base_dir=directory)
        yield
    finally:
        for value, tensor in weights:
            value.const_value = tensor


def _copy_types(source: onnx.GraphProto, graph: ir.Graph) -> bool:
    types = {info.name: info.type for info in (*source.value_info, *source.output, *source.input)}
    modified = False
    for value in (*graph.inputs, *(output for node in graph for output in node.outputs)):
        stored = types.get(value.name or "", onnx.TypeProto())
        value_type = ir.serde.deserialize_type_proto_for_type(stored)
        shape = ir.serde.deserialize_type_proto_for_shape(stored)
        if value_type is not None and (value.type != value_type or value.shape != shape):
            value.type, value.shape, modified = value_type, shape, True
    subgraphs = {
        (*node.output[:1], attribute.name): attribute.g
        for node in source.node
        for attribute in node.attribute
        if attribute.HasField("g")
    }
    for node in graph if subgraphs else ():
        for attribute in node.attributes.values():
            if (inner := subgraphs.get((*(v.name or "" for v in node.outputs[:1]), attribute.name))) is not None:
                modified |= _copy_types(inner, attribute.as_graph())
    return modified


class ShapeInferencePass(ir.passes.InPlacePass):
    """Like `onnx_ir.passes.common.ShapeInferencePass`, which leaves the model unchanged if inference fails.

    The options have no effect: values are always propagated, and incorrect stored shapes are replaced.
    """

    def __init__(self, check_type: bool = True, strict_mode: bool = True, data_prop: bool = True) -> None:
        super().__init__()

    def call(self, model: ir.Model) -> ir.passes.PassResult:
        try:
            with _detach_weights(model):
                loaded = _models.load_ir_model(model)
            annotated = _drop_ins.analyse_model(loaded, strict_mode=False).to_proto()
        except Error as error:
            _drop_ins.handle_inference_error(error, strict_mode=False)
            return ir.passes.PassResult(model, modified=False)
        model.metadata_props.update({entry.key: entry.value for entry in annotated.metadata_props})
        return ir.passes.PassResult(model, modified=_copy_types(annotated.graph, model.graph))
