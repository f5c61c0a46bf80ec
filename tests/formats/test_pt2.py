"""Reading torch.export archives. tests/torch checks the same code against PyTorch."""

import json
import struct
import zipfile

import pytest

from support import archives
from support.archives import Bool, DType, Float, Graph, Int, Tensor, make_node, make_program
from support.helpers import get_infer_error, infer_json, run_on_graph, run_symshape

x, y, z = map(Tensor, "xyz")
ROWS = {"x": ("float32", ["s0", 4])}


@pytest.fixture
def save_archive(tmp_path):
    return lambda document, files=None: archives.save_archive_file(tmp_path / "model.pt2", document, files)


def make_relu_graph(inputs=ROWS, recorded=None):
    return Graph(inputs, [make_node("aten.relu.default", "y", self=x)], ["y"], recorded or {})


def test_weights_are_not_inputs_and_omitted_arguments_take_their_defaults(save_archive):
    inputs = {"p_w": ("float32", [8, 3, 3, 3]), "x": ("float32", [1, 3, "s0", "s1"])}
    graph = Graph(inputs, [make_node("aten.conv2d.default", "y", input=x, weight=Tensor("p_w"), stride=[2])], ["y"])
    result = infer_json(save_archive(graph))
    assert result.shape("y") == [1, 8, "(x_dim2 - 1) // 2", "(x_dim3 - 1) // 2"]
    assert {symbol["input"] for symbol in result["symbols"].values()} == {"x"}
    assert result.get_conditions() == ["x_dim2 >= 3", "x_dim3 >= 3"]


def test_python_arithmetic_on_sizes(save_archive):
    nodes = [
        make_node("aten.sym_size.int", [Int("n")], self=x, dim=0),
        make_node("_operator.truediv", [Float("half")], a=Int("n"), b=2),
        make_node("math.trunc", [Int("whole")], x=Float("half")),
        make_node("torch.sym_max", [Int("larger")], a=Int("whole"), b=3),
        make_node("aten.zeros.default", "y", size=[Int("larger"), 2], dtype=DType("int32")),
    ]
    result = infer_json(save_archive(Graph(ROWS, nodes, ["y"])))
    assert (result.dtype("y"), result.shape("y")) == ("int32", ["max(x_dim0 // 2, 3)", 2])


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [((2, None), []), ((3, None), ["x_dim0 >= 3"]), ((0, 9), ["x_dim0 <= 9"]), ((2, 2**63 - 2), [])],
)
def test_a_lower_bound_is_enforced_only_above_two(save_archive, bounds, expected):
    assert (
        infer_json(save_archive(make_program(make_relu_graph(), {"s0": bounds}))).get_conditions("declared") == expected
    )


def test_derived_dims_are_tied_to_their_root(save_archive):
    root = "Symbol('s0', integer=True)"
    inputs = {"x": ("float32", [f"Mul(Integer(32), {root})"]), "z": ("float32", [f"Add({root}, Integer(1))"])}
    declared = infer_json(save_archive(make_program(make_relu_graph(inputs), {"32*s0": (64, 960)}))).get_conditions(
        "declared"
    )

    def is_accepted(a, b):
        return all(eval(condition, {"x_dim0": a, "z_dim0": b}) for condition in declared)

    assert [(a, b) for a in range(1000) for b in range(40) if is_accepted(a, b)] == [
        (32 * k, k + 1) for k in range(2, 31)
    ]


def test_a_guard_cannot_divide_by_zero(save_archive):
    graph = make_relu_graph({"x": ("float32", ["s0", "s1"])})
    result = infer_json(save_archive(make_program(graph, guards=["(L['x'].size()[0] % L['x'].size()[1]) == 0"])))
    assert result.get_conditions("declared") == ["x_dim1 != 0", "x_dim0 % x_dim1 == 0"]


def test_guards_follow_renamed_dims(save_archive):
    result = infer_json(
        save_archive(make_program(make_relu_graph(), guards=["L['flat_args'][0].size()[0] <= 7"])),
        "--input",
        "x=batch,4",
    )
    assert result.get_conditions("declared") == ["batch <= 7"]


