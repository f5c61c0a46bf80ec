"""Compares what `infer -o`, `guard`, `freeze` and `simplify` write with the source, with optimizations off and on."""

import copy
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx

from differential.builder import collect_op_types
from differential.comparison import OPTIMIZATION_LEVELS, RunRequest, find_mismatch, rerun_with_fill_bytes, run_models
from support import promise
from support.helpers import EXECUTABLE, save_model

MAX_FEED_COUNT = 12
NONDETERMINISTIC_OPERATORS = ("Random", "Bernoulli", "Multinomial")
OPSET_TOO_OLD = "convert the model to opset"


@dataclass
class Rewrite:
    arguments: list
    source: onnx.ModelProto
    feed_indices: list


def add_defaults(model, feed):
    """A copy in which each small integer input has its value in `feed` as a default. None if there is no such input."""
    names = [name for name, array in feed.items() if array.dtype == np.int64 and array.size <= 8]
    if not names:
        return None
    model = copy.deepcopy(model)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(feed[name], name) for name in names)
    return model


def list_rewrites(model, feeds):
    """Each command with no declaration, with defaults, and with the first feed's shapes for one input or for all."""
    all_indices = list(range(len(feeds)))
    rewrites = [Rewrite([command], model, all_indices) for command in ("infer", "guard", "simplify", "freeze")]
    if with_defaults := add_defaults(model, feeds[0]):
        rewrites += [Rewrite([command], with_defaults, all_indices) for command in ("infer", "guard", "simplify")]
    names = list(feeds[0])
    for declared_names in dict.fromkeys([tuple(names[:1]), tuple(names)]):
        flags = [f"--input={name}={list(feeds[0][name].shape)}" for name in declared_names]
        indices = [
            i for i in all_indices if all(feeds[i][name].shape == feeds[0][name].shape for name in declared_names)
        ]
        rewrites += [Rewrite([command, *flags], model, indices) for command in ("infer", "simplify", "freeze")]
    return rewrites


def write_model(rewrite):
    """The finished process, and the bytes that it wrote or None."""
    with tempfile.TemporaryDirectory() as directory:
        source_path, output_path = save_model(rewrite.source, Path(directory, "in.onnx")), Path(directory, "out.onnx")
        command = [EXECUTABLE, rewrite.arguments[0], source_path, *rewrite.arguments[1:], "-o", output_path]
        process = subprocess.run(command, capture_output=True, text=True, check=False, timeout=60)
        return process, output_path.read_bytes() if process.returncode == 0 else None


def runs_only_edge_cases(rewrite):
    """`freeze` refuses declarations under which no input passes the assumed guards."""
    process, _ = write_model(Rewrite(["infer", *rewrite.arguments[1:]], rewrite.source, []))
    return rewrite.arguments[0] == "freeze" and "\nwarning " in process.stdout


def select_conclusive_results(unoptimized, optimized):
    """The source's results by optimization level, without the runs that show a fault of the runtime itself."""
    unoptimized = {
        index: result
        for index, result in (unoptimized or {}).items()
        if not isinstance(result, str) or not promise.INCONCLUSIVE_ERROR.search(result)
    }
    optimized = {
        index: result
        for index, result in (optimized or {}).items()
        if isinstance(unoptimized.get(index), list) and not find_mismatch(unoptimized[index], result)
    }
    return {False: unoptimized, True: optimized}


def run_single_feed(feeds, request, index):
    """After a crash, which another feed may have caused by corrupting the runtime's memory."""
    (results,) = run_models(feeds, [replace(request, feed_indices=(index,))])
    return results or {index: "the process crashed"}


