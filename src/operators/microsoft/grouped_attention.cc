// GroupQueryAttention, in which several query heads share one key-value head.
#include "operators/microsoft/grouped_attention.h"

#include "operators/microsoft/common.h"
#include "operators/onnx/common.h"
#include "shapes/axes.h"
#include "shapes/empty.h"
#include "shapes/indexing.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"

namespace symshape {
namespace {

// The indices of GroupQueryAttention's inputs after `query, key, value`.
constexpr std::size_t kPastKey = 3;
constexpr std::size_t kSeqlensK = 5;
constexpr std::size_t kTotalSequenceLength = 6;
constexpr std::size_t kCosCache = 7;
constexpr std::size_t kSinCache = 8;
constexpr std::size_t kPositionIds = 9;
constexpr std::size_t kAttentionBias = 10;
constexpr std::size_t kHeadSink = 11;
constexpr std::size_t kKScale = 12;
constexpr std::size_t kVScale = 13;
constexpr std::size_t kQNormWeight = 14;
constexpr std::size_t kKNormWeight = 15;
constexpr std::size_t kQuerySeqlens = 16;

/// The sequence lengths of one call.
struct SequenceLengths {
  Dim query;
  /// 0 if the node reads the cache of another layer and appends nothing.
  Dim key;
  Dim past;
  Dim total;
  Dim present;
  /// The cache keeps only the most recent positions, so `total` may exceed it.
  bool is_windowed;

