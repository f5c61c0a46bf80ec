"""Tests of the `diff` and `covers` commands."""

import itertools
import json
import random

import pytest

from support.decoders import DECODER
from support.helpers import ROOT, run_symshape

SEGMENTER = ROOT / "examples" / "segmenter.onnx"
STATUSES = {"yes": 0, "no": 1, "undecided": 3}


def run_gate(*arguments, answer):
    result = json.loads(run_symshape(*arguments, "--json", status=STATUSES[answer]).stdout)
    assert result["answer"] == answer
    return result


def run_check(target, call, status):
    flags = [f"--input={name}={argument['shape']}" for name, argument in call.items()]
    flags += [f"--value={name}={argument['values']}" for name, argument in call.items() if "values" in argument]
    return json.loads(run_symshape("check", target, *flags, "--json", status=status).stdout)


def write_method(path, shape, guards=(), output=(1,), dtype="float32", **fields):
    method = {
        "inputs": [{"name": "x", "dtype": dtype, "shape": shape}],
        "guards": guards,
        "outputs": [{"name": "y", "dtype": "float32", "shape": output}],
        **fields,
    }
    path.write_text(json.dumps({"symshape": 1, "methods": {"forward": method}}))
    return path


GUARDS = [
    "a + b <= {large}",
    "a*b <= {large}*{small}",
    "a % {small} == 0",
    "(a + c) % {small} != 1",
    "a == b or a == 1 or b == 1",
    "c == a + b",
    "c == {small}*a",
    "a // {small} <= b",
    "max(a, b) <= c",
    "c >= {small}",
]
OUTPUTS = ["a", "a + b", "b + a", "min(a, {large})", "(a + 1) // 2", "a - a // 2", "a*b", "max(c, 1)"]


class RandomContract:
    """A contract over the sizes `a`, `b` and `c`, with its valid calls enumerated."""

    def __init__(self, generator, base=None):
        def choose(templates):
            return generator.choice(templates).format(small=generator.randint(2, 4), large=generator.randint(6, 16))

        def choose_range():
            return range(generator.randint(0, 2), generator.randint(8, 13), generator.choice([1, 1, 1, 2]))

        self.ranges = [choose_range() for _ in "abc"]
        self.guards = [choose(GUARDS) for _ in range(generator.randint(0, 2))]
        self.output = choose(OUTPUTS)
        if base is not None:
            pairs = zip(self.ranges, base.ranges, strict=True)
            self.ranges = [generator.choice([own, old, old, range(14)]) for own, old in pairs]
            self.guards = generator.choice([self.guards, base.guards, base.guards[:1]])
            self.output = generator.choice([self.output, base.output, base.output])
        evaluate = eval(f"lambda a, b, c: ({' and '.join(f'({g})' for g in [*self.guards, 'True'])}, {self.output})")
        calls = ((sizes, *evaluate(*sizes)) for sizes in itertools.product(*self.ranges))
        self.outputs_by_call = {sizes: output for sizes, is_valid, output in calls if is_valid}

    def write(self, path):
        shape = [
            {"symbol": n, "min": r.start, "max": r[-1], "step": r.step} for n, r in zip("abc", self.ranges, strict=True)
        ]
        return write_method(path, shape, self.guards, [self.output])


@pytest.mark.parametrize("seed", range(150))
def test_diff_agrees_with_brute_force(tmp_path, seed):
    generator = random.Random(seed)
    old = RandomContract(generator)
    new = RandomContract(generator, old)
    paths = old.write(tmp_path / "old.json"), new.write(tmp_path / "new.json")
    before, after = old.outputs_by_call, new.outputs_by_call
    is_compatible = before.items() <= after.items()
    result = run_gate("diff", *paths, answer="undecided" if not before else "yes" if is_compatible else "no")
    assert bool(result["narrowed"]) == bool(before.keys() - after.keys())
    assert bool(result["widened"]) == bool(after.keys() - before.keys())
    assert bool(result["changed_outputs"]) == any(before[call] != after[call] for call in before.keys() & after.keys())
    for key, statuses in (("narrowed", (0, 1)), ("widened", (1, 0)), ("changed_outputs", (0, 0))):
        for finding in result[key]:
            first, second = (
                run_check(path, finding["call"], status) for path, status in zip(paths, statuses, strict=True)
            )
            assert first["outputs"] != second["outputs"]