def rerun_with_static_inputs(rewrite, feed):
    """The source's outputs once its signature has the declared sizes, which a scan output of 0 iterations then gets."""
    model = copy.deepcopy(rewrite.source)
    for info in model.graph.input:
        if any(argument.startswith(f"--input={info.name}=") for argument in rewrite.arguments):
            element_type = info.type.tensor_type.elem_type
            info.type.CopyFrom(onnx.helper.make_tensor_type_proto(element_type, feed[info.name].shape))
    if model == rewrite.source:
        return []
    requests = [RunRequest(model.SerializeToString(), optimize, (0,)) for optimize in OPTIMIZATION_LEVELS]
    return [results[0] for results in run_models([feed], requests) if results and isinstance(results[0], list)]


def find_rewrite_violation(model, document, feeds, counts=None):
    """A feed on which a written model differs from its source, and a description of the difference. None otherwise."""
    feeds = feeds[:MAX_FEED_COUNT]
    operators = collect_op_types(model.graph.node).union(
        *(collect_op_types(function.node) for function in model.functions)
    )
    if any(name.startswith(NONDETERMINISTIC_OPERATORS) for name in operators):
        return None
    serialized, all_indices = model.SerializeToString(), tuple(range(len(feeds)))
    requests = [RunRequest(serialized, optimize, all_indices) for optimize in OPTIMIZATION_LEVELS]
    expected = select_conclusive_results(*run_models(feeds, requests))
    if not expected[False]:
        return None

    # Several commands often write the same model, which is then run once.
    labeled_rewrites = {}
    for rewrite in list_rewrites(model, feeds):
        process, serialized = write_model(rewrite)
        label = " ".join(rewrite.arguments) + ("" if rewrite.source is model else " with defaults")
        if serialized is None:
            is_refusal = process.returncode == 1 and not isinstance(expected[False].get(0), list)
            if is_refusal or OPSET_TOO_OLD in process.stderr or runs_only_edge_cases(rewrite):
                continue
            return feeds[0], f"{label}: exit {process.returncode}: {process.stderr.strip()}"
        for optimize in OPTIMIZATION_LEVELS:
            if indices := tuple(index for index in rewrite.feed_indices if index in expected[optimize]):
                labeled_rewrites.setdefault(RunRequest(serialized, optimize, indices), (label, rewrite))

    requests = list(labeled_rewrites)
    edge_cases = [promise.is_outside_assumptions(document, feed) for feed in feeds]
    for request, results in zip(requests, run_models(feeds, requests), strict=True):
        label, rewrite = labeled_rewrites[request]
        for index in request.feed_indices:
            source_result = expected[request.optimize][index]
            result = (results or run_single_feed(feeds, request, index))[index]
            if counts is not None:
                counts["runs of written models"] += 1
            if isinstance(source_result, str):
                # `simplify` keeps every failure. Else `unchecked` lists what may be lost, within the assumed guards.
                is_unguarded = edge_cases[index] or document["unchecked"] or document["value_ranges"]
                may_lose_failure = rewrite.arguments[0] != "simplify" and is_unguarded
                may_run = isinstance(result, str) or may_lose_failure
                if not may_run:
                    # A failure can depend on memory reuse.
                    reruns = rerun_with_fill_bytes(rewrite.source.SerializeToString(), request.optimize, feeds[index])
                    may_run = any(isinstance(rerun, list) for rerun in reruns)
                mismatch = None if may_run else f"runs, but the source fails: {source_result}"
            elif mismatch := find_mismatch(source_result, result, is_exact=not request.optimize):
                reruns = rerun_with_fill_bytes(rewrite.source.SerializeToString(), request.optimize, feeds[index])
                if "Loop" in operators and rewrite.arguments[0] != "infer":
                    reruns += rerun_with_static_inputs(rewrite, feeds[index])
                mismatch = find_mismatch(source_result, result, reruns, is_exact=not request.optimize)
                if counts is not None and not mismatch:
                    counts["runs that differ only where the source is undefined"] += 1
            if mismatch:
                outside = " (outside an assumed guard)" if edge_cases[index] else ""
                return feeds[index], f"{label}, optimize={request.optimize}{outside}: {mismatch}"
    return None
