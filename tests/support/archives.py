"""Writes `torch.export` archives directly, so that tests of the reader and the rules need no PyTorch."""

import json
import math
import zipfile
from dataclasses import dataclass, field

DTYPES = {
    "uint8": 1, "int8": 2, "int16": 3, "int32": 4, "int64": 5, "float16": 6, "float32": 7, "float64": 8,
    "complex64": 10, "complex128": 11, "bool": 12, "bfloat16": 13,
}  # fmt: skip
MEMORY_FORMATS = ["torch.contiguous_format", "torch.channels_last", "torch.channels_last_3d", "torch.preserve_format"]


class Tensor(str):
    """The name of a tensor, as an argument or a result."""


class Int(str):
    """The name of a symbolic int."""


class Bool(str):
    """The name of a symbolic bool."""


class Float(str):
    """The name of a symbolic float."""


class DType(str):
    pass


class MemoryFormat(str):
    pass


def encode_size(value):
    """An int, the name of a symbol, or a formula as sympy's `srepr` prints it."""
    if isinstance(value, int):
        return {"as_int": value}
    text = f"Symbol('{value}', positive=True, integer=True)" if value.isidentifier() else value
    return {"as_expr": {"expr_str": text, "hint": None}}


def encode_tensor_meta(dtype, shape):
    return {"dtype": DTYPES[dtype], "sizes": [encode_size(dim) for dim in shape]}


def encode_list_argument(items):
    if all(isinstance(item, Tensor) for item in items):
        return {"as_tensors": [{"name": item} for item in items]}
    if any(isinstance(item, Tensor) or item is None for item in items):
        return {"as_optional_tensors": [encode_argument(item) for item in items]}
    if any(isinstance(item, Int) for item in items):
        return {"as_sym_ints": [{"as_name" if isinstance(item, Int) else "as_int": item} for item in items]}
    return {f"as_{type(items[0]).__name__}s": list(items)}


def encode_argument(value):
    match value:
        case None:
            return {"as_none": True}
        case Tensor():
            return {"as_tensor": {"name": value}}
        case Int() | Bool() | Float():
            return {f"as_sym_{type(value).__name__.lower()}": {"as_name": value}}
        case DType():
            return {"as_scalar_type": DTYPES[value]}
        case MemoryFormat():
            return {"as_memory_format": MEMORY_FORMATS.index(value) + 1}
        case Graph():
            return {"as_graph": {"name": "body", "graph": value.to_json()}}
        case list() | tuple():
            return encode_list_argument(value)
        case str():
            return {"as_string": value}
        case complex():
            return {"as_complex": {"real": value.real, "imag": value.imag}}
        case float() if not math.isfinite(value):
            return {"as_float": json.dumps(value)}
    return {f"as_{type(value).__name__}": value}


def make_node(target, outputs, /, *positional, **named):
    """`aten.add.Tensor` is short for `torch.ops.aten.add.Tensor`. A plain string among `outputs` names a tensor."""
    is_python = target.startswith(("_operator.", "math.", "torch.sym_", "torch._sym_"))
    outputs = [outputs] if isinstance(outputs, str) else outputs
    arguments = [("", value) for value in positional] + list(named.items())
    return {
        "target": target if is_python else f"torch.ops.{target}",
        "inputs": [{"name": name, "arg": encode_argument(value)} for name, value in arguments],
        "outputs": [encode_argument(Tensor(output) if type(output) is str else output) for output in outputs],
    }


@dataclass
class Graph:
    """`inputs` and `recorded` map names to (dtype, shape). An input named by an `Int` maps to its symbol."""

    inputs: dict
    nodes: list
    outputs: list
    recorded: dict = field(default_factory=dict)

    def to_json(self):
        tensors = {name: kind for name, kind in {**self.inputs, **self.recorded}.items() if not isinstance(name, Int)}
        return {
            "inputs": [encode_argument(name if isinstance(name, Int) else Tensor(name)) for name in self.inputs],
            "outputs": [encode_argument(Tensor(name) if type(name) is str else name) for name in self.outputs],
            "nodes": self.nodes,
            "tensor_values": {name: encode_tensor_meta(*kind) for name, kind in tensors.items()},
            "sym_int_values": {
                name: encode_size(symbol) for name, symbol in self.inputs.items() if isinstance(name, Int)
            },
        }


def make_call_signature(names):
    leaf = {"type": None, "context": None, "children_spec": []}
    positional = {"type": "builtins.tuple", "context": "null", "children_spec": [leaf] * len(names)}
    keywords = {"type": "builtins.dict", "context": "[]", "children_spec": []}
    call = {"type": "builtins.tuple", "context": "null", "children_spec": [positional, keywords]}
    return {"in_spec": json.dumps([1, call]), "forward_arg_names": names}


def make_program(graph, ranges=None, guards=()):
    """The archive's JSON. Inputs whose names start with `p_` are parameters, and those with `b_` buffers."""
    specs = {"p_": "parameter", "b_": "buffer"}
    kinds = {name: specs.get(name[:2], "user_input") for name in graph.inputs}
    arguments = [name for name, kind in kinds.items() if kind == "user_input"]
    return {
        "graph_module": {
            "graph": graph.to_json(),
            "signature": {
                "input_specs": [{kind: {f"{kind}_name": name[2:]}} for name, kind in kinds.items()],
                "output_specs": [{"user_output": {}} for _ in graph.outputs],
            },
            "module_call_graph": [{"fqn": "", "signature": make_call_signature(arguments)}],
        },
        "range_constraints": {key: {"min_val": low, "max_val": high} for key, (low, high) in (ranges or {}).items()},
        "schema_version": {"major": 8, "minor": 15},
        "guards_code": list(guards),
    }


def save_archive_file(path, document, files=None):
    """Writes the archive of a program, or of a Graph with no ranges or guards, and returns the path."""
    document = make_program(document) if isinstance(document, Graph) else document
    entries = {"byteorder": "little", "models/model.json": json.dumps(document), **(files or {})}
    with zipfile.ZipFile(path, "w") as archive:
        for name, contents in entries.items():
            archive.writestr(f"model/{name}", contents)
    return path
