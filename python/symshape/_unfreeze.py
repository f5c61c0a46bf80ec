from __future__ import annotations

from collections.abc import Iterable

from symshape import _core, _declarations, _models
from symshape._analysis import load_rules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from symshape._analysis import AnyRules
    from symshape._declarations import Declared


class Unfrozen(_models.Rewritten):
    """A model whose fixed axes were made dynamic.

    Attributes:
        summary: What `symshape infer` prints for it.
        changes: Each constant that was replaced for an axis other than the batch, and each change of the interface.
        kept: Each constant that may hold a traced size, but was not changed.
    """

    def __init__(self, native: _core.Unfrozen) -> None:
        super().__init__(native.model)
        self.summary: str = native.summary
        self.changes: list[str] = native.changes
        self.kept: list[str] = native.kept


def unfreeze(
    model: _models.AnyModel, *, inputs: Declared = None, rules: AnyRules | Iterable[AnyRules] | None = None
) -> Unfrozen:
    """Makes fixed input axes of an ONNX model dynamic. Raises RejectedError at a node that does not allow it.

    Args:
        inputs: `{"x": ["batch", 3, "height", "width"]}` names the axes to open. The default is axis 0 of every input.
        rules: Rules for custom operators: files, or functions decorated with `rule`.
    """
    return Unfrozen(
        _core.unfreeze(_models.load_model(model), _declarations.normalize_inputs(inputs), load_rules(rules))
    )
