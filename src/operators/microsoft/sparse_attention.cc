// Attention over a sparse or paged cache, and the indexers that select its entries.
#include "operators/microsoft/common.h"
#include "operators/microsoft/grouped_attention.h"
#include "shapes/axes.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"

namespace symshape {
namespace {

/// The cache is updated in place.
Outputs infer_sparse_attention(const Operands& in, Constraints& c) {
  c.report_unchecked("present_key must be bound to the buffer of past_key, and block_row_indices must cover it");
  const auto [queries, keys] = read_grouped_heads(in, c);
  c.unify_dims(keys.length, queries.length, "key has sequence length {}, but query has {}");
  const Shape cache = keys.with_length(infer_cache_length(in, c, 3, keys, keys)).to_4d();
  return {queries.to_3d(), cache, cache};
}

Outputs infer_dynamic_sparse_attention(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const auto [queries, keys] = read_grouped_heads(in, c);
  const Dim length = in.has(3) ? infer_cache_length(in, c, 3, keys, keys) : require_single_element(in, c, 10);
  return {queries.to_3d(), keys.with_length(length).to_4d(), keys.with_length(length).to_4d()};
}

DType get_dynamic_sparse_output_dtype(const Operands& in, std::size_t /*output*/) {
  return in.get_bool("output_bf16") ? DType::BFloat16 : in.get_dtype(0);
}

Outputs infer_paged_attention(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const std::int64_t value_head_size = in.get_int("v_head_size", 0);
  const Dim head_size = value_head_size > 0 ? value_head_size : compute_grouped_head_size(in, c);
  const Shape result{require_rank(c, in[0], 2)[0], get_positive_attribute(in, "num_heads") * head_size};
  return {result, copy_shape_of_input(in, 3), in.has(4) ? copy_shape_of_input(in, 4) : Type()};
}

/// The number of entries that an indexer selects for each token.
Dim compute_selection_capacity(const Operands& in) {
  if (const std::int64_t padded = get_count_attribute(in, "max_output_entries")) return padded;
  if (in.get_string("policy_mode") != "qsa") return get_positive_attribute(in, "index_topk");
  return Dim(get_positive_attribute(in, "token_budget")) - 1 + get_positive_attribute(in, "compress_ratio");
}

Outputs infer_sparse_indexer(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const Shape query = require_rank(c, in[0], 3);
  const Shape past = require_rank(c, in[7], 3);
  c.mark_cache_length(past[1]);
  Dim appended = query[1];
  Type present_buffer;
  if (in.has(13)) {
    // Each full block of buffered tokens is compressed into one key. The buffer retains the last full block.
    const Dim block = get_positive_attribute(in, "compress_ratio");
    const Shape buffer = require_rank(c, in[13], 4);
    const Dim pending = buffer[2] % block + query[1];
    appended = floor_div(pending, block);
    present_buffer = buffer.replace_dim(2, select(appended > 0, block + pending % block, buffer[2] + query[1]));
  }
  return {query.replace_dim(2, compute_selection_capacity(in)),
          in.has(12) ? past : past.replace_dim(1, past[1] + appended), present_buffer};
}

Outputs infer_packed_sparse_indexer(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const Dim token_count = require_rank(c, in[0], 2)[0];
  const Shape keys = require_rank(c, in[12], 3);
  return {Shape{token_count, compute_selection_capacity(in)},
          Shape{token_count},
          keys,
          copy_shape_of_input(in, 13),
          in.has(14) ? copy_shape_of_input(in, 14) : Type(),
          copy_shape_of_input(in, 15),
          keys.replace_dim(1, get_count_attribute(in, "state_update_capacity")),
          Shape{token_count},
          Shape{keys[0]}};
}

Outputs infer_indexer_merge(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const Shape rows = require_rank(c, in[2], 1);
  return {Shape{rows[0], get_positive_attribute(in, "max_output_entries")}, rows, rows};
}

constexpr DTypeRule kInt32 = fixed_dtype<DType::Int32>;

constexpr BuiltinRule kSparseAttentionRules[] = {
    {"DynamicSparseAttention", infer_dynamic_sparse_attention,
     per_output_dtype<get_dynamic_sparse_output_dtype, get_cache_dtype, get_cache_dtype, kInt32>},
    {"PackedSparseAttentionIndexer", infer_packed_sparse_indexer,
     per_output_dtype<kInt32, kInt32, same_dtype_as_input<12>, same_dtype_as_input<0>, same_dtype_as_input<0>, kInt32,
                      same_dtype_as_input<0>, kInt32>},
    {"PackedSparseAttentionIndexerMerge", infer_indexer_merge},
    {"PagedAttention", infer_paged_attention, per_output_dtype<same_dtype_as_input<0>, same_dtype_as_input<3>>},
    {"SparseAttention", infer_sparse_attention},
    {"SparseAttentionIndexer", infer_sparse_indexer, per_output_dtype<kInt32, same_dtype_as_input<0>>},
    {"SparsePagedAttention", infer_paged_attention, per_output_dtype<same_dtype_as_input<0>, same_dtype_as_input<3>>},
};

}  // namespace

std::span<const BuiltinRule> get_microsoft_sparse_attention_rules() { return kSparseAttentionRules; }

}  // namespace symshape
