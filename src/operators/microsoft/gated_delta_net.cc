// GatedDeltaNet: linear attention over token-major inputs, with an explicit recurrent state.
#include "operators/microsoft/common.h"
#include "shapes/axes.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"

namespace symshape {
namespace {

constexpr std::size_t kCuSeqlens = 3;
constexpr std::size_t kDecay = 4;
constexpr std::size_t kBeta = 5;
constexpr std::size_t kInitialState = 6;
constexpr std::size_t kALog = 7;
constexpr std::size_t kDtBias = 8;
constexpr std::size_t kCaptureCount = 9;
constexpr std::size_t kStateUpdateActive = 10;

struct DeltaNetLayout {
  /// `[total_tokens]` or `[batch_size, sequence_length]`.
  Shape tokens;
  Dim key_head_count;
  Dim key_head_size;
  Dim value_head_count;
  Dim value_head_size;
};

/// Requires that an input has the token axes and `trailing_rank` more, which it returns. The kernel compares only the
/// product of the token axes.
Shape require_token_axes(const Operands& in, Constraints& c, std::size_t input, const Shape& tokens,
                         std::size_t trailing_rank) {
  const Shape shape = require_rank(c, in[input], tokens.rank() + trailing_rank);
  const Dim token_count = shape.take_front(tokens.rank()).count_elements();
  c.require(token_count == tokens.count_elements(),
            {"input {} has {} tokens, but query has {}", input, token_count, tokens.count_elements()});
  return shape.drop_front(tokens.rank());
}

void require_positive_head_dims(Constraints& c, const Shape& dims) {
  for (const Dim dim : dims) c.require(dim > 0, {"a head count or head size is {}, but must be positive", dim});
}

/// If `key` and `value` are absent, the last axis of `query` packs all three, and the state gives the head sizes.
DeltaNetLayout read_delta_net_layout(const Operands& in, Constraints& c) {
  c.require(in.has(1) == in.has(2), "only one of key and value is given");
  const Shape& query = in.get_shape(0);
  const std::size_t head_rank = in.has(1) ? 2 : 1;
  c.require(query.rank() == head_rank + 1 || query.rank() == head_rank + 2,
            {"query has rank {}, but must have rank {} or {}", query.rank(), head_rank + 1, head_rank + 2});
  const Shape tokens = query.take_front(query.rank() - head_rank);
  if (in.has(1)) {
    const Shape key = unify_shapes(c, query.drop_front(tokens.rank()), require_token_axes(in, c, 1, tokens, 2));
    const Shape value = require_token_axes(in, c, 2, tokens, 2);
    require_positive_head_dims(c, join_shapes({key, value}));
    return {tokens, key[0], key[1], value[0], value[1]};
  }
  const Shape state = require_rank(c, in[kInitialState], 4);
  require_positive_head_dims(c, state.drop_front(1));
  const Dim value_width = state[1] * state[2];
  const Dim query_key_width = query.back() - value_width;
  c.require(query_key_width > 0 && query_key_width % (2 * state[3]) == 0,
            {"query has packed width {}, but needs the value width {} plus a positive multiple of {}", query.back(),
             value_width, 2 * state[3]});
  return {tokens, floor_div(query_key_width, 2 * state[3]), state[3], state[1], state[2]};
}

Dim compute_delta_net_batch_size(const Operands& in, Constraints& c, const Shape& tokens) {
  if (in.has(kCuSeqlens)) {
    c.require(tokens.rank() == 1, {"query has {} token axes, but cu_seqlens needs 1", tokens.rank()});
    return require_sequence_offsets(in, c, kCuSeqlens, tokens[0], 0);
  }
  if (tokens.rank() == 2) return tokens[0];
  c.require(in.has(kInitialState), "cu_seqlens and initial_state are both absent, so batch_size is undefined");
  const Dim batch = require_rank(c, in[kInitialState], 4)[0];
  c.require(batch > 0, {"initial_state has batch size {}, but it must be positive", batch});
  c.require(tokens[0] % batch == 0, {"query has {} tokens, not a multiple of batch_size {}", tokens[0], batch});
  return batch;
}

/// Checks `decay`, `beta`, `a_log` and `dt_bias`. Returns the number of decay factors of one token.
Dim require_delta_net_gates(const Operands& in, Constraints& c, const DeltaNetLayout& layout) {
  const std::string_view update_rule = in.get_string("update_rule", "gated_delta");
  c.require(in.has(kDecay) == update_rule.starts_with("gated"),
            "decay must be given exactly if update_rule is gated or gated_delta");
  c.require(in.has(kBeta) == update_rule.ends_with("delta"),
            "beta must be given exactly if update_rule is delta or gated_delta");
  const bool is_per_key = in.has(kDecay) && in.get_shape(kDecay).rank() == layout.tokens.rank() + 2;
  const Shape heads{layout.value_head_count};
  const Shape decay = is_per_key ? Shape{layout.value_head_count, layout.key_head_size} : heads;
  if (in.has(kDecay)) unify_shapes(c, require_token_axes(in, c, kDecay, layout.tokens, decay.rank()), decay);
  if (in.has(kBeta)) unify_shapes(c, require_token_axes(in, c, kBeta, layout.tokens, 1), heads);

  const bool has_activation = in.get_string("gate_activation", "none") != "none";
  c.require(in.has(kALog) == has_activation && in.has(kDtBias) == has_activation,
            "a_log and dt_bias must be given exactly if gate_activation is not none");
  require_shape(in, c, kALog, heads);
  if (const Shape* bias = get_optional_shape(in, c, kDtBias)) {
    c.require(make_shape_equality(*bias, heads) || make_shape_equality(*bias, decay) ||
                  make_shape_equality(*bias, {decay.count_elements()}),
              {"dt_bias has {} elements in a shape that does not match {} heads with {} decay factors",
               bias->count_elements(), heads[0], decay.count_elements()});
  }
  return decay.count_elements();
}

Outputs infer_gated_delta_net(const Operands& in, Constraints& c) {
  const DeltaNetLayout layout = read_delta_net_layout(in, c);
  const auto& [tokens, key_head_count, key_head_size, value_head_count, value_head_size] = layout;
  for (const Dim size : tokens) c.require(size > 0, {"query has a token axis of {}, but it must be positive", size});
  c.require(value_head_count % key_head_count == 0,
            {"num_heads_v is {}, which is not a multiple of num_heads_q {}", value_head_count, key_head_count});
  const Dim batch = compute_delta_net_batch_size(in, c, tokens);
  const Shape state{batch, value_head_count, value_head_size, key_head_size};
  require_shape(in, c, kInitialState, state);
  require_shape(in, c, kStateUpdateActive, {Dim(1)});
  const Dim update_width =
      require_delta_net_gates(in, c, layout) + key_head_count * key_head_size + value_head_count * value_head_size;
  return {join_shapes({tokens, {value_head_count, value_head_size}}), state,
          Shape{batch, require_capture_count(in, c, kCaptureCount, batch) * update_width}};
}

constexpr BuiltinRule kGatedDeltaNetRules[] = {
    {"GatedDeltaNet", infer_gated_delta_net, per_output_dtype<same_dtype_as_input<0>, fixed_dtype<DType::Float32>>},
};

}  // namespace

std::span<const BuiltinRule> get_microsoft_gated_delta_net_rules() { return kGatedDeltaNetRules; }

}  // namespace symshape