def test_a_guard_without_a_formula_is_unchecked(save_archive):
    result = infer_json(save_archive(make_program(make_relu_graph(), guards=["L['x'].stride()[0] == 4"])))
    assert "stride()[0] == 4" in result["unchecked"][0]["reason"]


def test_an_int_input_has_a_symbol(save_archive):
    graph = Graph({Int("n"): "s3"}, [make_node("aten.ones.default", "y", size=[Int("n")])], ["y"])
    result = infer_json(save_archive(make_program(graph, {"s3": (0, 50)}, ["L['n'] != 7"])))
    assert (result.shape("y"), result.get_conditions("declared")) == (["n"], ["n <= 50", "n != 7"])


@pytest.mark.parametrize(
    ("recorded", "contradiction_count"), [("s0", 0), ("Add(Symbol('s0'), Integer(1))", 1), ("Odd(s0)", 0)]
)
def test_recorded_shapes_are_verified(save_archive, recorded, contradiction_count):
    result = infer_json(save_archive(make_relu_graph(recorded={"y": ("float32", [recorded, 4])})))
    assert (result.shape("y"), len(result["contradicted"])) == (["x_dim0", 4], contradiction_count)


def make_lookup_graph(*steps):
    """`z` is an arange over the rows of `x`. After `steps`, `indices` indexes a table of 10 rows."""
    nodes = [
        make_node("aten.sym_size.int", [Int("n")], self=x, dim=0),
        make_node("aten.arange.default", "z", end=Int("n")),
    ]
    lookup = make_node("aten.embedding.default", "y", weight=Tensor("p_table"), indices=Tensor("indices"))
    return Graph({"p_table": ("float32", [10, 3]), **ROWS}, [*nodes, *steps, lookup], ["y"])


@pytest.mark.parametrize(
    ("write", "expected"),
    [
        (None, ["x_dim0 <= 10"]),
        (make_node("aten.zero_.default", "done", self=Tensor("tail")), []),
        (make_node("mylib.scramble.default", [], values=Tensor("tail")), []),
    ],
)
def test_a_write_through_a_view_invalidates_the_contents(save_archive, write, expected):
    steps = [make_node("aten.slice.Tensor", "tail", self=z, start=2), *([write] if write else [])]
    result = infer_json(save_archive(make_lookup_graph(*steps, make_node("aten.alias.default", "indices", self=z))))
    assert (result.get_conditions(), bool(result["unchecked"])) == (expected, write is not None)


def test_a_move_to_a_device_keeps_the_contents(save_archive):
    moves = [make_node("aten.to.dtype_layout", name, self=z) for name in ("moved", "indices")]
    assert infer_json(save_archive(make_lookup_graph(*moves))).get_conditions() == ["x_dim0 <= 10"]


@pytest.mark.parametrize("written", [False, True])
def test_a_subgraph_does_not_return_stale_contents(save_archive, written):
    steps = [make_node("aten.clone.default", "y", self=z), make_node("aten.slice.Tensor", "tail", self=y, start=2)]
    steps += [make_node("aten.zero_.default", "done", self=Tensor("tail"))] * written
    body = Graph({"z": ("int64", ["s0"])}, steps, ["y"])
    result = infer_json(
        save_archive(make_lookup_graph(make_node("higher_order.wrap_with_set_grad_enabled", "indices", False, body, z)))
    )
    assert result.get_conditions() == ([] if written else ["x_dim0 <= 10"])


def test_results_take_the_dtypes_of_their_destinations_and_overwrite_them(save_archive):
    minimum = make_node("aten.min.dim_min", ["minimum", "at"], self=x, dim=1, min=Tensor("wide"), min_indices=z)
    wide = make_node("aten.empty.memory_format", "wide", size=[Int("n")], dtype=DType("float64"))
    result = infer_json(
        save_archive(make_lookup_graph(wide, minimum, make_node("aten.alias.default", "indices", self=z)))
    )
    assert (result.dtype("minimum"), result.shape("minimum"), result.get_conditions()) == ("float64", ["x_dim0"], [])