  /// The kernel then ignores the contents of the past.
  Cond is_first_prompt() const { return query == total; }
};

/// Returns the last dim of the cache, in which a byte holds two 4-bit elements.
Dim check_cache_quantization(const Operands& in, Constraints& c, const HeadLayout& keys, bool is_windowed) {
  const std::string_view mode = in.get_string("k_quant_type", "NONE");
  const std::int64_t bits = in.get_int("kv_cache_bit_width", 0);
  const DType dtype = in.get_dtype(kPastKey);
  if (mode == "NONE" && bits == 0 && (!in.has(kPastKey) || dtype == in.get_dtype(0))) return keys.size;

  const bool is_supported = (mode == "PER_TENSOR" || mode == "PER_CHANNEL") && mode == in.get_string("v_quant_type") &&
                            ((bits == 8 && dtype == DType::Int8) || (bits == 4 && dtype == DType::UInt8)) &&
                            in.has(kKScale) && in.has(kVScale) && in.has_output(1);
  if (is_supported) {
    for (const std::size_t input : {kKScale, kVScale}) {
      require_element_count(in, c, input, mode == "PER_CHANNEL" ? keys.count * keys.size : 1);
    }
    c.require(
        Cond(!is_windowed) || keys.size * bits % 128 == 0,
        {"head_size is {}, but a sliding window cache of {} bits needs a multiple of {}", keys.size, bits, 128 / bits});
  } else {
    report_unsupported(c, "this combination of cache dtype, kv_cache_bit_width, k_quant_type and v_quant_type");
  }
  return bits == 4 && dtype == DType::UInt8 ? ceil_div(keys.size, 2) : keys.size;
}

void require_consistent_lengths(const Operands& in, Constraints& c, Dim batch, const SequenceLengths& lengths) {
  const auto [query, key, past, total, present, is_windowed] = lengths;
  const bool is_padded = in.has(kQuerySeqlens);
  c.require(key == query || (Cond(in.has(kPastKey) && !is_windowed && !is_padded) && key == 0),
            {"key has sequence length {}, but query has {}", key, query});
  c.require(total > 0, {"total_sequence_length is {}, but must be positive", total});
  c.require(in.has(kPastKey) || !(is_windowed || is_padded),
            "past_key is absent, but sliding_window_cache and query_seqlens need it");
  if (is_windowed) {
    const Dim window = get_positive_attribute(in, "local_window_size");
    c.require(past >= window, {"past_key has capacity {}, less than local_window_size {}", past, window});
  } else {
    c.require(total >= key, {"total_sequence_length is {}, less than the sequence length {} of key", total, key});
  }
  if (is_padded) return assume_nonempty_shape(c, {query});

  c.require(query > 0, {"query has sequence length {}, but it must be positive", query});
  // The cache either grows by the new keys or is a preallocated buffer.
  c.require(Cond(is_windowed) || total == past + key || total <= past,
            {"total_sequence_length is {}, but must be past length {} plus key length {}, or at most the past length",
             total, past, key});
  c.require(batch == 1 || query == 1 || lengths.is_first_prompt(),
            {"batch_size is {}, but must be 1 when {} tokens follow a past", batch, query});
}

void require_seqlens_in_range(const Operands& in, Constraints& c, Expr min_position, Dim end) {
  require_indices(c, in[kSeqlensK], min_position, end, true,
                  "seqlens_k, usually the sum of the attention mask minus 1, must fit the cache");
}

/// `seqlens_k` holds the position of the last token of each sequence. Only a first prompt may be right-padded.
void require_last_positions(const Operands& in, Constraints& c, const SequenceLengths& lengths) {
  const Type& positions = in[kSeqlensK];
  const std::optional<ElementRange> range = get_element_range(positions);
  const bool has_present = in.has_output(1);
  if (lengths.is_windowed) {
    // A smaller total runs only if it contradicts seqlens_k, which the kernel does not compare with it.
    c.assume(lengths.total >= lengths.query, "total_sequence_length includes the new tokens");
    const Dim unbounded = range ? range->high + 1 : Dim(kInfinity);
    return require_seqlens_in_range(in, c, lengths.query - 1, in.has(kAttentionBias) ? lengths.total : unbounded);
  }
  require_seqlens_in_range(in, c, select(lengths.is_first_prompt(), 0, lengths.query - 1), lengths.present);
  if (in.has(kAttentionBias) || in.has_output(3) || !has_present) {
    const Expr last_position = range ? range->high : lengths.present - 1;
    if (range || !c.can_prove(last_position < lengths.total))
      assume_precondition(c, range ? last_position < lengths.total : false,
                          "seqlens_k is less than total_sequence_length");
  }
  // The kernel concatenates past and new keys in the present, and reads out of bounds without one.
  if (!has_present) {
    assume_precondition(c, lengths.key == 0 || lengths.is_first_prompt(),
                        "a node without present_key does not extend its past");
  }
}

/// `query_seqlens` holds the number of tokens that are not padding in each sequence.
void require_padded_chunks(const Operands& in, Constraints& c, Dim batch, const SequenceLengths& lengths) {
  require_shape(in, c, kQuerySeqlens, {batch});
  const std::optional<Elements>& positions = in[kSeqlensK].elements;
  const std::optional<Elements>& counts = in[kQuerySeqlens].elements;
  if (!positions || !counts) return c.report_unchecked("the values of query_seqlens and seqlens_k must fit the cache");
  for (std::size_t index = 0; index < positions->size() && index < counts->size(); ++index) {
    const Expr total = (*positions)[index] + 1;
    const Expr count = (*counts)[index];
    c.require(total > 0 && total <= lengths.total,
              {"seqlens_k is {}, but total_sequence_length is {}", total - 1, lengths.total});
    c.require(count >= 0 && count <= min(lengths.query, total),
              {"query_seqlens is {}, outside 0..{}", count, min(lengths.query, total)});
    if (lengths.is_windowed) continue;
    const Expr cached = total - count;
    c.require(cached <= lengths.past, {"past_key has length {}, but {} tokens are cached", lengths.past, cached});
    c.require(
        cached + lengths.query <= lengths.present,
        {"present_key has length {}, less than {} cached plus {} new tokens", lengths.present, cached, lengths.query});
  }
}

/// Returns the number of positions in `cos_cache` and `sin_cache`.
Dim require_rotary_caches(const Operands& in, Constraints& c, Dim head_size, Dim total_length) {
  const Shape cache = get_leading_dims(c, in[kCosCache], 2);
  require_shape(in, c, kSinCache, in[kCosCache].shape.value_or(cache));
  c.require(head_size % 16 == 0, {"head_size is {}, but rotary embedding needs a multiple of 16", head_size});
  c.require(
      cache[1] % 8 == 0 && 2 * cache[1] <= head_size,
      {"cos_cache has width {}, but it must be a multiple of 8 and at most half of head_size {}", cache[1], head_size});
  c.require(total_length <= cache[0],
            {"total_sequence_length is {}, but cos_cache has {} positions", total_length, cache[0]});
  require_seqlens_in_range(in, c, 0, cache[0]);
  return cache[0];
}

/// For a first prompt the kernel reads only the first of the `position_ids`, and increments it for each token.
void check_position_ids(const Operands& in, Constraints& c, const SequenceLengths& lengths, Dim position_count) {
  if (const std::optional<ElementRange> range = get_element_range(in[kPositionIds])) {
    const Expr first = range->is_consecutive ? range->low : range->high;
    const Cond is_in_bounds = range->low >= 0 && range->high < position_count;
    if (c.can_prove(is_in_bounds && implies(lengths.is_first_prompt(), first + lengths.query <= position_count)))
      return;
  }
  c.report_unchecked("the values of position_ids must be valid indices into cos_cache");
}

void require_rotary_inputs(const Operands& in, Constraints& c, const HeadLayout& queries,
                           const SequenceLengths& lengths) {
  const bool do_rotary = is_attribute_one(in, "do_rotary");
  c.require(in.has(kCosCache) == in.has(kSinCache), "only one of cos_cache and sin_cache is given");
  c.require(in.has(kCosCache) || !do_rotary, "do_rotary is 1, but cos_cache is absent");
  if (in.has(kCosCache)) {
    const Dim position_count = require_rotary_caches(in, c, queries.size, lengths.total);
    if (do_rotary && in.has(kPositionIds)) check_position_ids(in, c, lengths, position_count);
  }
  if (in.has(kPositionIds)) {
    const Shape ids = get_leading_dims(c, in[kPositionIds], 2);
    c.unify_dims(ids[0], queries.batch, "position_ids has batch size {}, but query has {}");
    c.require(ids[1] >= queries.length, {"position_ids has length {}, but query has {}", ids[1], queries.length});
  }
}

void report_unsupported_options(const Operands& in, Constraints& c, bool is_windowed) {
  const bool is_padded = in.has(kQuerySeqlens);
  if (in.has(kQNormWeight) || in.has(kKNormWeight)) report_unsupported(c, "q_norm_weight and k_norm_weight");
  if (in.get_bool("qk_output") != in.has_output(3)) report_unsupported(c, "only one of qk_output and output_qk");
  if (in.has_output(1) != in.has_output(2)) report_unsupported(c, "only one of present_key and present_value");
  if (is_windowed && in.has_output(3)) report_unsupported(c, "output_qk with sliding_window_cache = 1");
  if (is_padded && !in.get_bool("causal", true)) report_unsupported(c, "query_seqlens with causal = 0");
  if ((is_windowed || is_padded) && !in.has_output(1)) {
    report_unsupported(c, "sliding_window_cache or query_seqlens without present_key");
  }
}

Outputs infer_group_query_attention(const Operands& in, Constraints& c) {
  const auto [queries, keys] = read_grouped_heads(in, c);
  c.require(queries.size % 8 == 0, {"head_size is {}, but must be a multiple of 8", queries.size});
  assume_nonempty_shape(c, {queries.batch, queries.size});
  const bool is_windowed = is_attribute_one(in, "sliding_window_cache");
  report_unsupported_options(in, c, is_windowed);

  HeadLayout cache = keys;
  cache.size = check_cache_quantization(in, c, keys, is_windowed);
  const Dim past = infer_cache_length(in, c, kPastKey, cache, cache);
  require_scalar_like(in, c, {kTotalSequenceLength});
  const Dim total = require_single_element(in, c, kTotalSequenceLength);
  const SequenceLengths lengths{queries.length, keys.length, past, total, is_windowed ? past : max(past, total),
                                is_windowed};
  require_consistent_lengths(in, c, queries.batch, lengths);

  const Shape& seqlens = in.get_shape(kSeqlensK);
  require_min_rank(c, seqlens, 1);
  require_element_count(in, c, kSeqlensK, queries.batch);
  for (const Dim size : seqlens.drop_front(1)) {
    c.require(size == 1 || size == queries.batch,
              {"seqlens_k has a dim of {}, but each must be 1 or batch_size {}", size, queries.batch});
  }
  if (in.has(kQuerySeqlens)) {
    require_padded_chunks(in, c, queries.batch, lengths);
  } else {
    require_last_positions(in, c, lengths);
  }
  require_rotary_inputs(in, c, queries, lengths);

  const Shape scores{queries.batch, queries.count, queries.length, total};
  if (in.has(kAttentionBias)) require_score_bias(c, require_rank(c, in[kAttentionBias], 4), scores);
  require_shape(in, c, kHeadSink, {queries.count});
  const Shape present = cache.with_length(lengths.present).to_4d();
  return {in.has(1) ? in[0].shape.value_or(queries.to_3d()) : queries.to_3d(), present, present, scores};
}

constexpr BuiltinRule kGroupedAttentionRules[] = {
    {"GroupQueryAttention", infer_group_query_attention,
     per_output_dtype<same_dtype_as_input<0>, get_cache_dtype, get_cache_dtype, same_dtype_as_input<0>>},
};

}  // namespace

Dim compute_grouped_head_size(const Operands& in, Constraints& c) {
  const Dim packed_head_count = in.has(1) ? 0 : 2 * Dim(get_positive_attribute(in, "kv_num_heads"));
  const Dim head_count = packed_head_count + get_positive_attribute(in, "num_heads");
  const Dim hidden_size = get_last_dim(c, in.get_shape(0));
  const Cond is_divisible = hidden_size % head_count == 0;
  if (in.has(kQuerySeqlens)) {
    // Only the kernel for padded chunks does not check this.
    assume_precondition(c, is_divisible, "the hidden size of query is a multiple of the number of heads");
  } else {
    require_unless_empty(c, in.get_shape(0), is_divisible,
                         {"query has hidden size {}, which is not divisible into {} heads", hidden_size, head_count});
  }
  return floor_div(hidden_size, head_count);
}

GroupedHeads read_grouped_heads(const Operands& in, Constraints& c) {
  const Shape query = require_rank(c, in[0], 3);
  const HeadLayout queries{query[0], get_positive_attribute(in, "num_heads"), query[1],
                           compute_grouped_head_size(in, c)};
  c.require(in.has(1) == in.has(2), "only one of key and value is given");
  const Dim key_length = in.has(1) ? require_rank(c, in[1], 3)[1] : query[1];
  const HeadLayout keys{query[0], get_positive_attribute(in, "kv_num_heads"), key_length, queries.size};
  c.require(queries.count % keys.count == 0,
            {"num_heads is {}, which is not a multiple of kv_num_heads {}", queries.count, keys.count});
  require_shape(in, c, 1, keys.to_3d());
  require_shape(in, c, 2, keys.to_3d());
  return {queries, keys};
}

DType get_cache_dtype(const Operands& in, std::size_t /*output*/) {
  return in.get_dtype(in.has(kPastKey) ? kPastKey : 0);
}

std::span<const BuiltinRule> get_microsoft_grouped_attention_rules() { return kGroupedAttentionRules; }

}  // namespace symshape
