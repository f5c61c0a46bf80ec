// The custom operators of ExecuTorch's language models and of Transformers.
//
// Under PyTorch, some of the `llama` kernels only log a failed check and return an uninitialized result. Their
// preconditions are therefore `unchecked` unless they are proved, which export's own assertions usually make possible.
#include <array>
#include <utility>

#include "operators/aten/conventions.h"
#include "operators/aten/table.h"

namespace symshape::aten {
namespace {

/// All shapes of attention are `[batch, sequence, heads, features]`.
Shape read_attention_shape(const Arguments& args, Constraints& c, std::string_view name) {
  Shape shape = args.get_shape(name);
  branch_or_throw(c, shape.rank() == 4, "an attention operand does not have rank 4");
  if (args.get_bool("is_seq_at_dim_2")) std::swap(shape[1], shape[2]);
  return shape;
}

void check_cache_update(const Arguments& args, Constraints& c, std::string_view value_name,
                        std::string_view cache_name) {
  const Shape value = read_attention_shape(args, c, value_name);
  const Shape cache = read_attention_shape(args, c, cache_name);
  report_unchecked_unless(c, are_shapes_equal(value.remove_axis(1), cache.remove_axis(1)),
                          "the new values and the cache may differ in batch size, head count or head size");
  if (args.has("indices")) return c.report_unchecked("whether the indices are in bounds depends on their values");
  const Expr start = args.get_int("start_pos");
  report_unchecked_unless(c, start >= 0 && start < cache[1] && start + value[1] <= cache[1],
                          "start_pos plus the sequence length may exceed the length of the cache");
}

Outputs infer_update_cache(const Arguments& args, Constraints& c) {
  check_cache_update(args, c, "value", "cache");
  return Shape{1};
}

Outputs infer_cached_attention(const Arguments& args, Constraints& c) {
  const bool updates_cache = args.has("key_cache");
  if (updates_cache) {
    check_cache_update(args, c, "key", "key_cache");
    check_cache_update(args, c, "value", "value_cache");
  }
  const Shape query = read_attention_shape(args, c, "query");
  const Shape key = read_attention_shape(args, c, updates_cache ? "key_cache" : "key");
  const Shape value = read_attention_shape(args, c, updates_cache ? "value_cache" : "value");
  assume_nonempty_or_throw(c, query);
  branch_or_throw(c, key[2] >= 1, "key may have no heads");
  report_unchecked_unless(
      c, are_shapes_equal(key, value) && query[0] == key[0] && query[3] == key[3] && query[2] % key[2] == 0,
      "query, key and value may differ in batch size, head count or head size");
  if (args.has("attn_mask")) {
    report_unchecked_unless(c, are_shapes_equal(args.get_shape("attn_mask"), {query[1], key[1]}),
                            "attn_mask may not have one element per query and key");
  } else {
    const Expr start = args.get_int("start_pos");
    report_unchecked_unless(c, start >= 0 && start + query[1] <= key[1],
                            "start_pos plus the sequence length may exceed the length of key");
  }
  return args.get_shape("query");
}

Outputs infer_hadamard_transform(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("mat");
  report_unchecked_unless(c, !x.empty() && x.back().is_constant(), "the kernel may not support the last dim of mat");
  return x;
}

/// Shapes are `[batch, heads, sequence, features]`, and the state is `[batch, heads, key size, value size]`.
Outputs infer_gated_delta_rule(const Arguments& args, Constraints& c) {
  const Shape query = read_attention_shape(args, c, "query");
  const Shape key = read_attention_shape(args, c, "key");
  const Shape value = read_attention_shape(args, c, "value");
  const Shape& decay = args.get_shape("decay");
  const Shape& state = args.get_shape("initial_state");
  assume_nonempty_or_throw(c, key);
  const Shape steps = key.take_front(3);
  branch_or_throw(c,
                  are_shapes_equal(query.remove_axis(1), key.remove_axis(1)) && query[1] % key[1] == 0 &&
                      are_shapes_equal(value.take_front(3), steps) && are_shapes_equal(args.get_shape("beta"), steps) &&
                      are_shapes_equal(decay, decay.rank() == 4 ? key : steps) &&
                      are_shapes_equal(state, {key[0], key[1], key[3], value[3]}),
                  "the shapes of query, key, value, decay, beta and initial_state may be inconsistent");
  return {query.replace_dim(3, value[3]), state};
}

/// Transformers multiplies each group of rows with its expert's weight, in Python.
Outputs infer_expert_product(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("input");
  const Shape& weight = args.get_shape("weight");
  branch_or_throw(c, x.rank() == 2 && weight.rank() == 3, "input does not have rank 2, or weight does not have rank 3");
  report_unchecked_unless(c, x[1] == weight[1] && are_shapes_equal(args.get_shape("offs"), {weight[0]}),
                          "the shapes of input and offs may not match weight");
  return Shape{x[0], weight[2]};
}

constexpr std::array kLlamaRows{
    make_rule_row<infer_update_cache>("update_cache update_cache_with_indices"),
    make_rule_row<infer_cached_attention>("custom_sdpa sdpa_with_kv_cache"),
    make_rule_row<infer_cached_attention, fixed_dtype<DType::Float32>>("custom_quantized_sdpa"),
    make_rule_row<infer_hadamard_transform>("fast_hadamard_transform"),
    make_rule_row<infer_gated_delta_rule>("gated_delta_rule channelwise_gated_delta_rule"),
};

constexpr std::array kTransformersRows{make_rule_row<infer_expert_product>("grouped_mm_fallback")};

}  // namespace

std::span<const BuiltinRule> get_llama_rules() { return build_rule_table<kLlamaRows>(); }
std::span<const BuiltinRule> get_transformers_rules() { return build_rule_table<kTransformersRows>(); }

}  // namespace symshape::aten
