"""Tests of the `check` and `contract` commands."""

import itertools
import json
import random
import re

import pytest

from support.helpers import ROOT, run_on_graph, run_symshape

SEGMENTER = ROOT / "examples" / "segmenter.onnx"
BOUNDS = ("--dim", "batch=1", "--dim", "height=1..512", "--dim", "width=64,128,512")
CONCAT_RESHAPE_GRAPH = """g (float[a] x, float[b] y) => (float[?] z) <int64[1] ten = {10}> {
  joined = Concat<axis = 0>(x, y)
  z = Reshape(joined, ten)
}"""


def run_check(target, *arguments, status=0):
    return json.loads(run_on_graph("check", target, "--json", *arguments, status=status).stdout)


def write_contract(graph, path, *arguments):
    run_on_graph("contract", graph, "-o", path, *arguments)
    return path


def test_model_and_contract_give_same_results(tmp_path):
    for target in (SEGMENTER, write_contract(SEGMENTER, tmp_path / "c.json")):
        assert run_check(target, "--input", "image=2x3x16x24")["outputs"]["tokens"]["shape"] == [2, 8, 6]
        nearest = run_check(target, "--input", "image=1,3,375,500", status=1)["nearest"]
        assert nearest["below"] == {"size": 368, "shapes": {"image": [1, 3, 368, 496]}}
        assert nearest["above"] == {"size": 376, "shapes": {"image": [1, 3, 376, 504]}}


def test_model_check_reinfers_when_assumed_guard_fails(tmp_path):
    huge = ("--input", f"image=1,3,{2**30},8")
    assert run_check(write_contract(SEGMENTER, tmp_path / "c.json"), *huge, status=3)["verdict"] == "not analysed"
    assert run_check(SEGMENTER, *huge)["outputs"]["mask"]["shape"] == [1, 1, 2**30, 8]


def test_input_values_and_data_dependent_sizes(tmp_path):
    graph = """g (float[n] x, int64[1] k) => (float[?] top, int64[?, ?] found) {
      top, where = TopK(x, k)
      found = NonZero(x)
    }"""
    for target in (graph, write_contract(graph, tmp_path / "c.json")):
        outputs = run_check(target, "--input", "x=9", "--value", "k=4")["outputs"]
        assert (outputs["top"]["shape"], outputs["found"]["shape"], outputs["found"]["max"]) == ([4], [1, None], [1, 9])
        assert run_check(target, "--input", "x=3", "--value", "k=4", status=1)["nearest"]["above"]["size"] == 4
        assert "contents" in run_check(target, "--input", "x=9", status=3)["message"]


def test_enumerated_shapes_do_not_form_cross_product(tmp_path):
    path = write_contract(SEGMENTER, tmp_path / "c.json", "--input", "image=1,3,64,128", "--input", "image=1,3,128,64")
    run_check(path, "--input", "image=1,3,128,64")
    assert run_check(path, "--input", "image=1,3,64,64", status=1)["verdict"] == "outside the declaration"


def test_embedded_contract_round_trip(tmp_path):
    model = write_contract(SEGMENTER, tmp_path / "m.onnx", "--embed", *BOUNDS)
    assert run_symshape("contract", model, "--embedded").stdout == run_symshape("contract", SEGMENTER, *BOUNDS).stdout
    assert run_check(model, "--input", "image=1,3,520,64", status=1)["nearest"]["below"]["size"] == 512


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check"], 'give the shape of "image"'),
        (["check", "--input", "imag=1,3,8,8"], "did you mean"),
        (["contract", "--embedded"], "holds no contract"),
        (["contract", "--format", "executorch"], "upper bound on batch"),
        (["contract", "--format", "tensorrt"], "upper bound on batch"),
        (["contract", "--format", "tensorrt", *BOUNDS, "--opt", "image=1,3,9,64"], "8 and 16"),
        (["contract", "--format", "executorch", *BOUNDS, "--constraint", "image.2=mask.3"], "neither"),
    ],
)
def test_usage_errors(arguments, message):
    assert message in run_symshape(arguments[0], SEGMENTER, *arguments[1:], status=2).stderr


