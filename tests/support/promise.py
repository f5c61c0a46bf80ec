"""Compares the output of `symshape infer --json` with real runs in ONNX Runtime.

The promise has three parts: shapes are right for inputs that pass the guards, inputs that break a `required` guard
fail, and no other input fails unless something is listed under `unchecked`.
"""

import math
import re
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
import onnx
import onnxruntime

from support.isolation import run_isolated

FORMULA_FUNCTIONS = {
    "__builtins__": {},
    **{
        function.__name__: function for function in (min, max, abs, int, float, round, math.floor, math.ceil, math.sqrt)
    },
    "f32": lambda value: float(np.float32(value)),
    "broadcast": lambda *sizes: max(sizes, key=lambda size: size != 1),
}
RUN_TIMEOUT_SECONDS = 30
# Failures that say nothing about sizes: the runtime ran out of time or memory, or its own shape inference is wrong.
INCONCLUSIVE_ERROR = re.compile(
    r"status -14|bad_alloc|Failed to allocate|array is too big|SafeInt"
    r"|Tile output tensor would require|dimension overflow|does not load|re-use buffer|shape verification"
)


@dataclass
class RunResult:
    """Either the error, or the dtype and shape of every tensor in the top graph."""

    error: str | None = None
    tensors: dict = field(default_factory=dict)
    # Tensor outputs that a kernel never produced. The run succeeds, but any node that read one would fail.
    missing_outputs: list = field(default_factory=list)


def open_session(model):
    """A session without optimizations whose outputs are all the values that nodes produce."""
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    del exposed.graph.output[:]
    del exposed.graph.value_info[:]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for n in model.graph.node for name in n.output if name)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(exposed.SerializeToString(), options, providers=["CPUExecutionProvider"])


def run_feed(session, feed):
    try:
        values = session.run(None, feed)
    except Exception as error:  # The runtime's exceptions share no other base.
        return RunResult(str(error))
    renamed = {"float": "float32", "double": "float64"}
    run = RunResult()
    for output, value in zip(session.get_outputs(), values, strict=True):
        if not output.type.startswith("tensor("):
            continue
        if value is None:
            run.missing_outputs.append(output.name)
        elif isinstance(value, np.ndarray):
            dtype = output.type.removeprefix("tensor(").removesuffix(")")
            run.tensors[output.name] = (renamed.get(dtype, dtype), list(value.shape))
    return run


def run_feeds(model, feeds):
    try:
        session = open_session(model)
    except Exception as error:
        return [RunResult(f"does not load: {error}")] * len(feeds)
    return (run_feed(session, feed) for feed in feeds)


def run_feeds_isolated(model, feeds):
    """A Run for each feed. They happen in another process, since some sizes crash the runtime."""
    return run_isolated(partial(run_feeds, model), feeds, on_crash=RunResult, timeout=RUN_TIMEOUT_SECONDS)


@cache
def compile_formula(formula):
    return compile(formula, "<formula>", "eval")


def convert_element(element):
    """A float that is not a whole number stays one, so that it fails the guard which assumes so."""
    return int(element) if float(element).is_integer() else float(element)


