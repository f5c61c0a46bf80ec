import json

import numpy as np
import onnxruntime
import pytest
import symshape

from support.helpers import ROOT, parse_model, run_symshape

EXAMPLE = ROOT / "examples" / "segmenter.onnx"
FIRST = """g (float[n] x, int64 k, int64[1] axes = {0}) => (float[?] y, int64[?] at) {
    count = Unsqueeze(k, axes)
    [top] y, at = TopK(x, count)
}"""


def make_image(*shape):
    return np.zeros(shape, np.float32)


def test_accepted_sizes_are_sets():
    heights = symshape.infer(EXAMPLE).accepts["height"]
    assert (376 in heights, 375 in heights, heights.below(375), heights.above(375)) == (True, False, 368, 376)
    assert "multiples of 8" in repr(heights)


@pytest.mark.parametrize("checker", [symshape.infer, symshape.Contract.load])
def test_arrays_and_shapes_are_checked(checker):
    check = checker(EXAMPLE).check
    valid = check(image=make_image(2, 3, 16, 24))
    assert valid
    assert (valid.outputs, valid.dims["width"]) == ({"mask": (2, 1, 16, 24), "tokens": (2, 8, 6)}, 24)

    invalid = check({"image": (1, 3, 375, 512)})
    assert not invalid
    assert (invalid.verdict, invalid.input, invalid.axis, invalid.node) == ("invalid", "image", 2, "skip")
    assert (invalid.below.size, invalid.above.shapes) == (368, {"image": (1, 3, 376, 512)})
    printed = run_symshape("check", EXAMPLE, "--input", "image=1,3,375,512", "--json", status=1).stdout
    assert json.loads(invalid.to_json()) == json.loads(printed)

    assert "float64" in check(image=np.zeros((1, 3, 8, 8))).message
    with pytest.raises(TypeError, match="image"):
        check(image="1,3,8,8")


@pytest.mark.parametrize("k", [2, np.int64(2), np.array(2)])
def test_small_inputs_are_checked_by_their_contents(k):
    analysis = symshape.infer(parse_model(FIRST))
    assert analysis.check(x=[5], k=k).outputs["y"] == (2,)
    assert not analysis.check(x=[1], k=k)


def test_evaluating_fixes_symbols_everywhere():
    analysis = symshape.infer(EXAMPLE, inputs={"image": ["n", 3, "h", "w"]}, dims={"n": "1..4"})
    assert analysis.evaluate(n=1, h=16, w=24)["half"] == (1, 8, 8, 12)
    assert str(analysis.evaluate({"h": 16})["mask"]) == "(n, 1, 16, w)"
    for sizes in [{"h": 17}, {"n": 5}]:
        with pytest.raises(symshape.RejectedError):
            analysis.evaluate(sizes)


@pytest.mark.filterwarnings("ignore")
def test_contracts_match_the_command_output(tmp_path):
    dims = {"batch": 1, "height": "8..64", "width": "8..64"}
    flags = [flag for name, sizes in dims.items() for flag in ("--dim", f"{name}={sizes}")]
    analysis = symshape.infer(EXAMPLE, dims=dims)
    contract = analysis.contract()
    texts = {"symshape": contract.to_json(), "executorch": contract.to_executorch()}
    texts |= {"tensorrt": contract.to_tensorrt(), "torch": contract.to_torch()}
    for name, text in texts.items():
        assert text == run_symshape("contract", EXAMPLE, "--format", name, *flags).stdout

    analysis.embed_contract().save(tmp_path / "model.onnx")
    assert symshape.Contract.load(tmp_path / "model.onnx").to_json() == contract.to_json()
    both = symshape.Contract.join([symshape.Contract.from_json(contract.to_json()), analysis.contract("again")])
    assert both.methods == ("forward", "again")
    assert both.check({"image": (1, 3, 72, 8)}, "again").verdict == "outside the declaration"


@pytest.mark.parametrize("source", [EXAMPLE, EXAMPLE.read_bytes()], ids=["path", "bytes"])
def test_a_checked_session_raises_our_message(source):
    session = symshape.CheckedSession(onnxruntime.InferenceSession(source))
    assert session.run(["tokens"], {session.get_inputs()[0].name: make_image(1, 3, 16, 24)})[0].shape == (1, 8, 6)
    with pytest.raises(symshape.RejectedError, match="16 and 24") as caught:
        session.run(None, {"image": make_image(1, 3, 17, 24)})
    assert caught.value.node == "skip"
    with pytest.raises(symshape.RejectedError, match="16 and 24"):
        session.run_with_ort_values(None, {"image": onnxruntime.OrtValue.ortvalue_from_numpy(make_image(1, 3, 17, 24))})


def test_checked_session_accepts_every_feed_type_of_the_runtime():
    def open_checked_session(graph):
        return symshape.CheckedSession(onnxruntime.InferenceSession(parse_model(graph).SerializeToString()))

    k = onnxruntime.OrtValue.ortvalue_from_numpy(np.array(1))
    assert open_checked_session(FIRST).run(["y"], {"x": [1.0, 3.0], "k": k})[0].tolist() == [3]
    reshape = open_checked_session("g (float[n] x, int64[1] s = {4}) => (float[?] y) { y = Reshape(x, s) }")
    assert reshape.run(None, {"x": make_image(6), "s": np.array([6])})[0].shape == (6,)
    first = open_checked_session("g (seq(float[n]) s) => (float[?] y) <int64 zero = {0}> { y = SequenceAt(s, zero) }")
    assert first.run(None, {"s": [make_image(2), make_image(3)]})[0].shape == (2,)
    assert open_checked_session("g (float[n] x) => (float[n] y) { y = Relu(x) }").run(None, {"x": make_image(0)})[
        0
    ].shape == (0,)


EMBEDDING = "g (int64[batch, seq] ids, float[9] table) => (float[?, ?] y) { [embedding] y = Gather(table, ids) }"


def test_value_ranges_are_checked_for_arrays_of_any_size():
    model = parse_model(EMBEDDING).SerializeToString()
    analysis = symshape.infer(model)
    value_range = analysis.value_ranges["ids"]
    assert (value_range.min, value_range.max, value_range.node) == (-9, 8, "embedding")
    session = symshape.CheckedSession(onnxruntime.InferenceSession(model))
    feed = {"ids": np.full((2, 300), 8), "table": np.zeros(9, np.float32)}
    assert session.run(None, feed)[0].shape == (2, 300)
    assert analysis.check(feed).message == ""
    assert "the value range of ids" in analysis.contract().check(ids=(2, 300), table=(9,)).message
    feed["ids"][1, 299] = 9
    assert analysis.check(feed).verdict == "invalid"
    with pytest.raises(symshape.RejectedError, match="ids: element 599 is 9"):
        session.run(None, feed)


def test_float_sizes_are_read_from_arrays():
    graph = "g (float[1] x, float[2] size) => (float[?, ?] y) { whole = Cast<to=7>(size)  y = Expand(x, whole) }"
    contract = symshape.infer(parse_model(graph)).contract()
    assert contract.check(x=(1,), size=np.array([3, 4], np.float32)).outputs == {"y": (3, 4)}
    assert contract.check(x=(1,), size=np.array([3.5, 4], np.float32)).verdict == "not analysed"