def test_executorch_schema_round_trip(tmp_path):
    path = write_contract(SEGMENTER, tmp_path / "s.json", "--format", "executorch", *BOUNDS, "--constraint", "all")
    forward = json.loads(path.read_text())["forward"]
    assert forward["inputs"][0]["shape"][2:] == [
        {"kind": "range", "range": {"min": 8, "max": 512, "step": 8}},
        {"kind": "enum", "choices": [64, 128, 512]},
    ]
    outputs = run_check(path, "--input", "input0=1,3,16,128")["outputs"]
    assert (outputs["output0"]["shape"], outputs["output1"]["max"]) == ([1, 1, 16, 128], [1, 8, 4096])


def test_linear_constraint_coefficients_are_derived():
    arguments = ("--dim", "batch=1", "--dim", "height=8", "--dim", "width=8..64", "--constraint", "image.3=tokens.2")
    schema = json.loads(run_symshape("contract", SEGMENTER, "--format", "executorch", *arguments).stdout)
    assert [each["coefficients"] for each in schema["forward"]["runtimeConstraints"]] == [[8, 0]]


def test_inexpressible_relation_exports_valid_subset():
    result = run_on_graph(
        "contract", CONCAT_RESHAPE_GRAPH, "--format", "executorch", "--dim", "a=1..9", "--dim", "b=1..9"
    )
    sizes = [each["shape"][0]["value"] for each in json.loads(result.stdout)["forward"]["inputs"]]
    assert sum(sizes) == 10
    assert "a keeps only" in result.stderr


def write_method_contract(path, **method):
    path.write_text(json.dumps({"symshape": 1, "methods": {"forward": method}}))
    return path


def make_tensor(name, *shape):
    return {"name": name, "dtype": "float32", "shape": shape}


def make_symbolic_dim(symbol, **bounds):
    return {"symbol": symbol, "min": 1, **bounds}


def list_dim_sizes(dim):
    if dim["kind"] == "range":
        return range(dim["range"]["min"], dim["range"]["max"] + 1, dim["range"]["step"])
    return dim.get("choices") or [dim["value"]]


@pytest.mark.parametrize("seed", range(40))
def test_subset_search_is_sound_and_complete(seed, tmp_path):
    rng = random.Random(seed)

    def make_random_formula():
        terms = [rng.choice(["a", "b", "c", "2*a", "b // 3", "c % 4", "a*b", "max(b, c)", "7"]) for _ in range(2)]
        return " + ".join(terms)

    guards = [
        f"{make_random_formula()} {rng.choice(['<=', '>=', '==', '!='])} {make_random_formula()}" for _ in range(2)
    ]
    output = make_random_formula()
    shape = (
        make_symbolic_dim("a", max=20),
        make_symbolic_dim("b", max=40, step=3),
        make_symbolic_dim("c", max=24, step=5, run=2),
    )
    path = write_method_contract(
        tmp_path / "c.json", inputs=[make_tensor("x", *shape)], guards=guards, outputs=[make_tensor("y", output)]
    )
    all_sizes = itertools.product(range(1, 21), range(1, 41, 3), [c for c in range(1, 25) if (c - 1) % 5 < 2])
    evaluate = eval(f"lambda a, b, c: ({' and '.join(guards)}, {output})")
    valid = {sizes for sizes in all_sizes if evaluate(*sizes)[0]}

    result = run_symshape("contract", path, "--format", "executorch", status=0 if valid else 2)
    if not valid:
        return
    schema = json.loads(result.stdout)["forward"]
    for sizes in itertools.product(*map(list_dim_sizes, schema["inputs"][0]["shape"])):
        if all(satisfies_constraint(constraint, sizes) for constraint in schema["runtimeConstraints"]):
            assert sizes in valid
            assert evaluate(*sizes)[1] in [0, *list_dim_sizes(schema["outputs"][0]["shape"][0])]


