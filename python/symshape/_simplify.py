from __future__ import annotations

from symshape import _models
from symshape._analysis import Analysis

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    import onnx

    from symshape._analysis import AnyRules
    from symshape._declarations import Declared


def simplify(
    model: onnx.ModelProto,
    *,
    inputs: Declared = None,
    dims: Declared = None,
    values: Declared = None,
    assume: Iterable[str] | str | None = None,
    rules: AnyRules | Iterable[AnyRules] | None = None,
) -> onnx.ModelProto:
    """A copy of `model` without redundant shape arithmetic. The declarations are those of `infer`."""
    if not _models.is_instance(model, "onnx", "ModelProto"):
        raise TypeError(f"simplify takes a ModelProto, not {type(model).__name__}; use infer(model).simplify()")
    return _models.rewrite_proto(
        model,
        lambda data: (
            Analysis(data, inputs=inputs, dims=dims, values=values, assume=assume, rules=rules).simplify().to_proto()
        ),
    )
