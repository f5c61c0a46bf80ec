"""Exports a network, lowers it with its contract, and writes the program to the path that is given."""

import sys
from pathlib import Path

import torch
from executorch.exir import to_edge_transform_and_lower
from symshape.executorch import constant_methods
from torch import nn

model = nn.Sequential(nn.Conv2d(3, 8, 3, stride=2, padding=1), nn.ReLU(), nn.Conv2d(8, 2, 3, stride=2, padding=1))
rows, columns = (32 * torch.export.Dim(name, min=2, max=30) for name in ("rows", "columns"))
program = torch.export.export(model.eval(), (torch.rand(1, 3, 64, 96),), dynamic_shapes=({2: rows, 3: columns},))

names = {"forward": {"inputs": {"input": [1, 3, "height", "width"]}}}
lowered = to_edge_transform_and_lower(program, constant_methods=constant_methods(program, declarations=names))
Path(sys.argv[1]).write_bytes(lowered.to_executorch().buffer)
