"""Programs that ExecuTorch lowered, and the example in examples/executorch from end to end."""

import json
import runpy
import shutil
import subprocess
import sys
from functools import partial

import pytest
import symshape
import torch
from executorch import exir
from executorch.exir import to_edge_transform_and_lower
from executorch.exir._serialize._program import deserialize_pte_binary
from executorch.runtime import Runtime
from exports import export
from symshape.executorch import constant_methods
from torch.export import Dim
from torch.export.experimental import _export_forward_backward

from support.helpers import EXECUTABLE, ROOT, run_symshape

EXAMPLE = ROOT / "examples" / "executorch"
DRIVER = """
import { readFileSync } from 'node:fs';
const [name, schema, ...sizes] = process.argv.slice(2);
const { getOutputShape } = await import(`./${name}.mjs`);
try {
  console.log(getOutputShape(readFileSync(schema, 'utf8'), ...sizes.map(Number)).join(' '));
} catch (error) {
  console.log(error.message);
  process.exitCode = 1;
}
"""


def lower_to_pte(programs, methods, path):
    path.write_bytes(to_edge_transform_and_lower(programs, constant_methods=methods).to_executorch().buffer)
    return path


@pytest.fixture(scope="module")
def validator_directory(tmp_path_factory):
    """Holds the C++ and the TypeScript of the examples, each built as a user would."""
    directory = tmp_path_factory.mktemp("validators")
    for file in EXAMPLE.iterdir():
        shutil.copy(file, directory)
    (directory / "node_modules").mkdir()
    (directory / "node_modules" / "symshape").symlink_to(ROOT / "typescript")
    (directory / "driver.mjs").write_text(DRIVER)
    tsc = ROOT / "typescript" / "node_modules" / ".bin" / "tsc"
    for command in (
        [tsc, "--strict", "--module", "nodenext", "--target", "es2022", "validate.mts", "validate_llm.mts"],
        ["cmake", "--install", EXECUTABLE.parent, "--prefix", "prefix"],
        ["cmake", "-S", ".", "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={directory / 'prefix'}"],
        ["cmake", "--build", "build"],
    ):
        subprocess.run(command, cwd=directory, check=True)
    return directory


def export_example(script, path, monkeypatch):
    """Writes the program to `path`, and the result of its `get_model_schema` beside it."""
    monkeypatch.setattr(sys, "argv", [script, str(path)])
    runpy.run_path(EXAMPLE / script)
    program = Runtime.get().load_program(path)
    [schema] = program.load_method("get_model_schema").execute([])
    path.with_suffix(".json").write_text(schema)
    return program, json.loads(schema)["forward"]


def run_validators(directory, name, path, *sizes):
    """The exit status and the output, on which the C++ and the TypeScript validator must agree."""
    commands = [directory / "build" / name, path], ["node", directory / "driver.mjs", name, path.with_suffix(".json")]
    runs = [subprocess.run([*command, *map(str, sizes)], capture_output=True, text=True) for command in commands]
    [(status, text)] = {(process.returncode, process.stdout.strip()) for process in runs}
    return status, text


def test_the_example_predicts_what_the_runtime_does(validator_directory, tmp_path, monkeypatch):
    program, schema = export_example("export.py", tmp_path / "model.pte", monkeypatch)
    assert schema["inputs"][0]["shape"][2]["range"] == {"min": 64, "max": 960, "step": 32}
    validate = partial(run_validators, validator_directory, "validate", tmp_path / "model.pte")
    for height, width in [(64, 96), (736, 960), (960, 64)]:
        [output] = program.load_method("forward").execute([torch.rand(1, 3, height, width)])
        assert validate(height, width) == (0, " ".join(map(str, output.shape)))
    status, message = validate(720, 960)
    assert status == 1
    assert "704 and 736" in message
    assert validate(64, 992)[0] == 1


def test_validators_give_the_verdict_of_the_runtime_at_the_end_of_the_context(
    validator_directory, tmp_path, monkeypatch
):
    path = tmp_path / "llm.pte"
    with pytest.warns(UserWarning, match='omits the guards on the values of "input_pos"'):
        _, schema = export_example("export_llm.py", path, monkeypatch)
    assert b"XnnpackBackend" in path.read_bytes()
    assert schema["inputs"][0]["shape"][1]["range"] == {"min": 1, "max": 32, "step": 1}
    validate = partial(run_validators, validator_directory, "validate_llm", path)

    def run_forward(token_count, position):
        # A method that has failed cannot run again.
        program = Runtime.get().load_program(path)
        inputs = [torch.zeros(1, token_count, dtype=torch.long), torch.tensor([position])]
        return program.load_method("forward").execute(inputs)[0]

    for call in [(32, 0), (5, 27), (1, 31)]:
        assert validate(*call) == (0, " ".join(map(str, run_forward(*call).shape)))
    for call in [(33, 0), (5, 28), (1, 32), (1, -1)]:
        with pytest.raises(RuntimeError):
            run_forward(*call)
        assert validate(*call)[0] == 1
    assert "Nearest accepted size: 4." in validate(5, 28)[1]
    assert symshape.load_planned_memory(path) == {"forward": list_planned_buffers(path)}


