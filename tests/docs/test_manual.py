"""Runs the `$ symshape ...` examples in the manual. A `...` in the output that they show stands for any text."""

import re
import shlex
import shutil
import subprocess

import pytest

from support.helpers import EXECUTABLE, ROOT, run_symshape
from support.runtime import RuntimeSessions, make_random_floats

PAGES = [
    "command-line",
    "contracts",
    "guard-and-freeze",
    "unfreeze",
    "memory",
    "cost",
    "compatibility",
    "serving",
    "explain-and-report",
    "../README",
]


def find_console_examples(page):
    for block in re.findall(r"```console\n(.*?)```", page.read_text(), re.DOTALL):
        yield from re.findall(r"^\$ symshape (.*)\n((?:[^$].*\n)*)", block, re.MULTILINE)


@pytest.mark.parametrize("page", PAGES)
def test_commands_print_what_the_page_shows(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("node_modules"))
    console_examples = list(find_console_examples(ROOT / "docs" / f"{page}.md"))
    assert console_examples
    for arguments, expected in console_examples:
        process = subprocess.run(
            [EXECUTABLE, *shlex.split(arguments)], cwd=tmp_path, capture_output=True, text=True, check=False
        )
        printed = process.stdout + process.stderr
        assert re.fullmatch(".*".join(map(re.escape, expected.split("..."))), printed, re.DOTALL), (
            f"{arguments}\n{printed}"
        )


def test_the_runtime_reports_a_guard_as_the_page_shows(tmp_path):
    expected = re.search(r"```text\n(.*)\n", (ROOT / "docs" / "guard-and-freeze.md").read_text())[1]
    run_symshape("guard", ROOT / "examples" / "segmenter.onnx", "-o", tmp_path / "guarded.onnx")
    assert expected in RuntimeSessions(tmp_path / "guarded.onnx").get_error(image=make_random_floats(1, 3, 375, 512))


def test_the_rule_that_the_architecture_page_shows_is_the_real_one():
    page = (ROOT / "docs" / "architecture.md").read_text()
    file, code = re.search(r"`(src/operators/\S+\.cc)`:\n\n```cpp\n(.*?)```", page, re.DOTALL).groups()
    for part in code.strip().split("\n\n"):
        assert part in (ROOT / file).read_text()
