"""What react-native-executorch's schema cannot express does not prevent embedding the full contract."""

import json

import pytest

from support.helpers import run_symshape

TOKENS = {"name": "tokens", "dtype": "int64", "shape": [{"symbol": "seq", "min": 1, "max": 16}]}
POSITION = {"name": "position", "dtype": "int64", "shape": [1], "values": ["start"]}


def export_schema(tmp_path, output):
    """Returns the path of the schema, its one method, and the notes."""
    method = {
        "inputs": [TOKENS, POSITION],
        "definitions": [{"name": "end", "formula": "start + seq"}],
        "guards": ["end <= 32", "seq <= 8"],
        "outputs": [{"name": "y", **output}],
    }
    (tmp_path / "contract.json").write_text(json.dumps({"symshape": 1, "methods": {"forward": method}}))
    command = ["contract", tmp_path / "contract.json", "--format", "executorch", "-o", tmp_path / "schema.json"]
    run_symshape(*command, status=2)
    notes = run_symshape(*command, "--embed").stderr
    return tmp_path / "schema.json", json.loads((tmp_path / "schema.json").read_text())["forward"], notes


@pytest.mark.parametrize(
    ("output", "note"),
    [
        ({"dtype": "float32", "shape": ["seq"]}, 'omits the guards on the values of "position"'),
        ({"dtype": "float16", "shape": ["seq"]}, '"y" is float16'),
        ({"dtype": "float32", "shape": ["end"]}, 'the schema of "forward" is empty'),
    ],
)
def test_the_embedded_contract_enforces_what_the_schema_omits(tmp_path, output, note):
    path, _, notes = export_schema(tmp_path, output)
    assert note in notes
    for start, status in [(28, 0), (29, 1)]:
        run_symshape("check", path, "--input", "tokens=4", "--value", f"position={start}", status=status)


def test_the_schema_keeps_the_guards_on_shapes(tmp_path):
    _, method, _ = export_schema(tmp_path, {"dtype": "float32", "shape": ["2*seq"]})
    assert method["inputs"][0]["shape"][0]["range"] == {"min": 1, "max": 8, "step": 1}
    assert method["outputs"][0]["shape"][0]["range"] == {"min": 2, "max": 16, "step": 2}
