"""Runs cases in another process, since a kernel that does not check its sizes may crash or never end."""

import contextlib
import faulthandler
import multiprocessing
import os
import signal


def run_worker(run_all, cases, timeout, pipe):
    # Crashes are expected here, and need no traceback.
    faulthandler.disable()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    signal.alarm(timeout)
    for result in run_all(cases):
        pipe.send(result)
        signal.alarm(timeout)


def run_isolated(run_all, cases, on_crash, timeout=30):
    """The results that `run_all(cases)` yields, one for each case.

    A case that ends the process, or outlasts `timeout`, gets `on_crash(message)`. A new process runs those after it.
    """
    context = multiprocessing.get_context("fork")
    results = []
    while len(results) < len(cases):
        reader, writer = context.Pipe(duplex=False)
        child = context.Process(target=run_worker, args=(run_all, cases[len(results) :], timeout, writer))
        child.start()
        writer.close()
        with reader, contextlib.suppress(EOFError):
            while True:
                results.append(reader.recv())
        child.join()
        if len(results) < len(cases):
            results.append(on_crash(f"the process ended with status {child.exitcode}"))
    return results
