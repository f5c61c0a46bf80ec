"""Runs rewritten models in ONNX Runtime, with its optimizer off and on."""

import numpy as np
import onnx
import onnxruntime

from support.helpers import run_symshape

OPTIMIZATION_LEVELS = [
    onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL,
    onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL,
]


def rewrite_model(command, source, *arguments):
    """The path of what `command` writes, which must pass ONNX's checker."""
    result = source.with_name(f"{command}.onnx")
    run_symshape(command, source, "-o", result, *arguments)
    onnx.checker.check_model(result)
    return result


def make_random_floats(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


class RuntimeSessions:
    def __init__(self, path):
        self.sessions = []
        for level in OPTIMIZATION_LEVELS:
            options = onnxruntime.SessionOptions()
            options.graph_optimization_level = level
            options.intra_op_num_threads = 1
            options.log_severity_level = 4
            self.sessions.append(onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"]))

    def get_error(self, **feed):
        """The runtime's message, or None if the model runs. The optimizer must make no difference to which it is."""
        messages = []
        for session in self.sessions:
            try:
                session.run(None, feed)
            except Exception as error:  # The runtime's exceptions share no other base.
                messages.append(str(error))
        assert len(messages) in (0, len(self.sessions)), messages
        assert len({"symshape guard" in message for message in messages}) <= 1, messages
        return messages[-1] if messages else None


def assert_same_results(original, rewritten, **feed):
    expected = RuntimeSessions(original).sessions[0].run(None, feed)
    for session in RuntimeSessions(rewritten).sessions:
        names = {value.name for value in session.get_inputs() + session.get_overridable_initializers()}
        results = session.run(None, {name: value for name, value in feed.items() if name in names})
        for result, expected_result in zip(results, expected, strict=True):
            np.testing.assert_allclose(result, expected_result, rtol=1e-5, strict=True)


def run_feed(session, feed):
    """The outputs, or None if the run fails."""
    try:
        return session.run(None, feed)
    except Exception:  # The runtime's exceptions share no other base.
        return None


def assert_refines(original, rewritten, feeds):
    """The outputs are bit-identical, and a rejected feed is still rejected. Returns how many feeds run."""
    run_count = 0
    (source, optimized_source), (result, optimized_result) = (
        RuntimeSessions(p).sessions for p in (original, rewritten)
    )
    for feed in feeds:
        shapes = str({name: array.shape if array.ndim else array for name, array in feed.items()})
        expected, actual = run_feed(source, feed), run_feed(result, feed)
        assert (actual is None) == (expected is None), shapes
        if expected is None:
            continue
        run_count += 1
        optimized = expected if run_feed(optimized_source, feed) is None else optimized_result.run(None, feed)
        for expected_output, output, optimized_output in zip(expected, actual, optimized, strict=True):
            assert (output.dtype, output.shape) == (expected_output.dtype, expected_output.shape), shapes
            assert output.tobytes() == expected_output.tobytes(), shapes
            np.testing.assert_allclose(optimized_output, expected_output, 1e-5, 1e-5, strict=True, err_msg=shapes)
    return run_count