def list_planned_buffers(path):
    plans = deserialize_pte_binary(path.read_bytes()).program.execution_plan
    return next(plan.non_const_buffer_sizes[1:] for plan in plans if plan.name == "forward")


def test_one_schema_covers_all_methods_and_all_kinds_of_parameter(tmp_path):
    def accumulate(total, x, times, scale, flag, nothing, word):
        total.add_(x.sum(0) * times * scale)
        return x.repeat(2, 1), x.shape[0], 3, x.shape[0] / 2

    rows = Dim("rows", min=1, max=50)
    arguments = (torch.rand(4), torch.rand(6, 4), 2, 1.5, True, None, "a")
    programs = {
        "accumulate": export(accumulate, arguments, (None, {0: rows}, None, None, None, None, None)),
        "scale": export(lambda x: x * 2, (torch.rand(6),), ({0: rows},)),
    }
    methods = constant_methods(programs)
    schema = json.loads(methods["get_model_schema"])
    assert [kind["kind"] for kind in schema["accumulate"]["inputs"]][2:] == ["Int", "Double", "Bool", "None", "None"]
    assert [kind["kind"] for kind in schema["accumulate"]["outputs"]] == ["Tensor", "Tensor", "Int", "Int", "Int"]

    path = lower_to_pte(programs, methods, tmp_path / "model.pte")
    assert list(json.loads(run_symshape("contract", path).stdout)["methods"]) == ["accumulate", "scale"]
    run_symshape("check", path, "--method", "accumulate", "--input", "total=4", "--input", "x=50,4")
    call = ["check", path, "--method", "accumulate", "--input", "total=4", "--input", "x=50,4"]
    run_symshape(*call, "--value", "times=2")
    run_symshape(*call, "--value", "times=3", status=1)
    run_symshape("check", path, "--method", "scale", "--input", "x=51", status=1)


def test_float16_and_channels_last_programs_get_a_contract(tmp_path):
    image = torch.rand(2, 3, 4, 5, dtype=torch.float16).to(memory_format=torch.channels_last)
    shapes = {"x": {0: Dim("batch", max=8)}}
    program = export(lambda x: x + 1, (image,), shapes)
    with pytest.warns(UserWarning, match="float16"):
        methods = constant_methods(program, dynamic_shapes=shapes)
    path = lower_to_pte(program, methods, tmp_path / "model.pte")
    assert "its dim order is [0, 2, 3, 1]" in run_symshape("check", path, "--input", "x=8,3,4,5").stdout
    assert '"symbol": "batch"' in run_symshape("contract", path).stdout


def test_the_edge_dialect_has_rules(tmp_path):
    def forward(x):
        return x.T.repeat(1, 2).to(torch.float16).clone(), torch.empty(x.shape[0])

    edge = exir.to_edge(export(forward, (torch.rand(4, 3),), ({0: Dim("rows", max=9)},))).exported_program()
    exir.save(edge, tmp_path / "edge.pt2")
    for model in (edge, tmp_path / "edge.pt2"):
        analysis = symshape.infer(model)
        assert [str(output) for output in analysis.outputs.values()] == ["float16[3, 2*x_dim0]", "float32[x_dim0]"]
        assert (analysis.trusted, analysis.unchecked) == ([], [])
        assert not analysis.check(x=(10, 3))


def test_a_contract_from_another_export_is_reported(tmp_path):
    wide, narrow = (
        export(torch.nn.ReLU(), (torch.rand(6),), ({0: Dim("n", min=1, max=max_size)},)) for max_size in (99, 50)
    )
    path = lower_to_pte(narrow, constant_methods(wide), tmp_path / "model.pte")
    assert "0..99 in the contract and at most 50 in the program" in run_symshape("contract", path, status=2).stderr


def test_an_unbounded_size_is_rejected():
    with pytest.raises(symshape.UsageError, match="upper bound"):
        constant_methods(export(torch.nn.ReLU(), (torch.rand(6),)))


def test_a_program_that_updates_a_parameter_is_rejected():
    class Total(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.total = torch.nn.Parameter(torch.zeros(3), requires_grad=False)

        def forward(self, x):
            return self.total.add_(x) * 2

    with pytest.raises(symshape.UsageError, match="updates the parameter 'total'"):
        constant_methods(export(Total(), (torch.rand(3),), (None,)))


def test_a_training_program_is_rejected():
    program = export(torch.nn.Sequential(torch.nn.Linear(3, 1), torch.nn.Flatten(0)), (torch.rand(1, 3),), (None,))
    with pytest.raises(symshape.UsageError, match="gradients"):
        constant_methods(_export_forward_backward(program))
