"""Each ATen rule against PyTorch, on the samples of its OpInfos and at nearby sizes, integers and dtypes."""

import itertools
import json
import os
import subprocess

import pytest
import samples
import torch
from agreement import (
    find_dtype_mismatches,
    find_lower_rank_mismatches,
    find_shape_mismatches,
    select_runnable_calls,
    vary_dtypes,
)
from calls import (
    ADAPTED_CALLS_PER_OVERLOAD,
    Call,
    adapt_calls,
    add_out_tensors,
    collect_calls,
    get_out_argument_names,
    list_overloads,
    subsample,
)
from mutations import generate_mutated_graphs

from support import archives
from support.helpers import EXECUTABLE, list_rule_names

MUTATIONS_PER_CALL = int(os.environ.get("MUTATIONS_PER_CALL", "4"))
aten = torch.ops.aten

OPERATORS = list_rule_names("aten")


@pytest.fixture(scope="module")
def recorded():
    return collect_calls(samples.run_all)


@pytest.fixture(scope="module", params=OPERATORS)
def calls(request, recorded):
    """By overload. One without samples gets calls adapted from the other overloads and from related operators."""
    name = request.param
    source_calls = [call for relative in samples.get_related_operators(name) for call in recorded[relative]]
    by_overload = {}
    for operator in list_overloads(name):
        own = [call for call in recorded[name] if call.operator == operator]
        adapted_calls = (
            []
            if own
            else subsample(select_runnable_calls(adapt_calls(source_calls, operator)), ADAPTED_CALLS_PER_OVERLOAD)
        )
        by_overload[operator] = own or [add_out_tensors(call, run.tensors.values()) for call, run in adapted_calls]
    return by_overload


def assert_no_violations(violations):
    listed = "\n".join(subsample(list(dict.fromkeys(violations)), 5))
    assert not listed, listed


def test_shapes_and_guards_agree_with_pytorch(calls, tmp_path):
    all_calls = [*itertools.chain(*calls.values())]
    sampled = {call.operator for call, _ in select_runnable_calls(all_calls)}
    assert sampled, "no sample calls it"
    assert [str(operator) for operator in calls if operator not in sampled and samples.requires_sample(operator)] == []
    assert_no_violations(find_shape_mismatches(all_calls, tmp_path / "model.pt2"))


def test_lower_rank_operands_agree_with_pytorch(calls, tmp_path):
    operators = [op for op in calls if not get_out_argument_names(op) and torch.Tag.pointwise not in op.tags]
    chosen = [call for operator in operators for call in subsample(calls[operator], 2)]
    assert_no_violations(find_lower_rank_mismatches(chosen, tmp_path / "model.pt2"))


def test_dtypes_agree_with_pytorch(calls, tmp_path):
    chosen = [call for overload_calls in calls.values() for call in subsample(overload_calls, 3)]
    trials = [trial for call in chosen for trial in vary_dtypes(call)]
    assert_no_violations(find_dtype_mismatches(trials, tmp_path / "model.pt2"))


def test_mutated_arguments_give_a_result_or_an_error(calls, tmp_path):
    for call, run in subsample(
        select_runnable_calls([overload_calls[0] for overload_calls in calls.values() if overload_calls]), 2
    ):
        for graph in generate_mutated_graphs(call, run.tensors, MUTATIONS_PER_CALL):
            command = [EXECUTABLE, "infer", "--json", archives.save_archive_file(tmp_path / "model.pt2", graph)]
            process = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
            assert process.returncode in (0, 1, 2), f"{process.stderr}{graph}"
            shapes = [
                tensor["shape"] or [] for tensor in json.loads(process.stdout or "{}").get("tensors", {}).values()
            ]
            assert all(isinstance(size, str) or size >= 0 for size in itertools.chain(*shapes)), graph


EDGE_CASES = [
    (aten.conv_transpose2d.input, [(2, 4, 5, 5), (4, 1, 3, 3)], {"padding": [3, 3], "groups": 4}),
    (aten.diff.default, [(3,)], {"n": 0, "dim": 3}),
    (aten.isclose.default, [(5, 5), (5, 5)], {"equal_nan": True}),
    (aten.randint.default, [], {"high": 5, "size": [2], "dtype": None}),
    (aten.clone.default, [(2, 3, 4, 5)], {"memory_format": torch.channels_last}),
    (aten.feature_dropout.default, [(2, 3)], {"p": 0.5, "train": True}),
    (aten.scaled_dot_product_attention.default, [(2, 2, 3, 8), (2, 2, 6, 8), (2, 2, 6, 8), (3, 6)], {}),
    (aten.scaled_dot_product_attention.default, [(1, 4, 0, 8), (2, 2, 6, 7), (2, 2, 6, 5)], {}),
]


@pytest.mark.parametrize(("operator", "shapes", "others"), EDGE_CASES, ids=lambda part: getattr(part, "__name__", ""))
def test_edge_cases_without_samples(operator, shapes, others, tmp_path):
    names = (argument.name for argument in operator._schema.arguments)
    call = Call(operator, dict(zip(names, map(torch.rand, shapes), strict=False)) | others)
    assert select_runnable_calls([call])
    assert_no_violations(find_shape_mismatches([call], tmp_path / "model.pt2"))
    assert_no_violations(find_lower_rank_mismatches([call], tmp_path / "model.pt2"))


def test_every_core_operator_has_a_rule():
    names = {schema.name[6:] for schema in torch._C._jit_get_all_schemas() if schema.name.startswith("aten::")}
    packets = [getattr(aten, name) for name in names if hasattr(aten, name)]
    core = {p.__name__ for p in packets if any(torch.Tag.core in getattr(p, o).tags for o in p.overloads())}
    assert len(core) > 150
    assert core - set(OPERATORS) == set()


@pytest.mark.parametrize("operator", [aten.add.Tensor, aten.div.Tensor], ids=str)
def test_dtypes_promote_as_in_pytorch(operator, tmp_path):
    names = ["bool", "uint8", "int8", "int32", "int64", "float16", "bfloat16", "float32", "float64", "complex64"]
    vectors = [torch.ones(2, dtype=getattr(torch, name)) for name in names]
    others = [*vectors, *(vector[0] for vector in vectors), True, 2, 2.5, 1j]
    pairs = itertools.product([*vectors, torch.tensor(1, dtype=torch.int32), torch.tensor(1.0)], others)
    calls = [Call(operator, {"self": a, "other": b}) for a, b in pairs]
    assert_no_violations(find_dtype_mismatches(calls, tmp_path / "model.pt2"))