@pytest.mark.parametrize("updated", [None, "b_rows", "b_tied"])
def test_a_small_buffer_is_read_unless_the_program_updates_its_storage(save_archive, updated):
    nodes = [make_node("aten.index_select.default", "y", self=x, dim=0, index=Tensor("b_rows"))]
    nodes += [make_node("aten.add_.Tensor", "next", self=Tensor(updated), other=1)] if updated else []
    layout = {"strides": [{"as_int": 1}], "storage_offset": {"as_int": 0}}
    stored = {"path_name": "weight_0", "use_pickle": False, "tensor_meta": layout}
    config = {"config": {"rows": stored, "tied": stored}}
    files = {
        "data/weights/model_weights_config.json": json.dumps(config),
        "data/weights/weight_0": struct.pack("<2q", 0, 5),
    }
    result = infer_json(
        save_archive(Graph({"b_rows": ("int64", [2]), "b_tied": ("int64", [2]), **ROWS}, nodes, ["y"]), files)
    )
    assert ("x_dim0 >= 6" in result.get_conditions()) == (updated is None)


def test_a_tensor_may_have_the_name_of_a_skipped_json_key(save_archive):
    names = ["metadata", "nodes", "hint", "as_expr", "tensor_values"]
    result = infer_json(save_archive(make_relu_graph({**ROWS, **dict.fromkeys(names, ("int32", ["s1"]))})))
    assert [result.shape(name) for name in names] == [["metadata_dim0"]] * len(names)


def test_cond_on_a_size_gives_a_conditional_dim(save_archive):
    twice = Graph(ROWS, [make_node("aten.cat.default", "y", tensors=[x, x])], ["y"])
    nodes = [
        make_node("aten.sym_size.int", [Int("n")], self=x, dim=0),
        make_node("_operator.gt", [Bool("large")], a=Int("n"), b=4),
        make_node("higher_order.cond", "y", Bool("large"), twice, make_relu_graph(), [x]),
    ]
    [rows, _] = infer_json(save_archive(Graph(ROWS, nodes, ["y"]))).shape("y")
    assert [eval(rows, {"x_dim0": size}) for size in (4, 5)] == [4, 10]


@pytest.mark.parametrize(
    ("target", "arguments", "message"),
    [
        ("flatten.using_ints", {"start_dim": 1, "end_dim": 0}, "start_dim (1) must not be greater than end_dim (0)"),
        ("flatten.using_ints", {"end_dim": 2}, "end_dim (2) is out of range for rank 2"),
        ("unfold.default", {"dimension": 0, "size": 2, "step": 0}, "got step=0, size=2"),
        ("flip.default", {"dims": [1, -1]}, "dims must be distinct axes; got [1, 1]"),
        ("bmm.default", {"mat2": x}, "self must have rank 3; got rank 2"),
        ("pixel_shuffle.default", {"upscale_factor": 2}, "self must have rank >= 3; got rank 2"),
        ("slice_scatter.default", {"src": x, "dim": 1, "end": 3}, "src must have size 3 in dim 1; got 4"),
        ("reflection_pad1d.default", {"padding": [4, 0]}, "padding (4) must be less than the size of dim 1 (4)"),
        ("topk.default", {"k": 5}, "k (5) must be between 0 and the size of dim (4)"),
    ],
)
def test_an_operator_error_names_the_argument_and_its_value(save_archive, target, arguments, message):
    graph = Graph(ROWS, [make_node(f"aten.{target}", "y", self=x, **arguments)], ["y"])
    assert message in get_infer_error(save_archive(graph))


