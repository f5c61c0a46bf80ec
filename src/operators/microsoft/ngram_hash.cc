// Hashing of token n-grams into embedding indices.
#include <utility>

#include "base/format.h"
#include "operators/microsoft/common.h"
#include "shapes/axes.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"

namespace symshape {
namespace {

/// Checks `multipliers` and `vocab_sizes`, and `past_ids, head_offsets, eos_token_id, segment_ids`, which start at
/// input `past_ids`. Returns the shapes of the hashes and of the state.
std::pair<Shape, Shape> compute_ngram_shapes(const Operands& in, Constraints& c, const Shape& ids, Dim batch,
                                             std::size_t past_ids) {
  const std::int64_t ngram_size = in.get_int("max_ngram_size");
  if (ngram_size < 2)
    throw MalformedNodeError{format_text("attribute max_ngram_size is {}, but must be at least 2", ngram_size)};
  const Dim head_count = Dim(ngram_size - 1) * get_positive_attribute(in, "n_head_per_ngram");
  const Dim multiplier_count = require_rank(c, in[1], 1)[0];
  c.require(multiplier_count >= ngram_size,
            {"multipliers has length {}, less than max_ngram_size {}", multiplier_count, ngram_size});
  const Shape state{batch, ngram_size - 1};
  require_shape(in, c, 2, {head_count});
  require_shape(in, c, past_ids, state);
  require_shape(in, c, past_ids + 1, {head_count});
  require_shape(in, c, past_ids + 2, {});
  require_shape(in, c, past_ids + 3, ids);
  return {join_shapes({ids, {head_count}}), state};
}

Outputs infer_ngram_hash_mapping(const Operands& in, Constraints& c) {
  const Shape ids = require_rank(c, in[0], 2);
  const auto [hashes, state] = compute_ngram_shapes(in, c, ids, ids[0], 3);
  return {hashes, state};
}

Outputs infer_varlen_ngram_hash_mapping(const Operands& in, Constraints& c) {
  const Shape ids = require_rank(c, in[0], 1);
  const Dim batch = require_sequence_offsets(in, c, 3, ids[0], 1);
  c.require(ids[0] >= batch, {"input_ids has {} tokens, fewer than batch_size {}", ids[0], batch});
  const auto [hashes, state] = compute_ngram_shapes(in, c, ids, batch, 4);
  c.require(in.has(7) || !(in.has(8) || in.has_output(2)),
            "segment_ids is absent, but past_segment_ids and present_segment_ids need it");
  require_shape(in, c, 8, state);
  return {hashes, state, state, Shape{batch, require_capture_count(in, c, 9, batch), state[1]}};
}

constexpr BuiltinRule kNgramHashRules[] = {
    {"NGramHashMapping", infer_ngram_hash_mapping},
    {"VarlenNGramHashMapping", infer_varlen_ngram_hash_mapping,
     per_output_dtype<same_dtype_as_input<0>, same_dtype_as_input<0>, fixed_dtype<DType::Int32>,
                      same_dtype_as_input<0>>},
};

}  // namespace

std::span<const BuiltinRule> get_microsoft_ngram_hash_rules() { return kNgramHashRules; }

}  // namespace symshape
