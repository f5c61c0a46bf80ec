// Attention, and the stateful layers that replace it.
#pragma once

#include <cstddef>

#include "shapes/constraints.h"
#include "shapes/operands.h"

namespace symshape {

/// The dims of a query, key or value tensor.
struct HeadLayout {
  Dim batch;
  Dim count;
  Dim length;
  Dim size;

  /// From `[batch, heads, length, size]`.
  static HeadLayout from_4d(const Shape& shape) { return {shape[0], shape[1], shape[2], shape[3]}; }
  /// From `[batch, length, heads * size]`. The size is rounded down, as kernels do.
  static HeadLayout from_3d(const Shape& shape, Dim heads) {
    return {shape[0], heads, shape[1], floor_div(shape[2], heads)};
  }

  Shape to_4d() const { return {batch, count, length, size}; }
  Shape to_3d() const { return {batch, length, count * size}; }
  HeadLayout with_length(Dim other) const { return {batch, count, other, size}; }
};

/// Requires that `heads` divides the last axis of `[batch, length, heads * size]`.
HeadLayout split_heads(Constraints& c, const Shape& shape, Dim heads);

/// The length of the cache in inputs `past_key` and `past_key + 1`, or 0 without one. Requires both or neither, with
/// the shapes of `keys` and `values` except for one common sequence length.
Dim infer_cache_length(const Operands& in, Constraints& c, std::size_t past_key, const HeadLayout& keys,
                       const HeadLayout& values);

/// Requires that a `bias` of rank 4 matches the `scores` `[batch, heads, queries, keys]`. Its first two axes may be 1.
void require_score_bias(Constraints& c, const Shape& bias, const Shape& scores);

/// The outputs of LinearAttention, from its inputs `query, key, value, past_state, decay, beta`: the result, the
/// state, and the state after each token. The last two parameters are the head counts of the state and the output.
Outputs compute_linear_attention_outputs(const Operands& in, Constraints& c, Dim query_heads, Dim state_heads,
                                         Dim output_heads);
/// The state may have a different dtype than the query.
DType infer_linear_attention_dtype(const Operands& in, std::size_t output);

/// The state shape of a causal depthwise convolution, from its inputs `x, weights, bias, past_state`.
Shape compute_causal_convolution_state(const Operands& in, Constraints& c, const Shape& x, Expr dilation);

}  // namespace symshape
