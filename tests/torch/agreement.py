"""Compares a rule with PyTorch: a call becomes an archive in which every size is a symbol, and runs at many sizes."""

import itertools
import json
import random
import subprocess
import warnings
from functools import partial

import numpy as np
import torch
from calls import get_operator_name, get_out_argument_names
from torch.utils import _pytree as pytree

from support import archives
from support.helpers import EXECUTABLE, infer_json
from support.isolation import run_isolated
from support.promise import FormulaEvaluator, RunResult, find_run_violations

VARIATIONS_PER_CALL = 14
#: Argument types that do not affect a result's shape.
PLACEMENT_TYPES = (torch.device, torch.layout, torch.Generator)


def get_dtype_name(dtype):
    return str(dtype).removeprefix("torch.")


def returns_size(call):
    return [str(result.type) for result in call.operator._schema.returns] == ["int"]


def run_call(call):
    """A size that is returned becomes the length of a vector. Other results count only if they are tensors."""
    try:
        copy = call.with_tensors([tensor.clone(memory_format=torch.contiguous_format) for tensor in call.tensors()])
        with warnings.catch_warnings(action="ignore"), torch.inference_mode():
            results = pytree.tree_leaves(call.operator(**copy.arguments))
    except Exception as error:
        return RunResult(str(error).partition("\n")[0] or repr(error))
    if returns_size(call):
        results = [torch.empty(results)]
    if any(size < 0 for y in results if torch.is_tensor(y) for size in y.shape):
        return RunResult("gives a negative size")
    shapes = {f"y{i}": (get_dtype_name(y.dtype), list(y.shape)) for i, y in enumerate(results) if torch.is_tensor(y)}
    return RunResult(tensors=shapes)


def run_calls_isolated(calls):
    return run_isolated(partial(map, run_call), calls, on_crash=RunResult)


def build_nodes(call, tensors, outputs):
    """`tensors` holds a name for each tensor argument of `call`."""
    named = call.with_tensors(map(archives.Tensor, tensors)).arguments
    named = pytree.tree_map_only(torch.dtype, lambda dtype: archives.DType(get_dtype_name(dtype)), named)
    named = pytree.tree_map_only(torch.memory_format, lambda order: archives.MemoryFormat(str(order)), named)
    arguments = {name: value for name, value in named.items() if not isinstance(value, PLACEMENT_TYPES)}
    if not returns_size(call):
        return [archives.make_node(str(call.operator), outputs, **arguments)]
    size = [archives.Int(f"{outputs[0]}_size")]
    return [
        archives.make_node(str(call.operator), size, **arguments),
        archives.make_node("aten.empty", outputs, size=size),
    ]


def make_output_names(results, prefix=""):
    count = max((int(name[1:]) + 1 for name in results), default=0)
    return [f"{prefix}y{i}" if f"y{i}" in results else None for i in range(count)]


def build_graph(call, results, symbolic_sizes, symbolic_integers=False):
    symbols = (f"s{number}" for number in itertools.count())
    tensors = {
        f"x{i}": (get_dtype_name(x.dtype), [next(symbols) if symbolic_sizes else size for size in x.shape])
        for i, x in enumerate(call.tensors())
    }
    integers = {archives.Int(f"n{i}"): next(symbols) for i in range(len(call.integers()) if symbolic_integers else 0)}
    nodes = build_nodes(call.with_integers(integers) if integers else call, tensors, make_output_names(results))
    return archives.Graph(tensors | integers, nodes, list(results))


def resize_tensor(tensor, shape):
    """Repeats the values of `tensor`, so that indices and masks stay valid."""
    source = tensor.flatten() if tensor.numel() else tensor.new_zeros(1)
    return source[torch.arange(torch.Size(shape).numel()) % len(source)].reshape(shape)


