"""Finds violations of the promise on one model."""

import json
import resource
import signal
import subprocess
import tempfile
from pathlib import Path

from differential.rewrites import find_rewrite_violation
from support import promise
from support.helpers import EXECUTABLE, save_model

INFER_TIMEOUT_SECONDS = 3
TIMEOUT_MESSAGE = f"inference takes over {INFER_TIMEOUT_SECONDS} seconds"


def run_infer(model, arguments):
    with tempfile.TemporaryDirectory() as directory:
        command = [EXECUTABLE, "infer", save_model(model, Path(directory) / "model.onnx"), "--json", *arguments]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            # A `preexec_fn` would need a slow fork of this process.
            resource.prlimit(process.pid, resource.RLIMIT_CPU, (INFER_TIMEOUT_SECONDS, INFER_TIMEOUT_SECONDS + 1))
            stdout, stderr = process.communicate()
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def find_false_conditions(evaluator, run):
    """A condition on sizes that depend on data is necessary, so a run that succeeds meets it."""
    if run.error is None and evaluator.find_failed_guard() is None:
        for diagnostic in evaluator.document["unchecked"]:
            if evaluator.evaluate(diagnostic.get("condition")) is False:
                yield f"runs, but breaks the unchecked condition {diagnostic['condition']}"


def find_feed_violations(document, feed, run):
    evaluator = promise.FormulaEvaluator(document, feed)
    return [*promise.find_run_violations(evaluator, run), *find_false_conditions(evaluator, run)]


def find_first_violation(model, feeds, arguments, counts=None):
    """A feed that violates the promise and a description of the violation, or None."""
    process = run_infer(model, arguments)
    if process.returncode == -signal.SIGXCPU:
        return feeds[0], TIMEOUT_MESSAGE
    if process.returncode not in (0, 1) and "is malformed" not in process.stderr:
        return feeds[0], f"exit {process.returncode}: {process.stderr.strip()}"
    document = json.loads(process.stdout) if process.returncode == 0 else None
    covered = []
    for feed in feeds:
        try:
            if document is None or not promise.is_outside_assumptions(document, feed):
                covered.append(feed)
        except (ArithmeticError, NameError) as error:
            return feed, f"a guard cannot be evaluated: {error!r}"

    for feed, run in zip(covered, promise.run_feeds_isolated(model, covered), strict=True):
        if run.error is not None and promise.INCONCLUSIVE_ERROR.search(run.error):
            continue
        if counts is not None:
            counts["runs that succeed" if run.error is None else "runs that fail"] += 1
        if document is None:
            violations = [f"runs, but: {process.stderr.strip()}"] if run.error is None else []
        else:
            try:
                violations = find_feed_violations(document, feed, run)
            except ArithmeticError as error:
                violations = [f"a formula cannot be evaluated: {error!r}"]
        if violations:
            return feed, violations[0]
    return None if document is None or arguments else find_rewrite_violation(model, document, feeds, counts)
