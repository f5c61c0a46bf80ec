"""A sample of the cases of `differential.variations`, and a test of the fuzzer's graph builder."""

import random

import pytest

from differential.builder import Builder
from differential.variations import find_violation, list_varied_lines


@pytest.mark.parametrize(("line", "opset"), random.Random(0).sample(list_varied_lines(), 100))
def test_varied_node_keeps_the_promise(line, opset):
    assert find_violation(line, opset) is None


def test_fuzzer_keeps_a_node_with_an_unproduced_output():
    def add_attention(builder):
        heads = builder.make_tensor([1, 2, 3, 4])
        builder.add("Attention", heads, heads, heads, outputs=4, qk_matmul_output_mode=-1)

    builder = Builder(random.Random(0), opset=23)
    builder.apply_generators([add_attention], steps=1)
    (node,) = (node for node in builder.nodes if node.op_type == "Attention")
    assert node.output[3] not in [value.name for value in builder.values]
