"""Fails if a directory of src/ includes a header from a higher layer, or from a sibling in its own layer."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Lowest layer first. Directories in one layer must not include each other.
LAYERS = [
    ["base"],
    ["syntax"],
    ["contract", "expr"],
    ["solver"],
    ["graph"],
    ["formats"],
    ["shapes"],
    ["language", "operators"],
    ["infer"],
    ["analysis", "calls"],
    ["report", "rewrite", "export"],
    ["api"],
]
LAYER_INDICES = {directory: index for index, layer in enumerate(LAYERS) for directory in layer}
INCLUDED_DIRECTORY = re.compile(r'^\s*#\s*include\s*["<]([^/">]+)/', re.MULTILINE)


def is_allowed(directory: str, dependency: str) -> bool:
    """Directories outside src/, such as those of libraries, are allowed. A relative path could hide any layer."""
    if dependency == "..":
        return False
    return dependency == directory or LAYER_INDICES.get(dependency, -1) < LAYER_INDICES[directory]


def find_violations(source_directory: Path) -> Iterator[str]:
    paths = sorted(source_directory.glob("*/**/*.*"))
    if not paths:
        yield f"{source_directory}: no source files found"
    for path in paths:
        directory = path.relative_to(source_directory).parts[0]
        if directory not in LAYER_INDICES:
            yield f"{path}: {directory} is missing from LAYERS in {Path(__file__).name}"
        elif not path.stem.endswith("_test"):
            for dependency in INCLUDED_DIRECTORY.findall(path.read_text(encoding="utf-8")):
                if not is_allowed(directory, dependency):
                    yield f"{path}: {directory} must not depend on {dependency}"


if __name__ == "__main__":
    sys.exit("\n".join(find_violations(Path(sys.argv[1]))) or None)
