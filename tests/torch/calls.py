"""Records calls of ATen operators from PyTorch's OpInfo samples, and adapts them to related operators."""

import contextlib
import itertools
import re
import warnings
from collections import defaultdict
from dataclasses import dataclass

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

SAMPLES_PER_OPINFO = 48
MAX_TENSOR_ELEMENTS = 20_000
DTYPES = (torch.float32, torch.int64)
CALLS_PER_OVERLOAD = 16
ADAPTED_CALLS_PER_OVERLOAD = 4


def get_operator_name(operator):
    return operator._schema.name.removeprefix("aten::")


def get_out_argument_names(operator):
    """The arguments that take the results, in an overload with `out=`."""
    return [argument.name for argument in operator._schema.arguments if argument.is_out]


@dataclass
class Call:
    operator: torch._ops.OpOverload
    #: By their names in the schema. Those left at their defaults are absent.
    arguments: dict

    def tensors(self):
        return [leaf for leaf in pytree.tree_leaves(self.arguments) if isinstance(leaf, torch.Tensor)]

    def with_tensors(self, tensors):
        remaining = iter(tensors)
        return Call(self.operator, pytree.tree_map_only(torch.Tensor, lambda _: next(remaining), self.arguments))

    def get_size_argument_names(self):
        """The names of the integers, and lists of them, that a program may compute from sizes."""
        kinds = "SymInt|Scalar" if get_operator_name(self.operator) == "arange" else "SymInt"
        names = re.findall(rf"\b(?:{kinds})[]?[\d]* (\w+)", str(self.operator._schema))
        return [name for name in names if all(type(n) is int for n in pytree.tree_leaves(self.arguments.get(name)))]

    def integers(self):
        return pytree.tree_leaves([self.arguments[name] for name in self.get_size_argument_names()])

    def with_integers(self, integers):
        remaining = iter(integers)
        sizes = {name: self.arguments[name] for name in self.get_size_argument_names()}
        return Call(self.operator, self.arguments | pytree.tree_map(lambda _: next(remaining), sizes))

    def __str__(self):
        shown = pytree.tree_map_only(torch.Tensor, lambda t: f"{str(t.dtype)[6:]}{list(t.shape)}", self.arguments)
        return f"{self.operator}({', '.join(f'{name}={value}' for name, value in shown.items())})"


def is_small_dense_tensor(tensor):
    return tensor.layout == torch.strided and not tensor.is_quantized and tensor.numel() <= MAX_TENSOR_ELEMENTS


class CallRecorder(TorchDispatchMode):
    """Sees composite operators, as `torch.export` does, and then what they decompose into."""

    def __init__(self):
        super().__init__()
        self.calls = defaultdict(dict)

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        names = (argument.name for argument in operator._schema.arguments)
        call = Call(operator, {**dict(zip(names, args, strict=False)), **kwargs})
        if not get_out_argument_names(operator) and all(map(is_small_dense_tensor, call.tensors())):
            seen = self.calls[operator]
            if (key := str(call)) not in seen:
                seen[key] = call.with_tensors([tensor.clone() for tensor in call.tensors()])
        if torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), "CompositeImplicitAutograd"):
            with self:
                return operator._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        return operator(*args, **kwargs)


def run_opinfo(info, dtype, recorder):
    for sample in itertools.islice(info.sample_inputs("cpu", dtype), SAMPLES_PER_OPINFO):
        # A sample that an in-place variant rejects is still recorded, and the rule must reject it too.
        with contextlib.suppress(Exception), recorder:
            info.op(sample.input, *sample.args, **sample.kwargs)
            if info.inplace_variant:
                info.inplace_variant(sample.input.clone(), *sample.args, **sample.kwargs)


def subsample(calls, max_count):
    return calls[:: -(-len(calls) // max_count)] if calls else []


def collect_calls(run_extra_samples):
    """Calls by the name of their operator, from the OpInfos and from `run_extra_samples`."""
    from torch.testing._internal.common_methods_invocations import op_db

    torch.manual_seed(0)
    recorder = CallRecorder()
    with warnings.catch_warnings(action="ignore"):
        with recorder:
            run_extra_samples()
        with torch.inference_mode():
            with recorder:
                run_extra_samples()
            for info, dtype in itertools.product(op_db, DTYPES):
                if info.supports_dtype(dtype, "cpu"):
                    run_opinfo(info, dtype, recorder)
    by_name = defaultdict(list)
    for operator, calls in recorder.calls.items():
        by_name[get_operator_name(operator)] += subsample(list(calls.values()), CALLS_PER_OVERLOAD)
    return by_name


def list_overloads(name):
    """The overloads that an exported program can contain, which excludes those of TorchScript and of named tensors."""
    packet = getattr(torch.ops.aten, name)
    operators = (getattr(packet, overload) for overload in packet.overloads())
    return [
        operator
        for operator in operators
        if torch._C._dispatch_has_kernel(operator.name())
        and not re.search(r"\bstr[]?[\d]* (\w*dim\w*|names)\b", str(operator._schema))
    ]


def convert_argument(value, argument):
    expects_tensor = str(argument.type) in ("Tensor", "Optional[Tensor]")
    if torch.is_tensor(value) and "Tensor" not in str(argument.type):
        return value.flatten()[0].item() if value.numel() else 1
    return torch.tensor(value) if expects_tensor and isinstance(value, int | float) else value


def adapt_call(call, operator):
    """Passes the arguments of `call` to `operator`, without its `out=` tensors."""
    known = {"self": call.arguments.get("input"), "input": call.arguments.get("self"), "generator": None}
    known |= call.arguments
    input_arguments = [a for a in operator._schema.arguments if not a.is_out]
    if any(a.name not in known and not a.has_default_value() for a in input_arguments):
        return None
    return Call(operator, {a.name: convert_argument(known[a.name], a) for a in input_arguments if a.name in known})


def add_out_tensors(call, kinds):
    """For an overload with `out=`: a tensor of each dtype and shape to take the results."""
    tensors = (torch.empty(shape, dtype=getattr(torch, dtype)) for dtype, shape in kinds)
    return Call(call.operator, call.arguments | dict(zip(get_out_argument_names(call.operator), tensors, strict=False)))


def adapt_calls(source_calls, operator):
    """Calls of `operator` adapted from `source_calls`. Many of them fail in PyTorch."""
    calls = [call for source_call in source_calls if (call := adapt_call(source_call, operator))]
    if not get_out_argument_names(operator):
        return calls
    first_dtypes = ("float64", "float32", "int64", "bool", "complex64")
    other_dtypes = ("int64", "int32", "float32")
    return [
        add_out_tensors(call, [(first, [0]), *[(rest, [0])] * 4])
        for call in subsample(calls, ADAPTED_CALLS_PER_OVERLOAD)
        for first in first_dtypes
        for rest in other_dtypes[: 1 if len(operator._schema.returns) == 1 else None]
    ]
