"""On random graphs, every size that the summary accepts passes the exact guards and has the shapes that it shows."""

import itertools
import random
import re

import numpy as np
import pytest

from support.helpers import infer_json, run_on_graph
from support.promise import FORMULA_FUNCTIONS, FormulaEvaluator

STEPS = [
    "{y} = Add({a}, {b})",
    "{y} = Add({a}, {b})",
    "{y} = Concat<axis = 0>({a}, {b})",
    "{y}_end = Shape({b})  {y} = Slice({a}, zero, {y}_end)",
    "{y}_start = Shape({a})  {y}_size = Shape({b})  {y}_end = Add({y}_start, {y}_size)"
    "  {y} = Slice(table, {y}_start, {y}_end)",
    "{y}_target = Shape({b})  {y} = Reshape({a}, {y}_target)",
    "{y} = If(flag) <then_branch = t () => (float[?] {y}_t) {{ {y}_t = Add({a}, {b}) }},"
    " else_branch = e () => (float[?] {y}_e) {{ {y}_e = Identity({a}) }}>",
]


def generate_graph(seed):
    generator = random.Random(seed)
    values, nodes = ["x0", "x1", "x2"], []
    for index in range(generator.randint(2, 4)):
        operands = [values[-1], generator.choice(values[:-1])]
        generator.shuffle(operands)
        nodes.append(generator.choice(STEPS).format(y=f"y{index}", a=operands[0], b=operands[1]))
        values.append(f"y{index}")
    return f"""g (float[a] x0, float[b] x1, float[past] x2, bool[1] flag) => (float[?] y)
        <int64[1] zero = {{0}}, float[5] table = {{0, 0, 0, 0, 0}}> {{
      {" ".join(nodes)}
      y = Identity({values[-1]})
    }}"""


def convert_to_python(condition):
    """`n: 1..4, or at least 6, when m == 1` as an expression."""
    match = re.fullmatch(r"(\w+): (.*?)(?:, when (.*))?", condition)
    if not match:
        return condition
    sizes = re.sub(r"at least (\d+)", r"\1..99", match[2])
    ranges = [part.split("..") for part in re.split(r",? or ", sizes)]
    membership = " or ".join(f"{bounds[0]} <= {match[1]} <= {bounds[-1]}" for bounds in ranges)
    return f"not ({match[3] or True}) or {membership}"


def parse_summary(summary):
    """The text of each entry, with its heading and the condition of its mode."""
    entries, mode, heading = [], "True", None
    for line in re.sub(r"\n {13,}", " ", summary).splitlines():
        if line.startswith("when "):
            mode = line[5:-1]
        elif not line[0].isdigit():
            heading = line[:9].strip() or heading
            entries.append((mode, heading, line.strip().removeprefix(heading).strip()))
    return entries


@pytest.mark.parametrize("seed", range(40))
def test_the_summary_agrees_with_the_exact_result(seed):
    graph = generate_graph(seed)
    document, entries = infer_json(graph), parse_summary(run_on_graph("infer", graph).stdout)
    accepted_count = 0
    for a, b, past, flag in itertools.product(range(7), range(7), range(7), range(2)):
        feed = {"x0": np.empty(a), "x1": np.empty(b), "x2": np.empty(past), "flag": np.array([flag])}
        sizes = {"a": a, "b": b, "past": past, "flag": flag, **FORMULA_FUNCTIONS}
        for _, heading, text in entries:
            if heading == "where":
                exec(text, sizes)
        active = [(heading, text) for mode, heading, text in entries if eval(mode, sizes)]
        shapes = {text.split()[0]: re.search(r"\[.*", text)[0] for heading, text in active if heading.endswith("puts")}
        conditions = [text for heading, text in active if heading in ("accepts", "assumes") and "millions" not in text]
        is_shown = (
            "y" in shapes
            and all(eval(shapes[name], sizes) == list(array.shape) for name, array in feed.items())
            and all(eval(convert_to_python(condition), sizes) for condition in conditions)
        )
        exact = FormulaEvaluator(document, feed)
        is_valid = exact.find_failed_guard() is None
        if is_shown:
            accepted_count += 1
            assert is_valid, feed
            assert eval(shapes["y"], sizes) == [exact.evaluate(dim) for dim in exact.shape("y")], feed
        elif is_valid:
            assert "also" in dict(active), feed
    assert accepted_count > 0
