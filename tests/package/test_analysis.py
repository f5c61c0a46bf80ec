import copy
import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnx_ir
import pytest
import sympy
import symshape

from support.helpers import EXECUTABLE, ROOT, parse_model, run_symshape

EXAMPLE = ROOT / "examples" / "segmenter.onnx"
CACHE = "g (float[batch, past] cache, float[batch, seq] x) => (float[?, ?] y) { y = Concat<axis = 1>(cache, x) }"
BROKEN = "g (float[2] a, float[3] b) => (float[?] y) { [sum] y = Add(a, b) }"


@pytest.mark.parametrize(
    "convert",
    [str, lambda path: path, type(EXAMPLE).read_bytes, onnx.load, onnx_ir.load, lambda p: bytearray(p.read_bytes())],
)
def test_every_model_type_matches_the_command_output(convert):
    analysis = symshape.infer(convert(EXAMPLE))
    assert json.loads(analysis.to_json()) == json.loads(run_symshape("infer", EXAMPLE, "--json").stdout)
    assert analysis.summary() == run_symshape("infer", EXAMPLE).stdout


def test_the_result_maps_names_to_types():
    analysis = symshape.infer(parse_model(CACHE))
    batch, past, seq = (symbol.dim for symbol in analysis.symbols.values())
    assert list(analysis) == ["cache", "x", "y"]
    assert (analysis["y"].dtype, analysis.shape("y")) == ("float32", (batch, past + seq))
    assert repr(analysis.outputs) == "{'y': float32[batch, past + seq]}"
    assert "z" not in analysis
    with pytest.raises(symshape.UsageError, match="cache"):
        analysis.shape("cach")


@pytest.mark.parametrize(
    ("keywords", "flags"),
    [
        ({"inputs": {"x": [2, "tokens"]}}, "--input x=2,tokens"),
        ({"inputs": {"x": np.zeros((2, 5)).shape}}, "--input x=2,5"),
        ({"inputs": {"x": [(1, 5), (2, 7)]}}, "--input x=1,5 --input x=2,7"),
        ({"inputs": {"x": [None, 5]}}, "--input x=?,5"),
        ({"inputs": "x=2x5"}, "--input x=2x5"),
        ({"dims": {"batch": np.int64(1), "seq": range(32, 97, 32)}}, "--dim batch=1 --dim seq=32..96:32"),
        ({"dims": {"seq": [64, 128], "past": "1..seq"}}, "--dim seq=64,128 --dim past=1..seq"),
        ({"assume": "past+seq<=9", "rank_only": True}, "--assume past+seq<=9 --rank-only"),
    ],
)
def test_keywords_are_the_declarations(model_file, keywords, flags):
    path = model_file(CACHE)
    assert (
        symshape.infer(path, **keywords).to_json() + "\n"
        == run_symshape("infer", path, "--json", *flags.split()).stdout
    )


@pytest.mark.parametrize("contents", [[2, 3], np.array([2, 3]), range(2, 4), "2,3"])
def test_values_are_the_contents_of_inputs(contents):
    model = parse_model("g (int64[2] s) => (float[?, ?] y) { y = ConstantOfShape(s) }")
    assert symshape.infer(model, values={"s": contents}).shape("y") == (2, 3)


def test_a_pair_of_sizes_is_ambiguous():
    with pytest.raises(TypeError, match=r"'1\.\.512' for a range"):
        symshape.infer(parse_model(CACHE), dims={"seq": (1, 512)})


