"""Programs exported here and now, with composite operators and with Core ATen ones."""

import dataclasses
import itertools
import math
from collections import namedtuple

import pytest
import symshape
import torch
from exports import collect_operator_names, export, find_inexact_tensors, find_program_violations, infer_program
from test_library_operators import SAMPLES
from torch import nn
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan, while_loop
from torch._higher_order_ops.associative_scan import associative_scan_op
from torch.export import Dim
from torch.nn import functional

from support.helpers import list_rule_names

both_dialects = pytest.mark.parametrize("core", [False, True], ids=["composite", "core"])


@pytest.fixture
def check(tmp_path):
    """Exports on the first of the trials, checks the promise on all, and returns what `infer` printed."""

    def check(function, trials, dynamic_shapes=None, **options):
        trials = list(trials)
        program = export(function, trials[0], dynamic_shapes, **options)
        document = infer_program(program, tmp_path / "model.pt2")
        assert list(find_program_violations(program, document, trials)) == []
        document.outputs = [document.shape(name) for name in program.graph_signature.user_outputs]
        document.program = program
        return document

    return check


def make_float_trials(*shapes):
    return [(torch.rand(shape),) for shape in shapes]


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.positions = nn.Embedding(9, 8), nn.Embedding(20, 8)
        self.layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)

    def forward(self, ids):
        return self.layer(self.words(ids) + self.positions(torch.arange(ids.shape[1])))


@both_dialects
def test_a_transformer_is_limited_by_its_table_of_positions(check, core):
    sizes = [(2, 7), (1, 1), (3, 20), (1, 21), (4, 2)]
    document = check(Encoder(), [(torch.zeros(size, dtype=torch.long),) for size in sizes], core=core)
    assert find_inexact_tensors(document) == []
    assert f"{document.shape('ids')[1]} <= 20" in document.get_conditions()


@both_dialects
def test_a_convolutional_network(check, core):
    layers = [nn.ReflectionPad2d(2), nn.Conv2d(3, 8, 5, 2), nn.GroupNorm(2, 8), nn.ReLU(inplace=True)]
    layers += [nn.MaxPool2d(3, 2, ceil_mode=True), nn.ConvTranspose2d(8, 8, 4, 2, 1), nn.PixelShuffle(2)]
    sizes = [(2, 3, 30, 41), *((1, 3, h, w) for h, w in itertools.product([2, 5, 17, 30, 34], [9, 41, 45]))]
    document = check(nn.Sequential(*layers), make_float_trials(*sizes), core=core)
    assert find_inexact_tensors(document) == []
    assert document["contradicted"] == []


def test_a_recurrent_layer(check):
    layer = nn.LSTM(3, 4, num_layers=2, bidirectional=True, batch_first=True)
    document = check(layer, make_float_trials((2, 5, 3), (1, 5, 3), (7, 5, 3)), ({0: Dim.AUTO},))
    assert find_inexact_tensors(document) == []


def test_recorded_shapes_that_are_wrong_at_size_one_are_ignored(check):
    document = check(lambda x: x.squeeze(0), make_float_trials((3, 4), (1, 4)), ({0: Dim("rows", min=1, max=9)},))
    assert {len(case["shape"]) for case in document["tensors"]["squeeze"]["cases"]} == {1, 2}


def test_sizes_pass_through_float_arithmetic(check):
    trials = make_float_trials((2, 2, 6), (2, 2, 7), (2, 2, 33))
    document = check(lambda x: functional.interpolate(x, size=torch.sym_int(x.shape[2] * 1.5)), trials)
    assert find_inexact_tensors(document) == []


def test_derived_dims(check):
    half = Dim("half", min=3, max=8)
    trials = [(torch.rand(a), torch.rand(b)) for a, b in [(8, 5), (6, 4), (16, 9), (18, 10), (4, 3), (8, 6)]]
    document = check(lambda x, y: torch.cat([x, y]), trials, ({0: 2 * half}, {0: half + 1}))
    assert "x_dim0 % 2 == 0" in document.get_conditions("declared")


