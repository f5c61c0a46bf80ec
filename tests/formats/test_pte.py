"""`check` and `contract` on ExecuTorch programs. tests/torch does the same with programs that ExecuTorch wrote."""

import json
import random
import subprocess

import flatbuffers
import numpy as np
import pytest

from support.helpers import EXECUTABLE, run_symshape

FLOAT32, INT64 = 6, 4
STATIC, BOUNDED = 0, 1


class Byte(int):
    pass


class Long(int):
    pass


def write_value(builder, value):
    """A dict is a table by field number, and a list is a vector of tables or of int32."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, bytes):
        return builder.CreateByteVector(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        are_tables = any(isinstance(item, dict) for item in value)
        items = [write_value(builder, item) for item in value] if are_tables else value
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            (builder.PrependUOffsetTRelative if are_tables else builder.PrependInt32)(item)
        return builder.EndVector()
    fields = {
        number: field if isinstance(field, Byte | Long) else write_value(builder, field)
        for number, field in value.items()
    }
    builder.StartObject(10)
    for number, field in fields.items():
        scalar_writers = {Byte: builder.PrependUint8Slot, Long: builder.PrependInt64Slot}
        scalar_writers.get(type(field), builder.PrependUOffsetTRelativeSlot)(number, field, 0)
    return builder.EndObject()


def make_tensor(sizes, dynamism=STATIC, dtype=FLOAT32):
    return {0: Byte(5), 1: {0: Byte(dtype), 2: sizes, 8: Byte(dynamism)}}


def make_method(name, inputs, outputs):
    indices = list(range(len(inputs) + len(outputs)))
    return {0: name, 2: inputs + outputs, 3: indices[: len(inputs)], 4: indices[len(inputs) :]}


def make_companion(text):
    return make_method("get_model_schema", [], [{0: Byte(6), 1: {0: text}}])


def make_schema(length=None, dtype="float32", width=4, name="forward"):
    """A companion method that returns a schema in the format of react-native-executorch."""
    rows = {"kind": "range", "range": length or {"min": 8, "max": 64, "step": 8}}
    parameter = {"kind": "Tensor", "dtype": dtype, "shape": [rows, {"kind": "constant", "value": width}]}
    axes = [{"paramSide": side, "tensorIdx": 0, "dimIdx": 0} for side in ("input", "output")]
    equality = {"kind": "equality", "dims": axes}
    return make_companion(
        json.dumps({name: {"inputs": [parameter], "outputs": [parameter], "runtimeConstraints": [equality]}})
    )


FORWARD = make_method("forward", [make_tensor([64, 4], BOUNDED)], [make_tensor([64, 4], BOUNDED)])


@pytest.fixture
def save_pte(tmp_path):
    def save(*methods):
        builder = flatbuffers.Builder()
        builder.Finish(write_value(builder, {1: list(methods)}), file_identifier=b"ET12")
        (tmp_path / "model.pte").write_bytes(builder.Output())
        return tmp_path / "model.pte"

    return save


def run_check(path, shape, status):
    return json.loads(run_symshape("check", path, "--input", f"input0={shape}", "--json", status=status).stdout)


def test_the_companion_is_the_contract(save_pte):
    path = save_pte(FORWARD, make_schema())
    assert run_check(path, "16,4", 0)["verdict"] == "valid"
    assert "16 and 24" in run_check(path, "20,4", 1)["message"]


def test_without_a_companion_only_the_bounds_are_known(save_pte):
    path = save_pte(FORWARD)
    run_check(path, "64,4", 0)
    run_check(path, "65,4", 1)
    assert "only upper bounds" in run_check(path, "20,4", 3)["message"]


def test_methods_that_the_companion_omits_are_listed(save_pte):
    other = make_method("reset", [make_tensor([2], dtype=INT64)], [])
    constant = make_method("get_max_length", [], [{0: Byte(2), 1: {}}])
    methods = json.loads(run_symshape("contract", save_pte(FORWARD, other, constant, make_schema())).stdout)["methods"]
    assert list(methods) == ["forward", "reset"]
    assert methods["reset"]["inputs"] == [{"name": "input0", "dtype": "int64", "shape": [2]}]


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ([FORWARD, make_schema({"min": 8, "max": 128, "step": 8})], "is 8..128 in the contract and at most 64 in the"),
        ([FORWARD, make_schema(dtype="int64")], "input 0 is int64 in the contract and float32 in the program"),
        ([FORWARD, make_schema(name="encode")], 'has no method "encode"'),
        (
            [make_method("forward", [make_tensor([64, 4])], [make_tensor([64, 4])]), make_schema()],
            "8..64 in the contract and 64 in the",
        ),
        (
            [make_method("forward", [make_tensor([64], BOUNDED)], [make_tensor([64, 4])]), make_schema()],
            "the rank of input 0 is 2",
        ),
        ([make_method("forward", [make_tensor([64, 4], BOUNDED)], []), make_schema()], "the number of outputs is 1"),
        (
            [make_method("forward", [make_tensor([64, 4], BOUNDED)], [make_tensor([32, 4], BOUNDED)]), make_schema()],
            "axis 0 of output 0",
        ),
        ([FORWARD, make_companion("{")], "in the method get_model_schema"),
        ([FORWARD, make_method("get_model_schema", [], [make_tensor([1])])], "does not return a constant string"),
    ],
)
def test_a_contract_that_disagrees_is_reported(save_pte, methods, message):
    assert message in run_symshape("contract", save_pte(*methods), status=2).stderr


def test_a_scalar_input_must_have_its_traced_value(save_pte):
    inputs = [make_tensor([2]), {0: Byte(2), 1: {0: Long(3)}}, {0: Byte(3), 1: {0: Byte(1)}}]
    path = save_pte(make_method("forward", inputs, []))
    for value, status in [("input1=3", 0), ("input1=4", 1), ("input2=true", 0), ("input2=false", 1)]:
        run_symshape("check", path, "--value", value, status=status)


def test_a_dim_order_that_is_not_contiguous_is_stated(save_pte):
    for dim_order, expected in [([0, 1, 2, 3], False), ([0, 2, 3, 1], True)]:
        image = make_tensor([1, 3, 4, 5])
        image[1][3] = bytes(dim_order)
        message = run_check(save_pte(make_method("forward", [image], [])), "1,3,4,5", 0).get("message") or ""
        assert (f"its dim order is {dim_order}" in message) == expected


def test_memory_lists_the_planned_buffers(save_pte):
    path = save_pte(FORWARD | {8: np.array([0, 4096, 2**33])}, make_schema())
    expected = {"forward": {"total_bytes": 4096 + 2**33, "buffer_bytes": [4096, 2**33]}}
    assert json.loads(run_symshape("memory", path, "--json").stdout)["methods"] == expected
    assert f"forward: {4096 + 2**33} bytes planned" in run_symshape("memory", path).stdout
    assert "is fixed" in run_symshape("memory", path, "--budget", "1MB", status=2).stderr


def test_there_is_no_graph_to_infer(save_pte):
    assert "symshape contract" in run_symshape("infer", save_pte(FORWARD), status=2).stderr


def test_corruption_never_crashes(save_pte):
    path = save_pte(FORWARD, make_schema())
    original = path.read_bytes()
    rng = random.Random(0)
    statuses = set()
    for _ in range(150):
        corrupted = bytearray(original[: rng.choice([len(original), rng.randrange(8, len(original))])])
        corrupted[rng.randrange(len(corrupted))] = rng.choice([0, 127, 255])
        path.write_bytes(corrupted)
        statuses.add(subprocess.run([EXECUTABLE, "contract", path], capture_output=True, check=False).returncode)
    assert statuses == {0, 2}
