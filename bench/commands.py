"""Times each command on a directory of models or on the graphs of scaling.py, as a process and as a Python call."""

import argparse
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import scaling
import symshape
from timing import find_models, measure_best_time, measure_command_time, measure_peak_megabytes


@dataclass
class ModelSample:
    name: str
    file: Path
    output: str
    """A tensor to explain."""
    ranges: list[str]
    """A range for each symbol of the inputs, which `memory` needs to find a peak."""


@dataclass
class Job:
    arguments: Callable[[ModelSample], list[str]]
    call: Callable[[ModelSample], object]


def format_dim_flags(sample: ModelSample) -> list[str]:
    return [f"--dim={item}" for item in sample.ranges]


# Output is discarded, so that disk speed does not affect the times.
DISCARD = ["-o", os.devnull]
JOBS = {
    "infer": Job(lambda _: ["infer"], lambda s: symshape.infer(s.file).summary()),
    "infer --all": Job(lambda _: ["infer", "--all"], lambda s: symshape.infer(s.file).summary(all=True)),
    "infer --json": Job(lambda _: ["infer", "--json"], lambda s: symshape.infer(s.file).to_json()),
    "infer -o": Job(lambda _: ["infer", *DISCARD], lambda s: symshape.infer(s.file).save(os.devnull)),
    "guard": Job(lambda _: ["guard", *DISCARD], lambda s: symshape.infer(s.file).guard().save(os.devnull)),
    "simplify": Job(lambda _: ["simplify", *DISCARD], lambda s: symshape.infer(s.file).simplify().save(os.devnull)),
    "freeze": Job(lambda _: ["freeze", *DISCARD], lambda s: symshape.infer(s.file).freeze().save(os.devnull)),
    "memory": Job(lambda _: ["memory"], lambda s: symshape.infer(s.file).memory().summary()),
    "memory --dim": Job(
        lambda s: ["memory", *format_dim_flags(s)], lambda s: symshape.infer(s.file, dims=s.ranges).memory()
    ),
    "explain": Job(lambda s: ["explain", "--", s.output], lambda s: symshape.infer(s.file).explain(s.output)),
    "explain --guard": Job(lambda _: ["explain", "--guard"], lambda s: symshape.infer(s.file).explain()),
    "report": Job(lambda _: ["report", *DISCARD], lambda s: symshape.infer(s.file).report()),
}


@dataclass
class Times:
    """Seconds by model. A model that the job rejects is absent."""

    process: dict[str, float] = field(default_factory=dict)
    python: dict[str, float] = field(default_factory=dict)


def load_sample(name: str, file: Path) -> ModelSample:
    inferred = json.loads(symshape.infer(file).to_json())
    axes = [symbol for symbol, origin in inferred["symbols"].items() if "axis" in origin]
    return ModelSample(name, file, inferred["outputs"][0], [f"{symbol}=1..1024" for symbol in axes])


def build_command(executable: str, job: str, sample: ModelSample) -> list[str]:
    command, *rest = JOBS[job].arguments(sample)
    return [executable, command, str(sample.file), *rest]


def compare_jobs(executable: str, samples: list[ModelSample], jobs: list[str], rounds: int) -> None:
    print(f"{'ms of processor time':22}{'models':>7}{'process':>10}{'Python':>10}{'slowest':>10}")
    for job in jobs:
        times = Times()
        for sample in samples:
            try:
                times.python[sample.name] = measure_best_time(partial(JOBS[job].call, sample), rounds)
            except symshape.Error:
                continue
            times.process[sample.name] = measure_command_time(build_command(executable, job, sample), rounds)
        slowest = sorted(times.process, key=times.process.__getitem__, reverse=True)[:3]
        row = f"{len(times.process):7}{sum(times.process.values()) * 1e3:10.1f}{sum(times.python.values()) * 1e3:10.1f}"
        print(f"{job:22}{row}   {', '.join(f'{times.process[name] * 1e3:.1f} {name}' for name in slowest)}", flush=True)


def generate_synthetic_samples(nodes: list[int], directory: Path) -> Iterator[tuple[str, list[ModelSample]]]:
    for kind in scaling.KINDS:
        files = [directory / f"{count}.onnx" for count in nodes]
        for count, file in zip(nodes, files, strict=True):
            file.write_bytes(scaling.build_model(kind, count))
        yield kind, [load_sample(kind, file) for file in files]


def print_scaling(executable: str, nodes: list[int], jobs: list[str], rounds: int) -> None:
    print(f"{'ms and MB of a process, by nodes':34}" + "".join(f"{count:17}" for count in nodes))
    with tempfile.TemporaryDirectory() as directory:
        for kind, samples in generate_synthetic_samples(nodes, Path(directory)):
            for job in jobs:
                commands = [build_command(executable, job, sample) for sample in samples]
                costs = (
                    f"{measure_command_time(item, rounds) * 1e3:11.1f}{measure_peak_megabytes(item):6.0f}"
                    for item in commands
                )
                print(f"{kind:14}{job:20}{''.join(costs)}", flush=True)


def time_rule_commands(executable: str, rounds: int) -> None:
    with tempfile.NamedTemporaryFile("w", suffix=".py") as rules:
        rules.write("from symshape import rule\n")
        rules.writelines(
            f'@rule("my::Op{i}")\ndef op{i}(x: list[int]):\n    return x[:-1] + [{i}]\n' for i in range(100)
        )
        rules.flush()
        for name, arguments, call in [
            ("lint of 100 rules", ["lint", rules.name], partial(symshape.Rules.lint, rules.name)),
            ("ops", ["ops"], partial(symshape.operators)),
        ]:
            process, python = measure_command_time([executable, *arguments], rounds), measure_best_time(call, rounds)
            print(f"{name:29}{process * 1e3:10.1f}{python * 1e3:10.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("executable")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("directory", type=Path, nargs="?")
    source.add_argument("--nodes", nargs="+", type=int)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    if arguments.nodes:
        print_scaling(arguments.executable, arguments.nodes, arguments.jobs, arguments.rounds)
    else:
        samples = [load_sample(name, file) for name, file in find_models(arguments.directory).items()]
        compare_jobs(arguments.executable, samples, arguments.jobs, arguments.rounds)
        time_rule_commands(arguments.executable, arguments.rounds)


if __name__ == "__main__":
    main()