def satisfies_constraint(constraint, sizes):
    if constraint["kind"] == "equality":
        return len({sizes[dim["dimIdx"]] for dim in constraint["dims"]}) == 1
    scale, shift = constraint["coefficients"]
    return sizes[constraint["dimLhs"]["dimIdx"]] == scale * sizes[constraint["dimRhs"]["dimIdx"]] + shift


def test_fixed_area_exports_square_shape(tmp_path):
    inputs = [make_tensor("x", make_symbolic_dim("h", max=999), make_symbolic_dim("w", max=999))]
    path = write_method_contract(tmp_path / "c.json", inputs=inputs, guards=["(h // 8)*(w // 8) == 64"])
    assert run_symshape("contract", path, "--format", "torch").stdout.count("min=64, max=71") == 2
    assert "--minShapes=x:64x64 " in run_symshape("contract", path, "--format", "tensorrt").stdout


def test_unbounded_inequality_requires_upper_bound(tmp_path):
    path = write_method_contract(
        tmp_path / "c.json", inputs=[make_tensor("x", "past", "seq", "total")], guards=["past + seq <= total"]
    )
    assert "upper bound on total" in run_symshape("contract", path, "--format", "torch", status=2).stderr


def test_subset_prefers_nonempty_tensors(tmp_path):
    def get_kept_ranges(guard):
        path = write_method_contract(tmp_path / "c.json", inputs=[make_tensor("x", "m", "n")], guards=[guard])
        return re.findall(r"keeps only (\S+)", run_symshape("contract", path, "--format", "torch").stderr)

    assert get_kept_ranges("m == n or m == 1 or n == 1") == ["1..2", "1..2"]
    assert get_kept_ranges("m*n == 0") == ["0"]


def test_long_size_list_is_not_truncated(tmp_path):
    path = write_method_contract(
        tmp_path / "c.json", inputs=[make_tensor("x", make_symbolic_dim("h", max=1024, step=8, run=4))]
    )
    result = run_symshape("contract", path, "--format", "executorch")
    assert (len(json.loads(result.stdout)["forward"]["inputs"][0]["shape"][0]["choices"]), result.stderr) == (512, "")


def test_export_and_nearest_search_scale_to_1000_inputs(tmp_path):
    caches = [make_tensor(f"k{i}", make_symbolic_dim(f"p{i}", max=200), "seq") for i in range(1000)]
    guards = [
        {"symbol": "seq", "sizes": {"min": 8, "max": 64, "step": 8}},
        *(f"p{i} + seq <= 128" for i in range(1000)),
    ]
    path = write_method_contract(tmp_path / "c.json", inputs=caches, guards=guards)
    assert run_symshape("contract", path, "--format", "torch").stdout.count("min=1, max=64)") == 1000
    nearest = run_check(path, *(f"--input=k{i}=5,9" for i in range(1000)), status=1)["nearest"]
    assert set(map(tuple, nearest["above"]["shapes"].values())) == {(5, 16)}


def test_tensorrt_profile_shapes_are_valid():
    result = run_symshape("contract", SEGMENTER, "--format", "tensorrt", *BOUNDS)
    assert "holds invalid sizes too" in result.stderr
    shapes = re.findall(r"Shapes=image:(\S+)", result.stdout)
    assert (shapes[0], shapes[2]) == ("1x3x8x64", "1x3x512x512")
    run_check(SEGMENTER, "--input", f"image={shapes[1]}")


def test_contract_format_doc_example_is_valid(tmp_path):
    page = (ROOT / "docs" / "contract-format.md").read_text()
    (tmp_path / "c.json").write_text(re.search(r"```json\n(.*?)```", page, re.DOTALL)[1])
    result = run_check(tmp_path / "c.json", "--input", "ids=1,7", "--input", "cache=1,0,64")
    assert result["outputs"]["logits"]["shape"] == [1, 7, 32000]
