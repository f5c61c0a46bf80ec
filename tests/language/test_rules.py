"""The rule language through the command line."""

import re
import textwrap

import pytest

from support.helpers import ROOT, get_infer_error, infer_json, run_on_graph, run_symshape

HEADER = "import math\nfrom typing import Optional\nfrom symshape import Contents, rule, shapes\n"


def make_graph(inputs="float[n, m] x", node="y = com.example.Op(x)"):
    return f"g ({inputs}) => (float[] y) {{ {node} }}"


@pytest.fixture
def write_rules(tmp_path):
    """Writes a rules file, with the usual imports on its first three lines, and returns the arguments that load it."""

    def write(source):
        path = tmp_path / "rules.py"
        path.write_text(HEADER + textwrap.dedent(source).lstrip("\n"))
        return "--rules", path

    return write


@pytest.fixture
def write_rule(write_rules):
    """Like `write_rules`, for one rule of com.example::Op, whose body starts on line 6."""

    def write(body, parameters="x: list[int]", options=""):
        indented = textwrap.indent(textwrap.dedent(body).lstrip("\n"), "    ")
        return write_rules(f'@rule("com.example::Op"{options})\ndef op({parameters}):\n{indented}\n')

    return write


def test_an_assertion_is_a_guard_with_its_message(write_rule):
    body = 'assert x[1] % factor == 0, f"width {x[1]} must fold evenly"\nreturn [x[0], x[1] // factor, factor]'
    arguments = write_rule(body, "x: list[int], factor: int")
    model = make_graph(node="y = com.example.Op<factor = 4>(x)")
    result = infer_json(model, *arguments)
    assert (result.dtype("y"), result.shape("y")) == ("float32", ["n", "m // 4", 4])
    assert result.get_conditions() == ["m % 4 == 0"]
    assert "width 6 must fold evenly" in get_infer_error(model, *arguments, "--input", "x=2,6")


def test_a_bare_assertion_is_quoted(write_rule):
    assert "rules.py:6 asserts len(x) == 3" in get_infer_error(
        make_graph(), *write_rule("assert len(x) == 3\nreturn x")
    )


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("[*x[:-1], 2 * x[-1]]", ["n", "2*m"]),
        ("x[::-1] + [1] * 2", ["m", "n", 1, 1]),
        ("[math.prod(x), sum(x), max(x), min(*x, 5)]", ["m*n", "m + n", "max(m, n)", "min(m, n, 5)"]),
        ("[math.ceil(x[0] / 2), int(x[1] * 0.5)]", ["(n + 1) // 2", "m // 2"]),
        ("[a + b for a, b in zip(x, reversed(range(2)), strict=True)]", ["n + 1", "m"]),
        ("[d for i, d in enumerate(x, 1) if i != 1]", ["m"]),
        ("sorted(x)", ["min(m, n)", "max(m, n)"]),
        ("list(divmod(x[0], 8))", ["n // 8", "n % 8"]),
        ("[x[0] if x[0] < 9 else 9]", ["min(n, 9)"]),
        ("[]", []),
        ("shapes.broadcast(x, [4, 1, 1])", [4, "n", "m"]),
        ("shapes.matmul(x, [x[1], 7])", ["n", 7]),
        ("shapes.einsum('ab,ac->cb', x, [x[0], 3])", [3, "m"]),
        ("shapes.concat([x, x], axis=-1)", ["n", "2*m"]),
        ("shapes.conv([1, 3, *x], [8, 3, 3, 3], strides=2, pads=[1, 1])", [1, 8, "(n + 1) // 2", "(m + 1) // 2"]),
        ("shapes.pool(x, [2], 2)", ["n", "m // 2"]),
        ("shapes.reduce(x, [0], keepdims=True)", [1, "m"]),
        ("shapes.reshape(x, [-1])", ["m*n"]),
        ("shapes.transpose(x, [1, 0])", ["m", "n"]),
        ("[shapes.slice_size(x[0], stop=3), x[shapes.wrap_axis(-1, 2)]]", ["min(n, 3)", "m"]),
    ],
)
def test_expressions(write_rule, expression, expected):
    assert infer_json(make_graph(), *write_rule(f"return {expression}")).shape("y") == expected


def test_ranks_that_differ_become_cases(write_rule):
    tensor = infer_json(make_graph(), *write_rule("if x[0] == 1:\n    return x[1:]\nreturn list(x)"))["tensors"]["y"]
    assert {case["when"]: case["shape"] for case in tensor["cases"]} == {"n == 1": ["m"], "n != 1": ["n", "m"]}


def test_undecided_conditions_in_a_loop_merge_their_paths(write_rule):
    body = """
        out = []
        for p, q in zip(a, b):
            if p == 1:
                out = out + [q]
                continue
            elif q != 1 and p != q:
                raise ValueError("cannot broadcast")
            out = out + [p]
        return out"""
    dims = [", ".join(f"{name}{i}" for i in range(12)) for name in "ab"]
    result = infer_json(
        make_graph(f"float[{dims[0]}] a, float[{dims[1]}] b", "y = com.example.Op(a, b)"), *write_rule(body, "a, b")
    )
    assert result.shape("y")[11] == "b11 if a11 == 1 else a11"
    assert len(result.get_conditions()) == 12


