"""Tests of `sample_inputs`, of pickling, and of the Python calls for costs, gates and serving formats."""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import onnxruntime
import pytest
import symshape

from support.decoders import DECODER
from support.helpers import ROOT, parse_model

SEGMENTER = ROOT / "examples" / "segmenter.onnx"


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("graph", "declarations"),
    [
        (DECODER, {}),
        ("g (float[n] x, int64[1] k) => (y) { y, indices = TopK(x, k) }", {}),
        ("g (float[n, m] x) => (y) <int64[2] s = {-1, 77}> { y = Reshape(x, s) }", {}),
        ('g (float[1, n] x, float[2] s) => (y) { y = Resize(x, "", s) }', {"values": {"s": [1.0, 2.5]}}),
        ("g (bool[n] c, float16[n] a, float16 b) => (y) { y = Where(c, a, b) }", {"dims": {"n": "100..200:7"}}),
    ],
)
def test_the_runtime_runs_sample_inputs(graph, declarations, seed):
    model = parse_model(graph).SerializeToString()
    analysis = symshape.infer(model, **declarations)
    inputs = analysis.sample_inputs(seed=seed)
    results = onnxruntime.InferenceSession(model).run(None, inputs)
    assert [result.shape for result in results] == list(analysis.check(inputs).outputs.values())
    assert all(array.size > 0 for array in inputs.values())


def test_samples_depend_only_on_the_seed_and_the_given_sizes():
    analysis = symshape.infer(parse_model(DECODER))
    first, repeated, other = (analysis.sample_inputs(batch=2, seq=20, seed=seed) for seed in (1, 1, 2))
    assert all(np.array_equal(first[name], repeated[name]) for name in first)
    assert first["ids"].shape == other["ids"].shape == (2, 20)
    assert first["mask"].shape[1] == first["past.0.key"].shape[2] + 20
    assert not np.array_equal(first["ids"], other["ids"])
    assert 0 <= first["ids"].min() < first["ids"].max() < 50
    assert analysis.contract().sample_inputs({"past": 0})["past.0.key"].size == 0
    with pytest.raises(symshape.RejectedError, match="no call"):
        analysis.sample_inputs(seq=65)
    with pytest.raises(symshape.UsageError, match="did you mean 'batch'"):
        analysis.sample_inputs(btach=1)


def collect_results(path):
    analysis = symshape.infer(path, dims={"batch": "1..4"})
    return {
        "type": analysis["tokens"],
        "dims": analysis.shape("mask"),
        "guards": analysis.guards,
        "symbols": analysis.symbols,
        "tally": analysis.tally,
        "contract": analysis.contract(),
        "valid": analysis.check(image=(1, 3, 8, 8)),
        "invalid": analysis.check(image=(1, 3, 9, 8)),
        "memory": analysis.memory(),
        "cost": analysis.cost(),
        "covers": symshape.covers(path, dims={"height": "8..9"}),
    }


def test_results_round_trip_within_a_process():
    results = collect_results(SEGMENTER)
    restored = pickle.loads(pickle.dumps(results))
    assert repr(restored) == repr(results)
    assert (restored["type"], restored["dims"]) == (results["type"], results["dims"])
    assert restored["guards"][0].condition == results["guards"][0].condition
    assert restored["invalid"].to_json() == results["invalid"].to_json()


def test_results_return_from_a_process_pool():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        results = pool.submit(collect_results, SEGMENTER).result()
    assert repr(results) == repr(collect_results(SEGMENTER))
    batch, _, height, width = results["dims"]
    assert (batch * height * width).evaluate(batch=2, height=8, width=16) == 256
    assert results["type"].shape[2] == (height // 8) * (width // 8)
    assert batch.bounds == (1, 4)
    assert results["contract"].check(image=(1, 3, 8, 16)).outputs["tokens"] == (1, 8, 2)


def test_gates_take_paths_contracts_and_analyses(tmp_path):
    narrow = symshape.infer(SEGMENTER, dims={"batch": "1..4"})
    (tmp_path / "c.json").write_text(narrow.contract().to_json())
    for old in (narrow, narrow.contract(), tmp_path / "c.json"):
        assert symshape.diff(old, SEGMENTER)
        result = symshape.diff(SEGMENTER, old)
        assert (result.answer, result.counterexample["image"].shape) == ("no", (5, 3, 8, 8))
    assert symshape.covers(SEGMENTER, dims={"height": range(8, 65, 8)}).answer == "yes"


def test_cost_memory_and_decoder():
    analysis = symshape.infer(parse_model(DECODER), dims={"batch": 1})
    assert analysis.cost().macs.evaluate(seq=3, past=4) == 2 * 8 * 3 * 7
    assert (analysis.decoder().context_limit, analysis.decoder().caches[0].present) == (64, "present.0.key")
    assert symshape.infer(SEGMENTER).decoder() is None
    found = symshape.infer(parse_model("g (float[1000] x) => (y) { y = NonZero(x) }"))
    assert found.memory(data_dims={"u0": range(11)}).total_bytes == 4000 + 80


def test_serving_formats():
    contract = symshape.infer(SEGMENTER, inputs={"image": ["1..2", 3, 8, 16]}).contract()
    assert contract.to_openvino() == {"image": "[1..2,3,8,16]"}
    assert "max_batch_size: 2" in contract.to_triton()
