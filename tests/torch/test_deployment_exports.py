"""Compares `cost` with PyTorch's FLOP counter, and runs the code that `contract --format torch` emits."""

import json

import pytest
import symshape
import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from support.helpers import run_symshape


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def make_convolutions():
    return nn.Sequential(nn.Conv2d(3, 8, 3, 2), nn.Conv2d(8, 8, 3, groups=4), nn.ConvTranspose2d(8, 4, 2, 2, groups=2))


def attend_with_groups(x):
    return nn.functional.scaled_dot_product_attention(x, x[:, :2], x[:, :2, :, :3], enable_gqa=True)


def multiply_in_several_ways(x):
    square = torch.baddbmm(x[:, :1, :1], x.mT, x)
    return torch.einsum("bij,bjk->bik", x, square), torch.tensordot(x, square[0], 1), x @ square[0]


MODULES = {
    "convolutions": (make_convolutions, (3, 21, 17)),
    "encoder": (lambda: nn.TransformerEncoderLayer(16, 4, 32, dropout=0, batch_first=True), (7, 16)),
    "grouped attention": (lambda: Function(attend_with_groups), (4, 5, 8)),
    "products": (lambda: Function(multiply_in_several_ways), (5, 6)),
    "cell": (lambda: nn.GRUCell(4, 6), (4,)),
}


def count_reference_macs(module, x):
    with (
        sdpa_kernel(SDPBackend.MATH),
        torch.backends.mkldnn.flags(enabled=False),
        FlopCounterMode(display=False) as mode,
    ):
        module(x)
    return mode.get_total_flops() // 2


@pytest.mark.parametrize("is_decomposed", [False, True])
@pytest.mark.parametrize("name", MODULES)
def test_macs_are_half_of_the_flops_that_pytorch_counts(name, is_decomposed):
    make_module, shape = MODULES[name]
    module = make_module()
    program = torch.export.export(module, (torch.ones(2, *shape),), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},))
    analysis = symshape.infer(program.run_decompositions() if is_decomposed else program)
    cost = analysis.cost()
    batch = next(iter(analysis.inputs.values())).shape[0]
    assert cost.macs.evaluate({str(batch): 3}) == count_reference_macs(module, torch.ones(3, *shape)) > 0
    assert cost.parameters == sum(parameter.numel() for parameter in module.parameters())


@pytest.mark.parametrize("layer", [nn.LSTM, nn.GRU, nn.RNN])
def test_recurrent_layers_match_the_flop_counter(layer):
    module = layer(4, 6, num_layers=2, bidirectional=True)
    x = torch.ones(5, 3, 4)
    assert symshape.infer(torch.export.export(module, (x,))).cost().macs == count_reference_macs(module, x) > 0


def test_vmap_is_not_counted_as_one_slice():
    program = torch.export.export(Function(torch.vmap(lambda row: (row @ row.mT).sum())), (torch.ones(100, 30, 2),))
    analysis = symshape.infer(program)
    assert analysis.cost().macs in (None, 100 * 30 * 30 * 2)
    assert analysis.memory().peak_bytes >= 4 * 100 * 30 * 30


@pytest.mark.parametrize("name", ["N", "S", "gamma", "shape", "batch"])
def test_torch_export_accepts_a_derived_dim_of_any_name(tmp_path, name):
    class Pair(nn.Module):
        def forward(self, x, z):
            return torch.cat([x, x]) + z

    inputs = [{"name": "x", "shape": [{"symbol": name, "min": 1, "max": 9}]}, {"name": "z", "shape": [f"2*{name}"]}]
    (tmp_path / "c.json").write_text(json.dumps({"symshape": 1, "methods": {"forward": {"inputs": inputs}}}))
    scope = {}
    exec(run_symshape("contract", tmp_path / "c.json", "--format", "torch").stdout, scope)
    program = torch.export.export(Pair(), (torch.ones(3), torch.ones(6)), dynamic_shapes=scope["dynamic_shapes"])
    assert program.module()(torch.ones(5), torch.ones(10)).shape == (10,)