def test_attributes_defaults_and_optional_inputs(write_rule):
    arguments = write_rule(
        "return [len(bias or []), *pads, int(scale * 4), mode == 'same', flag is True, extra]",
        "x, bias: Optional[list[int]], *, pads: list[int], scale: float, mode: str, flag: bool, extra: int = 9",
    )
    node = 'y = com.example.Op<pads = [5, 6], scale = 0.5, mode = "same", flag = 1>(x)'
    assert infer_json(make_graph(node=node), *arguments).shape("y") == [0, 5, 6, 2, 1, 1, 9]
    assert '"pads" has no value and no default' in get_infer_error(make_graph(), *arguments, status=2)


def test_any_number_of_inputs(write_rule):
    model = make_graph("float[n] a, float[m] b", "y = com.example.Op(a, b, a)")
    assert infer_json(model, *write_rule("return [sum(x[0] for x in xs)]", "xs: list[list[int]]")).shape("y") == [
        "m + 2*n"
    ]


def test_contents_of_small_operands(write_rule):
    model = make_graph(node="s = Shape(x)\n k = Constant<value_int = 3>()\n y = com.example.Op(x, s, k)")
    arguments = write_rule("return [*size, k]", "x, size: Contents[list[int]], k: Contents[int]")
    assert infer_json(model, *arguments).shape("y") == ["n", "m", 3]


def test_dtypes_of_several_outputs(write_rule):
    model = make_graph("float[n] x, int32[m] i", "y, a, b, c = com.example.Op<to = 10>(x, i)")
    result = infer_json(
        model, *write_rule("return [1], [2], [], x", "x, i, to: int", ', dtype=("x", "i", "to", "bool")')
    )
    assert [result.dtype(name) for name in "yabc"] == ["float32", "int32", "float16", "bool"]
    assert [result.shape(name) for name in "yabc"] == [[1], [2], [], ["n"]]


def test_an_unranked_input_matters_only_if_it_is_read(write_rule):
    model = make_graph(node="u = com.example.Other(x)\n y = com.example.Op(x, u)")
    assert infer_json(model, *write_rule("return x[:1]", "x, u")).shape("y") == ["n"]
    result = infer_json(model, *write_rule("return u[:1]", "x, u", ', dtype="int8"'))
    assert (result.dtype("y"), result.shape("y")) == ("int8", None)


def test_bounds_give_a_size_that_depends_on_data(write_rules):
    source = """
        def upper_bound(x): return [math.prod(x), len(x)]
        @rule("com.example::Op", upper=upper_bound, dtype="int64")
        def lower_bound(x): return [0, len(x)]"""
    result = infer_json(make_graph(), *write_rules(source))
    count, rank = result.shape("y")
    assert (result["symbols"][count]["min"], result["symbols"][count]["max"], rank) == (0, "m*n", 2)


def test_the_opset_selects_a_rule_and_user_rules_override_builtins(write_rules):
    source = """
        SIZE = 2 + 3
        @rule("Relu", until=20)
        def _(x): return [1]
        @rule("ai.onnx::Relu", since=21)
        @rule("IsNaN")
        def _(x): return [SIZE]

        if __name__ == "__main__":
            with open("x") as file: print({1: lambda: 2})"""
    assert infer_json(make_graph(node="y = Relu(x)"), *write_rules(source), opset=20).shape("y") == [1]
    assert infer_json(make_graph(node="y = Relu(x)"), *write_rules(source), opset=21).shape("y") == [5]
    assert infer_json(make_graph(node="y = IsNaN(x)"), *write_rules(source))["tensors"]["y"] == {
        "dtype": "bool",
        "shape": [5],
    }


def test_a_symbolic_iteration_count_gives_an_unknown_shape(write_rule):
    for body in ("return [1 for _ in range(x[0])]", "n = x[0]\nwhile n > 1:\n    n -= 2\nreturn [n]"):
        result = infer_json(make_graph(), *write_rule(body))
        assert result.shape("y") is None
        assert result["unchecked"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("while True:\n    pass", "more than a million steps"),
        ("return list(range(10**15))", "more than a million steps"),
        ("s = 'ab'\nwhile s:\n    s += s", "more than a million steps"),
        ("return [range(100_000).count(x[0])]", "more than a million steps"),
        pytest.param(f"s = '{'a' * 10**6}'\nwhile s == s:\n    pass", "a million steps", id="long strings"),
        ("return op(x)", "nest more than 500 deep"),
        ("a = []\na.append(a)\nreturn [a == a]", "nest more than 500 deep"),
        ("return [len(x[0])]", "rules.py:6:13: error: expected a list, found an int"),
        ("pass", "to return a shape"),
        ("return [x[0] / 2]", "expected an int, found a float"),
        ("return open('secret')", "'open' is not a function that a rule can call"),
        ("return x.__class__", "attributes are not supported"),
    ],
)
def test_rule_errors_and_limits(write_rule, body, message):
    assert message in get_infer_error(make_graph(), *write_rule(body), status=2)


