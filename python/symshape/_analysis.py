from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property

from symshape import _core, _declarations, _models
from symshape._contract import Contract, describe_call
from symshape._models import Rewritten

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    import numpy as np
    import onnx

    from symshape._declarations import DataDims, Declared
    from symshape._dynamic_shapes import DynamicShapes

    type Shape = tuple[int | _core.Dim | None, ...]
    type AnyRules = _models.Path | _core.Rules | Callable[..., object]


def load_rules(rules: AnyRules | Iterable[AnyRules] | None) -> list[_core.Rules]:
    if isinstance(rules, str | os.PathLike):
        return [_core.Rules.open(rules)]
    if isinstance(rules, _core.Rules):
        return [rules]
    if callable(rules):
        from symshape._rules import generate_source

        return [_core.Rules.from_source(generate_source(rules), f"<{rules.__name__}>")]
    return [loaded for each in rules or () for loaded in load_rules(each)]


def operators(pattern: str = "", *, rules: AnyRules | Iterable[AnyRules] = ()) -> list[str]:
    """The operators that have a rule. `pattern` is any part of a name, or with `*` and `?` the whole of it."""
    return _core.operator_names(pattern, load_rules(rules))


def load_planned_memory(path: _models.Path) -> dict[str, list[int]]:
    """For each method of a `.pte`, the size in bytes of each buffer that ExecuTorch allocates for it."""
    return _core.load_planned_memory(os.fsdecode(path))


