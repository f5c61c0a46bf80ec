"""Attention and the operators around it."""

import numpy as np

from differential.generators import generator


@generator(3)
def add_attention(g):
    g.require(g.opset >= 23)
    batch, key_heads, query_length, key_length, head_size, value_size = (g.draw_int(1, 3) for _ in range(6))
    query_heads = key_heads * g.draw_int(1, 2)
    layouts = [(query_heads, query_length, head_size), (key_heads, key_length, head_size)]
    layouts.append((key_heads, key_length, value_size))
    attributes = {"is_causal": g.draw_int(0, 1), "qk_matmul_output_mode": g.draw_int(0, 3)}
    if g.flip_coin():
        operands = [g.make_tensor([batch, *layout]) for layout in layouts]
    else:
        operands = [g.make_tensor([batch, length, heads * size]) for heads, length, size in layouts]
        attributes |= {"q_num_heads": query_heads, "kv_num_heads": key_heads}
    if g.opset >= 25 and g.flip_coin(0.2):
        attributes["left_window_size"] = g.draw_int(0, 2)
    past_length = g.choice(0, 0, 1, 4)
    cache = [
        g.make_tensor([batch, key_heads, past_length, size]) if past_length else None
        for size in (head_size, value_size)
    ]
    mask_shape = [
        *g.draw_broadcastable_shape([batch, query_heads]),
        g.choice(1, query_length, query_length),
        past_length + key_length,
    ]
    mask = g.make_tensor(mask_shape, g.choice(np.float32, np.bool_)) if g.flip_coin(0.7) else None
    lengths = g.add_input([batch], np.int64) if g.opset >= 24 and not past_length and g.flip_coin(0.3) else None
    output_count = g.draw_int(3, 4) if past_length else 1
    g.add("Attention", *operands, mask, *cache, lengths, outputs=output_count, **attributes)


@generator()
def add_tensor_scatter(g):
    g.require(g.opset >= 24)
    cache = g.draw_tensor(3, 4)
    length = g.draw_int(1, cache.shape[-2])
    starts = g.add("Expand", g.make_number(g.draw_int(0, cache.shape[-2] - length)), g.make_number(cache.shape[0]))
    update = g.make_tensor([*cache.shape[:-2], length, cache.shape[-1]])
    g.add("TensorScatter", cache, update, starts if g.flip_coin() else None, mode=g.choice("linear", "circular"))
