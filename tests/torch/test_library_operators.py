"""The rules for the operators of torchao, ExecuTorch and torchvision against their kernels, also at nearby sizes."""

import importlib
import importlib.util
from pathlib import Path

import pytest
import torch
from agreement import find_shape_mismatches, select_runnable_calls
from calls import Call
from torch import ones, rand, zeros

from support.helpers import list_rule_names

INT8, INT32 = torch.int8, torch.int32


@pytest.fixture(scope="module", autouse=True)
def register_operators():
    for name in ("torchao.quantization", "executorch.exir", "executorch.extension.llm.custom_ops.custom_ops"):
        importlib.import_module(name)
    # Importing torchvision would also need Pillow.
    for library in Path(importlib.util.find_spec("torchvision").origin).parent.glob("_C*.so"):
        torch.ops.load_library(library)


def make_embedding_arguments(min_value, max_value, dtype):
    return [ones(5, 4, dtype=dtype), rand(5, 2), None, min_value, max_value, torch.tensor([[0, 4, 1]])]


def make_quantized_attention_arguments():
    shapes = [(1, 3, 4, 8), (1, 9, 2, 8), (1, 9, 2, 8)]
    parameters = [x for shape in shapes for x in (zeros(*shape[:3], 1, dtype=INT8), ones(*shape[:3], 1))]
    return [*(ones(shape, dtype=INT8) for shape in shapes), 2, None, 0.0, True, None, *parameters]


ROIS = torch.tensor([[0.0, 0, 0, 4, 4], [0, 1, 1, 3, 5], [0, 2, 0, 5, 3]])
QUERY, NEW_KEYS, CACHE = rand(1, 3, 4, 8), rand(1, 3, 2, 8), rand(1, 9, 2, 8)
DELTA_INPUTS = [rand(1, 2, 3, 4), rand(1, 2, 3, 4), rand(1, 2, 3, 5), rand(1, 2, 3, 4), rand(1, 2, 3), rand(1, 2, 4, 5)]
TOKEN_PARAMETERS = [rand(2, 3, 1), zeros(2, 3, 1), -128, 127, INT8]
GROUP_PARAMETERS = [rand(3, 2), zeros(3, 2), -8, 7, INT8, 4]

#: Each operator with its positional arguments.
SAMPLES = [
    ("torchao.choose_qparams_affine", [rand(2, 3, 8), "ASYMMETRIC", [1, 1, 8], INT8]),
    ("torchao.choose_qparams_affine", [rand(3, 8), "SYMMETRIC", [1, 4], INT8]),
    ("torchao.choose_qparams_affine", [rand(3, 8), "SYMMETRIC", [1, 1], INT8]),
    ("torchao.choose_qparams_affine", [rand(3, 8), "SYMMETRIC", [3, 4], INT8, None, None, None, None, INT8, True]),
    ("torchao.quantize_affine", [rand(3, 8), [1, 4], rand(3, 2), zeros(6, dtype=INT32), INT8]),
    ("torchao.dequantize_affine", [ones(3, 8, dtype=INT8), [1, 8], rand(3), None, INT8, None, None, torch.float16]),
    ("torchao.choose_scale_float8", [rand(3, 8), [1, 4]]),
    ("torchao.quantize_affine_float8_non_decomposed", [rand(3, 8), rand(3, 2), torch.float16]),
    ("torchao.dequantize_affine_float8_non_decomposed", [rand(3, 8), rand(3, 1)]),
    ("quantized_decomposed.choose_qparams_per_token", [rand(2, 3, 8), INT8]),
    ("quantized_decomposed.choose_qparams_per_token_asymmetric", [rand(2, 3, 8), INT8]),
    ("quantized_decomposed.quantize_per_token", [rand(2, 3, 8), *TOKEN_PARAMETERS]),
    ("quantized_decomposed.dequantize_per_token", [ones(2, 3, 8, dtype=INT8), *TOKEN_PARAMETERS, torch.float16]),
    ("quantized_decomposed.quantize_per_channel_group", [rand(3, 8), *GROUP_PARAMETERS]),
    ("quantized_decomposed.dequantize_per_channel_group", [ones(3, 8, dtype=INT8), *GROUP_PARAMETERS, torch.float32]),
    ("quantized_decomposed.embedding_byte", make_embedding_arguments(-128, 127, INT8)),
    ("quantized_decomposed.embedding_4bit", make_embedding_arguments(-8, 7, torch.uint8)),
    ("quantized_decomposed.embedding_2bit", make_embedding_arguments(-2, 1, torch.uint8)),
    ("llama.update_cache", [NEW_KEYS, CACHE, 6]),
    ("llama.update_cache_with_indices", [NEW_KEYS, CACHE, 0, torch.tensor([[0, 8, 1]])]),
    ("llama.custom_sdpa", [QUERY, CACHE, CACHE, 6, None, 0.0, True]),
    ("llama.custom_sdpa", [QUERY, CACHE, CACHE, 0, rand(3, 9)]),
    ("llama.custom_quantized_sdpa", make_quantized_attention_arguments()),
    ("llama.sdpa_with_kv_cache", [QUERY, NEW_KEYS, NEW_KEYS, CACHE, CACHE, 6, 3, None, 0.0, True]),
    ("llama.fast_hadamard_transform", [rand(3, 8)]),
    ("llama.gated_delta_rule", DELTA_INPUTS),
    ("llama.channelwise_gated_delta_rule", DELTA_INPUTS),
    ("dim_order_ops._to_dim_order_copy", [rand(2, 3)]),
    ("dim_order_ops._clone_dim_order", [rand(2, 3)]),
    ("dim_order_ops._empty_dim_order", [[2, 3], torch.float16, torch.strided, torch.device("cpu"), False, [0, 1]]),
    ("torchvision.nms", [ROIS[:, 1:], rand(3), 0.1]),
    ("torchvision.roi_align", [rand(1, 4, 6, 6), ROIS, 1.0, 2, 3, 2, True]),
    ("torchvision.roi_pool", [rand(1, 4, 6, 6), ROIS, 1.0, 2, 3]),
    ("torchvision.ps_roi_align", [rand(1, 8, 6, 6), ROIS, 1.0, 2, 2, 2]),
    ("torchvision.ps_roi_pool", [rand(1, 8, 6, 6), ROIS, 1.0, 2, 2]),
    (
        "torchvision.deform_conv2d",
        [
            rand(2, 4, 7, 6),
            rand(6, 2, 3, 2),
            rand(2, 12, 4, 4),
            rand(2, 6, 4, 4),
            rand(6),
            2,
            1,
            1,
            0,
            1,
            2,
            2,
            1,
            True,
        ],
    ),
]


@pytest.mark.parametrize(("name", "arguments"), SAMPLES, ids=[name for name, _ in SAMPLES])
def test_shapes_and_guards_agree_with_the_kernel(name, arguments, tmp_path):
    namespace, operator_name = name.split(".")
    operator = getattr(getattr(torch.ops, namespace), operator_name).default
    call = Call(
        operator, dict(zip((argument.name for argument in operator._schema.arguments), arguments, strict=False))
    )
    assert select_runnable_calls([call])
    assert list(find_shape_mismatches([call], tmp_path / "model.pt2")) == []


@pytest.mark.parametrize("namespace", ["torchao", "llama", "dim_order_ops", "torchvision"])
def test_every_rule_has_a_sample(namespace):
    assert {f"{namespace}.{name}" for name in list_rule_names(namespace)} <= {name for name, _ in SAMPLES}