Pair = namedtuple("Pair", ["left", "right"])
torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="tests.Pair")


@dataclasses.dataclass
class Box:
    item: torch.Tensor


torch.export.register_dataclass(Box, serialized_type_name="tests.Box")


def test_guards_find_nested_arguments(tmp_path):
    def forward(named, pair, box, *rest):
        parts = [named["a"][1], pair.right, box.item, rest[0]]
        return [part.view(-1, width) for width, part in enumerate(parts, 2)]

    x = [torch.rand(60 * count) for count in range(1, 7)]
    example = ({"a": [x[0], x[1]]}, Pair(x[2], x[3]), Box(x[4]), x[5])
    shapes = torch.export.ShapesCollection()
    for tensor in x:
        shapes[tensor] = {0: Dim.AUTO}
    document = infer_program(export(forward, example, shapes), tmp_path / "model.pt2")
    assert document["unchecked"] == []
    for width, name in enumerate(["named_a_1", "pair_right", "box_item", "rest_0"], 2):
        assert f"{document.shape(name)[0]} % {width} == 0" in document.get_conditions("declared")


def test_an_int_argument(check):
    trials = [(torch.rand(9), count) for count in (4, 0, 9, 12)]
    document = check(lambda x, count: x.new_zeros(count, x.shape[0]), trials, ({0: Dim.AUTO}, Dim.DYNAMIC))
    assert document.outputs[0][0] == "count"


def test_assertions_on_the_inputs_are_declared(check):
    options = {"prefer_deferred_runtime_asserts_over_guards": True}
    document = check(lambda x: x.view(-1, 4), make_float_trials(12, 16, 13, 8), ({0: Dim.AUTO},), **options)
    assert f"{document.shape('x')[0]} % 4 == 0" in document.get_conditions("declared")


@both_dialects
def test_sizes_that_depend_on_data(check, core):
    document = check(lambda x: x[x[:, 0] > 0.5].repeat(2, 1), make_float_trials((9, 3), (1, 3), (20, 2)), core=core)
    [(count, bounds)] = [
        (name, symbol) for name, symbol in document["symbols"].items() if name in document.outputs[0][0]
    ]
    assert (document.outputs[0][0], bounds["max"]) == (f"2*{count}", document.shape("x")[0])


@both_dialects
def test_writing_through_a_view_changes_the_indices(check, core):
    def forward(x):
        positions = torch.arange(x.shape[0])
        positions[2:].zero_()
        return torch.ones(4, 2)[positions]

    check(forward, make_float_trials(3, 4, 9), core=core)


def test_in_place_write_invalidates_mask_values(check):
    def forward(x):
        mask = torch.ones(4, dtype=torch.bool)
        mask[0] = False
        return torch.where(mask)[0] + x.sum()

    check(forward, make_float_trials(3))


def test_out_argument(check):
    def forward(x):
        return torch.add(x, x, out=torch.empty_like(x, dtype=torch.float64))

    assert find_inexact_tensors(check(forward, make_float_trials(3, 5))) == []


def duplicate_rows(x):
    return torch.cat([x, x])


traced_once = torch.compiler.nested_compile_region(lambda x: duplicate_rows(x))
HIGHER_ORDER = {
    "associative_scan": lambda x: associative_scan_op(lambda a, b: [a + b], [x], ()),
    "cond": lambda x: torch.cond(x.sum() > 2, torch.sin, torch.cos, (x,)),
    "invoke_subgraph": lambda x: traced_once(traced_once(x)),
    "map_impl": lambda x: map_rows(lambda row, x: row + x, torch.ones(2, 1), x),
    "scan": lambda x: scan(lambda total, row: (total + row, row * 2), torch.zeros(()), x),
    "while_loop": lambda x: while_loop(lambda x: x.sum() < 99, lambda x: (x * 2,), (x + 1,)),
    "wrap_with_autocast": torch.autocast("cpu")(duplicate_rows),
    "wrap_with_set_grad_enabled": torch.no_grad()(duplicate_rows),
}