def test_a_custom_operator_takes_a_rule(save_archive, tmp_path):
    rules = tmp_path / "rules.py"
    rules.write_text(
        "from symshape import rule\n"
        '@rule("mylib::widen(Tensor x, int by=2) -> Tensor")\n'
        "def widen(x: list[int], by: int) -> list[int]:\n"
        "    return [x[0], x[1] * by]\n"
    )
    path = save_archive(Graph(ROWS, [make_node("mylib.widen.default", "y", x=x)], ["y"]))
    assert infer_json(path).shape("y") is None
    assert infer_json(path, "--rules", rules).shape("y") == ["x_dim0", 8]


def save_rule(tmp_path, operator, definition):
    (tmp_path / "rules.py").write_text(f'from symshape import rule\n@rule("{operator}")\n{definition}\n')
    return tmp_path / "rules.py"


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        ("def f(a, n, b): return [a[0], b[0] * n]", ["x_dim0", 14]),
        ("def f(a: list[int], b: list[int]): return [a[0], b[0]]", ["x_dim0", 7]),
        ("def f(a: list[int], n: int, m: int = 5): return [a[0], n * m]", ["x_dim0", 10]),
        ("def f(other, a=[9], *, by): return [other[0], a[0] * by]", [7, 27]),
    ],
)
def test_a_rule_without_a_schema_takes_arguments_by_position(save_archive, tmp_path, definition, expected):
    node = make_node("mylib.mix.default", "y", x=x, times=2, other=z, by=3)
    node["inputs"][-1]["kind"] = 2  # a keyword argument
    path = save_archive(Graph({**ROWS, "z": ("float32", [7])}, [node], ["y"]))
    assert infer_json(path, "--rules", save_rule(tmp_path, "mylib::mix", definition)).shape("y") == expected


def test_a_functionalized_call_reaches_the_rule_of_its_operator(save_archive, tmp_path):
    node = make_node("higher_order.auto_functionalized_v2", [None, "y"], "", _target_base_index=0, _all_bases=[x])
    node["inputs"][0]["arg"] = {"as_operator": "torch.ops.mylib.fill.default"}
    rules = save_rule(tmp_path, "mylib::fill", "def f(t): assert t[0] % 2 == 0")
    result = infer_json(save_archive(Graph(ROWS, [node], ["y"])), "--rules", rules)
    assert (result.shape("y"), result.get_conditions(), result["unchecked"]) == (["x_dim0", 4], ["x_dim0 % 2 == 0"], [])


@pytest.mark.parametrize(("recorded", "expected"), [("FloorDiv(s0, Integer(2))", "x_dim0 // 2"), ("u7", "u0")])
def test_an_operator_without_a_rule_has_its_recorded_shape(save_archive, recorded, expected):
    graph = Graph(ROWS, [make_node("mylib.halve.default", "y", x=x)], ["y"], {"y": ("int32", [recorded, 4])})
    result = infer_json(save_archive(graph))
    assert (result.dtype("y"), result.shape("y")) == ("int32", [expected, 4])
    assert [entry["node"] for entry in result["trusted"] + result["unchecked"]] == ["y", "y"]


def test_a_write_to_a_tensor_in_a_nested_list_invalidates_its_contents(save_archive):
    write = make_node("mylib.scramble.default", [], groups=None)
    write["inputs"][0]["arg"] = {"as_nested_tensors": [[], [{"name": "z"}]]}
    graph = make_lookup_graph(write, make_node("aten.alias.default", "indices", self=z))
    assert infer_json(save_archive(graph)).get_conditions() == []


@pytest.mark.parametrize(("code", "expected"), [(33, "float8e8m0"), (34, "uint32"), (35, "uint64")])
def test_extended_dtypes_are_read(save_archive, code, expected):
    program = make_program(make_relu_graph())
    program["graph_module"]["graph"]["tensor_values"]["x"]["dtype"] = code
    assert infer_json(save_archive(program)).dtype("y") == expected


