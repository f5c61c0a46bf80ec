#!/usr/bin/env python3
"""Wraps `symshape` during the tests, and saves their small input files as seeds for the fuzzers.

SEEDS names the directory to fill, and REAL_SYMSHAPE the program to run.
"""

import contextlib
import hashlib
import os
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

FUZZERS = {".onnx": "onnx", ".pt2": "pt2", ".pte": "pte", ".json": "contract", ".py": "rules"}
MAX_BYTES = 16384


def find_seeds(arguments: list[str]) -> Iterator[tuple[str, bytes]]:
    for path in map(Path, arguments):
        if path.suffix not in FUZZERS or not os.path.isfile(path) or path.stat().st_size > MAX_BYTES:
            continue
        yield FUZZERS[path.suffix], path.read_bytes()
        if path.suffix == ".pt2" and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                yield from (("pt2", archive.read(name)) for name in archive.namelist() if name.endswith("model.json"))


def main() -> None:
    with contextlib.suppress(OSError, zipfile.BadZipFile):
        for fuzzer, contents in find_seeds(sys.argv[1:]):
            directory = Path(os.environ["SEEDS"], fuzzer)
            directory.mkdir(parents=True, exist_ok=True)
            (directory / hashlib.sha256(contents).hexdigest()[:16]).write_bytes(contents[:MAX_BYTES])
    os.execv(os.environ["REAL_SYMSHAPE"], ["symshape", *sys.argv[1:]])


if __name__ == "__main__":
    main()