@pytest.mark.parametrize("name", list_rule_names("higher_order"))
def test_every_higher_order_operator(check, name):
    with torch._dynamo.config.patch(inline_single_use_invoke_subgraph=False):
        document = check(lambda x: HIGHER_ORDER[name](x), make_float_trials(5, 9), strict=name == "invoke_subgraph")
    assert collect_operator_names(document.program, "higher_order") == [name]
    assert find_inexact_tensors(document) == []


@pytest.mark.parametrize(
    "forward",
    [
        lambda x: torch.full((2,), x.shape[0], dtype=torch.float16),
        lambda x: torch.where(x > 0, x.to(torch.int8), x.shape[0]),
        lambda x: x.to(torch.uint8).clamp(max=x.shape[0]),
        lambda x: torch.randperm(x.shape[0], dtype=torch.int8),
    ],
    ids=["full", "where", "clamp", "randperm"],
)
def test_a_size_may_not_fit_a_narrow_dtype(check, forward):
    assert check(forward, make_float_trials(5, 300, 70_000))["unchecked"]
    assert not check(forward, make_float_trials(5, 100), ({0: Dim("n", max=100)},))["unchecked"]


def test_implicit_writes_invalidate_values(check):
    def forward(x):
        mean, first, second = torch.zeros(3), torch.zeros(3, dtype=torch.long), torch.zeros(3, dtype=torch.long)
        functional.batch_norm(x + 50, mean, torch.ones(3), training=True)
        first.set_(second).add_(1)
        return mean.long().nonzero(), second.nonzero()

    check(forward, make_float_trials((4, 3)), ({0: Dim.AUTO},))