class Analysis(Mapping[str, _core.Type]):
    """The result of inference: a mapping from each tensor's name to its type, and the conditions on the inputs.

    It is immutable and thread-safe.
    """

    def __init__(
        self,
        model: _models.AnyModel | _core.Model,
        *,
        inputs: Declared = None,
        dims: Declared = None,
        values: Declared = None,
        assume: Iterable[str] | str | None = None,
        rules: AnyRules | Iterable[AnyRules] | None = None,
        rank_only: bool = False,
        dynamic_shapes: DynamicShapes | None = None,
        program: str = "",
    ) -> None:
        """Infers the shapes of a model, given as a path, bytes, an `onnx.ModelProto` or an `onnx_ir.Model`.

        Args:
            inputs: `{"x": ["batch", 3, 720, 1280]}` names or fixes dims. A list of shapes enumerates them.
            dims: `{"batch": 1, "seq": "1..512", "height": range(32, 961, 32), "size": [64, 128]}`.
            values: `{"sr": 16000}`, the contents of small inputs.
            assume: Any other conditions, such as `"past + seq <= 4096"`.
            rules: Rules for custom operators: files, or functions decorated with `rule`.
            rank_only: Claim dtypes and ranks only, and assume nothing.
            dynamic_shapes: As given to `torch.export.export`. Dims take the names of its `Dim`s.
            program: The program to read from a `.pt2` package of several.
        """
        self._model = model if isinstance(model, _core.Model) else _models.load_model(model, program)
        self._dims = _declarations.normalize_dims(dims)
        self._options: dict[str, Any] = {
            "inputs": _declarations.normalize_inputs(inputs),
            "values": _declarations.normalize_values(values),
            "assume": _declarations.as_list(assume),
            "rules": load_rules(rules),
            "rank_only": rank_only,
        }
        if dynamic_shapes is not None:
            self._options["inputs"] += self._name_dims(model, dynamic_shapes)
        self._native = _core.Analysis(self._model, dims=self._dims, **self._options)
        for message in self._native.warnings():
            import warnings

            warnings.warn(message, stacklevel=2)

    def _name_dims(self, model: object, dynamic_shapes: DynamicShapes) -> list[_declarations.Entry]:
        """An input that `inputs` declares keeps that declaration."""
        from symshape._dynamic_shapes import read_dim_names

        names = read_dim_names(model, dynamic_shapes, Analysis(self._model, rules=self._options["rules"]).inputs)
        for entry in self._options["inputs"]:
            names.pop(entry.partition("=")[0].strip() if isinstance(entry, str) else entry[0], None)
        return _declarations.normalize_inputs(names)

    def __getitem__(self, tensor: str) -> _core.Type:
        if not isinstance(tensor, str) or not self._native.has(tensor):
            raise KeyError(tensor)
        return self._native.type(tensor)

    def __iter__(self) -> Iterator[str]:
        return iter(self._native.tensors())

    def __len__(self) -> int:
        return len(self._native.tensors())

    def __repr__(self) -> str:
        return self.summary().rstrip()

    def _repr_html_(self) -> str:
        import html

        return f"<pre>{html.escape(repr(self))}</pre>"

    def shape(self, tensor: str) -> Shape | None:
        """None where the rank is not known."""
        return self._native.type(tensor).shape

    @property
    def inputs(self) -> dict[str, _core.Type]:
        return {name: self[name] for name in self._native.inputs()}

    @property
    def outputs(self) -> dict[str, _core.Type]:
        return {name: self[name] for name in self._native.outputs()}

    @property
    def symbols(self) -> dict[str, _core.Symbol]:
        return {symbol.name: symbol for symbol in self._native.symbols()}

    @property
    def guards(self) -> list[_core.Guard]:
        """The conditions on the inputs. Each may rely on those before it."""
        return self._native.guards()

    @property
    def accepts(self) -> dict[str, _core.AcceptedSizes]:
        """The guards solved for each symbol of the inputs. Guards on several symbols may exclude more sizes."""
        return self._native.accepted()

    @property
    def value_ranges(self) -> dict[str, _core.ValueRange]:
        """The bounds on the elements of integer inputs such as token ids, by input name."""
        return {value_range.input: value_range for value_range in self._native.value_ranges()}

    @property
    def unchecked(self) -> list[_core.Note]:
        """The possible failures that no guard or value range describes. If there are none, those are sufficient."""
        return self._native.unchecked()

    @property
    def trusted(self) -> list[_core.Note]:
        """The facts that inference relied on without verifying them."""
        return self._native.trusted()

    @property
    def nonportable(self) -> list[_core.Note]:
        """Where the ONNX specification gives another shape or verdict than ONNX Runtime for an accepted input."""
        return self._native.nonportable()

    @property
    def contradictions(self) -> list[_core.Note]:
        """The types stored in the model that contradict the inferred ones."""
        return self._native.contradictions()

    @property
    def losses(self) -> list[_core.Note]:
        """The nodes at which shape information was lost, and why."""
        return self._native.losses()

    @property
    def tally(self) -> _core.Tally:
        return self._native.tally()

    def summary(self, all: bool = False) -> str:
        """What `symshape infer` prints."""
        return self._native.summary(all)

    def to_json(self) -> str:
        """What `symshape infer --json` prints."""
        return self._native.json()

    @cached_property
    def _content_inputs(self) -> list[str]:
        return self._native.contract("forward").get_content_inputs("")

    def check(self, inputs: Mapping[str, Any] | None = None, /, **named: Any) -> _core.Check:
        """The exact verdict on a call. Each input is an array, a shape, or an int for a scalar."""
        return _core.check(self._native, describe_call(inputs, named, self._content_inputs))

    def evaluate(self, sizes: Mapping[str, int] | None = None, /, **named: int) -> dict[str, Shape | None]:
        """Every tensor's shape with the given symbols fixed. Raises RejectedError if the model cannot run at those."""
        dims = [*self._dims, *_declarations.normalize_dims({**(sizes or {}), **named})]
        fixed = _core.Analysis(self._model, dims=dims, **self._options)
        return {name: fixed.type(name).shape for name in fixed.tensors()}

    def contract(self, method: str = "forward") -> Contract:
        """The guards and the outputs' shapes, for an app to check without the engine."""
        return Contract(self._native.contract(method))

    def embed_contract(self, method: str = "forward") -> Rewritten:
        """The model with its contract in its metadata."""
        return Rewritten(self._native.embed_contract(method))

    def explain(self, tensor: str | None = None) -> str:
        """Where a tensor's dims come from, or with no tensor each guard, as short chains of nodes."""
        return self._native.explain_guards() if tensor is None else self._native.explain(tensor)

    def memory(self, budget: float | str | None = None, *, data_dims: DataDims = None) -> _core.Memory:
        """With a budget such as `"512MiB"`, finds the largest value of the only symbolic dim whose total fits.

        `data_dims` bounds sizes that depend on data, as in `{"u0": "0..100"}`.
        """
        limit = None if budget is None else _core.parse_bytes(str(budget))
        return self._native.memory(limit, _declarations.format_data_dims(data_dims))

    def cost(self, *, data_dims: DataDims = None) -> _core.Cost:
        """The parameters and multiply-accumulates, in total and by operator."""
        return self._native.cost(_declarations.format_data_dims(data_dims))

    def decoder(self) -> _core.Decoder | None:
        """The caches and the context limit, if the model is a decoder with a cache."""
        return self.contract().decoder()

    def sample_inputs(
        self, sizes: Mapping[str, int] | None = None, /, *, seed: int = 0, **named: int
    ) -> dict[str, np.ndarray]:
        """Valid arrays for every input. `seed` chooses the contents, and a small size for each dim not given."""
        from symshape._samples import make_arrays

        call = _core.sample_call(self._native.contract("forward"), "", {**(sizes or {}), **named}, seed)
        return make_arrays(call, seed, self._native.declared_floats())

    def report(self, *, title: str = "model") -> str:
        """The text of an interactive HTML page that needs no other file."""
        return self._native.report(title)

    def guard(self) -> Rewritten:
        """The model with nodes that check its inputs before it does any work."""
        return Rewritten(self._native.guard())

    def simplify(self) -> Rewritten:
        """The model without redundant shape arithmetic, no-ops, duplicates and dead code."""
        return Rewritten(self._native.simplify())

    def freeze(self) -> Rewritten:
        """The model specialised to the declared sizes and values, and simplified."""
        return Rewritten(self._native.freeze())

    def annotate(self) -> Rewritten:
        """The model with every inferred shape stored in it."""
        return Rewritten(self._native.annotate())

    def to_bytes(self) -> bytes:
        return self.annotate().to_bytes()

    def to_proto(self) -> onnx.ModelProto:
        return self.annotate().to_proto()

    def save(self, path: _models.Path) -> None:
        self.annotate().save(path)


infer = Analysis
