"""The zip container of a .pt2 file, in each layout that zip writers produce."""

import io
import json
import subprocess
import zipfile

import pytest

from support import archives
from support.helpers import EXECUTABLE, infer_json, run_symshape

PROGRAM_ENTRY = "model/models/model.json"
RELU = archives.make_node("aten.relu.default", "y", self=archives.Tensor("x"))
PROGRAM_JSON = json.dumps(archives.make_program(archives.Graph({"x": ("float32", ["s0", 4])}, [RELU], ["y"])))
EXPECTED_SHAPE = ["x_dim0", 4]

both_methods = pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED], ids=["stored", "deflate"])


def write_archive(destination, method=zipfile.ZIP_STORED, padding_size=1, gap_size=0, comment=b""):
    """Writes an entry of `padding_size` bytes, a hole of `gap_size` bytes, and then the program."""
    with zipfile.ZipFile(destination, "w") as archive:
        archive.writestr("model/extra/padding", bytes(padding_size))
        archive.start_dir += gap_size
        entry = zipfile.ZipInfo(PROGRAM_ENTRY)
        entry.comment, entry.extra = b"entry comment", b"FB\x03\x00ZZZ"
        archive.writestr(entry, PROGRAM_JSON, method)
        archive.comment = comment
    return destination


@both_methods
@pytest.mark.parametrize(
    ("zip64_threshold", "padding_size"),
    [(0, 1), (100, 1), (50_000, 60_000)],
    ids=["sizes and offset", "sizes only", "offset only"],
)
def test_zip64_extra_fields_are_read(tmp_path, monkeypatch, method, zip64_threshold, padding_size):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", zip64_threshold)
    path = write_archive(tmp_path / "model.pt2", method, padding_size)
    assert b"PK\x06\x06" in path.read_bytes()
    assert infer_json(path).shape("y") == EXPECTED_SHAPE


def test_program_after_4_gib_is_read(tmp_path):
    path = write_archive(tmp_path / "model.pt2", gap_size=5 << 30)
    try:
        assert path.stat().st_size > 5 << 30
        assert infer_json(path).shape("y") == EXPECTED_SHAPE
    finally:
        path.unlink()


def test_more_than_65535_entries_are_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.pt2", "w") as archive:
        for index in range(66_000):
            archive.writestr(f"model/data/weights/weight_{index}", b"")
        archive.writestr(PROGRAM_ENTRY, PROGRAM_JSON)
    assert infer_json(tmp_path / "model.pt2").shape("y") == EXPECTED_SHAPE


@both_methods
def test_sizes_in_data_descriptors_are_read(tmp_path, method):
    class UnseekableStream(io.BytesIO):
        def seek(self, *arguments):
            raise OSError("not seekable")

    contents = write_archive(UnseekableStream(), method).getvalue()
    assert b"PK\x07\x08" in contents
    (tmp_path / "model.pt2").write_bytes(contents)
    assert infer_json(tmp_path / "model.pt2").shape("y") == EXPECTED_SHAPE


@pytest.mark.parametrize("comment", [b"x" * 0xFFFF, b"PK\x05\x06" + b"x" * 40], ids=["longest", "with signature"])
def test_archive_comment_is_skipped(tmp_path, comment):
    assert infer_json(write_archive(tmp_path / "model.pt2", comment=comment)).shape("y") == EXPECTED_SHAPE


@pytest.mark.parametrize(
    ("field", "value", "expected_message"),
    [
        ("flag_bits", 1, "is encrypted"),
        ("compress_type", zipfile.ZIP_BZIP2, "compression method 12"),
        ("CRC", 0xABCD, "CRC-32 (0000abcd)"),
        ("file_size", 7, "size (7 bytes)"),
        ("file_size", 70_000, "size (70000 bytes)"),
        ("compress_size", 1 << 40, f"an entry needs {1 << 40} bytes"),
        ("header_offset", 1, "an entry has an invalid signature"),
    ],
)
@both_methods
def test_invalid_directory_field_is_reported(tmp_path, method, field, value, expected_message):
    with zipfile.ZipFile(tmp_path / "model.pt2", "w", method) as archive:
        archive.writestr(PROGRAM_ENTRY, PROGRAM_JSON)
        setattr(archive.filelist[0], field, value)
    assert expected_message in run_symshape("infer", tmp_path / "model.pt2", status=2).stderr


def test_corrupt_directory_byte_gives_an_error_or_the_same_result(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 0)
    path = write_archive(tmp_path / "model.pt2", zipfile.ZIP_DEFLATED)
    contents, expected = path.read_bytes(), run_symshape("infer", path).stdout
    outcomes = set()
    for offset in range(contents.rindex(b"PK\x01\x02"), len(contents)):
        path.write_bytes(contents[:offset] + bytes([contents[offset] ^ 0xFF]) + contents[offset + 1 :])
        process = subprocess.run([EXECUTABLE, "infer", path], capture_output=True, text=True, check=False)
        outcomes.add((process.returncode, process.stdout))
    assert outcomes == {(0, expected), (2, "")}
