#include "shapes/attention.h"

#include "shapes/axes.h"
#include "shapes/operand_checks.h"

namespace symshape {

HeadLayout split_heads(Constraints& c, const Shape& shape, Dim heads) {
  c.require(shape[2] % heads == 0, {"the hidden size ({}) must be a multiple of the head count ({})", shape[2], heads});
  return HeadLayout::from_3d(shape, heads);
}

Dim infer_cache_length(const Operands& in, Constraints& c, std::size_t past_key, const HeadLayout& keys,
                       const HeadLayout& values) {
  c.require(in.has(past_key) == in.has(past_key + 1),
            {"past_key (input {}) and past_value (input {}) must be given together", past_key, past_key + 1});
  if (!in.has(past_key)) return 0;
  const Dim length = require_rank(c, in[past_key], 4)[2];
  c.mark_cache_length(length);
  c.mark_cache_length(require_rank(c, in[past_key + 1], 4)[2]);
  require_shape(in, c, past_key, keys.with_length(length).to_4d());
  require_shape(in, c, past_key + 1, values.with_length(length).to_4d());
  return length;
}

void require_score_bias(Constraints& c, const Shape& bias, const Shape& scores) {
  for (std::size_t axis = 0; axis < 4; ++axis) {
    c.require(bias[axis] == scores[axis] || (Cond(axis < 2) && bias[axis] == 1),
              {"the attention bias has a size of {} where the scores have {}", bias[axis], scores[axis]});
  }
}

Outputs compute_linear_attention_outputs(const Operands& in, Constraints& c, Dim query_heads, Dim state_heads,
                                         Dim output_heads) {
  const HeadLayout queries = split_heads(c, require_rank(c, in[0], 3), query_heads);
  const HeadLayout values = split_heads(c, require_rank(c, in[2], 3), state_heads);
  const Shape key = require_rank(c, in[1], 3);
  const Shape tokens{queries.batch, queries.length};
  c.require(queries.size > 0 && key[2] > 0,
            {"the query head size ({}) and the key hidden size ({}) must be positive", queries.size, key[2]});
  c.require(key[2] % queries.size == 0,
            {"the key hidden size ({}) must be a multiple of the head size ({})", key[2], queries.size});
  const Dim key_heads = floor_div(key[2], queries.size);
  c.require(state_heads % key_heads == 0,
            {"the key head count ({}) must divide the state head count ({})", key_heads, state_heads});
  assume_precondition(
      c, make_shape_equality(key.take_front(2), tokens) && make_shape_equality(values.to_3d().take_front(2), tokens),
      "query, key and value have equal batch sizes and sequence lengths");

  const Shape state{queries.batch, state_heads, queries.size, values.size};
  require_shape(in, c, 3, state);
  const auto require_gate = [&](std::size_t input, Dim width, Dim other_width) {
    if (!in.has(input)) return;
    const Dim given = require_rank(c, in[input], 3)[2];
    require_shape(in, c, input, {queries.batch, queries.length, given});
    c.require(given == width || given == other_width,
              {"the last dim of decay or beta is {}; expected {} or {}", given, width, other_width});
  };
  require_gate(4, state_heads, state_heads * queries.size);
  require_gate(5, state_heads, 1);
  return {Shape{queries.batch, queries.length, output_heads * values.size}, state,
          join_shapes({tokens, state.drop_front(1)})};
}

DType infer_linear_attention_dtype(const Operands& in, std::size_t output) {
  return in.get_dtype(output > 0 && in.has(3) ? 3 : 0);
}

Shape compute_causal_convolution_state(const Operands& in, Constraints& c, const Shape& x, Expr dilation) {
  const Dim kernel = require_rank(c, in[1], 3)[2];
  require_shape(in, c, 1, {x[1], 1, kernel});
  c.require(kernel >= 1, {"the kernel size of weight must be positive; got {}", kernel});
  require_shape(in, c, 2, {x[1]});
  const Shape state{x[0], x[1], (kernel - 1) * dilation};
  require_shape(in, c, 3, state);
  return state;
}

}  // namespace symshape