def vary_sizes(call):
    """The call with one axis changed, or with all the axes of one size changed together."""
    tensors = call.tensors()
    axes = [(i, axis) for i, tensor in enumerate(tensors) for axis in range(tensor.dim())]
    rng = random.Random(str(call))
    for _ in range(VARIATIONS_PER_CALL if axes else 0):
        chosen = rng.choice(axes)
        old = tensors[chosen[0]].shape[chosen[1]]
        new = rng.choice([0, 1, 2, max(old - 1, 0), old + 1, 2 * old + rng.randrange(2)])
        together = rng.random() < 0.6
        shapes = [list(tensor.shape) for tensor in tensors]
        for i, axis in axes:
            if (i, axis) == chosen or (together and shapes[i][axis] == old):
                shapes[i][axis] = new
        if all(torch.Size(shape).numel() < 100_000 for shape in shapes):
            yield call.with_tensors(map(resize_tensor, tensors, shapes, strict=True))


def vary_integers(call):
    integers = call.integers()
    rng = random.Random(str(call))
    for _ in range(VARIATIONS_PER_CALL):
        chosen = rng.randrange(len(integers))
        old = integers[chosen]
        new = rng.choice([-2, -1, 0, 1, old - 1, old + 1, 2 * old + 1, -old])
        if abs(new) < 1000:
            yield call.with_integers([*integers[:chosen], new, *integers[chosen + 1 :]])


def build_feed(call):
    """The inputs by name. Only small tensors are converted to NumPy, since formulas read no other values."""
    tensors = (
        x.detach().resolve_conj().numpy() if x.numel() <= 128 and x.dtype != torch.bfloat16 else x
        for x in call.tensors()
    )
    integers = {f"n{i}": np.asarray(n) for i, n in enumerate(call.integers())}
    return {f"x{i}": x for i, x in enumerate(tensors)} | integers


def is_serializable(call, run):
    dtypes = [get_dtype_name(x.dtype) for x in call.tensors()] + [dtype for dtype, _ in run.tensors.values()]
    return run.error is None and all(dtype in archives.DTYPES for dtype in dtypes)


def lacks_shape(document, call):
    evaluator = FormulaEvaluator(document, build_feed(call))
    return "y0" in document["tensors"] and evaluator.find_failed_guard() is None and evaluator.shape("y0") is None


def may_lack_shape(call):
    """Whether the call is of a kind that rules may report as `unchecked`."""
    if get_operator_name(call.operator) == "arange":
        has_fraction = any(isinstance(value, float) and not value.is_integer() for value in call.arguments.values())
        if has_fraction and call.arguments.get("dtype") == torch.int64:
            return True
    has_sizes_in_tensor = not call.arguments.keys().isdisjoint(["tensor_indices_or_sections", "batch_sizes"])
    return has_sizes_in_tensor or bool(get_out_argument_names(call.operator))


def find_call_violations(call, document, count, run):
    if any(words in (run.error or "") for words in ("can't be cast", "expected scalar type")):
        return []  # the sample has invalid dtypes, which PyTorch accepted only because it was empty
    if run.error is None and len(run.tensors) != count:
        run = RunResult("gives another number of tensors")
    return find_run_violations(FormulaEvaluator(document, build_feed(call)), run)


def select_runnable_calls(calls):
    """The calls that succeed in PyTorch, each with its result."""
    return [
        (call, run) for call, run in zip(calls, run_calls_isolated(calls), strict=True) if is_serializable(call, run)
    ]


