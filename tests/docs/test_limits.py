"""Tests each limit in the tables of docs/limits.md, at the limit and above it."""

import json
import re
import resource
import subprocess
import tempfile
import zipfile
from pathlib import Path

import pytest

from support import archives
from support.helpers import EXECUTABLE, ROOT, infer_json, parse_model, run_on_graph, run_symshape
from support.wire import encode_field, encode_graph, encode_graph_input, encode_model

PAGE = (ROOT / "docs" / "limits.md").read_text()
ROWS = re.findall(r"^\| (.+?) \| (.+?) \| ([\d,]+)( MiB)? \|", PAGE, re.MULTILINE)
LIMITS = {
    f"{area}: {quantity}": int(number.replace(",", "")) << (20 if unit else 0) for area, quantity, number, unit in ROWS
}
HEADER = '<ir_version: 10, opset_import: ["" : 21, "local" : 1, "com.example" : 1]>'
CUSTOM = "g (float[n, m] x) => (y) { y = com.example.Op(x) }"
RULE = 'from symshape import rule\n@rule("com.example::Op")\ndef op(x):\n'
CMAKE_CACHE = EXECUTABLE.with_name("CMakeCache.txt")
IS_OPTIMIZED = CMAKE_CACHE.exists() and "CMAKE_BUILD_TYPE:STRING=Release" in CMAKE_CACHE.read_text()

#: For each limit, a function that writes an input of a given size and returns its arguments, and the expected error.
INPUT_LIMITS = {}
#: For each limit, a function that returns whether inference is exact at a given size.
PRECISION_LIMITS = {}


def register_input_limit(limit, message, tolerance=0, excess_factor=20):
    """The size of the input has the relative error `tolerance`. `excess_factor` times the limit is tested too."""
    return lambda build: INPUT_LIMITS.setdefault(limit, (build, message, tolerance, excess_factor))[0]


def register_precision_limit(limit):
    return lambda is_known: PRECISION_LIMITS.setdefault(f"Inference: {limit}", is_known)


def write_file(path, contents):
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path


def write_model(directory, text):
    return [write_file(directory / "model.onnx", parse_model(text).SerializeToString())]


def write_rule(directory, body):
    return [*write_model(directory, CUSTOM), "--rules", write_file(directory / "rules.py", RULE + body + "\n")]


def make_call_chain(depth, innermost, caller_body="b = local.f{0}(a)"):
    bodies = [innermost, *map(caller_body.format, range(depth - 1))]
    functions = [f'<domain: "local"> f{i} (a) => (b) {{ {body} }}' for i, body in enumerate(bodies)]
    return "\n".join([HEADER, f"g (float[n, m] x) => (y) {{ y = local.f{depth - 1}(x) }}", *functions])


def make_node_chain(length, step, first="v0 = Relu(x)", last="y = Identity(v{0})"):
    nodes = [first, *(step.format(i, i + 1) for i in range(length)), last.format(length)]
    return f"g (float[n] x, float[m] w) => (y) <int64[1] zero = {{0}}, int64 start = {{0}}> {{ {' '.join(nodes)} }}"


@register_input_limit("ONNX: Rank of a stored type or tensor", "the limit is 64")
def write_stored_rank(directory, rank):
    return write_model(directory, f"g (float[{'1,' * (rank - 1)} n] x) => (y) {{ y = Transpose(x) }}")


@register_input_limit("ONNX: Nesting depth of graphs", "graphs are nested more than 64 deep")
def write_nested_branches(directory, depth):
    graph = encode_graph(f"g () => (y{depth}) {{ y{depth} = Concat<axis = 0>(x, x) }}")
    for i in reversed(range(depth)):
        other = encode_graph(f"g () => (e{i}) {{ e{i} = Relu(x) }}")
        inputs = "" if i else "float[n] x, bool c"
        graph = encode_graph(f"g ({inputs}) => (y{i}) {{}}", f"y{i} = If(c)", then_branch=graph, else_branch=other)
    return [write_file(directory / "model.onnx", encode_model(graph))]


