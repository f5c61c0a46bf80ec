"""Exports a module, and compares the inferred shapes and guards with real runs of the exported program."""

import warnings

import numpy as np
import torch
from agreement import get_dtype_name
from torch.utils import _pytree as pytree

from support.helpers import infer_json
from support.promise import FormulaEvaluator, RunResult, find_run_violations, format_feed


class ShapeRecorder(torch.fx.Interpreter):
    def __init__(self, module):
        super().__init__(module)
        self.tensors = {}

    def run_node(self, node):
        value = super().run_node(node)
        if node.op == "call_function" and torch.is_tensor(value):
            self.tensors[node.name] = (get_dtype_name(value.dtype), list(value.shape))
        return value


def run_and_record_shapes(module, arguments):
    observer = ShapeRecorder(module)
    try:
        with torch.no_grad():
            observer.run(*arguments)
    except Exception as error:
        return RunResult(str(error).partition("\n")[0] or repr(error))
    return RunResult(tensors=observer.tensors)


def export(function, example, dynamic_shapes=None, core=False, **options):
    """By default, every dim is `Dim.AUTO`."""
    if dynamic_shapes is None:
        auto = torch.export.Dim.AUTO
        dynamic_shapes = pytree.tree_map_only(torch.Tensor, lambda x: dict.fromkeys(range(x.dim()), auto), example)
    if isinstance(function, torch.nn.Module):
        module = function.eval()
    else:
        module = type("Function", (torch.nn.Module,), {"forward": staticmethod(function)})()
    with warnings.catch_warnings(action="ignore"):
        program = torch.export.export(module, example, dynamic_shapes=dynamic_shapes, **options)
        return program.run_decompositions() if core else program


def infer_program(program, path):
    torch.export.save(program, path)
    return infer_json(path)


def find_program_violations(program, document, trials):
    """Yields a line for each violation. The `declared` guards must reject the same inputs as PyTorch's guards."""
    module = program.module()
    for arguments in trials:
        leaves = zip(program.graph_signature.user_inputs, pytree.tree_leaves(arguments), strict=True)
        feed = {name: np.asarray(leaf) for name, leaf in leaves if name in document["tensors"]}
        evaluator, run = FormulaEvaluator(document, feed), run_and_record_shapes(module, arguments)
        run.tensors = {name: kind for name, kind in run.tensors.items() if name in document["tensors"]}
        guard = evaluator.find_failed_guard()
        if guard is not None and guard["kind"] == "declared" and run.error is None:
            yield f"{format_feed(feed)}: runs, but is outside {guard['condition']}"
        if guard is None and run.error is not None and "Guard failed" in run.error:
            yield f"{format_feed(feed)}: passes the guards, but: {run.error}"
        yield from (f"{format_feed(feed)}: {violation}" for violation in find_run_violations(evaluator, run))


def collect_operator_names(program, domain):
    targets = (node.target for node in program.graph.nodes if getattr(node.target, "namespace", None) == domain)
    return sorted({target.__name__.partition(".")[0] for target in targets})


def find_inexact_tensors(document):
    """The tensors whose dtype or shape is not a formula in the inputs."""
    unknown = [name for name, symbol in document["symbols"].items() if "node" in symbol]
    return [
        name
        for name, tensor in document["tensors"].items()
        if tensor.get("dtype") is None
        or (tensor["shape"] is None and "cases" not in tensor)
        or any(symbol in str(dim) for dim in tensor["shape"] or [] for symbol in unknown)
    ]
