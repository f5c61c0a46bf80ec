// Position encodings: rotary embeddings and relative position biases.
#include "base/format.h"
#include "operators/microsoft/common.h"
#include "operators/onnx/common.h"
#include "shapes/attention.h"
#include "shapes/axes.h"
#include "shapes/empty.h"
#include "shapes/indexing.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"

namespace symshape {
namespace {

/// Requires that each row of `cos_cache` has one angle for each rotated pair in a head of `x`.
void require_rotary_cache_width(const Operands& in, Constraints& c, const Shape& x, Dim cache_width) {
  const std::int64_t head_count = in.get_int("num_heads", 0);
  const std::int64_t rotary_dim = in.get_int("rotary_embedding_dim", 0);
  Dim head_size = x.back();
  if (x.rank() == 3) {
    // Without `num_heads`, the kernel derives the head size from `cos_cache`.
    head_size = head_count > 0 ? split_heads(c, x, head_count).size : 2 * cache_width;
    if (head_count <= 0)
      require_unless_empty(c, x, x[2] % max(head_size, 1) == 0,
                           {"hidden_size is {}, which is not a multiple of head_size {}", x[2], head_size});
  }
  require_unless_empty(c, x, rotary_dim <= head_size,
                       {"rotary_embedding_dim is {}, more than head_size {}", rotary_dim, head_size});
  require_unless_empty(
      c, x, cache_width == floor_div(head_size, 2) || (Cond(rotary_dim > 0) && cache_width == rotary_dim / 2),
      {"cos_cache has width {}, but needs half of head_size {} or of rotary_embedding_dim", cache_width, head_size});
}

/// Checks the rank of `x` and the inputs `cos_cache, sin_cache`, whose shape it returns.
Shape require_cos_sin_caches(const Operands& in, Constraints& c, const Shape& x) {
  c.require(x.rank() == 3 || x.rank() == 4, {"input has rank {}, but must have rank 3 or 4", x.rank()});
  const Shape cache = require_rank(c, in[2], 2);
  require_shape(in, c, 3, cache);
  if (!is_attribute_one(in, "is_packed_batching")) {
    const Dim length = x[x.rank() - 2];
    c.require(length <= cache[0], {"sequence_length is {}, but cos_cache has {} positions", length, cache[0]});
  }
  return cache;
}

Outputs infer_rotary_embedding(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  const Shape cache = require_cos_sin_caches(in, c, x);
  const Dim length = x[x.rank() - 2];
  assume_nonempty_shape(c, join_shapes({x, {cache[1]}}));
  require_rotary_cache_width(in, c, x, cache[1]);
  const bool is_start_offset = in.get_shape(1).rank() < 2;
  if (is_start_offset) {
    require_scalar_like(in, c, {1});
  } else {
    require_shape(in, c, 1, {x[0], length});
  }
  require_indices(c, in[1], 0, is_start_offset ? cache[0] - length + 1 : cache[0]);
  return x;
}

/// Each token has a temporal, a height and a width position, which rotate separate sections of a head.
Outputs infer_multimodal_rotary_embedding(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  const Shape cache = require_cos_sin_caches(in, c, x);
  const Dim head_size = x.rank() == 4 ? x[3] : split_heads(c, x, get_positive_attribute(in, "num_heads")).size;
  const std::int64_t attribute_dim = get_count_attribute(in, "rotary_embedding_dim");
  const Dim rotary_dim = attribute_dim > 0 ? attribute_dim : head_size;
  c.require(rotary_dim <= head_size, {"rotary_embedding_dim is {}, more than head_size {}", rotary_dim, head_size});

  const std::span<const std::int64_t> sections = in.get_ints("mrope_section");
  if (sections.size() != 3) {
    throw MalformedNodeError{
        format_text("attribute mrope_section is [{}], but needs 3 sizes", join_text(sections, ", "))};
  }
  const Dim angle_count = c.unify_dims(Dim(sections[0]) + sections[1] + sections[2], floor_div(rotary_dim, 2),
                                       "mrope_section sums to {}, but half of rotary_embedding_dim is {}");
  c.unify_dims(cache[1], angle_count, "cos_cache has width {}, but half of rotary_embedding_dim is {}");
  require_unless_empty(c, x, rotary_dim > 0 && rotary_dim % 2 == 0,
                       {"rotary_embedding_dim is {}, but must be positive and even", rotary_dim});
  require_shape(in, c, 1, {3, x[0], x[x.rank() - 2]});
  require_indices(c, in[1], 0, cache[0]);
  return x;
}

/// `scale` has the width of the slice of each head that is normalized and rotated.
Outputs infer_rms_norm_rotary(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const Shape normalized = require_rank(c, in[0], 4).replace_dim(3, require_rank(c, in[1], 1)[0]);
  const Shape tokens =
      in.get_bool("flatten_batch") ? Shape{1, normalized[0] * normalized[1]} : normalized.take_front(2);
  return {join_shapes({tokens, {normalized[2] * normalized[3]}}), normalized};
}

DType get_rms_norm_rotary_dtype(const Operands& in, std::size_t /*output*/) {
  return in.get_bool("output_fp16") ? DType::Float16 : DType::BFloat16;
}

Outputs infer_gemma_rotary_embedding(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  return {copy_shape_of_input(in, 1), copy_shape_of_input(in, 3)};
}

Outputs infer_relative_position_bias(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const Shape bias{1, require_rank(c, in[0], 2)[1], require_single_element(in, c, 1), require_single_element(in, c, 2)};
  c.require(bias[2] >= 0 && bias[3] >= 0,
            {"query_length is {} and key_length is {}, but neither may be negative", bias[2], bias[3]});
  return bias;
}

Outputs infer_gated_relative_position_bias(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const Shape tokens = in.has(6) ? require_rank(c, in[6], 2) : require_rank(c, in[0], 3);
  return Shape{tokens[0], get_positive_attribute(in, "num_heads"), tokens[1], tokens[1]};
}

constexpr BuiltinRule kPositionRules[] = {
    {"GatedRelativePositionBias", infer_gated_relative_position_bias},
    {"GemmaRotaryEmbedding", infer_gemma_rotary_embedding, same_dtype_as_input<1>},
    {"MRotaryEmbedding", infer_multimodal_rotary_embedding},
    {"RMSNormRotary", infer_rms_norm_rotary, per_output_dtype<get_rms_norm_rotary_dtype, fixed_dtype<DType::Float32>>},
    {"RelativePositionBias", infer_relative_position_bias},
    {"RotaryEmbedding", infer_rotary_embedding},
};

}  // namespace

std::span<const BuiltinRule> get_microsoft_position_rules() { return kPositionRules; }

}  // namespace symshape
