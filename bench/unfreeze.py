"""Times `unfreeze` on each model of a directory, after `freeze` has fixed its sizes with a batch of 1.

The time covers reading, rewriting and verifying the model, but not copying its weights to the output.

    python bench/unfreeze.py DIRECTORY
"""

import argparse
import statistics
from functools import partial
from pathlib import Path

import symshape
from timing import find_models, measure_best_time

CANDIDATE_SIZES = [*range(64, 65537), *range(63, -1, -1)]


def freeze_model(path: Path) -> tuple[bytes, dict[str, list[int | str]]]:
    """The static model, and the shapes that open its batch: the dim on axis 0 of its first input."""
    analysis = symshape.infer(path)
    batch = next(iter(analysis.symbols))
    sizes = {batch: 1}
    for name, symbol in analysis.symbols.items():
        if symbol.kind == "axis" and name not in sizes:
            accepted = symshape.infer(path, dims=sizes).accepts[name]
            sizes[name] = next(size for size in CANDIDATE_SIZES if size in accepted)
    shapes = {name: [str(dim) for dim in value.shape or ()] for name, value in analysis.inputs.items()}
    inputs: dict[str, list[int | str]] = {
        name: ["batch" if dim == batch else "?" for dim in shape] for name, shape in shapes.items() if batch in shape
    }
    return symshape.infer(path, dims=sizes).freeze().to_bytes(), inputs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--rounds", type=int, default=10)
    arguments = parser.parse_args()
    milliseconds = {}
    for name, path in find_models(arguments.directory).items():
        try:
            model, inputs = freeze_model(path)
            milliseconds[name] = 1000 * measure_best_time(
                partial(symshape.unfreeze, model, inputs=inputs), arguments.rounds
            )
            print(f"{name:40} {milliseconds[name]:6.2f} ms")
        except symshape.Error as error:
            print(f"{name:40} {error}")
    slowest = max(milliseconds, key=milliseconds.__getitem__)
    print(
        f"median {statistics.median(milliseconds.values()):.2f} ms, maximum {milliseconds[slowest]:.2f} ms ({slowest})"
    )


if __name__ == "__main__":
    main()
