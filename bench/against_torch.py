"""Times inference on torch.export archives, from the file to every shape, against torch.export.load of them.

usage: against_torch.py [DIRECTORY]    Without a directory of .pt2 files, a few models are exported first.
"""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import symshape
import torch
from timing import measure_best_time
from torch import nn


def build_cnn(blocks: int) -> nn.Module:
    layers = [nn.Sequential(nn.Conv2d(8, 8, 3, 1, 1), nn.BatchNorm2d(8), nn.ReLU()) for _ in range(blocks)]
    return nn.Sequential(nn.Conv2d(3, 8, 7, 2, 3), nn.MaxPool2d(3, 2, 1), *layers, nn.AdaptiveAvgPool2d(1))


def build_transformer(layers: int) -> nn.Module:
    layer = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)
    return nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)


def export_examples(directory: Path) -> Iterator[Path]:
    """Their weights are tiny, which favours PyTorch: symshape never reads them."""
    auto = torch.export.Dim.AUTO
    image, tokens = (torch.rand(2, 3, 64, 96), {0: auto, 2: auto, 3: auto}), (torch.rand(2, 9, 32), {0: auto, 1: auto})
    examples = {
        "cnn-2": (build_cnn(2), image),
        "cnn-50": (build_cnn(50), image),
        "transformer-1": (build_transformer(1), tokens),
        "transformer-12": (build_transformer(12), tokens),
    }
    for name, (module, (example, dynamic_axes)) in examples.items():
        program = torch.export.export(module.eval(), (example,), dynamic_shapes=(dynamic_axes,))
        for dialect, version in {"composite": program, "core": program.run_decompositions()}.items():
            torch.export.save(version, path := directory / f"{name}-{dialect}.pt2")
            yield path


def print_row(name: str, torch_time: float, symshape_time: float) -> None:
    print(f"{name:<28}{torch_time * 1e3:>15.0f} ms{symshape_time * 1e3:>13.2f} ms{torch_time / symshape_time:>8.0f}")


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(sys.argv[1] if len(sys.argv) > 1 else temporary_directory)
        paths = sorted(directory.rglob("*.pt2")) if len(sys.argv) > 1 else export_examples(directory)
        print(f"{'archive':<28}{'torch.export.load':>18}{'symshape.infer':>16}{'ratio':>8}")
        totals = [0.0, 0.0]
        for path in paths:
            torch_time = measure_best_time(partial(torch.export.load, path), 3)
            symshape_time = measure_best_time(partial(symshape.infer, path), 20)
            totals = [totals[0] + torch_time, totals[1] + symshape_time]
            name = str(path.relative_to(directory).with_suffix(""))
            print_row(name, torch_time, symshape_time)
        print_row("all", *totals)


if __name__ == "__main__":
    main()