@pytest.mark.parametrize(
    "guard",
    [
        "torch.sym_max(1, {n} // 4)*torch.sym_min({n}, 3, 9) != 6",
        "({n} + 7 & -8) != 16",
        "({n} | 5) > 13",
        "({n} ^ 26) < 9",
        "(-{n} & 22) == 4",
    ],
)
def test_a_guard_accepts_the_same_sizes_as_in_python(save_archive, guard):
    result = infer_json(save_archive(make_program(make_relu_graph(), guards=[guard.format(n="L['x'].size()[0]")])))
    assert result["unchecked"] == []
    conditions = " and ".join(f"({condition})" for condition in result.get_conditions("declared"))
    expected = guard.format(n="x_dim0").replace("torch.sym_", "")
    for size in range(70):
        assert eval(conditions, {"x_dim0": size}) == eval(expected, {"x_dim0": size})


def test_a_dim_can_be_declared_by_its_pytorch_symbol(save_archive):
    path = save_archive(make_relu_graph())
    assert infer_json(path, "--dim", "s0=5").shape("y") == [5, 4]
    assert infer_json(path, "--input", "x=rows,4", "--assume", "s0 <= 5").get_conditions("declared") == ["rows <= 5"]


def test_inner_tensors_without_recorded_types_follow_their_dequantization(save_archive):
    names = ["qdata", "scale", "zero_point"]
    target = "export.access_subclass_inner_tensor.default"
    nodes = [make_node(target, name, src_subclass_tensor=Tensor("p_w"), attr=name) for name in names]
    operands = dict(zip(["input", "scale", "zero_point"], map(Tensor, names), strict=True))
    nodes += [
        make_node("torchao.dequantize_affine.default", "y", **operands, block_size=[1, 4], input_dtype=DType("int8"))
    ]
    result = infer_json(save_archive(Graph({"p_w": ("float32", [3, 8])}, nodes, ["y"])))
    assert [result.shape(name) for name in names] == [[3, 8], [3, 2], [3, 2]]
    assert [result.dtype(name) for name in names] == ["int8", "float32", "int8"]
    assert [entry["node"] for entry in result["trusted"]] == names


def test_the_expert_product_of_transformers_keeps_its_rows(save_archive):
    node = make_node("transformers.grouped_mm_fallback.default", "y", input=x, weight=Tensor("p_w"), offs=z)
    result = infer_json(
        save_archive(Graph({"p_w": ("float32", [3, 4, 9]), **ROWS, "z": ("int32", [3])}, [node], ["y"]))
    )
    assert (result.shape("y"), result["unchecked"]) == (["x_dim0", 9], [])


def test_a_program_of_a_package_is_selected_by_name(tmp_path):
    with zipfile.ZipFile(tmp_path / "package.pt2", "w") as file:
        for name, size in [("encode", 3), ("decode", 5)]:
            file.writestr(
                f"p/models/{name}.json", json.dumps(make_program(make_relu_graph({"x": ("float32", [size])})))
            )
    assert infer_json(tmp_path / "package.pt2", "--program", "encode").shape("y") == [3]
    run_symshape("check", tmp_path / "package.pt2", "--program", "decode", "--input", "x=5")
    for flags, message in [((), "select one with --program"), (("--program", "other"), 'holds "decode", "encode"')]:
        assert message in run_symshape("infer", tmp_path / "package.pt2", *flags, status=2).stderr


def test_explain_says_whether_an_operator_requires_each_guard(save_archive):
    node = make_node("aten.view.default", "y", self=x, size=[-1, 3])
    frames = [("model.py", 12, "y = self.fold(x)"), ("/lib/site-packages/torch/nn/fold.py", 7, "return x.view(-1, 3)")]
    trace = "\n".join(f'  File "{path}", line {line}, in forward\n    {code}' for path, line, code in frames)
    node["metadata"] = {"stack_trace": trace}
    guards = ["L['x'].size()[0] % 3 == 0", "L['x'].size()[0] // 3 != 1"]
    path = save_archive(make_program(Graph({"x": ("float32", ["s0"])}, [node], ["y"]), guards=guards))
    text = run_symshape("explain", path, "--guard").stdout
    required, _, traced = text.partition("no operator requires it: their guards accept x_dim0=3\n")
    assert 'required by aten::view "y"' in required
    assert "at model.py:12: y = self.fold(x)" in required
    assert 'tracing assumed that a dim of aten::view "y" is not 0 or 1' in traced
    assert "rejects x_dim0=3, which the operators' guards accept" in run_symshape("infer", path).stdout

    path = save_archive(make_program(Graph({"x": ("float32", ["s0"])}, [node], ["y"]), guards=guards[:1]))
    assert "guards accept" not in run_symshape("infer", path).stdout


