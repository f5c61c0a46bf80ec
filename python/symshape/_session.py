from __future__ import annotations

from collections.abc import Mapping

from symshape import _core
from symshape._analysis import Analysis
from symshape._contract import Contract, describe_array
from symshape._errors import RejectedError, UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class CheckedSession:
    """An `onnxruntime.InferenceSession` that checks each call first, and raises RejectedError for an invalid one.

    A call with the verdict "not analysed" is forwarded. All other attributes are delegated to the session unchecked.
    """

    def __init__(self, session: Any, contract: Analysis | Contract | None = None) -> None:
        """With no `contract`, the session's model is analysed."""
        if contract is None:
            model = getattr(session, "_model_path", None) or getattr(session, "_model_bytes", None)
            if model is None:
                raise UsageError("the session does not hold its model; give an Analysis or a Contract")
            contract = Analysis(model)
        self.session = session
        self.contract = contract.contract() if isinstance(contract, Analysis) else contract
        self._content_inputs = frozenset(self.contract._native.get_content_inputs(""))
        self._is_tensor = {each.name: each.type.startswith("tensor") for each in session.get_inputs()}

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "session"), name)

    def run(self, output_names: Any, input_feed: Mapping[str, Any], run_options: Any = None) -> Any:
        self._validate_feed(input_feed)
        return self.session.run(output_names, input_feed, run_options)

    def run_with_ort_values(self, output_names: Any, input_dict_ort_values: Any, run_options: Any = None) -> Any:
        self._validate_feed(input_dict_ort_values)
        return self.session.run_with_ort_values(output_names, input_dict_ort_values, run_options)

    def run_async(self, output_names: Any, input_feed: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:
        self._validate_feed(input_feed)
        return self.session.run_async(output_names, input_feed, *args, **kwargs)

    def _describe_argument(self, name: str, argument: Any) -> _core.Argument:
        if not self._is_tensor[name]:
            return name, (), "", []
        if hasattr(argument, "dtype"):
            return describe_array(name, argument, self._content_inputs)
        if hasattr(argument, "is_tensor"):  # An OrtValue, whose contents may be on another device.
            if name in self._content_inputs:
                return describe_array(name, argument.numpy(), self._content_inputs)
            is_small = argument.tensor_size_in_bytes() <= 1024 and argument.data_type().startswith(
                ("tensor(int", "tensor(bool")
            )
            return describe_array(name, argument.numpy(), ()) if is_small else (name, argument.shape(), "", [])
        import numpy

        # The runtime converts a list to the dtype that the model expects.
        _, shape, _, values = describe_array(name, numpy.asarray(argument), self._content_inputs)
        return name, shape, "", values

    def _validate_feed(self, feed: Mapping[str, Any]) -> None:
        # A contract does not cover a call that overrides the default value of an input.
        if not feed.keys() <= self._is_tensor.keys():
            return
        check = self.contract._native.check(
            [self._describe_argument(name, argument) for name, argument in feed.items()], ""
        )
        if not check and check.verdict != "not analysed":
            raise RejectedError(check.message, check.node)
