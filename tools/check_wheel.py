"""Checks that a wheel is self-contained, and installs and runs it under each of the given interpreters."""

import argparse
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EXAMPLE_MODEL = ROOT / "examples" / "segmenter.onnx"
SYSTEM_LIBRARY = re.compile(r"(libc|libm|libdl|libpthread|librt|libz|ld-linux[\w-]*)\.so\.\d")
# The second call needs exceptions to unwind through the statically linked C++ runtime.
SMOKE_TEST = """
import sys, symshape
print(sys.version.split()[0], symshape.infer(sys.argv[1]))
try:
    symshape.infer(b"PK\\3\\4")
except symshape.Error as error:
    assert "zip archive" in str(error), error
else:
    sys.exit("a truncated archive raised no error")
"""


def run_command(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def check_binaries(wheel: Path, directory: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if archive.read(name).startswith(b"\x7fELF")]
        binaries = {Path(name).name: archive.extract(name, directory) for name in names}
    if sorted(binaries) != ["_core.abi3.so", "symshape"]:
        sys.exit(f"{wheel}: expected the binaries _core.abi3.so and symshape, found {sorted(binaries)}")
    for name, path in binaries.items():
        libraries = re.findall(r"\(NEEDED\).*\[(.*)\]", run_command("readelf", "--dynamic", path))
        print(f"{name} loads {', '.join(libraries)}")
        if unexpected := [library for library in libraries if not SYSTEM_LIBRARY.fullmatch(library)]:
            sys.exit(f"{wheel}: {name} must not load {', '.join(unexpected)}")
    exports = run_command("nm", "--dynamic", "--defined-only", "--just-symbols", binaries["_core.abi3.so"]).split()
    if exports != ["PyInit__core"]:
        sys.exit(f"{wheel}: _core.abi3.so must export only PyInit__core, but exports {len(exports)} symbols")


def check_installation(wheel: Path, interpreter: str, environment: Path) -> None:
    python = environment / "bin" / "python"
    run_command(interpreter, "-m", "venv", "--without-pip", environment)
    run_command(sys.executable, "-m", "pip", "--python", python, "install", "--no-index", wheel)
    run_command(environment / "bin" / "symshape", "infer", EXAMPLE_MODEL, "--strict")
    print(run_command(python, "-I", "-c", SMOKE_TEST, EXAMPLE_MODEL).splitlines()[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("--interpreters", nargs="+", required=True)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        check_binaries(arguments.wheel, Path(directory, "contents"))
        for index, interpreter in enumerate(arguments.interpreters):
            check_installation(arguments.wheel, interpreter, Path(directory, f"environment{index}"))


if __name__ == "__main__":
    main()
