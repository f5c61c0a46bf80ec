"""Excludes weights from serialization, which would take far longer than inference."""

from __future__ import annotations

import math

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    import onnx
    from torch.export import ExportedProgram

# The engine never reads the elements of a larger tensor.
MAX_ELEMENTS_READ = 2**14
# Protobuf takes about as long to serialize this many floats as to copy a thousand nodes.
_LARGE_WEIGHT_ELEMENTS = 2**18
_SAMPLE_COUNT = 4


def _exceeds_element_count(limit: int, tensor: onnx.TensorProto) -> bool:
    return not tensor.data_location and math.prod(tensor.dims) > limit


def has_large_weights(model: onnx.ModelProto) -> bool:
    """Samples the first and the last initializers, because a full scan costs as much as inference."""
    tensors = model.graph.initializer
    return any(
        _exceeds_element_count(_LARGE_WEIGHT_ELEMENTS, each)
        for each in (*tensors[:_SAMPLE_COUNT], *tensors[-_SAMPLE_COUNT:])
    )


def _copy_without_field(message: Any, excluded_field: str) -> Any:
    from google.protobuf.unknown_fields import UnknownFieldSet

    if len(UnknownFieldSet(message)) == 0:
        return type(message)(
            **{field.name: value for field, value in message.ListFields() if field.name != excluded_field}
        )
    # Only CopyFrom preserves the unknown fields that a newer ONNX wrote.
    copy = type(message)()
    copy.CopyFrom(message)
    copy.ClearField(excluded_field)
    return copy


def copy_proto_without_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    stripped: onnx.ModelProto = _copy_without_field(model, "graph")
    stripped.graph.CopyFrom(_copy_without_field(model.graph, "initializer"))
    for tensor in model.graph.initializer:
        if _exceeds_element_count(MAX_ELEMENTS_READ, tensor):
            stripped.graph.initializer.add(name=tensor.name, data_type=tensor.data_type, dims=tensor.dims)
        else:
            stripped.graph.initializer.append(tensor)
    return stripped


def restore_weights(stripped: onnx.ModelProto, source: onnx.ModelProto) -> None:
    """A rewrite may remove a weight, but does not rename one."""
    weights = {tensor.name: tensor for tensor in source.graph.initializer}
    for tensor in stripped.graph.initializer:
        if tensor.name in weights and _exceeds_element_count(MAX_ELEMENTS_READ, tensor):
            tensor.CopyFrom(weights[tensor.name])


def copy_program_without_weights(program: ExportedProgram) -> ExportedProgram:
    """The graph itself records each tensor's shape."""
    import copy

    import torch

    def strip_tensor(tensor: Any) -> Any:
        if not isinstance(tensor, torch.Tensor) or tensor.numel() <= MAX_ELEMENTS_READ:
            return tensor
        empty = torch.empty(0, dtype=tensor.dtype)
        return torch.nn.Parameter(empty, requires_grad=False) if isinstance(tensor, torch.nn.Parameter) else empty

    stripped = copy.copy(program)
    stripped._state_dict = {name: strip_tensor(tensor) for name, tensor in program.state_dict.items()}
    stripped._constants = {name: strip_tensor(tensor) for name, tensor in program.constants.items()}
    stripped._example_inputs = None
    return stripped