def test_every_function_of_sizes(check):
    def forward(x):
        n = x.shape[0]
        either = torch.sym_ite(torch.sym_not((n > 4) & (n != 7)) | (n == 9) | (n <= 2), n % 3, n // 2)
        root = torch.sym_int(torch._sym_sqrt(torch.sym_float(n)))
        sizes = [either, root, math.trunc(n / 3), torch.sym_min(n**2, 30), torch.sym_max(-n + 7, +n - 4), x.numel()]
        return [x.new_zeros(size) for size in sizes]

    assert find_inexact_tensors(check(forward, make_float_trials(6, *range(2, 12)))) == []


def generate_value_operations(t):
    """Of a vector of eight integers."""
    m = t.view(2, 4)
    yield from (t + 2, 3 - t, t * t, -t, t.abs(), t.sign(), t.relu(), t**2, t.clamp(-1, 3), t.maximum(-t))
    yield from (t // -3, t % -3, t.fmod(3), t.div(2, rounding_mode="trunc"), t / 2, (t / 2).round(), (t * 0.3).ceil())
    yield from (t > 1.5, (t > 0) & (t != 4), ~(t < 0), t.where(t > 0, 7), t.masked_fill(t < 0, 9), t.clone().mul_(2))
    yield from (m.T, m[:, 1::2], m[-1], m.narrow(1, -3, 2), m.repeat(2, 2), m[:1].expand(3, -1), m.unbind(1)[2])
    yield from (t[torch.tensor([-1, 2])], m.index_select(1, torch.tensor([3, 0])), t.chunk(3)[2], t.tensor_split(3)[1])
    yield from (torch.cat([m, m], 1), torch.stack([t, -t], 1), functional.pad(m, (1, -1), value=5), t.cumsum(0))
    yield from (m.sum(0), m.amax(1), m.prod(1), torch.meshgrid(m[0], m[1], indexing="xy")[0], torch.full_like(t, 2.7))


def test_values_of_small_tensors_are_propagated(check):
    def forward(x):
        results = (
            result.flatten().long() for result in generate_value_operations(torch.tensor([5, -3, 0, 4, -7, 1, 2, 9]))
        )
        checksums = ((result * torch.arange(1, len(result) + 1)).sum().abs().item() for result in results)
        return [x.new_zeros(checksum) for checksum in checksums]

    assert find_inexact_tensors(check(forward, make_float_trials(3))) == []


def test_a_buffer_of_indices_is_read(check):
    class Lookup(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("rows", torch.tensor([0, 5]))

        def forward(self, x):
            return x[self.rows]

    document = check(Lookup(), make_float_trials(8, 6, 5, 2))
    assert document["unchecked"] == []


@both_dialects
def test_cond_on_a_size(check, core):
    def forward(x):
        return torch.cond(x.shape[0] > 4, lambda x: x.repeat(2), lambda x: x.clone(), (x,))

    assert find_inexact_tensors(check(forward, make_float_trials(6, 4, 5, 2), core=core)) == []


def test_loops(check):
    def forward(x):
        _, doubled = while_loop(lambda i, x: x.sum() < 99, lambda i, x: (i + 1, x * 2), (torch.tensor(0), x + 1))
        total, rows = scan(lambda total, row: (total + row, row.repeat(2)), torch.zeros(3), torch.ones(5, 3))
        return doubled, total, rows, map_rows(lambda row, x: row.sum() + x, torch.ones(2, 3), x)

    document = check(forward, make_float_trials(6, 2, 9))
    [size] = document.shape("x")
    assert document.outputs == [[size], [3], [5, 6], [2, size]]


def test_autocast_and_no_grad(check):
    def forward(x):
        with torch.no_grad():
            y = x @ x.T
        with torch.autocast("cpu", dtype=torch.bfloat16):
            return (y @ x).relu()

    assert find_inexact_tensors(check(forward, make_float_trials((4, 3), (2, 5)))) == []


def test_quantization(check):
    import torch.ao.quantization.fx._decomposed

    def forward(x):
        operators = torch.ops.quantized_decomposed
        scale, _ = operators.choose_qparams_symmetric.tensor(x, -128, 127, 1e-9, torch.int8)
        _, zero = operators.choose_qparams.tensor(x, -128, 127, 1e-9, torch.int8)
        y = operators.quantize_per_tensor.tensor(x, scale, zero, -128, 127, torch.int8)
        y = operators.dequantize_per_tensor(y, 0.1, 0, -128, 127, torch.int8)
        y = operators.quantize_per_channel(y, torch.ones(3), torch.zeros(3).long(), 1, -128, 127, torch.int8)
        return operators.dequantize_per_channel(y, torch.ones(3), None, 1, -128, 127, torch.int8)

    document = check(forward, make_float_trials((4, 3), (2, 3)), ({0: Dim.AUTO},))
    assert find_inexact_tensors(document) == []
    sampled = [name.partition(".")[2] for name, _ in SAMPLES if name.startswith("quantized_decomposed.")]
    exported = collect_operator_names(document.program, "quantized_decomposed")
    assert sorted(exported + sampled) == list_rule_names("quantized_decomposed")


def test_torchao_tensor_subclasses(check):
    from torchao.quantization import Int8DynamicActivationIntxWeightConfig, PerGroup, quantize_

    model = nn.Sequential(nn.Linear(16, 4))
    quantize_(model, Int8DynamicActivationIntxWeightConfig(weight_dtype=torch.int4, weight_granularity=PerGroup(8)))
    document = check(model, make_float_trials((2, 3, 16), (1, 1, 16)), ({0: Dim.AUTO, 1: Dim.AUTO},))
    assert collect_operator_names(document.program, "export") == ["access_subclass_inner_tensor"]
    assert (find_inexact_tensors(document), document["unchecked"], document["trusted"]) == ([], [], [])
    assert symshape.infer(document.program).tally.unknown == 0


def test_guards_with_sym_max_and_bit_masks(check):
    def forward(x):
        n = x.shape[0]
        torch._check(torch.sym_max(n, 6) != 9)
        return x.new_ones((n + 7) & -8), x.new_ones(n | 5)

    document = check(forward, make_float_trials(12, *range(2, 20)))
    assert (find_inexact_tensors(document), document["unchecked"], document["contradicted"]) == ([], [], [])


def test_vmap(check):
    trials = [(torch.rand(3, size), torch.rand(size, 2)) for size in (4, 2, 7)]
    columns = Dim("columns")

    def forward(x, y):
        return torch.vmap(lambda a, b: a[:, None] * b, in_dims=(1, 0))(x, y)

    document = check(forward, trials, ({1: columns}, {0: columns}))
    assert document.outputs == [["x_dim1", 3, 2]]
    assert collect_vmap_functions(document.program) == set(list_rule_names("functorch"))


def collect_vmap_functions(program):
    targets = (node.target for node in program.graph.nodes)
    return {target.__name__ for target in targets if "predispatch" in getattr(target, "__module__", "")}


@torch.library.custom_op("tests::add_rows", mutates_args=["total", "copies"])
def add_rows(total: torch.Tensor, rows: torch.Tensor, copies: list[torch.Tensor], count: int) -> torch.Tensor:
    total += rows.sum(0)
    return total.repeat(count)


@add_rows.register_fake
def make_fake_add_rows_result(total, rows, copies, count):
    return total.new_empty(total.shape[0] * count)


@symshape.rule("tests::add_rows")
def infer_add_rows(total: list[int], rows: list[int], copies: list[list[int]], count: int) -> list[int]:
    assert rows[0] <= 5 * len(copies), "too many rows"
    assert copies[1][0] == 3
    return [total[0] * count]


@both_dialects
def test_a_mutating_custom_operator_reaches_its_rule(check, core):
    def forward(x):
        total, copy = x.new_zeros(x.shape[1] + 1), x.new_zeros(3, 2)
        return add_rows(total[1:], x, [copy, copy[:, 0]], 2), total

    document = check(forward, make_float_trials((4, 3), (2, 6)), core=core)
    assert collect_operator_names(document.program, "higher_order") == ["auto_functionalized_v2"] * core
    assert document.outputs == [["2*x_dim1"], ["x_dim1 + 1"]]
    assert len(document["trusted"]) == 1
    analysis = symshape.infer(document.program, rules=infer_add_rows)
    assert (analysis.trusted, analysis.unchecked) == ([], [])
    assert "x_dim0 <= 10" in [str(guard.condition) for guard in analysis.guards]


def test_explain_tells_tracing_guards_from_operator_limits():
    def forward(x):
        pairs = x.view(-1, 2)
        return pairs.T.contiguous()

    analysis = symshape.infer(export(forward, (torch.rand(12),)))
    text = analysis.explain()
    assert 'required by aten::view "view"' in text
    assert f"test_exports.py:{forward.__code__.co_firstlineno + 1}: pairs = x.view(-1, 2)" in text
    assert "no operator requires it: their guards accept x_dim0=2" in text
    assert "export   rejects x_dim0=2, which the operators' guards accept" in analysis.summary()


def test_dims_take_their_names_from_dynamic_shapes():
    def forward(x, options, count, *rest):
        return x, options["b"], rest[0]

    rows, steps = Dim("rows"), Dim("steps")
    example = (torch.rand(4, 3), {"a": torch.rand(2), "b": torch.rand(2, 5)}, 3, torch.rand(8))
    shapes = ((rows, None), {"a": None, "b": {1: steps}}, None, ({0: 2 * rows},))
    program = export(forward, example, shapes)
    for given in (shapes, dict(zip(["x", "options", "count", "rest"], shapes, strict=True))):
        inputs = symshape.infer(program, dynamic_shapes=given).inputs
        assert [str(dim) for name in ("x", "options_b") for dim in inputs[name].shape] == ["rows", "3", "2", "steps"]
    renamed = symshape.infer(program, dynamic_shapes=shapes, inputs={"x": ["batch", 3]})
    assert str(renamed["x"]) == "float32[batch, 3]"
    with pytest.raises(symshape.UsageError, match="no argument is named 'y'"):
        symshape.infer(program, dynamic_shapes={"y": {0: rows}})
