from __future__ import annotations

import math
import os
import warnings
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import cache

from symshape import _core
from symshape._declarations import as_list

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    import numpy as np

    from symshape._models import Path

# The engine tracks the elements of inputs up to this size.
_MAX_VALUES = 128


@cache
def _format_dtype(dtype: object) -> str:
    """Cached, because NumPy takes microseconds to format a dtype."""
    return str(dtype).removeprefix("torch.").replace("_", "")


def _read_contents(array: Any, dtype: str, is_needed: bool) -> list[int]:
    """Empty if the elements are not needed, not available, or not whole numbers."""
    is_integer = dtype.startswith(("int", "uint", "bool"))
    if not (is_needed or (is_integer and math.prod(array.shape) <= _MAX_VALUES)):
        return []
    if not hasattr(array, "tolist") or getattr(array, "is_meta", False):
        return []
    elements: list[Any] = array.reshape(-1).tolist()
    if dtype.startswith(("int", "uint")):
        return elements
    if is_integer or (dtype.startswith("float") and all(x.is_integer() and abs(x) < 2**53 for x in elements)):
        return [int(element) for element in elements]
    return []


def describe_array(name: str, array: Any, content_inputs: Container[str]) -> _core.Argument:
    """`content_inputs` names the inputs whose elements the contract reads."""
    dtype = _format_dtype(array.dtype)
    return name, tuple(array.shape), dtype, _read_contents(array, dtype, name in content_inputs)


def _describe_argument(name: str, argument: Any, content_inputs: Container[str]) -> _core.Argument:
    if hasattr(argument, "dtype"):
        return describe_array(name, argument, content_inputs)
    if isinstance(argument, int):
        return name, (), "", [int(argument)]
    if isinstance(argument, Sequence) and all(hasattr(size, "__index__") for size in argument):
        return name, argument, "", []
    raise TypeError(f"{name}: expected an array, a shape of integers, or an int for a scalar, not {argument!r:.80}")


def describe_call(
    inputs: Mapping[str, Any] | None, named: Mapping[str, Any], content_inputs: Container[str]
) -> list[_core.Argument]:
    if inputs is not None and not isinstance(inputs, Mapping):
        raise TypeError("give each input by its name, as in check(image=(1, 3, 224, 224))")
    arguments = {**(inputs or {}), **named}
    return [_describe_argument(name, argument, content_inputs) for name, argument in arguments.items()]


def _warn_and_return(text: str, notes: list[str]) -> str:
    for note in notes:
        warnings.warn(note, stacklevel=3)
    return text


class Contract:
    """The inputs that a model accepts and the resulting output shapes, for one or several methods.

    The exports to other formats warn about what they cannot express.
    """

    def __init__(self, native: _core.Contract) -> None:
        self._native = native

    @classmethod
    def load(cls, path: Path) -> Contract:
        """Loads a contract file or a `.pte`, or a model's embedded contract. Infers one if the model has none."""
        return cls(_core.Contract.load(os.fsdecode(path)))

    @classmethod
    def from_json(cls, json: str) -> Contract:
        return cls(_core.Contract.parse(json))

    @classmethod
    def join(cls, contracts: Iterable[Contract]) -> Contract:
        """One contract with the methods of all."""
        return cls(_core.Contract.join([contract._native for contract in contracts]))

    def __repr__(self) -> str:
        return self.to_json()

    @property
    def methods(self) -> tuple[str, ...]:
        return self._native.methods()

    def check(self, inputs: Mapping[str, Any] | None = None, method: str = "", /, **named: Any) -> _core.Check:
        """Each input is an array, a shape, or an int for a scalar."""
        return self._native.check(describe_call(inputs, named, self._native.get_content_inputs(method)), method)

    def decoder(self, method: str = "") -> _core.Decoder | None:
        """The caches and the context limit, if the method is a decoder with a cache."""
        return _core.find_decoder(self._native, method)

    def sample_inputs(
        self, sizes: Mapping[str, int] | None = None, method: str = "", /, *, seed: int = 0, **named: int
    ) -> dict[str, np.ndarray]:
        """Valid arrays for every input. `seed` chooses the contents, and a small size for each dim not given."""
        from symshape._samples import make_arrays

        return make_arrays(_core.sample_call(self._native, method, {**(sizes or {}), **named}, seed), seed)

    def to_json(self) -> str:
        return self._native.json()

    def to_executorch(self, constraints: Iterable[str] = ("inputs",), embed: bool = False) -> str:
        """The `get_model_schema` JSON. `constraints` are `inputs`, `all`, `none`, or axes such as `x.3=y.1`."""
        return _warn_and_return(*self._native.executorch(as_list(constraints), embed))

    def to_tensorrt(self, optimum: Mapping[str, Sequence[int]] | None = None, method: str = "") -> str:
        """The shape flags of `trtexec`."""
        return _warn_and_return(*self._native.tensorrt(method, dict(optimum or {})))

    def to_triton(self, method: str = "") -> str:
        """The `config.pbtxt` of Triton's ONNX Runtime backend."""
        return _warn_and_return(*self._native.triton(method))

    def to_openvino(self, method: str = "") -> dict[str, str]:
        """The argument of OpenVINO's `Model.reshape`, with bounds that include every valid call."""
        import json

        bounds: dict[str, str] = json.loads(_warn_and_return(*self._native.openvino(method)))
        return bounds

    def to_torch(self, method: str = "") -> str:
        """Python source that defines `dynamic_shapes` for `torch.export`."""
        return _warn_and_return(*self._native.torch(method))