def find_shape_mismatches(calls, path):
    """Yields a line for each violation, and for each sample whose first result has no shape."""
    trials = []

    def add_trials(variants, call, run, **graph_options):
        document = infer_json(archives.save_archive_file(path, build_graph(call, run.tensors, **graph_options)))
        trials.extend((trial, document, len(run.tensors)) for trial in [call, *variants])
        return document

    for call, run in select_runnable_calls(calls):
        document = add_trials(vary_sizes(call), call, run, symbolic_sizes=True)
        if lacks_shape(document, call):
            # Some rules answer only for sizes that are known to fit, as an export's guards make them.
            document = add_trials([], call, run, symbolic_sizes=False)
        if lacks_shape(document, call) and not (may_lack_shape(call) and document["unchecked"]):
            yield f"{call}: no shape: {document['unchecked']}"
        if call.integers():
            add_trials(vary_integers(call), call, run, symbolic_sizes=False, symbolic_integers=True)
    runs = run_calls_isolated([trial for trial, _, _ in trials])
    for (trial, document, count), run in zip(trials, runs, strict=True):
        # An earlier call may have corrupted the process, so a violation counts only if it recurs in a new one.
        if find_call_violations(trial, document, count, run):
            yield from (
                f"{trial}: {violation}"
                for violation in find_call_violations(trial, document, count, *run_calls_isolated([trial]))
            )


def vary_ranks(call):
    """One of the first tensors with one axis fewer, as a vector, or as a scalar."""
    tensors = call.tensors()
    for i, tensor in enumerate(tensors[:4]):
        for rank in sorted({0, 1, tensor.dim() - 1} & set(range(tensor.dim()))) if tensor.numel() else ():
            yield call.with_tensors([*tensors[:i], tensor[(0,) * (tensor.dim() - rank)], *tensors[i + 1 :]])


def find_lower_rank_mismatches(calls, path):
    """A `squeeze` gives the next operator a lower rank than it was traced with, once a size is 1."""
    trials = [(trial, traced) for call, traced in select_runnable_calls(calls) for trial in vary_ranks(call)]
    for (trial, traced), run in zip(trials, run_calls_isolated([trial for trial, _ in trials]), strict=True):
        archives.save_archive_file(path, build_graph(trial, traced.tensors, symbolic_sizes=False))
        process = subprocess.run([EXECUTABLE, "infer", "--json", path], capture_output=True, text=True, check=False)
        if process.returncode == 0:
            violations = find_call_violations(trial, json.loads(process.stdout), len(traced.tensors), run)
            yield from (f"{trial}: {violation}" for violation in violations)
        elif process.returncode != 1 or (run.error is None and len(run.tensors) == len(traced.tensors)):
            yield f"{trial}: {process.stderr}"


def vary_dtypes(call):
    """Converts the tensors with the first one's dtype to each dtype: all of them, only the first, and only the last."""
    tensors = call.tensors()
    same_dtype_indices = [i for i, tensor in enumerate(tensors) if tensor.dtype == tensors[0].dtype]
    for chosen in (
        {tuple(same_dtype_indices), tuple(same_dtype_indices[:1]), tuple(same_dtype_indices[-1:])}
        if same_dtype_indices
        else ()
    ):
        for dtype in (getattr(torch, name) for name in archives.DTYPES):
            with warnings.catch_warnings(action="ignore"):
                yield call.with_tensors([x.to(dtype) if i in chosen else x for i, x in enumerate(tensors)])


def find_dtype_mismatches(calls, path):
    """Yields a line for each result whose inferred dtype is wrong. All the calls that run are nodes of one graph."""
    trials = select_runnable_calls(calls)
    graph = archives.Graph({}, [], [])
    for number, (call, run) in enumerate(trials):
        inputs = {f"c{number}x{i}": (get_dtype_name(x.dtype), list(x.shape)) for i, x in enumerate(call.tensors())}
        graph.inputs |= inputs
        graph.nodes += build_nodes(call, inputs, make_output_names(run.tensors, f"c{number}"))
    document = infer_json(archives.save_archive_file(path, graph))
    for number, (call, run) in enumerate(trials):
        for name, (dtype, _) in run.tensors.items():
            if (inferred_dtype := document["tensors"][f"c{number}{name}"].get("dtype")) not in (None, dtype):
                yield f"{call}: {name} is {dtype}, not {inferred_dtype}"
