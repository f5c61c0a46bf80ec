"""Times symshape beside ONNX's C++ inference, from bytes to annotated bytes, on every model in a directory."""

import argparse
from functools import partial
from pathlib import Path

import onnx.onnx_cpp2py_export.shape_inference as onnx_native
import symshape
from timing import find_models, measure_best_time


def infer_with_onnx(model: bytes) -> bytes:
    """ONNX's quickest path: its extension on bytes, with `data_prop` and no ModelProto."""
    return onnx_native.infer_shapes(model, False, False, True)


def infer_with_symshape(model: bytes) -> bytes:
    return symshape.infer(model).to_bytes()


def print_row(name: str, onnx_time: float, symshape_time: float) -> None:
    print(f"{name:40}{onnx_time * 1e3:10.3f}{symshape_time * 1e3:14.3f}{onnx_time / symshape_time:8.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--in-turn", action="store_true", help="alternate the tools, so that each finds cold caches")
    arguments = parser.parse_args()

    print(f"{'model':40}{'ONNX ms':>10}{'symshape ms':>14}{'times':>8}")
    times = []
    for name, file in find_models(arguments.directory).items():
        model = file.read_bytes()
        alternations, consecutive_calls = (arguments.rounds, 1) if arguments.in_turn else (1, arguments.rounds)
        pairs = [
            [
                measure_best_time(partial(tool, model), consecutive_calls)
                for tool in (infer_with_onnx, infer_with_symshape)
            ]
            for _ in range(alternations)
        ]
        times.append([min(column) for column in zip(*pairs, strict=True)])
        print_row(name, *times[-1])
    print_row(f"all {len(times)} models", *map(sum, zip(*times, strict=True)))
    print(f"slower than ONNX on {sum(symshape_time > onnx_time for onnx_time, symshape_time in times)}")


if __name__ == "__main__":
    main()