@register_input_limit("ONNX: Nesting depth of types", "is nested more than 64 deep")
def write_nested_types(directory, depth):
    """Each input's type contains that of the previous input, so the reader has already cached it."""
    graph, member_type = encode_graph("g () => (x0) {}"), encode_field(1, b"\x08\x01")
    for i in range(depth):
        member_type = encode_field(4, encode_field(1, member_type))
        graph += encode_graph_input(f"x{i}", member_type)
    return [write_file(directory / "model.onnx", encode_model(graph))]


@register_input_limit("ONNX: Nesting depth of function calls and subgraphs together", "nest more than 128 deep")
def write_nested_calls(directory, depth):
    return write_model(directory, make_call_chain(depth, "b = Relu(a)"))


@register_input_limit(
    "ONNX: Node visits in functions and loops, in addition to 64 per value", "expand to more than", tolerance=0.3
)
def write_call_tree(directory, visits):
    """No two calls have the same shapes. Nearly all visits are to Identity nodes, which are fast."""
    leaf = "k = Constant<value_ints = [0, 0, 0, 1]>() b = Pad(a, k) "
    depth, copies = 12, visits // 2**11
    leaf += " ".join(f"c{i} = Identity(k)" for i in range(min(copies, 4000)))
    return write_model(
        directory, make_call_chain(depth if copies < 4000 else 60, leaf, "t = local.f{0}(a) b = local.f{0}(t)")
    )


def make_relu_program(shape):
    relu = archives.make_node("aten.relu.default", "y", self=archives.Tensor("x"))
    return archives.Graph({"x": ("float32", shape)}, [relu], ["y"])