def test_dims_support_arithmetic():
    _, total = symshape.infer(parse_model(CACHE), dims={"past": "0..9", "seq": "1..4"}).shape("y")
    assert str(2 * total + 1) == "2*past + 2*seq + 1"
    assert (total - total, (4 * total) % 2, (4 * total) // 4, 0 - (-total)) == (0, 0, total, total)
    assert (total.evaluate(past=3, seq=4), str(total.substitute(past=3))) == (7, "seq + 3")
    assert (total.symbols, total.bounds, total != 7, len({total, total + 0})) == (["past", "seq"], (1, 13), True, 1)
    with pytest.raises(symshape.UsageError, match="seq"):
        total.evaluate(past=3)
    with pytest.raises(TypeError):
        bool(total)
    with pytest.raises(symshape.UsageError):
        total + symshape.infer(parse_model(CACHE)).shape("y")[0]


def test_sympy_agrees_on_every_dim_and_guard():
    analysis = symshape.infer(
        parse_model("""g (float[n] x, float[m] z) => (float[?] y)
        <float[1] scale = {0.7}, int64[1] a = {2}, int64[1] b = {-3}> {
            scaled = Resize(x, "", scale)
            cut = Slice(x, a, b)
            y = Add(cut, z)
        }""")
    )
    dims = [analysis.shape(name)[0] for name in ["scaled", "cut", "y"]]
    for dim in [*dims, dims[0] // 3 % 2, *(guard.condition for guard in analysis.guards)]:
        converted = dim.to_sympy()
        for n in [1, 6, 10, 20, 33]:
            sizes = {sympy.Symbol("n", integer=True): n, sympy.Symbol("m", integer=True): 1}
            assert converted.subs(sizes) == dim.evaluate(n=n, m=1), dim


def test_errors_carry_the_node():
    with pytest.raises(symshape.RejectedError) as caught:
        symshape.infer(parse_model(BROKEN))
    assert caught.value.node == pickle.loads(pickle.dumps(caught.value)).node == "sum"
    with pytest.raises(symshape.FileError, match="No such file"):
        symshape.infer("absent.onnx")
    with pytest.raises(symshape.UsageError, match="height"):
        symshape.infer(EXAMPLE, dims={"hieght": 1})
    with pytest.raises(TypeError, match="not int"):
        symshape.infer(3)


def test_annotated_bytes_proto_and_file_are_equal(tmp_path):
    analysis = symshape.infer(EXAMPLE)
    analysis.save(tmp_path / "ours.onnx")
    run_symshape("infer", EXAMPLE, "-o", tmp_path / "command.onnx")
    assert analysis.to_bytes() == (tmp_path / "ours.onnx").read_bytes() == (tmp_path / "command.onnx").read_bytes()
    assert analysis.to_proto() == onnx.load(tmp_path / "ours.onnx")


def test_analysis_stays_valid_after_its_file_changes(model_file):
    path = model_file(CACHE)
    analysis = symshape.infer(path)
    before = analysis.to_json()
    path.write_bytes(b"")
    assert analysis.to_json() == before
    with pytest.raises(symshape.FileError, match="has changed"):
        analysis.to_bytes()


def test_names_are_escaped_and_may_be_invalid_utf8():
    model = parse_model(CACHE)
    model.graph.node[0].output[0] = model.graph.output[0].name = "<b>?"
    analysis = symshape.infer(model.SerializeToString().replace(b"<b>?", b"<b>\xff"))
    assert "&lt;b&gt;" in analysis._repr_html_()
    assert [analysis[name].dtype for name in analysis.outputs] == ["float32"]


def test_analysis_is_thread_safe():
    shared = symshape.infer(EXAMPLE)
    data = EXAMPLE.read_bytes()

    def query_and_infer(step):
        length = shared.shape("tokens")[2] * step + step
        return length.evaluate(height=16, width=24) // step, shared.to_bytes(), symshape.infer(data).to_bytes()

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(query_and_infer, range(1, 65))) == {(7, shared.to_bytes(), shared.to_bytes())}


def test_package_has_no_dependencies():
    script = f"import symshape; print(symshape.infer({str(EXAMPLE)!r}).shape('mask')[1])"
    assert subprocess.check_output([sys.executable, "-S", "-c", script], cwd=EXECUTABLE.parent / "python") == b"1\n"


def test_methods_match_the_other_commands(tmp_path):
    fixed = ["--input", "image=1,3,16,24"]
    analysis = symshape.infer(EXAMPLE, inputs={"image": [1, 3, 16, 24]})
    for command, rewritten in {"guard": analysis.guard(), "freeze": analysis.freeze()}.items():
        run_symshape(command, EXAMPLE, *fixed, "-o", tmp_path / "out.onnx")
        assert rewritten.to_bytes() == (tmp_path / "out.onnx").read_bytes()
    assert analysis.explain("tokens") == run_symshape("explain", EXAMPLE, "tokens", *fixed).stdout
    assert json.loads(analysis.memory().to_json()) == json.loads(
        run_symshape("memory", EXAMPLE, "--json", *fixed).stdout
    )
    assert analysis.memory().tensors["mask"] == 16 * 24 * 4
    assert "a title of mine" in analysis.report(title="a title of mine")


def test_memory_finds_the_size_that_fits_a_budget():
    total = symshape.infer(EXAMPLE, inputs={"image": [5, 3, 16, 24]}).memory().total_bytes
    assert symshape.infer(EXAMPLE, inputs={"image": ["batch", 3, 16, 24]}).memory(f"{total}").fit == ("batch", 5)


def test_types_and_dims_behave_as_values():
    analysis = symshape.infer(EXAMPLE, rules=None)
    assert analysis.outputs == analysis.outputs
    assert len({analysis["mask"], analysis["mask"], analysis["image"]}) == 2
    assert copy.deepcopy(analysis.shape("mask")) == analysis.shape("mask")
    assert analysis.shape("tokens")[2].evaluate({"height": 16}, width=24) == 6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: symshape.infer(EXAMPLE, inputs=[1, 3, 8, 8]), "a dict by name"),
        (lambda: symshape.infer(EXAMPLE, inputs={"image": np.zeros((1, 3, 8, 8))}), "give a shape"),
        (lambda: symshape.infer(EXAMPLE).check((1, 3, 8, 8)), "by its name"),
    ],
)
def test_common_argument_errors_are_explained(call, message):
    with pytest.raises(TypeError, match=message):
        call()


def test_nonportable_matches_the_json():
    analysis = symshape.infer(parse_model("g (float[n, 3, 8] x) => (float[?, ?, ?] y) { y = LRN<size = 2>(x) }"))
    notes = [{"node": note.node, "reason": note.reason} for note in analysis.nonportable]
    assert notes == json.loads(analysis.to_json())["nonportable"] != []
    assert symshape.infer(parse_model(CACHE)).nonportable == []
