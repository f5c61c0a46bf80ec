"""Saving from Python, where a model may outlive the files that it was read from."""

from concurrent.futures import ThreadPoolExecutor

import onnx
import pytest
import symshape

from support.external_models import assert_has_weight, read_files, save_cached_model, save_external_model, write_weights


def test_infer_shapes_path_leaves_the_blobs_of_a_cache_unchanged(tmp_path):
    source = save_cached_model(tmp_path)
    blobs = read_files(tmp_path / "blobs")
    symshape.infer_shapes_path(source)
    assert_has_weight(source)
    assert read_files(tmp_path / "blobs") == blobs


def test_an_analysis_finds_its_weights_after_it_has_replaced_its_source(tmp_path):
    source = save_cached_model(tmp_path)
    analysis = symshape.infer(source)
    analysis.save(source)
    analysis.freeze().save(tmp_path / "out.onnx")
    assert_has_weight(tmp_path / "out.onnx")


@pytest.mark.parametrize("output_name", ["out.onnx", "source/out.onnx"])
@pytest.mark.parametrize("change", ["replace", "overwrite", "remove"])
def test_a_graph_is_not_saved_with_weights_that_changed_after_reading(tmp_path, change, output_name):
    analysis = symshape.infer(save_external_model(tmp_path / "source"))
    weights = tmp_path / "source" / "weights"
    if change == "overwrite":
        write_weights(weights, 1, element_count=400)
    else:
        weights.rename(tmp_path / "old")
    if change == "replace":
        write_weights(weights, 1)
    files = read_files(tmp_path)
    with pytest.raises(symshape.FileError, match=r"weights(: No such file| has changed since the model was read)"):
        analysis.save(tmp_path / output_name)
    assert read_files(tmp_path) == files


def test_a_proto_is_not_saved_over_its_own_weights(tmp_path):
    source = save_external_model(tmp_path)
    with pytest.raises(symshape.Error, match="holds the model's weights"):
        symshape.infer(onnx.load(source, load_external_data=False)).save(tmp_path / "weights")
    assert_has_weight(source)


def test_threads_keep_each_graph_with_its_weights(tmp_path):
    analyses = [symshape.infer(save_external_model(tmp_path / str(weight), weight, 2**21)) for weight in range(6)]
    output = tmp_path / "out.onnx"
    with ThreadPoolExecutor(len(analyses)) as executor:
        list(executor.map(lambda analysis: analysis.save(output), analyses))
    assert_has_weight(output, int(onnx.load(output, load_external_data=False).doc_string))
    assert len(list(tmp_path.glob("out.onnx*.data"))) == len(analyses)
