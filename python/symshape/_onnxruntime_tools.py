"""Makes ONNX Runtime's quantizer and transformers optimizer use symshape's inference."""

from __future__ import annotations

import importlib
import sys
import types
from collections.abc import Mapping

from symshape import _core, _models, _weights
from symshape._analysis import Analysis
from symshape._drop_ins import SymbolicShapeInference
from symshape._errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    import onnx

_INFERENCE_MODULE = "onnxruntime.tools.symbolic_shape_infer"
# The optimizer adds its directory to `sys.path`, so each of its modules can be imported under two names.
_OPTIMIZER_PREFIXES = ("onnxruntime.transformers.", "")


class SymbolicShapeInferenceHelper(SymbolicShapeInference):
    """Replaces the class of that name in `onnxruntime.transformers.shape_infer_helper`."""

    def __init__(
        self,
        model: onnx.ModelProto,
        verbose: int = 0,
        int_max: int = 2**31 - 1,
        auto_merge: bool = True,
        guess_output_rank: bool = False,
    ) -> None:
        self.model_ = model
        # The optimizer reads this attribute directly.
        self.known_vi_: dict[str, onnx.ValueInfoProto] = {}
        self._analysis: Analysis | None = None
        self._axis_sizes: dict[str, int] = {}
        self._has_all_ranks = False

    def infer(self, dynamic_axis_mapping: Mapping[str, int], max_runs: int = 200) -> bool:
        """Returns whether the rank of every tensor is known. `get_edge_shape` applies `dynamic_axis_mapping`."""
        from onnx import helper

        self._axis_sizes = dict(dynamic_axis_mapping)
        if self._analysis is None:
            analysis = Analysis(_models.load_proto(_weights.copy_proto_without_weights(self.model_)))
            graph = analysis.to_proto().graph
            weights = [helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in graph.initializer]
            self.known_vi_ = {value.name: value for value in (*graph.output, *graph.value_info, *weights, *graph.input)}
            self._has_all_ranks = all(self._is_ranked(name) for node in graph.node for name in node.output if name)
            self._analysis = analysis
        return self._has_all_ranks

    def get_edge_shape(self, edge: str) -> list[int | str] | None:
        """Returns None if the rank of `edge` is unknown. Equal results imply equal shapes at the mapped sizes."""
        if self._analysis is None:
            raise UsageError(f"cannot get the shape of {edge!r} before infer() has been called")
        if edge not in self.known_vi_ or not self.known_vi_[edge].type.tensor_type.HasField("shape"):
            return None
        stored = self.known_vi_[edge].type.tensor_type.shape.dim
        formulas = dict(enumerate(self._analysis.shape(edge) or ())) if edge in self._analysis else {}
        # The optimizer compares shapes with ==, so each unknown dim needs a name of its own.
        return [self._resolve_dim(dim, formulas.get(axis), f"{edge}[{axis}]") for axis, dim in enumerate(stored)]

    def compare_shape(self, edge: str, edge_other: str) -> bool:
        """Raises UsageError if either rank is unknown."""
        shape, other_shape = self.get_edge_shape(edge), self.get_edge_shape(edge_other)
        if shape is None or other_shape is None:
            raise UsageError(f"the shape of {edge if shape is None else edge_other!r} is unknown")
        return shape == other_shape

    def _is_ranked(self, name: str) -> bool:
        if name not in self.known_vi_:
            return False
        value_type = self.known_vi_[name].type
        return value_type.WhichOneof("value") not in (None, "tensor_type") or value_type.tensor_type.HasField("shape")

    def _resolve_dim(
        self, stored: onnx.TensorShapeProto.Dimension, formula: _core.Dim | int | None, unknown_name: str
    ) -> int | str:
        if stored.HasField("dim_value"):
            return stored.dim_value
        if not stored.dim_param:
            return unknown_name
        if stored.dim_param in self._axis_sizes:
            return self._axis_sizes[stored.dim_param]
        if isinstance(formula, _core.Dim) and self._axis_sizes.keys() >= set(formula.symbols):
            return formula.evaluate({name: self._axis_sizes[name] for name in formula.symbols})
        return stored.dim_param


def patch_onnxruntime() -> None:
    """Makes `quant_pre_process` and the transformers optimizer use symshape for the rest of the process."""
    importlib.import_module("onnxruntime.transformers")
    try:
        module = importlib.import_module(_INFERENCE_MODULE)
    except ImportError:
        # The runtime's own module needs SymPy, which is an optional dependency.
        module = sys.modules[_INFERENCE_MODULE] = types.ModuleType(_INFERENCE_MODULE)
        vars(module)["SymbolicShapeInference"] = SymbolicShapeInference
    else:
        # Replacing the method, not the class, also reaches code that has already imported the class.
        module.SymbolicShapeInference.infer_shapes = staticmethod(SymbolicShapeInference.infer_shapes)

    for prefix in _OPTIMIZER_PREFIXES:
        helper_module = importlib.import_module(f"{prefix}shape_infer_helper")
        # Only this module binds the class at import time.
        packing_module = sys.modules.get(f"{prefix}convert_to_packing_mode")
        for each in filter(None, (helper_module, packing_module)):
            vars(each)["SymbolicShapeInferenceHelper"] = SymbolicShapeInferenceHelper
