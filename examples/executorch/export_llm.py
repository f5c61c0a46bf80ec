"""Exports a small language model with a key-value cache, lowers it to XNNPACK, and writes it to the given path."""

import sys
from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from symshape.executorch import constant_methods
from torch import Tensor, nn

VOCABULARY_SIZE, CONTEXT_LENGTH, HEAD_COUNT, HEAD_SIZE = 64, 32, 2, 8
WIDTH = HEAD_COUNT * HEAD_SIZE


class Decoder(nn.Module):
    keys: Tensor
    values: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.token_embedding = nn.Embedding(VOCABULARY_SIZE, WIDTH)
        self.position_embedding = nn.Embedding(CONTEXT_LENGTH, WIDTH)
        self.projection = nn.Linear(WIDTH, 3 * WIDTH)
        self.feed_forward = nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH))
        self.head = nn.Linear(WIDTH, VOCABULARY_SIZE)
        for name in ("keys", "values"):
            self.register_buffer(name, torch.zeros(1, HEAD_COUNT, CONTEXT_LENGTH, HEAD_SIZE))

    def forward(self, tokens: Tensor, input_pos: Tensor) -> Tensor:
        """`input_pos` holds the number of tokens that are already in the cache."""
        positions = input_pos + torch.arange(tokens.shape[1])
        x = self.token_embedding(tokens) + self.position_embedding(positions)
        query, key, value = self.projection(x).view(1, -1, 3 * HEAD_COUNT, HEAD_SIZE).transpose(1, 2).chunk(3, 1)
        self.keys[:, :, positions] = key
        self.values[:, :, positions] = value
        mask = torch.arange(CONTEXT_LENGTH) <= positions[:, None]
        attention = nn.functional.scaled_dot_product_attention(query, self.keys, self.values, mask)
        x = x + attention.transpose(1, 2).flatten(2)
        logits: Tensor = self.head(x + self.feed_forward(x))
        return logits


dynamic_shapes = {"tokens": {1: torch.export.Dim("seq", min=1, max=CONTEXT_LENGTH)}, "input_pos": None}
example = (torch.zeros(1, 4, dtype=torch.long), torch.tensor([0]))
with torch.no_grad():
    program = torch.export.export(Decoder().eval(), example, dynamic_shapes=dynamic_shapes)

lowered = to_edge_transform_and_lower(
    program,
    partitioner=[XnnpackPartitioner()],
    constant_methods=constant_methods(program, dynamic_shapes=dynamic_shapes),
)
Path(sys.argv[1]).write_bytes(lowered.to_executorch().buffer)
