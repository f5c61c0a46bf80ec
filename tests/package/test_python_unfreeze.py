import pytest
import symshape

from support.helpers import parse_model

GRAPH = "g (float[1, 5, 8] x) => (float[1, 5, 2, 4] y) <int64[4] t = {1, 5, 2, 4}> { [split] y = Reshape(x, t) }"


def test_the_batch_is_opened_by_default():
    unfrozen = symshape.unfreeze(parse_model(GRAPH))
    assert symshape.infer(unfrozen.to_bytes()).evaluate(batch=3)["y"] == (3, 5, 2, 4)
    assert unfrozen.changes == unfrozen.kept == []
    assert "float32[batch, 5, 2, 4]" in unfrozen.summary


def test_other_axes_list_their_changes():
    unfrozen = symshape.unfreeze(parse_model(GRAPH), inputs={"x": ["batch", "seq", 8]})
    assert symshape.infer(unfrozen.to_proto()).evaluate(batch=3, seq=7)["y"] == (3, 7, 2, 4)
    assert unfrozen.changes == ['Reshape "split": "t" = [1, 5, 2, 4] becomes [1, seq, 2, 4]']


def test_a_refusal_names_the_node():
    with pytest.raises(symshape.RejectedError, match='NonZero "find"'):
        symshape.unfreeze(parse_model("g (float[1, 4] x) => (int64[2, n] y) { [find] y = NonZero(x) }"))


def test_infer_warns_about_a_name_for_a_fixed_axis():
    with pytest.warns(UserWarning, match="the model fixes batch at 1; use symshape unfreeze"):
        symshape.infer(parse_model(GRAPH), inputs={"x": ["batch", 5, 8]})
