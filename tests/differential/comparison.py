"""Runs models in ONNX Runtime and compares their results, except where the source's own result is undefined."""

import ctypes
from dataclasses import dataclass
from functools import partial

import numpy as np
import onnxruntime

from support import promise
from support.isolation import run_isolated

OPTIMIZATION_LEVELS = {
    False: onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL,
    True: onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL,
}
# glibc's `mallopt` parameter that makes `malloc` fill new memory with the complement of a byte.
M_PERTURB = -6
# As floats, these give a negative, a small and a large number.
FILL_BYTES = (0xC1, 0x3F, 0x47)


@dataclass(frozen=True)
class RunRequest:
    serialized: bytes
    optimize: bool
    feed_indices: tuple
    # If set, every tensor gets new memory that is filled with this byte.
    fill_byte: int | None = None


def run_model(feeds, request):
    """For each feed index, the outputs or the error message."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = OPTIMIZATION_LEVELS[request.optimize]
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if request.fill_byte is not None:
        options.enable_cpu_mem_arena = options.enable_mem_pattern = options.enable_mem_reuse = False
        ctypes.CDLL(None).mallopt(M_PERTURB, request.fill_byte ^ 0xFF)
    try:
        session = onnxruntime.InferenceSession(request.serialized, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # The runtime's exceptions share no other base.
        return dict.fromkeys(request.feed_indices, f"does not load: {error}")
    results = {}
    for index in request.feed_indices:
        try:
            results[index] = session.run(None, feeds[index])
        except Exception as error:
            results[index] = str(error)
    return results


def run_models(feeds, requests):
    """The result of `run_model` for each request, or None where the process crashed or timed out."""
    run_requests = partial(map, partial(run_model, feeds))
    return run_isolated(run_requests, requests, on_crash=lambda _: None, timeout=promise.RUN_TIMEOUT_SECONDS)


def rerun_with_fill_bytes(serialized, optimize, feed):
    """The model's results for `feed` with default memory and with each of `FILL_BYTES`."""
    requests = [RunRequest(serialized, optimize, (0,), fill_byte) for fill_byte in (None, *FILL_BYTES)]
    return ["the process crashed" if results is None else results[0] for results in run_models([feed], requests)]


def get_layout(result):
    """The result without its elements."""
    if isinstance(result, list):
        return [get_layout(item) for item in result]
    return f"{result.dtype}{list(result.shape)}" if isinstance(result, np.ndarray) else result


def find_different_elements(expected, actual, is_exact):
    if expected.dtype.kind != "f" or np.array_equal(actual, expected):
        return np.asarray(actual != expected)
    relative, absolute = (0, 0) if is_exact else (1e-2, 1e-3)
    with np.errstate(all="ignore"):
        return np.asarray(~np.isclose(actual, expected, relative, absolute, equal_nan=True))


def find_mismatch(expected, actual, reruns=(), is_exact=False):
    """Describes how `actual` differs from `expected`, or returns None.

    `reruns` are other results of the run that gave `expected`. What differs among those is undefined and not compared.
    """
    if isinstance(expected, list) and all(
        isinstance(other, list) and len(other) == len(expected) for other in (actual, *reruns)
    ):
        items = zip(expected, actual, *reruns, strict=True)
        mismatches = (find_mismatch(first, second, others, is_exact) for first, second, *others in items)
        return next(filter(None, mismatches), None)
    layout = get_layout(expected)
    if any(get_layout(rerun) != layout for rerun in reruns):
        return None
    if get_layout(actual) != layout:
        return actual if isinstance(actual, str) else f"expected {layout}, got {get_layout(actual)}"
    if not isinstance(expected, np.ndarray):
        return None
    is_wrong = find_different_elements(expected, actual, is_exact)
    for rerun in reruns:
        is_wrong &= ~find_different_elements(expected, rerun, is_exact)
    return f"expected {expected[is_wrong][:6]}, got {actual[is_wrong][:6]}" if is_wrong.any() else None