def write_archive(directory, text):
    with zipfile.ZipFile(directory / "model.pt2", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("model/models/model.json", text)
    return [directory / "model.pt2"]


def make_program_json(member):
    return json.dumps(archives.make_program(make_relu_program(["s0"])))[:-1] + f', "other": {member}}}'


@register_input_limit("`.pt2`: Rank of a recorded tensor", "limit of 64")
def write_recorded_rank(directory, rank):
    return [archives.save_archive_file(directory / "model.pt2", make_relu_program([1] * rank))]


@register_input_limit("`.pt2`: Nesting depth of graphs", "limit of 64", excess_factor=1.3)
def write_nested_programs(directory, depth):
    graph = make_relu_program(["s0"])
    for _ in range(depth):
        wrapper = archives.make_node("higher_order.wrap_with_set_grad_enabled", "y", False, graph, archives.Tensor("x"))
        graph = archives.Graph(graph.inputs, [wrapper], ["y"])
    return [archives.save_archive_file(directory / "model.pt2", graph)]


@register_input_limit(
    "`.pt2`: Ratio of the decompressed size to the archive's size", "256 times its size", tolerance=0.3, excess_factor=3
)
def write_compressed_program(directory, ratio):
    """Spaces compress by a factor of 1000, and the rest of the archive takes `overhead` bytes."""
    overhead = write_archive(directory, make_program_json("0"))[0].stat().st_size
    return write_archive(directory, make_program_json("0" + " " * int(overhead * ratio / (1 - ratio / 1000))))


@register_input_limit("`.pt2`: Nesting depth of JSON", "limit of 600")
def write_nested_json(directory, depth):
    return write_archive(directory, make_program_json("[" * (depth - 1) + "]" * (depth - 1)))


def make_contract_json(member):
    return f'{{"symshape": 1, "methods": {{"forward": {{"inputs": []}}}}, "x-other": {member}}}'


@register_input_limit("Contract: Size, when read or written", "limit of 4 MiB", excess_factor=2)
def write_long_contract(directory, size):
    return [
        write_file(
            directory / "contract.json", make_contract_json('"' + "a" * (size - len(make_contract_json('""'))) + '"')
        )
    ]


@register_input_limit("Contract: Nesting depth of JSON", "limit of 32")
def write_nested_contract(directory, depth):
    return [write_file(directory / "contract.json", make_contract_json("[" * (depth - 1) + "]" * (depth - 1)))]


@register_input_limit("Contract: Rank", "limit of 64")
def write_contract_of_rank(directory, rank):
    methods = {"forward": {"inputs": [{"name": "x", "shape": [1] * rank}]}}
    return [write_file(directory / "contract.json", json.dumps({"symshape": 1, "methods": methods}))]


@register_input_limit("Formula: Nesting depth of brackets and operators", "limit of 200")
def write_nested_brackets(directory, depth):
    return [*write_model(directory, CUSTOM), "--assume", "(" * (depth - 1) + "n" + ")" * (depth - 1)]


@register_input_limit("Formula: Distinct terms in a sum", "limit of 1024", excess_factor=8)
def write_long_sum(directory, terms):
    return [*write_model(directory, CUSTOM), "--assume", "+".join(f"n//{i + 2}" for i in range(terms)) + ">= 0"]


@register_input_limit("Rules: File size", "limit of 4 MiB", excess_factor=2)
def write_long_rules(directory, size):
    return write_rule(directory, " return []\n#".ljust(size - len(RULE) - 1, "a"))


@register_input_limit("Rules: Nesting depth of blocks, where each `elif` adds a level", "limit of 100")
def write_nested_blocks(directory, depth):
    return write_rule(directory, "".join(" " * i + " if x:\n" for i in range(depth)) + " " * depth + " return []")


@register_input_limit("Rules: Parameters of a function", "64 parameters")
def write_parameters(directory, count):
    return write_rule(directory, f" return f()\ndef f({', '.join(f'a{i}=0' for i in range(count))}): return []")


@register_input_limit("Rules: Variables of a function", "1024 variables")
def write_variables(directory, count):
    return write_rule(directory, "".join(f" a{i} = 0\n" for i in range(count - 1)) + " return []")


@register_input_limit("Rules: Clauses of a comprehension", "16 clauses")
def write_clauses(directory, count):
    return write_rule(directory, " return [a for a in x" + " if True" * (count - 1) + "]")


@register_input_limit("Rules: Steps of one evaluation", "a million steps", tolerance=0.01)
def write_steps(directory, steps):
    return write_rule(directory, f" return [len(range({steps // 2}))]")


@register_input_limit(
    "Rules: Nesting depth of calls, blocks and expressions during evaluation", "500 deep", tolerance=0.05
)
def write_nested_rule_calls(directory, depth):
    return write_rule(directory, f" return f({depth // 4})\ndef f(k):\n return f(k - 1) if k else []")


@register_precision_limit("Rank of a computed shape")
def is_rank_known(rank):
    return infer_json(make_node_chain(rank - 1, "v{1} = Unsqueeze(v{0}, zero)")).shape("y") is not None


@register_precision_limit("Elements of a tensor that are tracked as formulas")
def are_elements_known(count):
    nodes = f"a = Shape(x) b = Shape(w) c = Concat<axis = 0>(a{', b' * (count - 1)}) v0 = Gather(c, zero)"
    return infer_json(make_node_chain(0, "", nodes, "y = ConstantOfShape(v0)")).shape("y") == ["n"]


@register_precision_limit("Nesting depth of a dim's formula")
def is_nested_dim_known(depth):
    step = "p{0} = Mul(v{0}, b) q{0} = Add(p{0}, a) v{1} = Div(q{0}, k)"
    first = "a = Shape(x) b = Shape(w) k = Constant<value_ints = [3]>() v0 = Identity(a)"
    return (
        "u0" not in infer_json(make_node_chain((depth + 1) // 3, step, first, "y = ConstantOfShape(v{0})"))["symbols"]
    )


@register_precision_limit("Iterations of an unrolled loop")
def is_loop_unrolled(iteration_count):
    loop = f"""k = Constant<value_int = {iteration_count}>()  e = SequenceEmpty()
        s = Loop(k, "", e) <body = b (int64 i, bool c, items) => (c, more) {{
            r = Range(start, i, k)  part = Cast<to = 1>(r)  more = SequenceInsert(items, part)
        }}>
        v0 = SequenceAt(s, start)"""
    return infer_json(make_node_chain(0, "", loop)).shape("y") == [0]


@register_precision_limit("Items of a sequence with individual types")
def are_item_types_known(count):
    nodes = f"s = SequenceConstruct(x{', w' * (count - 1)}) v0 = SequenceAt(s, start)"
    return infer_json(make_node_chain(0, "", nodes)).shape("y") == ["n"]


@register_precision_limit("Cases of one type")
def are_cases_known(count):
    body = "".join(f" if x[0] == {rank}: return [1] * {rank}\n" for rank in range(count - 1)) + " return [1] * 64"
    with tempfile.TemporaryDirectory() as directory:
        return "cases" in infer_json(*write_rule(Path(directory), body))["tensors"]["y"]


@register_precision_limit("Period of a symbol's set of valid sizes")
def is_period_solved(period):
    contract = run_on_graph("contract", CUSTOM, "--assume", f"n % {period} <= 1").stdout
    return f'"step": {period}' in contract


def get_commands(arguments):
    if arguments[0].suffix == ".json":
        return [["contract"]]
    output = arguments[0].with_name("output")
    readers = [["infer", "--json"], ["contract"], ["memory"], ["explain", "--guard"], ["report", "-o", output]]
    writers = [[command, "-o", output] for command in ("infer", "guard", "freeze")]
    return readers + (writers if arguments[0].suffix == ".onnx" else [])


def run_on_small_stack(*arguments):
    def limit_stack():
        resource.setrlimit(resource.RLIMIT_STACK, (1 << 20, 1 << 20))

    limit_stack_if_optimized = limit_stack if IS_OPTIMIZED else None
    return subprocess.run(
        [EXECUTABLE, *arguments], capture_output=True, text=True, check=False, preexec_fn=limit_stack_if_optimized
    )


def test_every_documented_limit_is_tested():
    assert set(LIMITS) == {*INPUT_LIMITS, *PRECISION_LIMITS, "`.pt2`: Size of the decompressed JSON"}


@pytest.mark.parametrize("limit", INPUT_LIMITS)
def test_every_command_works_at_the_limit(tmp_path, limit):
    build, _, tolerance, _ = INPUT_LIMITS[limit]
    arguments = build(tmp_path, int(LIMITS[limit] * (1 - tolerance)))
    for command in get_commands(arguments)[: 1 if tolerance else None]:
        process = run_on_small_stack(*command, *arguments)
        assert process.returncode == 0, (command, process.stderr)


@pytest.mark.parametrize("limit", INPUT_LIMITS)
def test_the_error_names_the_limit(tmp_path, limit):
    build, message, tolerance, excess_factor = INPUT_LIMITS[limit]
    for size in (LIMITS[limit] * (1 + tolerance) + 1, LIMITS[limit] * excess_factor):
        arguments = build(tmp_path, int(size))
        process = run_on_small_stack(*get_commands(arguments)[0], *arguments)
        assert (process.returncode, message in process.stderr) == (2, True), process.stderr


def test_an_oversized_archive_is_rejected_before_decompression(tmp_path):
    limit = LIMITS["`.pt2`: Size of the decompressed JSON"]
    with zipfile.ZipFile(tmp_path / "model.pt2", "w") as file:
        file.writestr("model/models/model.json", "{}")
        file.filelist[0].file_size = limit + 1
    assert f"limit of {limit}" in run_symshape("infer", tmp_path / "model.pt2", status=2).stderr


@pytest.mark.parametrize("limit", PRECISION_LIMITS)
def test_precision_drops_above_the_limit(limit):
    assert [PRECISION_LIMITS[limit](LIMITS[limit] + excess) for excess in (0, 1)] == [True, False]


def test_the_stack_suffices_with_every_limit_reached(tmp_path):
    body = """ size = x[0]
 for _ in range(95):
  size = (size * x[1] + 1) // 3
 return f(x, size, 120)
def f(x, size, k):
 if k == 0:
  assert size > 5
 return f(x, size, k - 1) if k else [size]"""
    arguments = write_rule(tmp_path, body)
    write_model(tmp_path, make_call_chain(128, "b = com.example.Op(a)"))
    process = run_on_small_stack("infer", "--json", *arguments)
    assert process.returncode == 0, process.stderr
    assert json.loads(process.stdout)["guards"]
