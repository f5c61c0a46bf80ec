// Multi-head attention, with one key-value head for each query head.
#include "shapes/attention.h"

#include "base/format.h"
#include "operators/microsoft/common.h"
#include "operators/onnx/quantization.h"
#include "shapes/axes.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"
#include "shapes/value_propagation.h"

namespace symshape {
namespace {

/// The hidden sizes of the queries and of the values, for a fused QKV projection with `column_count` columns.
std::pair<Dim, Dim> compute_qkv_hidden_sizes(const Operands& in, Constraints& c, Dim column_count) {
  const std::span<const std::int64_t> hidden_sizes = in.get_ints("qkv_hidden_sizes");
  if (hidden_sizes.empty()) {
    c.require(column_count % 3 == 0, {"weights has {} columns, which is not a multiple of 3", column_count});
    return {floor_div(column_count, 3), floor_div(column_count, 3)};
  }
  if (hidden_sizes.size() != 3 || hidden_sizes[0] != hidden_sizes[1] || hidden_sizes[0] < 0 || hidden_sizes[2] < 0) {
    throw MalformedNodeError{
        format_text("attribute qkv_hidden_sizes is [{}], but needs 3 sizes, of which the first two are equal",
                    join_text(hidden_sizes, ", "))};
  }
  c.unify_dims(column_count, 2 * Dim(hidden_sizes[0]) + hidden_sizes[2],
               "weights has {} columns, but qkv_hidden_sizes sums to {}");
  return {hidden_sizes[0], hidden_sizes[2]};
}

void require_mask_index(const Operands& in, Constraints& c, std::size_t input, const Shape& scores) {
  const Shape* mask = get_optional_shape(in, c, input);
  if (mask == nullptr) return;
  if (mask->rank() == 4) return report_unsupported(c, "a mask_index of rank 4");
  const Dim batch = scores[0];
  if (mask->rank() == 1) {
    const Dim size = mask->front();
    c.require(size == batch || size == 2 * batch || size == 3 * batch + 2,
              {"mask_index has length {}, which does not match batch_size {}", size, batch});
    const std::optional<ElementRange> lengths = get_element_range(in[input]);
    if (!lengths || !c.can_prove(lengths->low >= 0))
      c.report_unchecked("the values of mask_index must not be negative");
  } else if (mask->rank() == 2) {
    // The kernel ignores a mask with one column, which would apply equally to all keys.
    const Cond is_ignored = (*mask)[1] == 1 && ((*mask)[0] == batch || (*mask)[0] == 1);
    c.require(make_shape_equality(*mask, {batch, scores[3]}) || is_ignored,
              {"mask_index has {} columns, but needs total_sequence_length {} and batch_size {}", (*mask)[1], scores[3],
               batch});
  } else {
    require_shape(in, c, input, scores.remove_axis(1));
  }
}

/// The indices of the optional inputs of an operator whose inputs start with `input, weights, bias`.
struct ProjectionInputIndices {
  std::size_t mask;
  std::size_t past;
  std::optional<std::size_t> score_bias;
};

Outputs infer_projected_attention(const Operands& in, Constraints& c, const ProjectionInputIndices& inputs) {
  const Shape x = require_rank(c, in[0], 3);
  const Dim columns = require_rank(c, in[1], 2)[1];
  require_shape(in, c, 1, {x[2], columns});
  require_shape(in, c, 2, {columns});
  const Dim heads = get_positive_attribute(in, "num_heads");
  const auto [width, value_hidden_size] = compute_qkv_hidden_sizes(in, c, columns);
  for (const Dim size : {width, value_hidden_size}) {
    c.require(size % heads == 0, {"hidden_size is {}, which is not a multiple of num_heads {}", size, heads});
  }
  assume_nonempty_shape(c, {x[2], width, value_hidden_size});
  if (in.get_bool("do_rotary")) report_unsupported(c, "do_rotary");
  if (!in.has(2)) report_unsupported(c, "an absent bias");

  Shape cache{2, x[0], heads, 0, floor_div(value_hidden_size, heads)};
  const bool has_bias = inputs.score_bias && in.has(*inputs.score_bias);
  const Shape y = x.replace_dim(2, value_hidden_size);
  if (in.has(inputs.past)) {
    c.require(!has_bias, "past and attention_bias are both given, but at most one is allowed");
    if (!in.has_output(1)) report_unsupported(c, "past without the output present");
    c.unify_dims(width, value_hidden_size,
                 "the hidden sizes of keys and values are {} and {}, but past needs equal ones");
    cache[3] = require_rank(c, in[inputs.past], 5)[3];
    c.mark_cache_length(cache[3]);
    require_shape(in, c, inputs.past, cache);
    if (in.get_bool("past_present_share_buffer")) {
      report_unsupported(c, "past_present_share_buffer");
      return {y, cache};
    }
  }
  const Shape scores{x[0], heads, x[1], cache[3] + x[1]};
  require_mask_index(in, c, inputs.mask, scores);
  if (has_bias) require_score_bias(c, require_rank(c, in[*inputs.score_bias], 4), scores);
  return {y, cache.replace_dim(3, scores[3])};
}

Outputs infer_attention(const Operands& in, Constraints& c) {
  return infer_projected_attention(in, c, {.mask = 3, .past = 4, .score_bias = 5});
}

Outputs infer_quantized_attention(const Operands& in, Constraints& c) {
  // Unlike that of Attention, this kernel crashes on an empty batch.
  assume_nonempty_shape(c, {require_rank(c, in[0], 3)[0]});
  require_scalar_like(in, c, {3, 6});
  for (const std::size_t input : {4, 7}) require_per_channel_parameter(in, c, input, require_rank(c, in[1], 2)[1]);
  return infer_projected_attention(in, c, {.mask = 5, .past = 8});
}

struct AttentionLayout {
  HeadLayout queries;
  HeadLayout keys;
  HeadLayout values;
  // The kernel does not check that these are multiples of `num_heads`.
  Dim query_hidden_size;
  Dim output_hidden_size;
};

/// Reads the inputs `query, key, value` in any of their layouts.
AttentionLayout read_attention_layout(const Operands& in, Constraints& c) {
  const Dim heads = get_positive_attribute(in, "num_heads");
  if (!in.has(1)) {
    report_unsupported(c, "packed QKV");
    const Shape& packed = in.get_shape(0);
    c.require(packed.rank() == 3 || packed.rank() == 5,
              {"packed query has rank {}, but must have rank 3 or 5", packed.rank()});
    const HeadLayout packed_heads{packed[0], heads, packed[1],
                                  packed.rank() == 5 ? packed[4] : floor_div(packed[2], 3 * heads)};
    return {packed_heads, packed_heads, packed_heads, heads * packed_heads.size, heads * packed_heads.size};
  }
  const Shape query = require_rank(c, in[0], 3);
  const HeadLayout queries = HeadLayout::from_3d(query, heads);
  const Shape& key = in.get_shape(1);
  c.require(key.rank() >= 3 && key.rank() <= 5, {"key has rank {}, but must have rank 3, 4 or 5", key.rank()});
  const HeadLayout keys = queries.with_length(key[key.rank() == 4 ? 2 : 1]);
  Dim width = heads * keys.size;
  if (key.rank() == 3) {
    width = require_rank(c, in[2], 3)[2];
    require_shape(in, c, 1, query.replace_dim(1, keys.length));
    require_shape(in, c, 2, {keys.batch, keys.length, width});
  } else if (key.rank() == 4) {
    require_shape(in, c, 1, keys.to_4d());
    c.require(in.has(2), "value is absent, but a key of rank 4 needs it");
    require_shape(in, c, 2, keys.to_4d());
  } else {
    report_unsupported(c, "packed KV");
  }
  assume_precondition(c, query[2] % heads == 0 && width % heads == 0,
                      "the hidden sizes of query and value are multiples of num_heads");
  return {queries, keys, {keys.batch, heads, keys.length, floor_div(width, heads)}, query[2], width};
}

/// The outputs `y, present_key, present_value, scores`, for the given lengths of the present and of the scores.
Outputs make_attention_outputs(const AttentionLayout& heads, Dim present_length, Dim score_length) {
  const HeadLayout& q = heads.queries;
  return {Shape{q.batch, q.length, heads.output_hidden_size}, heads.keys.with_length(present_length).to_4d(),
          heads.values.with_length(present_length).to_4d(), Shape{q.batch, q.count, q.length, score_length}};
}

/// Returns the number of keys in a preallocated cache of `capacity`, which input `past_sequence_length` gives.
Dim require_shared_buffer_length(const Operands& in, Constraints& c, std::size_t input, Dim capacity, Dim new_length) {
  require_scalar_like(in, c, {input});
  const Dim length = require_single_element(in, c, input);
  c.require(length >= 0 && length < capacity,
            {"past_sequence_length is {}, but must be non-negative and less than the capacity {}", length, capacity});
  c.require(length + new_length <= capacity,
            {"past_sequence_length {} plus {} new keys exceeds the capacity {}", length, new_length, capacity});
  return length;
}

Outputs infer_multi_head_attention(const Operands& in, Constraints& c) {
  const AttentionLayout heads = read_attention_layout(in, c);
  const HeadLayout& q = heads.queries;
  const Dim past = infer_cache_length(in, c, 6, heads.keys, {q.batch, q.count, 0, q.size});
  const bool shares_buffer = in.has(6) && in.has(8);
  if (in.has(6)) assume_precondition(c, heads.values.size == q.size, "past_value has the head size of past_key");
  if (shares_buffer) {
    c.require(in.has_output(1) && in.has_output(2),
              "present_key or present_value is absent, but past_sequence_length needs both");
    assume_precondition(c, in.has(1) && in.get_shape(1).rank() == 3, "key has rank 3 if past_sequence_length is given");
  } else if (in.has(6)) {
    assume_precondition(c, in.has_output(1) == in.has_output(2),
                        "present_key and present_value are both given or both absent");
    if (!in.has_output(1)) assume_nonempty_shape(c, {heads.keys.length});
  }
  assume_nonempty_shape(c, {q.size, heads.values.size});
  require_shape(in, c, 3, {2 * heads.query_hidden_size + heads.output_hidden_size});

  const Dim past_length = shares_buffer ? require_shared_buffer_length(in, c, 8, past, heads.keys.length) : past;
  const Shape scores{q.batch, q.count, q.length, past_length + heads.keys.length};
  if (const Shape* mask = get_optional_shape(in, c, 4)) {
    if (mask->rank() == 1) {
      c.require(mask->front() == q.batch || mask->front() == 3 * q.batch + 2,
                {"key_padding_mask has length {}, which does not match batch_size {}", mask->front(), q.batch});
    } else {
      require_shape(in, c, 4, mask->rank() == 2 ? Shape{q.batch, scores[3]} : scores.remove_axis(1));
    }
  }
  if (in.has(5)) require_score_bias(c, require_rank(c, in[5], 4), scores);
  if (in.has(9)) c.report_unchecked("cache_indirection must match the batch size and the cache");
  return make_attention_outputs(heads, shares_buffer ? past : scores[3], scores[3]);
}

Outputs infer_decoder_masked_attention(const Operands& in, Constraints& c) {
  const AttentionLayout heads = read_attention_layout(in, c);
  c.unify_dims(heads.queries.length, 1, "query has sequence length {}, but must have {}");
  const Dim past = infer_cache_length(in, c, 5, heads.keys, heads.keys);
  c.report_unchecked("mask_index, the biases and cache_indirection must match the batch size and the cache");
  const bool shares_buffer = in.has(5) && in.get_bool("past_present_share_buffer");
  const Dim past_length = shares_buffer ? require_shared_buffer_length(in, c, 7, past, heads.keys.length) : past;
  const Dim total_length = past_length + heads.keys.length;
  return make_attention_outputs(heads, shares_buffer ? past : total_length, total_length);
}

// The remaining operators have no CPU kernel.

Outputs infer_decoder_masked_self_attention(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const Dim width = compute_qkv_hidden_sizes(in, c, require_rank(c, in[1], 2)[1]).second;
  return {require_rank(c, in[0], 3).replace_dim(2, width), copy_shape_of_input(in, 4)};
}

Outputs infer_decoder_attention(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const Shape query = require_rank(c, in[0], 3);
  const Dim heads = get_positive_attribute(in, "num_heads");
  const Shape cache{query[1], heads, c.create_unknown_dim(), floor_div(query[2], heads)};
  return {query, cache, cache};
}

Outputs infer_packed_attention(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  return Shape{require_rank(c, in[0], 2)[0], compute_qkv_hidden_sizes(in, c, require_rank(c, in[1], 2)[1]).second};
}

Outputs infer_packed_multi_head_attention(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  if (in.has(2)) return Shape{require_rank(c, in[0], 2)[0], require_rank(c, in[2], 2)[1]};
  const Shape packed = require_rank(c, in[0], 4);
  return Shape{packed[0], packed[1] * packed[3]};
}

/// Input 7 is `V_weight`.
Outputs infer_ordered_attention(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  return require_rank(c, in[0], 3).replace_dim(2, require_rank(c, in[7], 2)[1]);
}

Outputs infer_remove_padding(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const Shape x = require_rank(c, in[0], 3);
  return {Shape{c.create_data_dependent_dim(0, x[0] * x[1]), x[2]}, x.take_front(2), Shape{x[0] + 1}, Shape{1}};
}

Outputs infer_restore_padding(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  return join_shapes({require_rank(c, in[1], 2), require_rank(c, in[0], 2).drop_front(1)});
}

constexpr BuiltinRule kAttentionRules[] = {
    {"Attention", infer_attention},
    {"DecoderAttention", infer_decoder_attention},
    {"DecoderMaskedMultiHeadAttention", infer_decoder_masked_attention},
    {"DecoderMaskedSelfAttention", infer_decoder_masked_self_attention},
    {"LongformerAttention", infer_same_shape_without_kernel},
    {"MultiHeadAttention", infer_multi_head_attention},
    {"PackedAttention", infer_packed_attention},
    {"PackedMultiHeadAttention", infer_packed_multi_head_attention},
    {"QAttention", infer_quantized_attention, same_dtype_as_input<2>},
    {"QOrderedAttention", infer_ordered_attention},
    {"QOrderedLongformerAttention", infer_same_shape_without_kernel},
    {"RemovePadding", infer_remove_padding, per_output_dtype<same_dtype_as_input<0>, fixed_dtype<DType::Int32>>},
    {"RestorePadding", infer_restore_padding},
};

}  // namespace

std::span<const BuiltinRule> get_microsoft_attention_rules() { return kAttentionRules; }

}  // namespace symshape
