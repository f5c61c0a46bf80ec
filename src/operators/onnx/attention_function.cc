// Follows the function body of Attention operator by operator. The body accepts more than the specification does, so
// the specification's requirements are assumed where that is allowed.
#include "operators/onnx/attention_function.h"

#include <array>

#include "operators/onnx/common.h"
#include "shapes/attention.h"
#include "shapes/axes.h"
#include "shapes/broadcast.h"
#include "shapes/matmul.h"
#include "shapes/reshape.h"

namespace symshape {
namespace {

Shape reshape_to(Constraints& c, const Shape& source, const Shape& target) {
  return *reshape(c, source, target, ZeroDimMode::CopyInput).shape;
}

/// Reads Q, K or V. An input of rank 3 is reshaped to the batch size of Q and to `length`.
HeadLayout read_function_heads(const Operands& in, Constraints& c, std::size_t input, Dim length) {
  const Shape& query = in.get_shape(0);
  const Shape x = require_rank(c, in[input], query.rank());
  if (x.rank() == 4) return HeadLayout::from_4d(x);
  assume_portable(c, x[0] == query[0] && x[1] == length, "Q, K and V have one batch size, and K and V one length");
  const Dim head_count = get_positive_attribute(in, input == 0 ? "q_num_heads" : "kv_num_heads");
  const Shape split = reshape_to(c, x, {query[0], length, head_count, -1});
  return {split[0], split[2], split[1], split[3]};
}

HeadLayout append_to_cache(const Operands& in, Constraints& c, std::size_t past_input, const HeadLayout& heads) {
  if (!in.has(past_input)) return heads;
  const Type past(require_rank(c, in[past_input], 4));
  const Type current(heads.to_4d());
  c.mark_cache_length((*past.shape)[2]);
  return HeadLayout::from_4d(*concatenate_skipping_empty(c, std::array{&past, &current}, 2).shape);
}

/// Repeats the keys or values in `heads` for each query head. `keys` gives their head count and length.
Shape repeat_heads(Constraints& c, const HeadLayout& heads, const HeadLayout& queries, const HeadLayout& keys,
                   Dim head_size) {
  const bool is_grouped = c.branch(queries.count % keys.count == 0 && queries.count != keys.count);
  const Dim group_size = is_grouped ? floor_div(queries.count, keys.count) : 1;
  const Shape repeated = broadcast(c, Shape{heads.batch, heads.count, 1, heads.length, heads.size},
                                   Shape{queries.batch, keys.count, group_size, keys.length, head_size});
  return reshape_to(c, repeated, {queries.batch, queries.count, keys.length, head_size});
}

/// The shape of the sum of all masks.
Shape compute_bias_shape(const Operands& in, Constraints& c, Dim query_length, Dim total_length) {
  const Shape positions{query_length, total_length};
  Shape bias = in.has(3) ? in.get_shape(3) : positions;
  if (in.has(3) && in.version() >= 24) {
    require_min_rank(c, bias, 1);
    assume_portable(c, bias.back() <= total_length, "attn_mask is no longer than the total sequence length");
    bias.back() = total_length;
  }
  if (in.get_bool("is_causal") || in.get_int("left_window_size", -1) >= 0 || in.get_int("right_window_size", -1) >= 0)
    bias = broadcast(c, bias, positions);
  if (in.has(6)) bias = broadcast(c, bias, Shape{require_rank(c, in[6], 1)[0], 1, 1, total_length});
  return bias;
}

Shape add_bias(Constraints& c, const Shape& scores, const Shape& bias) {
  constexpr const char* kRequirement = "attn_mask and nonpad_kv_seqlen broadcast to the shape of the scores";
  Shape sum = broadcast(c, scores, bias);
  Cond is_shape_preserved = sum.rank() == scores.rank();
  for (std::size_t axis = 0; sum.rank() == scores.rank() && axis < scores.rank(); ++axis)
    is_shape_preserved = is_shape_preserved && make_dim_equality(c, sum[axis], scores[axis]);
  if (assume_portable(c, is_shape_preserved, kRequirement)) return scores;
  constexpr const char* kDeviation = "only ONNX Runtime broadcasts the scores to the shape of attn_mask";
  c.report_nonportable_shape(sum.rank() == scores.rank(), kDeviation);
  for (std::size_t axis = 0; sum.rank() == scores.rank() && axis < scores.rank(); ++axis)
    sum[axis] = c.report_nonportable_size(sum[axis], make_dim_equality(c, sum[axis], scores[axis]), kDeviation);
  return sum;
}

}  // namespace

Outputs infer_attention_function(const Operands& in, Constraints& c) {
  c.require(in.has(4) == in.has(5), "past_key and past_value must be given together");
  if (in.has(4) && in.has(6)) throw InsufficientInfoError{"nonpad_kv_seqlen must not be combined with past_key"};
  const std::size_t rank = in.get_shape(0).rank();
  const Dim key_length = require_rank(c, in[1], rank)[rank - 2];
  const HeadLayout queries = read_function_heads(in, c, 0, in.get_shape(0)[rank - 2]);
  const HeadLayout keys = read_function_heads(in, c, 1, key_length);
  const HeadLayout values = read_function_heads(in, c, 2, key_length);
  c.require(keys.count >= 1, {"the head count of K must be positive; got {}", keys.count});
  const Cond is_consistent = keys.batch == queries.batch && keys.size == queries.size &&
                             queries.count % keys.count == 0 &&
                             make_shape_equality(values.to_4d().take_front(3), keys.to_4d().take_front(3));
  if (!assume_portable(c, is_consistent, "Q, K and V agree in batch size, head count, sequence length and head size") &&
      !is_consistent.is_false()) {
    // The exact formulas for unrelated symbolic dims are too large to be useful.
    if (in.has(3) && in.get_shape(3).rank() > 4) throw InsufficientInfoError{"attn_mask has a rank above 4"};
    c.report_unchecked("the dims of Q, K and V may be incompatible");
    return {c.create_unknown_shape(rank), c.create_unknown_shape(4), c.create_unknown_shape(4),
            c.create_unknown_shape(4)};
  }

  const HeadLayout present_keys = append_to_cache(in, c, 4, keys);
  const HeadLayout present_values = append_to_cache(in, c, 5, values);
  assume_portable(c, present_values.length == present_keys.length, "past_key and past_value have one length");
  const HeadLayout all_keys = keys.with_length(present_keys.length);
  const Shape k = repeat_heads(c, present_keys, queries, all_keys, queries.size);
  const Shape v = repeat_heads(c, present_values, queries, all_keys, values.size);
  const Shape scores = compute_matmul_shape(c, queries.to_4d(), {k[0], k[1], k[3], k[2]});
  const Shape masked = add_bias(c, scores, compute_bias_shape(in, c, in.get_shape(0)[rank - 2], all_keys.length));
  Shape y = compute_matmul_shape(c, masked, v);
  if (rank == 3) {
    c.require(y.rank() == 4, {"attn_mask must have at most rank 4; got {}", y.rank()});
    y = reshape_to(c, {y[0], y[2], y[1], y[3]}, {0, 0, -1});
  }
  const std::int64_t score_mode = in.get_int("qk_matmul_output_mode", 0);
  return {y, present_keys.to_4d(), present_values.to_4d(), score_mode == 2 || score_mode == 3 ? masked : scores};
}

}  // namespace symshape
