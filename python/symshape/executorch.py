"""Contracts for ExecuTorch programs, carried by the constant method `get_model_schema`."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind, SymFloatArgument, SymIntArgument

from symshape._analysis import infer
from symshape._contract import Contract
from symshape._errors import UsageError

Parameter = dict[str, Any]

# The kinds that lowering records, and that loaders compare with a contract. A computed number is recorded as an int.
LITERAL_KINDS = {bool: "Bool", int: "Int", float: "Double", str: "None", type(None): "None"}
MAX_EXACT_INTEGER = 2**53


def convert_to_lowered_parameters(
    arguments: Iterable[Any], inferred: list[Parameter], side: str
) -> Iterator[Parameter]:
    """Inference represents a symbolic number as a tensor and omits a constant. ExecuTorch passes both as scalars."""
    remaining = iter(inferred)
    for index, argument in enumerate(arguments):
        if isinstance(argument, ConstantArgument):
            parameter: Parameter = {
                "name": argument.name or f"{side}{index}",
                "kind": LITERAL_KINDS[type(argument.value)],
            }
            # The runtime rejects any other value than the traced one.
            if side == "input" and isinstance(argument.value, int) and abs(argument.value) < MAX_EXACT_INTEGER:
                parameter["values"] = [int(argument.value)]
            yield parameter
        elif isinstance(argument, SymIntArgument | SymFloatArgument):
            yield {key: value for key, value in next(remaining).items() if key in ("name", "values")} | {"kind": "Int"}
        else:
            yield next(remaining)


def find_mutated_inputs(name: str, program: ExportedProgram) -> list[str]:
    """Lowering returns each input that the program writes to, ahead of its other outputs."""
    graphs = (module.graph for module in program.graph_module.modules() if hasattr(module, "graph"))
    schemas = (getattr(node.target, "_schema", None) for graph in graphs for node in graph.nodes)
    if any(schema is not None and schema.is_mutable for schema in schemas):
        program = program.run_decompositions({})
    if parameter := next(iter(program.graph_signature.parameters_to_mutate.values()), None):
        raise UsageError(f"the method {name!r} updates the parameter {parameter!r}, which lowering does not store")
    return list(program.graph_signature.user_inputs_to_mutate.values())


def build_method_contract(name: str, program: ExportedProgram, declarations: Mapping[str, Any]) -> Contract:
    signature = program.graph_signature
    if any(spec.kind == OutputKind.LOSS_OUTPUT for spec in signature.output_specs):
        raise UsageError(f"the method {name!r} computes gradients, and a contract describes only inference")
    document = json.loads(infer(program, **declarations).contract(name).to_json())
    method = document["methods"][name]
    inputs = [spec.arg for spec in signature.input_specs if spec.kind == InputKind.USER_INPUT]
    outputs = [spec.arg for spec in signature.output_specs if spec.kind == OutputKind.USER_OUTPUT]
    by_name = {parameter["name"]: parameter for parameter in method["inputs"]}
    written = [
        {"name": f"{mutated}_updated", "dtype": by_name[mutated]["dtype"], "shape": by_name[mutated]["shape"]}
        for mutated in find_mutated_inputs(name, program)
    ]
    method["inputs"] = list(convert_to_lowered_parameters(inputs, method["inputs"], "input"))
    method["outputs"] = written + list(convert_to_lowered_parameters(outputs, method["outputs"], "output"))
    return Contract.from_json(json.dumps(document))


def constant_methods(
    programs: ExportedProgram | Mapping[str, ExportedProgram],
    *,
    dynamic_shapes: Any = None,
    declarations: Mapping[str, Mapping[str, Any]] | None = None,
    constraints: Mapping[str, Iterable[str]] | None = None,
) -> dict[str, str]:
    """The `constant_methods` to give `to_edge_transform_and_lower` along with the same programs.

    Warns about conditions that react-native-executorch's schema cannot express. The full contract is always embedded.

    Args:
        programs: One program, which becomes the method `forward`, or several by method.
        dynamic_shapes: As given to `torch.export.export`, to name the dims. For several programs, a dict by method.
        declarations: By method, keyword arguments for `symshape.infer`, such as `dims` or `rules`.
        constraints: By method, the `runtimeConstraints` to emit, in the syntax of `symshape contract --constraint`.
    """
    by_method = {"forward": programs} if isinstance(programs, ExportedProgram) else programs
    declarations, constraints = declarations or {}, constraints or {}
    shapes = {"forward": dynamic_shapes} if isinstance(programs, ExportedProgram) else dynamic_shapes or {}
    if not isinstance(shapes, Mapping):
        raise TypeError("for several programs, dynamic_shapes must be a dict by method")
    for argument, methods in {
        "dynamic_shapes": shapes,
        "declarations": declarations,
        "constraints": constraints,
    }.items():
        if unknown := sorted(methods.keys() - by_method.keys()):
            raise UsageError(f"{argument} is given by method, and there is no method {unknown[0]!r}")
    schema: dict[str, Any] = {}
    for name, program in by_method.items():
        contract = build_method_contract(
            name, program, {"dynamic_shapes": shapes.get(name), **declarations.get(name, {})}
        )
        schema |= json.loads(contract.to_executorch(constraints.get(name, ["inputs"]), embed=True))
    return {"get_model_schema": json.dumps(schema, separators=(",", ":"))}
