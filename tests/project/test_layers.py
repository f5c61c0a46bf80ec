"""tools/check_layers.py accepts includes of lower layers and rejects all others."""

import itertools
import subprocess
import sys

import pytest

from support.helpers import ROOT

SIBLING_PAIRS = list(itertools.permutations(["report", "rewrite", "export"], 2))


def check_layers(source_directory):
    command = [sys.executable, ROOT / "tools" / "check_layers.py", source_directory]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    return process.returncode, process.stderr


def check_include(source_directory, directory, dependency):
    (source_directory / directory).mkdir()
    (source_directory / directory / "a.h").write_text(f'#include "{dependency}/b.h"\n')
    return check_layers(source_directory)


@pytest.mark.parametrize(
    ("directory", "dependency"),
    [("expr", "base"), ("report", "analysis"), ("report", "report"), ("api", "export"), ("base", "boost")],
)
def test_a_downward_include_is_accepted(tmp_path, directory, dependency):
    assert check_include(tmp_path, directory, dependency) == (0, "")


@pytest.mark.parametrize(
    ("directory", "dependency"),
    [("base", "expr"), ("analysis", "report"), ("infer", "analysis"), ("api", ".."), *SIBLING_PAIRS],
)
def test_an_upward_or_sibling_include_is_rejected(tmp_path, directory, dependency):
    status, message = check_include(tmp_path, directory, dependency)
    assert status == 1
    assert f"{directory} must not depend on {dependency}" in message


def test_an_unlisted_directory_is_rejected(tmp_path):
    status, message = check_include(tmp_path, "unlisted", "base")
    assert status == 1
    assert "unlisted is missing from LAYERS" in message


def test_a_path_without_sources_is_rejected(tmp_path):
    assert check_layers(tmp_path) == (1, f"{tmp_path}: no source files found\n")
