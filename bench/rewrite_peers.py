"""Times `symshape simplify`, or `freeze` at the same fixed sizes, beside onnxsim and onnxslim, from file to file.

symshape is timed as a whole process. The others are timed as calls, so their start-up is not counted. All
write to a new directory; symshape is also timed writing beside the source, where external weights need no copy.
"""

import argparse
import contextlib
import io
import itertools
import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxsim
import onnxslim
from timing import find_models, get_child_processor_time, measure_best_time

Shapes = dict[str, list[int]]
Clock = Callable[[], float]
FIRST_AXIS_SIZES = [1, 2]
OTHER_SIZES = [64, 32, 512, 16000, 1, 0]


def get_processor_time() -> float:
    return time.process_time() + get_child_processor_time()


def find_accepted_shapes(executable: str, model: Path) -> Shapes:
    """Fixes one dim after another at the first size that the model accepts."""

    def infer(flags: list[str]) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [executable, "infer", model, "--json", *flags], capture_output=True, text=True, check=False
        )

    flags: list[str] = []
    for name, symbol in json.loads(infer([]).stdout)["symbols"].items():
        sizes = [] if "axis" not in symbol else OTHER_SIZES if symbol["axis"] > 0 else FIRST_AXIS_SIZES
        choices = (["--dim", f"{name}={size}"] for size in sizes)
        flags += next((flag for flag in choices if infer(flags + flag).returncode == 0), [])
    result = json.loads(infer(flags).stdout)
    return {name: result["tensors"][name]["shape"] for name in result["inputs"] if result["tensors"][name]["shape"]}


def supply_missing_weights(model: Path) -> None:
    """onnxsim and onnxslim need the weights, so a missing data file is filled with random values."""
    ends: dict[str, int] = {}
    for tensor in onnx.external_data_helper._get_all_tensors(onnx.load(model, load_external_data=False)):
        external_data = {entry.key: entry.value for entry in tensor.external_data}
        if "location" in external_data and not (model.parent / external_data["location"]).exists():
            end = int(external_data.get("offset", 0)) + int(external_data.get("length", 0))
            ends[external_data["location"]] = max(end, ends.get(external_data["location"], 0))
    for location, end in ends.items():
        if Path(location).name == location:
            np.random.default_rng(0).random(end // 4 + 1, np.float32).tofile(model.parent / location)


def supply_missing_ranks(executable: str, model: Path) -> None:
    """onnxsim rejects an output that has no rank."""
    inferred = json.loads(subprocess.check_output([executable, "infer", model, "--json"]))["tensors"]
    proto = onnx.load(model, load_external_data=False)
    for output in proto.graph.output:
        tensor, shape = output.type.tensor_type, inferred[output.name]["shape"]
        if shape is not None and not tensor.HasField("shape"):
            tensor.shape.CopyFrom(onnx.TensorShapeProto(dim=[onnx.TensorShapeProto.Dimension() for _ in shape]))
    model.write_bytes(proto.SerializeToString())


def format_shapes(shapes: Shapes, separator: str) -> list[str]:
    return [name + separator + ",".join(map(str, shape)) for name, shape in shapes.items()]


def rewrite_with_symshape(executable: str, command: str, model: Path, shapes: Shapes, result: Path) -> None:
    flags = [f"--input={shape}" for shape in format_shapes(shapes, "=")]
    subprocess.run([executable, command, model, "-o", result, *flags], check=True, stdout=subprocess.DEVNULL)


def rewrite_with_onnxsim(model: Path, shapes: Shapes, result: Path) -> None:
    onnx.save(onnxsim.simplify(onnx.load(model), overwrite_input_shapes=shapes or None)[0], result)


def rewrite_with_onnxslim(model: Path, shapes: Shapes, result: Path) -> None:
    onnx.save(onnxslim.slim(onnx.load(model), input_shapes=format_shapes(shapes, ":") or None), result)


PEERS = {"onnxsim": rewrite_with_onnxsim, "onnxslim": rewrite_with_onnxslim}


def time_peer(call: Callable[[], None], rounds: int, clock: Clock) -> float | None:
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            return measure_best_time(call, rounds, clock)
    except Exception:  # A model on which a peer fails is omitted from that peer's total.
        return None


@dataclass
class Times:
    symshape: float
    symshape_in_source_directory: float
    peers: dict[str, float | None]


def time_all(executable: str, command: str, peers: list[str], source: Path, rounds: int, clock: Clock) -> Times:
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(
            shutil.copytree(source.parent, Path(temporary_directory) / "in", copy_function=shutil.copyfile)
        )
        directory.chmod(0o700)
        model = directory / source.name
        supply_missing_weights(model)
        supply_missing_ranks(executable, model)
        shapes = find_accepted_shapes(executable, model) if command == "freeze" else {}
        run_symshape = partial(rewrite_with_symshape, executable, command)
        output_indices = itertools.count()

        def bind_new_output_directory(tool: Callable[[Path, Shapes, Path], None]) -> Callable[[], None]:
            return lambda: tool(model, shapes, Path(tempfile.mkdtemp(dir=temporary_directory)) / "result.onnx")

        return Times(
            measure_best_time(bind_new_output_directory(run_symshape), rounds, clock),
            measure_best_time(
                lambda: run_symshape(model, shapes, directory / f"result{next(output_indices)}.onnx"), rounds, clock
            ),
            {name: time_peer(bind_new_output_directory(PEERS[name]), rounds, clock) for name in peers},
        )


def format_summary(peer: str, rows: list[Times]) -> str:
    completed = [(row, peer_time) for row in rows if (peer_time := row.peers[peer]) is not None]
    if not completed:
        return f"{peer} fails on every model"
    total = sum(peer_time for _, peer_time in completed)
    ratio = total / sum(row.symshape for row, _ in completed)
    min_ratio = min(peer_time / row.symshape for row, peer_time in completed)
    source_directory_ratio = total / sum(row.symshape_in_source_directory for row, _ in completed)
    return (
        f"{peer}, over the {len(completed)} models it can do: {ratio:.0f} times as long (at least {min_ratio:.0f}), "
        f"and {source_directory_ratio:.0f} times as long as symshape beside the source"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("executable")
    parser.add_argument("command", choices=["simplify", "freeze"])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--cpu", action="store_true", help="count processor time, for a busy machine")
    arguments = parser.parse_args()
    clock = get_processor_time if arguments.cpu else time.perf_counter

    print(f"{'milliseconds':40}{'symshape':>10}{'beside':>10}{''.join(f'{peer:>10}' for peer in arguments.peers)}")
    rows = []
    for name, file in find_models(arguments.directory).items():
        rows.append(
            row := time_all(arguments.executable, arguments.command, arguments.peers, file, arguments.rounds, clock)
        )
        seconds = [row.symshape, row.symshape_in_source_directory, *row.peers.values()]
        print(
            f"{name:40}" + "".join(f"{'fails':>10}" if s is None else f"{s * 1e3:10.1f}" for s in seconds), flush=True
        )
    for peer in arguments.peers:
        print(format_summary(peer, rows))


if __name__ == "__main__":
    main()
