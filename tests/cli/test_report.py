"""Drives the page in headless Chromium."""

import html
import itertools
import json
import random
import re
import shutil
import subprocess

import pytest

from support.helpers import parse_model, run_on_graph
from support.random_formulas import evaluate_formula, generate_condition

FOLD = """g (float[batch, n] x) => (float[batch, k, 4] y) <int64[3] target = {0, -1, 4}> {
  wide = Concat<axis = 0>(x, x)
  [fold] y = Reshape(wide, target)
}"""

DRIVER = """<script>
const getTexts = (selector) => [...document.querySelectorAll(selector)].map((found) => found.textContent);
function typeText(selector, typed) {
  const input = document.querySelector(selector);
  input.value = typed;
  input.dispatchEvent(new Event("input"));
}
const typeSize = (name, size) => typeText(`input[name=${name}]`, size);
const output = document.createElement("output");
try {
  output.textContent = JSON.stringify((() => { %s })());
} catch (error) {
  output.textContent = JSON.stringify(error.stack);
}
document.body.append(output);
</script>"""


@pytest.fixture
def run_in_page(tmp_path):
    """Writes the report, runs a JavaScript function body after the page has loaded, and returns its result."""
    if shutil.which("chromium") is None:
        pytest.fail("chromium is not on PATH; install it with `tools/install-packages chromium`", pytrace=False)

    def run_script(graph, script, *arguments):
        page = tmp_path / "page.html"
        run_on_graph("report", graph, "-o", page, *arguments)
        page.write_text(page.read_text().replace("</body>", DRIVER % script + "</body>"))
        flags = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-background-networking",
            f"--user-data-dir={tmp_path / 'profile'}",
        ]
        process = subprocess.run(
            ["chromium", *flags, "--dump-dom", page.as_uri()], capture_output=True, text=True, timeout=120, check=True
        )
        return json.loads(html.unescape(re.search("<output>(.*)</output>", process.stdout)[1]))

    return run_script


def test_a_control_updates_the_verdict_the_shapes_and_the_peak(run_in_page):
    script = """
      const getPeak = () => getTexts("#peak")[0].split(" (")[0];
      const getState = () => [getTexts("#verdict b")[0], getTexts("#signature small")[1], getPeak()];
      const first = getState()[0];
      typeSize("batch", 3); typeSize("n", 8);
      const valid = getState();
      typeSize("n", 10);
      const invalid = [getState().slice(0, 2), getTexts("#verdict button")];
      document.querySelectorAll("#verdict button")[1].click();
      const corrected = getState();
      typeSize("batch", 9);
      return [first, valid, invalid, corrected, getState()[0]];"""
    assert run_in_page(FOLD, script, "--dim", "batch=1..8") == [
        "Valid",
        ["Valid", "[6, 2, 4]", "Peak 480 bytes"],
        [["Invalid", ""], ["n = 8", "n = 12"]],
        ["Valid", "[6, 3, 4]", "Peak 720 bytes"],
        "Outside the declaration",
    ]


def test_a_dependent_size_is_recomputed(run_in_page):
    graph = """g (float[past] a, float[seq] b, float[total, 1] mask) => (float[1] y) {
      both = Concat<axis = 0>(a, b)
      y = MatMul(both, mask)
    }"""
    script = """typeSize("past", 7); typeSize("seq", 5);
      const recomputed = [document.querySelector("input[name=total]").value, getTexts("#verdict b")[0]];
      typeSize("total", 3);
      return [...recomputed, getTexts("#verdict b")[0]];"""
    assert run_in_page(graph, script) == ["12", "Valid", "Invalid"]


def test_a_large_table_renders_only_visible_rows_and_can_be_searched(run_in_page):
    nodes = " ".join(f"t{i + 1} = Relu(t{i})" for i in range(10000))
    script = """const shown = getTexts("#rows .row").length;
      const table = document.getElementById("table");
      table.scrollTop = table.scrollHeight;
      table.dispatchEvent(new Event("scroll"));
      const last = getTexts("#rows .row span:first-child").at(-1);
      typeText("#search", "RELU t9876");
      return [shown < 40, last, getTexts("#rows .row span:first-child"), getTexts("#matches")];"""
    graph = f"g (float[n] t0) => (float[n] t10000) {{ {nodes} }}"
    assert run_in_page(graph, script) == [True, "t10000", ["t9876"], ["1 of 10001"]]


def test_names_are_not_interpreted_and_nothing_is_fetched(run_in_page, tmp_path):
    name = "</script><!--<script><img src=x onerror=\"document.title='owned'\">{data}&amp;"
    model = parse_model("g (float[__proto__, new, constructor] x) => (float[] y) { y = Relu(x) }")
    model.graph.input[0].name = model.graph.node[0].input[0] = model.graph.node[0].name = name
    script = """typeSize("__proto__", 2); typeSize("new", 3); typeSize("constructor", 4);
      return [getTexts("#rows .row span")[0], getTexts("#signature small")[1], document.images.length];"""
    assert run_in_page(model, script) == [name, "[2, 3, 4]", 0]
    assert not re.search(r"https?:|<link|src=\"", (tmp_path / "page.html").read_text())


def test_formulas_in_the_page_agree_with_python(run_in_page):
    generator = random.Random(0)
    points = list(itertools.product([0, 1, 2, 3, 5, 10], [0, 1, 4, 7, 20]))
    conditions = [generate_condition(generator, points) for _ in range(16)]
    # One symbol chooses among the conditions, so that one page shows them all.
    chosen = " or ".join(f"(which == {i} and ({text}))" for i, text in enumerate(conditions))
    cases = [(which, m, n) for which in range(len(conditions)) for m, n in points]
    script = f"""return {json.dumps(cases)}.map(([which, m, n]) =>
      !findFailedGuard(createScope(new Map(Object.entries({{ which, m, n }})))));"""
    graph = "g (float[which, m, n] x) => (float[] y) { y = Relu(x) }"
    assert run_in_page(graph, script, "--assume", chosen) == [
        evaluate_formula(conditions[which], m=m, n=n) for which, m, n in cases
    ]


def test_the_peak_agrees_with_memory_inside_a_branch_and_a_loop(run_in_page):
    graph = """g (float[n] x) => (float[?] y) <int64 five = {5}, int64[1] times = {10}, bool go = {1}> {
      size = Size(x)  small = Less(size, five)
      y = If(small) <then_branch = a () => (float[?] p) { wide = Tile(x, times)  p = ReduceSum(wide) },
        else_branch = b () => (float[?] q) {
          q = Loop(size, go, x) <body = c (int64 i, bool k, float[?] state) => (bool m, float[?] next) {
            m = Identity(k)  next = Concat<axis = 0>(state, x)
          }>
        }>
    }"""
    script = """return [4, 100].map((n) => { typeSize("n", n); return getTexts("#peak")[0].split(" (")[0]; });"""
    usages = [json.loads(run_on_graph("memory", graph, "--json", f"--dim=n={n}").stdout) for n in (4, 100)]
    assert run_in_page(graph, script) == [f"Peak {usage['peak_bytes']:,} bytes" for usage in usages]