def test_an_archive_that_was_zipped_again_is_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "again.zip", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("any name/models/encoder.json", json.dumps(make_program(make_relu_graph())))
    assert infer_json(tmp_path / "again.zip").shape("y") == ["x_dim0", 4]


def make_nested_graph(depth):
    graph = make_relu_graph()
    for _ in range(depth):
        graph = Graph(ROWS, [make_node("higher_order.wrap_with_set_grad_enabled", "y", False, graph, x)], ["y"])
    return graph


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({**make_program(make_relu_graph()), "schema_version": {"major": 9}}, "schema version 9"),
        ({**make_program(make_relu_graph()), "graph_module": []}, '"graph_module" is not an object'),
        (
            make_program(Graph(ROWS, [make_node("aten.relu.default", "y", self=z)], ["y"])),
            '"z" is used before it is defined',
        ),
        (make_program(Graph(ROWS, [make_node("aten.relu.default", "x", self=x)], ["x"])), '"x" is defined twice'),
        (make_program(Graph(ROWS, [make_node("aten.select.int", "y", self=x)], ["y"])), 'argument "index" is missing'),
        (make_program(make_relu_graph({"x": ("float32", [-3])})), "negative size"),
        (make_program(make_relu_graph({"x": ("float32", [1] * 65)})), "limit of 64"),
        (make_program(make_nested_graph(70)), "limit of 64"),
    ],
)
def test_a_malformed_program_is_rejected_with_its_cause(save_archive, document, message):
    assert message in get_infer_error(save_archive(document), status=2)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"model/data.pkl": ""}, "holds no exported program"),
        ({"m/models/a.json": "", "m/models/b.json": ""}, "holds 2 programs"),
        ({"m/data/aotinductor/model/kernel.so": ""}, "is an AOTInductor package"),
        ({"m/models/model.json": "{"}, "is not JSON"),
        ({"m/models/model.json": "[" * 100_000}, "nested deeper than the limit of 600"),
    ],
)
def test_another_zip_archive_is_rejected(tmp_path, files, message):
    with zipfile.ZipFile(tmp_path / "other.pt2", "w") as file:
        for name, contents in files.items():
            file.writestr(name, contents)
    assert message in get_infer_error(tmp_path / "other.pt2", status=2)


def test_an_archive_past_the_expansion_limit_is_rejected(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.pt2", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("m/models/model.json", json.dumps(make_program(make_relu_graph())) + " " * 2**20)
    assert "limit of 256 times its size" in get_infer_error(tmp_path / "bomb.pt2", status=2)


def test_an_exponentially_long_size_is_rejected(save_archive):
    size = "s0"
    for modulus in range(1000, 970, -1):
        size = f"Mul(Integer(3), FloorDiv(Mod(Add({size}, s0), Integer({modulus})), Integer(2)))"
    assert "recorded sizes are past the limit" in get_infer_error(
        save_archive(make_relu_graph(recorded={"y": ("float32", [size])})), status=2
    )


def test_corruption_is_detected(save_archive):
    path = save_archive(make_relu_graph())
    original = path.read_bytes()
    for corrupted in (original[:-30], original.replace(b"aten.relu", b"aten.tanh")):
        path.write_bytes(corrupted)
        assert "damaged" in get_infer_error(path, status=2)


def test_only_onnx_can_be_annotated(save_archive, tmp_path):
    assert (
        "only an ONNX model"
        in run_on_graph("infer", save_archive(make_relu_graph()), "-o", tmp_path / "out.onnx", status=2).stderr
    )
