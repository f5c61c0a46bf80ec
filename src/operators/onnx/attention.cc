#include "shapes/attention.h"

#include <algorithm>

#include "operators/onnx/attention_function.h"
#include "shapes/axes.h"
#include "shapes/indexing.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"

namespace symshape {
namespace {

/// Requires that the batches and head counts of `q`, `k` and `v` are compatible. Returns the heads of the output.
HeadLayout compute_attention_layout(Constraints& c, const HeadLayout& q, const HeadLayout& k, const HeadLayout& v) {
  c.unify_dims(q.batch, k.batch, "Q has batch size {}, but K has {}");
  c.unify_dims(q.batch, v.batch, "Q has batch size {}, but V has {}");
  c.unify_dims(k.count, v.count, "K has {} heads, but V has {}");
  c.require(k.count > 0, {"the head count of K must be positive; got {}", k.count});
  c.require(q.count % k.count == 0,
            {"the head count of Q ({}) must be a multiple of that of K ({})", q.count, k.count});
  return {q.batch, q.count, q.length, v.size};
}

void require_matching_keys(Constraints& c, const HeadLayout& q, const HeadLayout& k, const HeadLayout& v) {
  c.unify_dims(q.size, k.size, "Q has head size {}, but K has {}");
  c.unify_dims(k.length, v.length, "K has sequence length {}, but V has {}");
}

/// The kernel broadcasts only the batch and head axes of the mask. The specification broadcasts every axis, and from
/// opset 24 also pads a short last axis.
void require_mask(const Operands& in, Constraints& c, const Shape& scores) {
  const Shape* mask = get_optional_shape(in, c, 3);
  if (mask == nullptr) return;
  c.require(mask->rank() >= 2 && mask->rank() <= 4, {"attn_mask must have rank 2, 3 or 4; got {}", mask->rank()});
  for (std::size_t axis = 4 - mask->rank(); axis < 4; ++axis) {
    const Dim size = (*mask)[axis + mask->rank() - 4];
    const Cond fits = size == scores[axis] || (Cond(axis < 2) && size == 1);
    if (c.can_prove(fits)) continue;
    // Constant lengths fix the padding in the model, whose mask may omit it for a runtime that follows the
    // specification.
    const bool has_fixed_padding =
        in.has(6) && in[6].elements && std::ranges::all_of(*in[6].elements, &Expr::is_constant);
    const Cond omits_padding = Cond(axis == 3 && has_fixed_padding) && size < scores[axis];
    if (axis == 3 && in.has(6) && !has_fixed_padding)
      c.report_nonportable_input(size >= scores[axis],
                                 "before opset 25, only the specification accepts an attn_mask shorter than the keys");
    c.require(fits || omits_padding, {"attn_mask has size {} where the scores have {}", size, scores[axis]});
    if (!omits_padding.is_false()) {
      report_unsupported(c, "an attn_mask shorter than the keys before opset 25");
    } else if (size.is(1)) {
      c.report_nonportable_input(false, {"before opset 25, ONNX Runtime does not broadcast attn_mask from size 1 to "
                                         "{}, although the specification does",
                                         scores[axis]});
    }
  }
}

/// Whether ONNX Runtime has no kernel for this opset and these dtypes, and runs the function body instead.
bool is_attention_expanded(const Operands& in) {
  const DType mask = in.get_dtype(3);
  const bool is_usual_mask = mask == DType::Unknown || mask == DType::Bool || mask == DType::Float32;
  return in.version() >= 25 || in.get_dtype(0) == DType::Float64 || (!is_usual_mask && mask != in.get_dtype(0));
}

Outputs infer_attention_kernel(const Operands& in, Constraints& c) {
  const std::size_t rank = in.get_shape(0).rank();
  const auto read_heads = [&](std::size_t input, std::string_view count) {
    const Shape shape = require_rank(c, in[input], rank);
    if (rank == 3) return HeadLayout::from_3d(shape, get_positive_attribute(in, count));
    if (in.get_int(count, 0) > 0)
      c.unify_dims(shape[1], in.get_int(count), "an input has {} heads, but its num_heads attribute is {}");
    return HeadLayout::from_4d(shape);
  };
  const HeadLayout q = read_heads(0, "q_num_heads");
  const HeadLayout k = read_heads(1, "kv_num_heads");
  const HeadLayout v = read_heads(2, "kv_num_heads");
  const HeadLayout result = compute_attention_layout(c, q, k, v);
  if (rank == 3) {
    split_heads(c, require_rank(c, in[0], 3), q.count);
    split_heads(c, require_rank(c, in[2], 3), v.count);
    require_shape(in, c, 1, {q.batch, v.length, k.count * q.size});
  }
  require_matching_keys(c, q, k, v);
  c.require(
      !result.to_4d().is_empty() && k.length > 0 && q.size > 0,
      {"Q, K and V must not be empty; got batch size {} and sequence lengths {} and {}", q.batch, q.length, k.length});

  const HeadLayout keys{q.batch, k.count, k.length, q.size};
  const Dim total = infer_cache_length(in, c, 4, keys, v) + k.length;
  const Shape scores{q.batch, q.count, q.length, total};
  require_mask(in, c, scores);
  if (in.has(4) && in.has(6)) c.report_unchecked("nonpad_kv_seqlen must not be combined with past_key");
  if (in.has(4) && (!in.has_output(1) || !in.has_output(2)))
    report_unsupported(c, "past_key without present_key and present_value");
  if (in.has_output(3) && in.get_int("qk_matmul_output_mode", 0) < 0)
    c.report_unchecked("ONNX Runtime does not produce qk_matmul_output for a negative qk_matmul_output_mode");
  require_shape(in, c, 6, {q.batch});
  if (in.has(6)) require_indices(c, in[6], 0, total + 1);
  return {rank == 3 ? result.to_3d() : result.to_4d(), keys.with_length(total).to_4d(), v.with_length(total).to_4d(),
          scores};
}

Outputs infer_attention(const Operands& in, Constraints& c) {
  const std::size_t rank = in.get_shape(0).rank();
  c.require(rank == 3 || rank == 4, {"Q must have rank 3 or 4; got {}", rank});
  Outputs outputs = is_attention_expanded(in) ? infer_attention_function(in, c) : infer_attention_kernel(in, c);
  if (rank == 3 && in.is_ranked(2) && !in.get_shape(2).back().is_constant()) {
    Dim& hidden_size = outputs[0].shape->back();
    hidden_size = c.report_nonportable_size(
        hidden_size, false,
        {"ONNX's inference gives Y a hidden size of 0 because that of V ({}) is symbolic", in.get_shape(2).back()});
  }
  return outputs;
}

/// A TensorRT plugin that adds the three attention terms of DeBERTa.
Outputs infer_disentangled_attention(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  return require_rank(c, in[0], 3);
}

Outputs infer_flex_attention(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const auto get_head_layout = [&](std::size_t input) { return HeadLayout::from_4d(require_rank(c, in[input], 4)); };
  const HeadLayout q = get_head_layout(0);
  const HeadLayout k = get_head_layout(1);
  const HeadLayout v = get_head_layout(2);
  require_matching_keys(c, q, k, v);
  return compute_attention_layout(c, q, k, v).to_4d();
}

Outputs infer_rotary_embedding(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  c.require(x.rank() == 3 || x.rank() == 4, {"the input has rank 3 or 4, not {}", x.rank()});
  const HeadLayout heads =
      x.rank() == 4 ? HeadLayout::from_4d(x) : split_heads(c, x, get_positive_attribute(in, "num_heads"));
  const std::int64_t partial = in.get_int("rotary_embedding_dim", 0);
  const Dim rotated = partial > 0 ? partial : heads.size;
  c.require(rotated <= heads.size, {"cannot rotate {} elements of a head of {}", rotated, heads.size});

  Shape cache{heads.batch, heads.length, floor_div(rotated, 2)};
  if (in.has(3)) {
    const Dim positions = require_rank(c, in[1], 2)[0];
    cache = {positions, cache[2]};
    require_shape(in, c, 3, {heads.batch, heads.length});
    c.require(heads.length <= positions, {"{} tokens exceed a cache of {} positions", heads.length, positions});
    require_indices(c, in[3], 0, positions);
  }
  require_shape(in, c, 1, cache);
  require_shape(in, c, 2, cache);
  return x;
}

Outputs infer_tensor_scatter(const Operands& in, Constraints& c) {
  const Shape& cache = in.get_shape(0);
  const std::size_t axis = resolve_axis(c, in.get_int("axis", -2), cache.rank());
  c.require(axis > 0, "cannot write along the batch axis");
  const Dim length = require_rank(c, in[1], cache.rank())[axis];
  require_shape(in, c, 1, cache.replace_dim(axis, length));
  c.require(length <= cache[axis], {"cannot write {} positions into a cache of {}", length, cache[axis]});
  require_shape(in, c, 2, {cache[0]});
  const bool is_circular = in.get_string("mode") == "circular";
  const Dim starts = is_circular ? Dim(kInfinity) : cache[axis] - length + 1;
  if (in.has(2)) require_indices(c, in[2], 0, starts);
  return cache;
}

Outputs infer_linear_attention(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const std::int64_t queries = get_positive_attribute(in, "q_num_heads");
  const std::int64_t values = in.get_int("v_num_heads", 0);
  if (values > 0) return compute_linear_attention_outputs(in, c, queries, values, values);
  return compute_linear_attention_outputs(in, c, queries, get_positive_attribute(in, "kv_num_heads"), queries);
}

Outputs infer_causal_conv(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const Shape x = require_rank(c, in[0], 3);
  return {x, compute_causal_convolution_state(in, c, x, get_positive_attribute(in, "dilation", 1))};
}

constexpr BuiltinRule kAttentionRules[] = {
    {"Attention", infer_attention,
     per_output_dtype<same_dtype_as_input<0>, same_dtype_as_input<0>, same_dtype_as_input<2>, same_dtype_as_input<0>>},
    {"CausalConvWithState", infer_causal_conv},
    {"DisentangledAttention_TRT", infer_disentangled_attention},
    {"LinearAttention", infer_linear_attention, infer_linear_attention_dtype},
    {"RotaryEmbedding", infer_rotary_embedding},
    {"TensorScatter", infer_tensor_scatter},
};

constexpr BuiltinRule kAttentionPreviewRules[] = {
    {"FlexAttention", infer_flex_attention},
};

}  // namespace

std::span<const BuiltinRule> get_onnx_attention_rules() { return kAttentionRules; }
std::span<const BuiltinRule> get_preview_attention_rules() { return kAttentionPreviewRules; }

}  // namespace symshape
