"""Timing and model discovery for the benchmarks."""

import os
import resource
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path


def find_models(directory: Path) -> dict[str, Path]:
    """Every ONNX file under `directory`, by name. A file called model.onnx takes the name of its directory."""
    files = sorted(directory.rglob("*.onnx"))
    if not files:
        raise SystemExit(f"there is no .onnx file in {directory}")
    return {str(file.relative_to(directory).with_suffix("")).removesuffix("/model"): file for file in files}


def measure_best_time(call: Callable[[], object], rounds: int, clock: Callable[[], float] = time.process_time) -> float:
    """The minimum seconds over `rounds` calls. The default clock is processor time, which other load distorts less."""
    best = float("inf")
    for _ in range(rounds):
        start = clock()
        call()
        best = min(best, clock() - start)
    return best


def get_child_processor_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_command_time(command: Sequence[str | os.PathLike[str]], rounds: int) -> float:
    """The minimum processor seconds of a whole process over `rounds` runs."""
    run = partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return measure_best_time(run, rounds, get_child_processor_time)


def measure_peak_megabytes(command: Sequence[str | os.PathLike[str]]) -> float:
    # A child of Python inherits Python's peak resident size, so GNU time starts the command.
    timed = subprocess.run(
        ["time", "-f", "%M", *command], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    return int(timed.stderr.split()[-1]) / 1024


@dataclass
class ProcessCost:
    seconds: float
    megabytes: float


def measure_process_cost(command: Sequence[str | os.PathLike[str]], rounds: int) -> ProcessCost:
    """The minimum wall time of a whole process, and its peak resident memory."""
    run = partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)
    megabytes = measure_peak_megabytes(command)
    return ProcessCost(measure_best_time(run, rounds, time.perf_counter), megabytes)
