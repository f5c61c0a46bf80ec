"""Reads the names of dims from the `dynamic_shapes` argument of `torch.export.export`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from symshape import _core, _models
from symshape._errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from torch.export import ExportedProgram

    type DynamicShapes = Mapping[str, Any] | Sequence[Any]


def flatten_like_arguments(tree: Any, shapes: Any) -> Iterator[Any]:
    """Yields the item of `shapes` for each leaf of the TreeSpec `tree`."""
    if tree.is_leaf():
        yield shapes
        return
    children = tree.children()
    if shapes is None:
        items = [None] * len(children)
    elif isinstance(shapes, Mapping) and isinstance(tree.context, list):
        items = [shapes.get(key) for key in tree.context]
    elif isinstance(shapes, Sequence) and len(shapes) == len(children):
        items = list(shapes)
    else:
        raise UsageError(f"dynamic_shapes: {shapes!r:.80} does not match an argument of {len(children)} items")
    for child, item in zip(children, items, strict=True):
        yield from flatten_like_arguments(child, item)


def is_variadic_entry(tree: Any, shapes: Any) -> bool:
    """Whether `shapes` is nested one level deeper than the argument, as the entry of `*args` is."""
    has_nested_items = isinstance(shapes, tuple | list) and any(isinstance(i, Mapping | tuple | list) for i in shapes)
    return has_nested_items and tree.is_leaf()


def list_argument_shapes(program: ExportedProgram, shapes: DynamicShapes) -> list[Any]:
    """One item for each positional argument of the call, and then for each keyword argument."""
    positional, keywords = program.call_spec.in_spec.children()
    trees = [*positional.children(), *keywords.children()]
    if not isinstance(shapes, Mapping):
        if len(keywords.context) > 1:
            raise UsageError("dynamic_shapes: the program has several keyword arguments, so give a dict by name")
        items = list(shapes)
        # The entry of `*args` holds one item for each of its arguments.
        is_short = 0 < len(items) < len(trees) and isinstance(items[-1], tuple | list)
        if is_short or (len(items) == len(trees) > 0 and is_variadic_entry(trees[-1], items[-1])):
            items[-1:] = items[-1]
        if len(items) != len(trees):
            raise UsageError(f"dynamic_shapes has {len(items)} items, but the program has {len(trees)} arguments")
        return items
    signature: Any = program.module_call_graph[0].signature
    names = [*signature.forward_arg_names[: len(positional.children())], *keywords.context]
    by_name = {}
    for name, item in shapes.items():
        if name in names:
            by_name[name] = item
        elif isinstance(item, tuple | list) and f"{name}_0" in names:  # *args
            by_name |= {f"{name}_{index}": entry for index, entry in enumerate(item)}
        elif isinstance(item, Mapping) and item.keys() <= set(keywords.context):  # **kwargs
            by_name |= item
        elif item is not None:
            raise UsageError(f"dynamic_shapes: no argument is named {name!r}; the arguments are {', '.join(names)}")
    return [by_name.get(name) for name in names]


def map_shapes_to_inputs(model: object, shapes: DynamicShapes) -> Mapping[str, Any]:
    if not isinstance(shapes, Mapping | tuple | list):
        raise TypeError(f"dynamic_shapes must be a dict, a tuple or a list, not {type(shapes).__name__}")
    if not _models.is_instance(model, "torch.export", "ExportedProgram"):
        if not isinstance(shapes, Mapping):
            raise UsageError("dynamic_shapes: for a file, give a dict by the name of each input")
        return shapes
    program: Any = model
    positional, keywords = program.call_spec.in_spec.children()
    arguments = zip([*positional.children(), *keywords.children()], list_argument_shapes(program, shapes), strict=True)
    leaves = [leaf for tree, item in arguments for leaf in flatten_like_arguments(tree, item)]
    specs = [spec for spec in program.graph_signature.input_specs if spec.kind.name == "USER_INPUT"]
    return {spec.arg.name: leaf for spec, leaf in zip(specs, leaves, strict=True)}


def get_dim_name(dim: object) -> str | None:
    """None for `Dim.AUTO`, a fixed size, and a derived dim such as `2*n`."""
    name = dim if isinstance(dim, str) else getattr(dim, "__name__", "")
    return name if name.isidentifier() else None


def read_dim_names(model: object, shapes: DynamicShapes, inputs: Mapping[str, _core.Type]) -> dict[str, list[Any]]:
    """The equivalent `inputs` argument of `infer`."""
    declared = {}
    for input_name, dims in map_shapes_to_inputs(model, shapes).items():
        if not isinstance(dims, Mapping | tuple | list):
            continue
        shape = inputs[input_name].shape if input_name in inputs else None
        if shape is None:
            raise UsageError(f"dynamic_shapes: no tensor is named {input_name!r}; the inputs are {', '.join(inputs)}")
        names: list[str | None] = [None] * len(shape)
        for axis, dim in dims.items() if isinstance(dims, Mapping) else enumerate(dims):
            if not isinstance(axis, int) or not -len(shape) <= axis < len(shape):
                raise UsageError(f"dynamic_shapes: {input_name!r} has rank {len(shape)}, and so no axis {axis!r}")
            names[axis] = get_dim_name(dim)
        if any(names):
            declared[input_name] = names
    return declared
