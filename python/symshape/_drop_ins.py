"""Drop-in replacements for the shape inference functions of ONNX and ONNX Runtime."""

from __future__ import annotations

import os
import warnings

from symshape import _core, _models, _weights
from symshape._analysis import Analysis
from symshape._errors import Error, RejectedError

TYPE_CHECKING = False
if TYPE_CHECKING:
    import onnx


def analyse_model(model: _core.Model, strict_mode: bool) -> Analysis:
    """As in ONNX, `strict_mode` raises if a stored type is incorrect."""
    analysis = Analysis(model)
    if strict_mode and (contradictions := analysis.contradictions):
        raise RejectedError(contradictions[0].reason, contradictions[0].node)
    return analysis


def handle_inference_error(error: Error, strict_mode: bool) -> None:
    """As in ONNX, an invalid graph raises only in `strict_mode`, and warns otherwise."""
    if strict_mode or not (isinstance(error, RejectedError) or error.node):
        raise error
    warnings.warn(f"no shapes were inferred: {error}", stacklevel=3)


def _check_types(model: onnx.ModelProto) -> None:
    """Runs ONNX's own check of the type constraints, which raises its `InferenceError`."""
    import onnx

    onnx.shape_inference.infer_shapes(_weights.copy_proto_without_weights(model), check_type=True)


def _annotate_model(model: onnx.ModelProto | bytes, strict_mode: bool) -> onnx.ModelProto:
    if isinstance(model, bytes):
        return analyse_model(_core.Model.from_bytes(model), strict_mode).to_proto()
    return _models.rewrite_proto(model, lambda loaded: analyse_model(loaded, strict_mode).to_proto())


def infer_shapes(
    model: onnx.ModelProto | bytes, check_type: bool = False, strict_mode: bool = False, data_prop: bool = False
) -> onnx.ModelProto:
    """Like `onnx.shape_inference.infer_shapes`. Values are always propagated."""
    import onnx

    if not isinstance(model, onnx.ModelProto | bytes):
        raise TypeError(f"infer_shapes takes a ModelProto or bytes, not {type(model).__name__}; see infer_shapes_path")
    try:
        result = _annotate_model(model, strict_mode)
    except Error as error:
        handle_inference_error(error, strict_mode)
        result = onnx.ModelProto.FromString(model if isinstance(model, bytes) else model.SerializeToString())
    if check_type:
        _check_types(result)
    return result


def infer_shapes_path(
    model_path: _models.Path,
    output_path: _models.Path = "",
    check_type: bool = False,
    strict_mode: bool = False,
    data_prop: bool = False,
) -> None:
    """Like `onnx.shape_inference.infer_shapes_path`. With no `output_path` the file is replaced."""
    source = os.fsdecode(model_path)
    target = os.fsdecode(output_path) or source
    model = _core.Model.open(source)
    try:
        analysis = analyse_model(model, strict_mode)
    except Error as error:
        handle_inference_error(error, strict_mode)
        analysis = None
    if check_type:
        import onnx

        _check_types(onnx.load(source, "protobuf", False) if analysis is None else analysis.to_proto())
    (model if analysis is None else analysis).save(target)


class SymbolicShapeInference:
    """Like the class of that name in `onnxruntime.tools.symbolic_shape_infer`."""

    @staticmethod
    def infer_shapes(
        in_mp: onnx.ModelProto,
        int_max: int = 2**31 - 1,
        auto_merge: bool = False,
        guess_output_rank: bool = False,
        verbose: int = 0,
    ) -> onnx.ModelProto:
        """The options have no effect, because nothing is guessed. Raises RejectedError if no input can run."""
        return _annotate_model(in_mp, strict_mode=False)