@pytest.mark.parametrize("seed", range(150))
def test_covers_agrees_with_brute_force(tmp_path, seed):
    generator = random.Random(seed)
    contract = RandomContract(generator)
    ranges = [sizes[generator.randint(0, 2) :][: generator.choice([1, 2, 3, 20])] for sizes in contract.ranges]
    if seed % 10 == 0:
        ranges[0] = range(1, 15)
    flags = [f"--dim={name}={sizes.start}..{sizes[-1]}:{sizes.step}" for name, sizes in zip("abc", ranges, strict=True)]
    calls = set(itertools.product(*ranges))
    path = contract.write(tmp_path / "c.json")
    result = run_gate("covers", path, *flags, answer="yes" if calls <= contract.outputs_by_call.keys() else "no")
    for finding in result["narrowed"]:
        assert tuple(finding["call"]["x"]["shape"]) in calls
        run_check(path, finding["call"], 1)


@pytest.mark.parametrize(
    ("old_guard", "new_guard", "answer"),
    [
        ("a + b <= c", "a <= c", "yes"),
        ("a <= c", "a + b <= c", "no"),
        ("c == a + b", "b + a <= c", "yes"),
        ("a % 32 == 0", "((a + 15) // 16) % 2 == 0 and a % 8 == 0", "yes"),
        ("-a % 32 < 4", "-a % 16 < 4", "yes"),
        ("-a % 32 < 4", "-a % 16 < 4 and a != 1000031", "no"),
        ("a*a <= b", "a <= b*b + c*c*(a % 7)", "undecided"),
    ],
)
def test_diff_over_unbounded_sizes(tmp_path, old_guard, new_guard, answer):
    old = write_method(tmp_path / "old.json", ["a", "b", "c"], [old_guard])
    run_gate("diff", old, write_method(tmp_path / "new.json", ["a", "b", "c"], [new_guard]), answer=answer)


def test_diff_describes_narrowed_and_widened_axes(tmp_path):
    old = write_method(tmp_path / "old.json", [{"min": 1, "max": 8}, {"min": 1, "max": 512}])
    new = write_method(tmp_path / "new.json", [{"min": 1, "max": 16}, {"min": 1, "max": 256}])
    result = run_gate("diff", old, new, answer="no")
    assert result["counterexample"] == {"x": {"dtype": "float32", "shape": [1, 257]}}
    assert 'axis 1 of "x" was 1..512 and is now 1..256' in result["narrowed"][0]["description"]
    assert 'axis 0 of "x" was 1..8 and is now 1..16' in result["widened"][0]["description"]
    run_gate("diff", old, new, "--input", "x=?,1..256", answer="yes")


@pytest.mark.parametrize(
    ("new_graph", "description"),
    [
        ("g (float16[n] x) => (y) { y = Cast<to = 1>(x) }", "as float16, not float32"),
        ("g (float[n] z) => (y) { y = Relu(z) }", 'has no input "x"'),
        ("g (float[n] x, float[n] z) => (y) { y = Add(x, z) }", 'needs the input "z"'),
        ("g (float[n, 1] x) => (y) { y = Relu(x) }", "the rank is 1"),
        ("g (float[n] x) => (z) { z = Relu(x) }", 'output "y" is missing'),
        ("g (float[n] x) => (y) { y = Cast<to = 11>(x) }", "was float32 and is now float64"),
        ("g (float[n] x) => (y) { y = ReduceSum<keepdims = 0>(x) }", "had rank 1 and now has rank 0"),
        ("g (float[n] x) => (y) { y = Concat<axis = 0>(x, x) }", "had size 1 on axis 0 and now has size 2"),
    ],
)
def test_diff_finds_signature_changes(model_file, new_graph, description):
    old = model_file("g (float[n] x) => (y) { y = Relu(x) }", "old.onnx")
    result = run_gate("diff", old, model_file(new_graph, "new.onnx"), answer="no")
    assert description in (result["narrowed"] + result["changed_outputs"])[0]["description"]
    run_check(old, result["counterexample"], 0)


