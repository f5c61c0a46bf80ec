"""The shape of every tensor of a model as a formula in its input sizes, and the sizes that the model accepts."""

from symshape._analysis import Analysis, infer, load_planned_memory, operators
from symshape._contract import Contract
from symshape._core import (
    AcceptedSizes,
    Check,
    Compatibility,
    Cost,
    Decoder,
    Dim,
    Guard,
    Memory,
    Note,
    Rules,
    Suggestion,
    Symbol,
    Tally,
    Type,
    ValueRange,
    __version__,
)
from symshape._drop_ins import SymbolicShapeInference, infer_shapes, infer_shapes_path
from symshape._errors import Error, FileError, RejectedError, UsageError
from symshape._gates import covers, diff
from symshape._models import Rewritten
from symshape._onnxruntime_tools import SymbolicShapeInferenceHelper, patch_onnxruntime
from symshape._session import CheckedSession
from symshape._simplify import simplify
from symshape._unfreeze import Unfrozen, unfreeze

TYPE_CHECKING = False
if TYPE_CHECKING:
    from symshape import shapes
    from symshape._rules import Contents, rule
else:

    def __getattr__(name: str) -> object:
        """Imports lazily the names whose dependencies are slow to import or optional."""
        import importlib

        if name in ("executorch", "passes", "shapes"):
            return importlib.import_module(f"symshape.{name}")
        if name in ("Contents", "rule"):
            return getattr(importlib.import_module("symshape._rules"), name)
        raise AttributeError(f"module 'symshape' has no attribute {name!r}")


__all__ = [
    "AcceptedSizes",
    "Analysis",
    "Check",
    "CheckedSession",
    "Compatibility",
    "Contents",
    "Contract",
    "Cost",
    "Decoder",
    "Dim",
    "Error",
    "FileError",
    "Guard",
    "Memory",
    "Note",
    "RejectedError",
    "Rewritten",
    "Rules",
    "Suggestion",
    "Symbol",
    "SymbolicShapeInference",
    "SymbolicShapeInferenceHelper",
    "Tally",
    "Type",
    "Unfrozen",
    "UsageError",
    "ValueRange",
    "__version__",
    "covers",
    "diff",
    "infer",
    "infer_shapes",
    "infer_shapes_path",
    "load_planned_memory",
    "operators",
    "patch_onnxruntime",
    "rule",
    "shapes",
    "simplify",
    "unfreeze",
]