def test_a_file_with_a_bom_and_crlf(tmp_path):
    source = 'from symshape import rule\n@rule("com.example::Op")\ndef op(x):\n\treturn [x[1], \\\n 2]'
    (tmp_path / "r.py").write_text(source, encoding="utf-8-sig", newline="\r\n")
    assert infer_json(make_graph(), "--rules", tmp_path / "r.py").shape("y") == ["m", 2]


def test_a_utf16_file_is_rejected(tmp_path):
    (tmp_path / "r.py").write_text(HEADER, encoding="utf-16")
    assert "must be encoded as UTF-8" in get_infer_error(make_graph(), "--rules", tmp_path / "r.py", status=2)


def test_lint_reports_the_source_location(write_rule):
    _, path = write_rule("y = x\ny[0] = 1\nreturn list(y)")
    assert run_symshape("lint", path, status=1).stdout == (
        f"{path}:7:5: warning: this changes the input list 'x'; use a copy, as list(x)\n      y[0] = 1\n      ^\n"
    )
    assert run_symshape("lint", write_rule("x = list(x)\nx[0] = 1\nreturn x")[1]).stdout == ""


LINEAR = '@rule("aten::linear(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor")\n'
ANY = '@rule("a::b")\n'


@pytest.mark.parametrize(
    ("source", "diagnostic"),
    [
        (LINEAR + "def f(a, b, c, d): return [1]", "5:16: error: the schema of linear has no argument for 'd'"),
        (LINEAR + "def f(a: int): return [1]", "does not match 'Tensor input'"),
        (LINEAR + "def f(a, b, c: list[int]): return [1]", "does not match 'Tensor? bias'"),
        (LINEAR + "def f(a): return [1], [2]", "has 1 result(s), but the function returns 2"),
        (LINEAR + "def f(a) -> int: return 1", "does not match 'Tensor'"),
        (LINEAR + "def f(a): return a", "warning: this returns the input list 'a'"),
        (ANY + "def f(a: list[list[int]]): return a[0]", "returns the input list 'a'"),
        ("def g(b): b.pop()\n" + ANY + "def f(a: list[int]):\n g(a)\n return []", "4:11: warning: this changes"),
        (ANY + "def f(a):\n try: pass\n except: pass", "6:2: error: 'try' is not supported"),
        (ANY + "def f(a): return {1: 2}", "dicts, sets and lambdas"),
        (ANY + "def f(a): break", "not inside a loop"),
        (ANY + "def f(a): return [b]", "unknown name 'b'"),
        (ANY + "def f(a): return f()", "missing argument 'a'"),
        ("N = [1]\nN.append(2)\n" + ANY + "def f(a): return list(N)", "a rule cannot use it"),
        ("def f(a): return [1]\nfor n in 'ab':\n rule(n)(f)", "at the top level"),
        ('@rule("a::b", dtype="float")\ndef f(a): return [1]', "neither a dtype"),
        ('@rule("com.example.Fold")\ndef f(a): return [1]', "looks like 'com.example::Fold'"),
        ("N = 1\ndef g():\n global N\n" + ANY + "def f(a): return [N]", "a rule cannot use it"),
        ("from other import Size\n" + ANY + "def f(a: Size): return [1]", "unknown type"),
        ("def f(a): return [1]", "registers no rule"),
    ],
)
def test_lint_diagnostics(write_rules, source, diagnostic):
    assert diagnostic in run_symshape("lint", write_rules(source)[1], status=1).stdout


def test_ops_lists_and_searches(write_rule):
    assert run_symshape("ops", "conv?ranspose").stdout == "ConvTranspose\n"
    assert "ConvTranspose" in run_symshape("ops", "conv").stdout.split()
    listing = run_symshape("ops", "example", *write_rule("return []", options=", since=2")).stdout
    assert re.fullmatch(r"com.example::Op  .*rules.py:4  since 2\n", listing)
    assert "no operator matches" in run_symshape("ops", "nothing like it", status=1).stderr


def test_the_examples_in_the_manual(tmp_path):
    examples = re.findall(r"```python\n(from symshape.*?)```", (ROOT / "docs" / "rules.md").read_text(), re.DOTALL)
    assert len(examples) >= 3
    for number, example in enumerate(examples):
        (tmp_path / f"{number}.py").write_text(example)
        run_symshape("lint", tmp_path / f"{number}.py")
    model = make_graph("float[batch, width] x", "y = com.example.Fold<factor = 4>(x)")
    assert "float32[batch, width // 4, 4]" in run_on_graph("infer", model, "--rules", tmp_path / "0.py").stdout
