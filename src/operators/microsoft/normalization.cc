// Normalizations, with fused skip connections or embeddings.
#include "operators/microsoft/common.h"
#include "operators/onnx/common.h"
#include "shapes/axes.h"
#include "shapes/indexing.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"

namespace symshape {
namespace {

/// LayerNormalization without the `Mean` output.
Outputs infer_simplified_layer_norm(const Operands& in, Constraints& c) {
  Outputs outputs = infer_standard_operator("LayerNormalization", in, c);
  if (outputs.size() > 1) outputs.erase(outputs.begin() + 1);
  return outputs;
}

DType get_stash_dtype(const Operands& in, std::size_t /*output*/) {
  return get_dtype_by_number(in.get_int("stash_type", 1));
}

Outputs infer_skip_layer_norm(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  const Shape& skip = in.get_shape(1);
  c.require(x.rank() == 2 || x.rank() == 3, {"input has rank {}, but must have rank 2 or 3", x.rank()});
  require_shape(in, c, 1,
                join_shapes({skip.take_front(x.rank() == 3 && skip.rank() == 3 ? 1 : 0), x.drop_front(x.rank() - 2)}));
  if (skip.rank() == 3)
    assume_precondition(c, skip[0] == x[0] || skip[0] == 1, "the batch size of skip is 1 or that of input");
  for (const std::size_t weights : {2, 3, 4}) require_shape(in, c, weights, {x.back()});
  c.require(x.back() > 0, {"hidden_size is {}, but must be positive", x.back()});
  const Shape statistics = replace_last_dim(c, x, 1);
  return {x, statistics, statistics, x};
}

/// The inputs are `input_ids, segment_ids`, the word, position and segment embeddings, and `gamma, beta, mask`.
Outputs infer_embedding_sum(const Operands& in, Constraints& c, bool has_positions) {
  const Shape ids = require_rank(c, in[0], 2);
  const Dim hidden_size = require_rank(c, in[2], 2)[1];
  const auto require_embedding_table = [&](std::size_t table) {
    const Dim row_count = require_rank(c, in[table], 2)[0];
    require_shape(in, c, table, {row_count, hidden_size});
    return row_count;
  };
  require_shape(in, c, 1, ids);
  require_shape(in, c, 7, ids);
  require_shape(in, c, 5, {hidden_size});
  require_shape(in, c, 6, {hidden_size});
  require_indices(c, in[0], 0, require_embedding_table(2));
  assume_precondition(c, !in.has(1) || in.has(4), "segment_embedding is given if segment_ids is");
  if (in.has(4)) {
    const Dim segment_count = require_embedding_table(4);
    if (in.has(1)) require_indices(c, in[1], 0, segment_count);
  }
  const Dim position_count = require_embedding_table(3);
  if (has_positions) {
    const Shape position_ids = get_leading_dims(c, in[8], 2);
    c.unify_dims(position_ids[1], ids[1], "position_ids has length {}, but input_ids has {}");
    c.require(position_ids[0] == ids[0] || position_ids[0] == 1,
              {"position_ids has batch size {}, but needs 1 or {}", position_ids[0], ids[0]});
    require_indices(c, in[8], 0, position_count, ids[0] > 0);
  } else {
    c.require(ids[1] <= position_count || ids[0] == 0,
              {"input_ids has length {}, but position_embedding has {} rows", ids[1], position_count});
  }
  const Shape embedded{ids[0], ids[1], hidden_size};
  Type unmasked_tokens(DType::Int32, Shape{ids[0]});
  unmasked_tokens.ranges = {{0, ids[1]}};
  return {embedded, unmasked_tokens, embedded};
}

Outputs infer_embed_layer_norm(const Operands& in, Constraints& c) { return infer_embedding_sum(in, c, in.has(8)); }

Outputs infer_quantized_embed_layer_norm(const Operands& in, Constraints& c) {
  require_scalar_like(in, c, {8, 9, 10, 11, 12, 13, 14, 15, 16, 17});
  c.require(in.has(4) == in.has(1) && in.has(10) == in.has(1) && in.has(15) == in.has(1),
            "segment_ids, segment_embedding and its scale and zero point must all be given or all be absent");
  return infer_embedding_sum(in, c, false);
}

constexpr DTypeRule kSkipDTypes = per_output_dtype<same_dtype_as_input<0>, fixed_dtype<DType::Float32>,
                                                   fixed_dtype<DType::Float32>, same_dtype_as_input<0>>;

constexpr BuiltinRule kNormalizationRules[] = {
    {"EmbedLayerNormalization", infer_embed_layer_norm,
     per_output_dtype<same_dtype_as_input<2>, fixed_dtype<DType::Int32>, same_dtype_as_input<2>>},
    {"GroupNorm", infer_same_shape_without_kernel},
    {"LayerNormalization", infer_standard_operator, per_output_dtype<same_dtype_as_input<0>, get_stash_dtype>},
    {"QEmbedLayerNormalization", infer_quantized_embed_layer_norm,
     per_output_dtype<fixed_dtype<DType::Float32>, fixed_dtype<DType::Int32>>},
    {"QOrderedLayerNormalization", infer_same_shape_without_kernel},
    {"SimplifiedLayerNormalization", infer_simplified_layer_norm,
     per_output_dtype<same_dtype_as_input<1>, get_stash_dtype>},
    {"SkipGroupNorm", infer_same_shape_without_kernel},
    {"SkipLayerNormalization", infer_skip_layer_norm, kSkipDTypes},
    {"SkipSimplifiedLayerNormalization", infer_skip_layer_norm, kSkipDTypes},
};

constexpr BuiltinRule kNormalizationDefaultDomainRules[] = {
    {"SimplifiedLayerNormalization", infer_simplified_layer_norm,
     per_output_dtype<same_dtype_as_input<1>, get_stash_dtype>},
};

}  // namespace

std::span<const BuiltinRule> get_microsoft_normalization_rules() { return kNormalizationRules; }
std::span<const BuiltinRule> get_runtime_normalization_rules() { return kNormalizationDefaultDomainRules; }

}  // namespace symshape