class FormulaEvaluator:
    """Evaluates the formulas of an `infer --json` document for one feed."""

    def __init__(self, document, feed):
        self.document = document
        self.feed = feed
        self.values = {}
        for name, symbol in document["symbols"].items():
            if "axis" in symbol:
                self.values[name] = feed[symbol["input"]].shape[symbol["axis"]]
            elif "element" in symbol:
                self.values[name] = convert_element(feed[symbol["input"]].flat[symbol["element"]])

    def __getitem__(self, name):
        if name not in self.values:
            self.values[name] = eval(compile_formula(self.document["definitions"][name]), FORMULA_FUNCTIONS, self)
        return self.values[name]

    def evaluate(self, formula):
        """None if the formula contains a data-dependent size that is not bound yet."""
        try:
            return eval(compile_formula(formula), FORMULA_FUNCTIONS, self) if isinstance(formula, str) else formula
        except NameError:
            return None

    def find_failed_guard(self):
        """The first guard that fails. One that is not a condition on the inputs alone raises NameError."""
        guards = self.document["guards"]
        return next(
            (guard for guard in guards if not eval(compile_formula(guard["condition"]), FORMULA_FUNCTIONS, self)), None
        )

    def find_input_outside_range(self):
        for name, bounds in self.document["value_ranges"].items():
            low, high = self.evaluate(bounds["min"]), self.evaluate(bounds["max"])
            if any(
                element < low or (high is not None and element > high) for element in self.feed[name].ravel().tolist()
            ):
                return name
        return None

    def shape(self, tensor):
        entry = self.document["tensors"][tensor]
        cases = (case["shape"] for case in entry.get("cases", []) if self.evaluate(case["when"]))
        return next(cases, entry.get("shape"))

    def bind_data_dependent_sizes(self, run):
        """Binds each data-dependent symbol to the size of the first dim that consists of it alone."""
        for tensor, (_, sizes) in run.tensors.items():
            for formula, size in zip(self.shape(tensor) or [], sizes, strict=False):
                if formula in self.document["symbols"]:
                    self.values.setdefault(formula, size)

    def find_mismatches(self, run):
        self.bind_data_dependent_sizes(run)
        for tensor, (dtype, sizes) in run.tensors.items():
            inferred_dtype, shape = self.document["tensors"][tensor].get("dtype"), self.shape(tensor)
            if inferred_dtype not in (None, dtype):
                yield f"{tensor} is {dtype}, not {inferred_dtype}"
            values = sizes if shape is None else [self.evaluate(formula) for formula in shape]
            if len(values) != len(sizes) or any(v not in (None, size) for v, size in zip(values, sizes, strict=True)):
                yield f"{tensor} has shape {sizes}, not {shape} = {values}"
        for name, symbol in self.document["symbols"].items():
            if "node" in symbol and name in self.values:
                low, high = self.evaluate(symbol.get("min")), self.evaluate(symbol.get("max"))
                if (low is not None and self[name] < low) or (high is not None and self[name] > high):
                    yield f"{name} is {self[name]}, outside {low}..{high}"


def format_feed(feed):
    """The feed's shapes, and the values of its scalars."""
    return " ".join(f"{name}={array.item() if array.ndim == 0 else list(array.shape)}" for name, array in feed.items())


def find_run_violations(evaluator, run):
    guard = evaluator.find_failed_guard()
    if guard is None and (name := evaluator.find_input_outside_range()) is not None:
        return [f"runs, but is refused by the value range of {name}"] if run.error is None else []
    if guard is not None:
        is_rejected = guard["kind"] == "required" and run.error is None
        return [f"runs, but is refused by {guard['condition']}"] if is_rejected else []
    violations = list(evaluator.find_mismatches(run)) if run.error is None else []
    if evaluator.document["unchecked"]:
        return violations
    if run.error is not None:
        return [f"passes the guards with nothing unchecked, but: {run.error}"]
    return violations + [
        f"the runtime never makes {tensor}, and nothing is unchecked" for tensor in run.missing_outputs
    ]


def is_outside_assumptions(document, feed):
    guard = FormulaEvaluator(document, feed).find_failed_guard()
    return guard is not None and guard["kind"] != "required"


def find_violations(model, document, feeds):
    """A line for each violation. `document` is what `infer --json` printed; a feed maps inputs to arrays."""
    # The promise does not cover these feeds, and they are the most likely to corrupt the runtime's memory.
    feeds = [feed for feed in feeds if not is_outside_assumptions(document, feed)]
    return [
        f"{format_feed(feed)}: {violation}"
        for feed, run in zip(feeds, run_feeds_isolated(model, feeds), strict=True)
        for violation in find_run_violations(FormulaEvaluator(document, feed), run)
    ]
