"""Checks symshape's promise on random graphs, each at many sizes, and prints each violation, minimized."""

import argparse
import itertools
import os
import random
import resource
import sys
import time
from collections import Counter

import onnx.printer
import onnxruntime

from differential import generators
from differential.builder import Builder
from differential.feeds import make_feeds
from differential.mutate import mutate_graph
from differential.oracle import find_first_violation
from differential.shrink import shrink_model
from support import promise
from support.isolation import run_isolated

OPSETS = [6, 7, 8, 9, 10, 11, 12, 13, 16, 18, 18, 19, 21, 21, 22, 23, 24, 25, 26, 27, 28, 28]
FEEDS_PER_MODEL = 32
STEP_TIMEOUT_SECONDS = 3
MEMORY_LIMIT = 3 << 30


def build_case(seed, selected_generators, options):
    rng = random.Random(seed)
    builder = Builder(rng, options.opset or rng.choice(OPSETS))
    builder.apply_generators(selected_generators, rng.choice([1, 2, 3, 4, 6, 9]))
    generators.expose_unused_integers(builder)
    if options.mutate:
        mutate_graph(builder)
    model = builder.build_model()
    return model, make_feeds(builder, model, FEEDS_PER_MODEL), ["--rank-only"] if rng.random() < 0.05 else []


def build_case_isolated(seed, selected_generators, options):
    """A model, its feeds and symshape's arguments. Building runs nodes, so it happens in a child process."""

    def build_each(seeds):
        return (build_case(each, selected_generators, options) for each in seeds)

    (case,) = run_isolated(build_each, [seed], on_crash=str, timeout=STEP_TIMEOUT_SECONDS)
    if case == "the process ended with status 1":
        build_case(seed, selected_generators, options)  # A generator raised an exception. Show it.
    return None if isinstance(case, str) else case


def print_violation(seed, model, feed, violation, arguments):
    values = {name: array.tolist() for name, array in feed.items() if array.dtype == "int64" and array.size == 1}
    print(f"seed {seed} {' '.join(arguments)}: {violation}\non {promise.format_feed(feed)} {values or ''}")
    print(onnx.printer.to_text(model), end="\n\n", flush=True)


def limit_memory():
    """For the forked processes that run the runtime. A sanitized symshape could not start under the limit."""
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, resource.getrlimit(resource.RLIMIT_DATA)[1]))


def parse_arguments():
    parser = argparse.ArgumentParser(prog="differential", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first graph; each later one has the next seed")
    parser.add_argument("--seconds", type=float, default=60, help="start no graph after this long")
    parser.add_argument("--graphs", type=int, help="stop after this many graphs")
    parser.add_argument("--faults", type=int, default=5, help="stop after this many faults")
    parser.add_argument("--only", default="", help="use the generators whose `module.name` matches this pattern")
    parser.add_argument("--opset", type=int, help="use this opset alone")
    parser.add_argument("--mutate", action="store_true", help="change an attribute, a constant or a rank at random")
    return parser.parse_args()


def main():
    options = parse_arguments()
    selected_generators = generators.find_generators(options.only)
    if not selected_generators:
        sys.exit(f"no generator matches {options.only}")
    onnxruntime.set_default_logger_severity(4)
    os.register_at_fork(after_in_child=limit_memory)
    promise.RUN_TIMEOUT_SECONDS = STEP_TIMEOUT_SECONDS
    deadline = time.monotonic() + options.seconds
    counts = Counter(graphs=0, faults=0)
    for seed in itertools.islice(itertools.count(options.seed), options.graphs):
        if time.monotonic() > deadline or counts["faults"] >= options.faults:
            break
        case = build_case_isolated(seed, selected_generators, options)
        if case is None or not case[0].graph.node:
            continue
        model, feeds, arguments = case
        counts.update(graphs=1, nodes=len(model.graph.node))
        if found := find_first_violation(model, feeds, arguments, counts):
            counts["faults"] += 1
            print_violation(seed, *shrink_model(model, *found, arguments), arguments)
    print(", ".join(f"{count} {label}" for label, count in counts.items()))
    return 1 if counts["faults"] or not counts["runs that succeed"] else 0


if __name__ == "__main__":
    sys.exit(main())
