"""The fuzzer's comparison ignores what the source leaves undefined, and nothing else."""

import numpy as np

from differential.comparison import find_mismatch, rerun_with_fill_bytes
from support.helpers import parse_model

# ConcatFromSequence skips the empty items, and so writes only a part of its output.
PARTLY_UNINITIALIZED = """g (float[1] x) => (float[?, ?] y, float[1] z) <int64[3] lengths = {0, 1, 0}> {
    items = SplitToSequence(x, lengths)
    y = ConcatFromSequence<axis = 1, new_axis = 1>(items)
    z = Neg(x)
}"""


def run_source():
    serialized = parse_model(PARTLY_UNINITIALIZED).SerializeToString()
    return rerun_with_fill_bytes(serialized, False, {"x": np.array([5], np.float32)})


def test_uninitialized_elements_are_not_compared():
    expected, *reruns = run_source()
    actual = [np.array([[5, 77, 78]], np.float32), expected[1]]
    assert find_mismatch(expected, actual) is not None
    assert find_mismatch(expected, actual, reruns) is None


def test_other_elements_shapes_and_errors_are_still_compared():
    expected, *reruns = run_source()
    y, z = expected
    assert find_mismatch(expected, [np.array([[6, 0, 0]], np.float32), z], reruns) == "expected [5.], got [6.]"
    assert find_mismatch(expected, [y, -z], reruns) == "expected [-5.], got [5.]"
    assert find_mismatch(expected, [y.T, z], reruns) == "expected float32[1, 3], got float32[3, 1]"
    assert find_mismatch(expected, "does not load", reruns) == "does not load"
