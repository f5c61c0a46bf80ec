"""Regression tests for failures that the reader fuzzers found. Some fail only under a sanitizer."""

import json

from support.helpers import infer_json, run_on_graph


def test_resize_scale_without_integer_formula_is_unchecked():
    graph = """g (float[n] x) => (float[] y) {
        size = Shape(x)
        real = Cast<to = 1>(size)
        scales = Sqrt(real)
        y = Resize(x, "", scales)
    }"""
    assert "a scale is computed in floating point" in [note["reason"] for note in infer_json(graph)["unchecked"]]


def test_a_budget_is_found_where_large_sizes_overflow():
    graph = """g (int64[1] size) => (float[] y) <int64[1] offset = {9999}> {
        square = Mul(size, size)
        padded = Add(square, offset)
        y = ConstantOfShape(padded)
    }"""
    assert json.loads(run_on_graph("memory", graph, "--json", "--budget", "1MiB").stdout)["largest"] == 502


def test_budget_search_terminates_for_negative_float_divisor():
    graph = """g (int64[1] count) => (float[] y) <float[1] four = {4}, int64[1] offset = {300000}> {
        real = Cast<to = 1>(count)
        share = Div(four, real)
        whole = Cast<to = 7>(share)
        padded = Add(whole, offset)
        y = ConstantOfShape(padded)
    }"""
    process = run_on_graph("memory", graph, "--budget", "1MiB", "--assume", "count <= -1", status=1)
    assert "no accepted count fits" in process.stderr
