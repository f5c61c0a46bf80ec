"""Builds the manual's C++ examples against the installed CMake package."""

import re
import subprocess

import pytest

from support.helpers import EXECUTABLE, ROOT

CONSUMER = """
cmake_minimum_required(VERSION 4.4)
project(consumer CXX)
find_package(symshape 0.1 REQUIRED)
add_executable(tool tool.cc)
target_link_libraries(tool PRIVATE symshape::symshape)
add_executable(app app.cc)
set_target_properties(app PROPERTIES CXX_STANDARD 20)
target_link_libraries(app PRIVATE symshape::contract)
"""
TOOL, TOOL_OUTPUT = re.findall(r"```(?:cpp|text)\n(.*?)```", (ROOT / "docs" / "cpp.md").read_text(), re.DOTALL)
APP = re.search(r"```cpp\n(.*?)```", (ROOT / "docs" / "contracts.md").read_text(), re.DOTALL)[1]


def run_command(*command):
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_installed_package_is_found(tmp_path):
    if "SYMSHAPE_SANITIZE:BOOL=ON" in (EXECUTABLE.parent / "CMakeCache.txt").read_text():
        pytest.skip("a plain program cannot link with sanitized libraries")
    for name, text in {"CMakeLists.txt": CONSUMER, "tool.cc": TOOL, "app.cc": APP}.items():
        (tmp_path / name).write_text(text)
    prefix, build = tmp_path / "prefix", tmp_path / "build"
    run_command("cmake", "--install", EXECUTABLE.parent, "--prefix", prefix)
    run_command("cmake", "-S", tmp_path, "-B", build, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run_command("cmake", "--build", build)

    example = ROOT / "examples" / "segmenter.onnx"
    assert run_command(build / "tool") == TOOL_OUTPUT
    assert "tensors exact" in run_command(prefix / "bin" / "symshape", "infer", example)
    run_command(build / "app")