@pytest.mark.parametrize(
    ("new_graph", "answer"),
    [
        ("g (float[m] x) => (y, extra) { y = Exp(x)  extra = Neg(x) }", "yes"),
        ("g (float[m] x, float[1] z) => (y) <float[1] z = {1}> { y = Add(x, z) }", "yes"),
        ("g (float[] x) => (y) { y = Exp(x) }", "yes"),
        ("g (float[m] x) => (y) { y = com.example.Mystery(x) }", "undecided"),
    ],
)
def test_diff_accepts_compatible_changes_and_never_guesses(model_file, new_graph, answer):
    old = model_file("g (float[n] x) => (y) { y = Relu(x) }", "old.onnx")
    run_gate("diff", old, model_file(new_graph, "new.onnx"), answer=answer)


def test_a_smaller_vocabulary_is_narrower(model_file):
    old, new = model_file(DECODER, "old.onnx"), model_file(DECODER.replace("{50, 8}", "{40, 8}"), "new.onnx")
    call = run_gate("diff", old, new, answer="no")["counterexample"]
    assert call["ids"]["values"] == [40]
    run_check(old, call, 0)
    run_check(new, call, 1)
    assert '"ids"' in run_gate("diff", new, old, answer="yes")["widened"][0]["description"]


def test_diff_compares_a_model_with_its_contract_and_its_embedded_declarations(tmp_path):
    run_symshape("contract", SEGMENTER, "--dim", "batch=1..4", "-o", tmp_path / "c.json")
    run_symshape("contract", SEGMENTER, "--dim", "batch=1..2", "--embed", "-o", tmp_path / "embedded.onnx")
    assert run_gate("diff", tmp_path / "c.json", SEGMENTER, answer="yes")["widened"]
    result = run_gate("diff", tmp_path / "c.json", tmp_path / "embedded.onnx", answer="no")
    assert result["counterexample"]["image"]["shape"] == [3, 3, 8, 8]


def test_covers_does_not_let_the_declarations_hide_invalid_sizes():
    sizes = ("--dim", "batch=1..8", "--dim", "width=8..512:8")
    run_gate("covers", SEGMENTER, *sizes, "--dim", "height=8..512:8", answer="yes")
    for heights in ("8..512", "8..", "0.."):
        call = run_gate("covers", SEGMENTER, *sizes, "--dim", f"height={heights}", answer="no")["counterexample"]
        run_check(SEGMENTER, call, 1)
    assert run_gate("covers", SEGMENTER, "--input", "image=1,4,8,8", answer="no")["narrowed"]


def test_covers_reports_the_dims_that_are_not_declared():
    assert "height, width" in run_gate("covers", SEGMENTER, "--dim", "batch=1..8", answer="yes")["notes"][0]
    assert "declare the sizes" in run_symshape("covers", SEGMENTER, status=2).stderr
    assert "did you mean 'batch'" in run_symshape("covers", SEGMENTER, "--dim", "btach=1", status=2).stderr


def test_covers_with_related_dims(model_file):
    path = model_file(DECODER)
    sizes = ("--dim=batch=1..8", "--dim=seq=1..16", "--dim=past=0..63", "--dim=total=past+seq")
    run_check(path, run_gate("covers", path, *sizes, answer="no")["counterexample"], 1)
    run_gate("covers", path, *sizes, "--assume", "past + seq <= 64", answer="yes")


def test_covers_with_input_values(model_file):
    path = model_file("g (float[n] x, int64[1] k) => (y) { y, indices = TopK(x, k) }")
    run_gate("covers", path, "--dim=n=5..9", "--dim=k=1..5", answer="yes")
    call = run_gate("covers", path, "--dim=n=5..9", "--value=k=6", answer="no")["counterexample"]
    assert (call["x"]["shape"], call["k"]["values"]) == ([5], [6])


def test_an_assumed_guard_leaves_a_contract_undecided_but_not_its_model(tmp_path):
    run_symshape("contract", SEGMENTER, "-o", tmp_path / "c.json")
    shape = ("--input", f"image=1,3,{2**30},8")
    run_gate("covers", tmp_path / "c.json", *shape, answer="undecided")
    run_gate("covers", SEGMENTER, *shape, answer="yes")
