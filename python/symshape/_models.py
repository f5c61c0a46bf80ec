"""Converts between the model types of Python libraries and those of the engine."""

from __future__ import annotations

import os
import sys

from symshape import _core, _weights
from symshape._errors import FileError, UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    import onnx
    import onnx_ir
    from torch.export import ExportedProgram

    type Path = str | os.PathLike[str]
    type AnyModel = Path | bytes | bytearray | memoryview | onnx.ModelProto | onnx_ir.Model | ExportedProgram

MAX_MODEL_SIZE = 2**31 - 1


def is_instance(model: object, module: str, name: str) -> bool:
    """Does not import `module`: if `model` is an instance, the caller has already imported it."""
    return isinstance(model, getattr(sys.modules.get(module), name, ()))


def serialize_proto(model: onnx.ModelProto) -> bytes | None:
    """Returns None if `model` exceeds protobuf's limit of 2 GB."""
    from google.protobuf.message import EncodeError

    try:
        data: bytes = model.SerializeToString()
    except EncodeError, ValueError:
        return None
    return data if len(data) <= MAX_MODEL_SIZE else None


def load_model(model: AnyModel, program: str = "") -> _core.Model:
    if isinstance(model, str | os.PathLike):
        return _core.Model.open(os.fsdecode(model), program)
    if isinstance(model, bytes | bytearray | memoryview):
        return _core.Model.from_bytes(bytes(model), program=program)
    if program:
        raise UsageError("program selects a program of a .pt2 package, so the model must be a path or bytes")
    if is_instance(model, "onnx_ir", "Model"):
        return load_ir_model(model)  # type: ignore[arg-type]
    if is_instance(model, "torch.export", "ExportedProgram"):
        return load_exported_program(model)
    if not is_instance(model, "onnx", "ModelProto"):
        accepted = "a path, bytes, an onnx.ModelProto, an onnx_ir.Model or an ExportedProgram"
        raise TypeError(f"expected {accepted}, not {type(model).__name__}")
    return load_proto(model)  # type: ignore[arg-type]


def find_external_data_directory(model: onnx_ir.Model) -> Path | None:
    import onnx_ir

    tensors = (value.const_value for graph in model.graphs() for value in graph.initializers.values())
    return next((tensor.base_dir for tensor in tensors if isinstance(tensor, onnx_ir.ExternalTensor)), None)


def load_ir_model(model: onnx_ir.Model) -> _core.Model:
    """External data is resolved against the `base_dir` of the model's tensors."""
    import onnx_ir

    directory = find_external_data_directory(model)
    return load_proto(onnx_ir.to_proto(model), "" if directory is None else os.path.join(directory, "model.onnx"))


def unwrap_edge_operators(program: ExportedProgram) -> ExportedProgram:
    """Modifies `program`, a shallow copy. `torch.export.save` drops the argument names of ExecuTorch's operators."""
    if program.dialect != "EDGE":
        return program
    import copy

    from torch._export.verifier import Verifier

    program._graph_module = copy.deepcopy(program.graph_module)
    for module in program.graph_module.modules():
        for node in module.graph.nodes if hasattr(module, "graph") else ():
            if type(node.target).__name__ in ("EdgeOpOverload", "BackendOpOverload"):
                node.target = node.target._op
    program._verifiers = [Verifier]
    return program


def load_exported_program(program: ExportedProgram) -> _core.Model:
    import io

    import torch

    archive = io.BytesIO()
    torch.export.save(unwrap_edge_operators(_weights.copy_program_without_weights(program)), archive)
    return _core.Model.from_bytes(archive.getvalue())


def load_proto(model: onnx.ModelProto, path: str = "") -> _core.Model:
    data = serialize_proto(model)
    if data is None:
        raise FileError("the model exceeds protobuf's limit of 2 GB; save it with external data and give its path")
    return _core.Model.from_bytes(data, path)


def rewrite_proto(model: onnx.ModelProto, rewrite: Callable[[_core.Model], onnx.ModelProto]) -> onnx.ModelProto:
    """Applies `rewrite` to `model`, without serializing large weights."""
    data = None if _weights.has_large_weights(model) else serialize_proto(model)
    if data is not None:
        return rewrite(_core.Model.from_bytes(data))
    result = rewrite(load_proto(_weights.copy_proto_without_weights(model)))
    _weights.restore_weights(result, model)
    return result


class Rewritten:
    """A rewritten ONNX model. It references the weights of the source model, and `save` streams them."""

    def __init__(self, native: _core.Rewritten) -> None:
        self._native = native

    @property
    def node_counts(self) -> tuple[int, int]:
        """Before and after the rewrite. They include subgraphs and functions, but not Constant nodes."""
        return self._native.node_counts()

    @property
    def checks(self) -> list[str]:
        """The conditions that the model checks when it runs."""
        return self._native.checks()

    def to_bytes(self) -> bytes:
        return self._native.to_bytes()

    def to_proto(self) -> onnx.ModelProto:
        """External data is not loaded."""
        import onnx

        return onnx.ModelProto.FromString(self.to_bytes())

    def save(self, path: Path) -> None:
        """Writes the file atomically, and copies the external data that it cannot reach from `path`."""
        self._native.save(os.fsdecode(path))
