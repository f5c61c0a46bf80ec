// Layers that carry a state from one token to the next.
#include "shapes/recurrent.h"

#include <algorithm>

#include "operators/microsoft/common.h"
#include "shapes/attention.h"
#include "shapes/axes.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"

namespace symshape {
namespace {

Outputs infer_dynamic_quantize_lstm(const Operands& in, Constraints& c) {
  const RecurrentLayer layer = read_recurrent_layer(in, c, 4);
  const Dim columns = 4 * layer.hidden;
  require_shape(in, c, 1, {layer.directions, layer.features, columns});
  require_shape(in, c, 2, {layer.directions, layer.hidden, columns});
  for (const std::size_t input : {8, 9, 10, 11}) {
    require_shape(in, c, input, Shape{layer.directions, columns}.take_front(in.get_shape(input).rank() == 1 ? 1 : 2));
  }
  return compute_recurrent_outputs(in, c, layer);
}

Outputs infer_attention_lstm(const Operands& in, Constraints& c) {
  c.report_unchecked("the weights and the attention memory M must match X");
  return compute_recurrent_outputs(in, c, read_recurrent_layer(in, c, 4));
}

/// With `state_window`, the state has a leading axis that holds its most recent values.
Shape prepend_state_window(const Operands& in, const Shape& state) {
  const std::int64_t window = get_count_attribute(in, "state_window");
  return window > 0 ? join_shapes({{window}, state}) : state;
}

Outputs infer_linear_attention(const Operands& in, Constraints& c) {
  const std::int64_t query_head_count = get_positive_attribute(in, "q_num_heads");
  const std::int64_t state_head_count = get_positive_attribute(in, "kv_num_heads");
  const std::int64_t output_head_count = std::max(query_head_count, state_head_count);
  c.require(output_head_count % std::min(query_head_count, state_head_count) == 0,
            {"q_num_heads is {} and kv_num_heads is {}, but one must be a multiple of the other", query_head_count,
             state_head_count});
  const std::string_view update_rule = in.get_string("update_rule", "gated_delta");
  c.require(in.has(4) || !update_rule.starts_with("gated"),
            "decay is absent, but update_rule gated or gated_delta needs it");
  c.require(in.has(5) || !update_rule.ends_with("delta"),
            "beta is absent, but update_rule delta or gated_delta needs it");
  const HeadLayout q = HeadLayout::from_3d(require_rank(c, in[0], 3), query_head_count);
  for (const std::size_t input : {1, 2}) {
    const Dim hidden_size = require_rank(c, in[input], 3)[2];
    require_shape(in, c, input, {q.batch, q.length, hidden_size});
    c.require(hidden_size > 0, {"input {} has hidden size {}, but it must be positive", input, hidden_size});
  }
  if (!in.get_bool("state_window"))
    return compute_linear_attention_outputs(in, c, query_head_count, state_head_count, output_head_count);
  report_unsupported(c, "state_window");
  const HeadLayout v = HeadLayout::from_3d(require_rank(c, in[2], 3), state_head_count);
  return {Shape{q.batch, q.length, output_head_count * v.size},
          prepend_state_window(in, {q.batch, state_head_count, q.size, v.size})};
}

/// Checks the depthwise `weight`, which is input 1, and the bias. Returns the number of positions in the state.
Dim compute_conv_state_length(const Operands& in, Constraints& c, Dim channel_count, std::size_t bias,
                              std::size_t weight_rank = 3) {
  const Shape weight = require_rank(c, in[1], weight_rank);
  require_shape(in, c, 1, weight.replace_dim(0, channel_count).replace_dim(1, 1));
  require_shape(in, c, bias, {channel_count});
  c.require(weight.back() > 0, {"weight has kernel size {}, but it must be positive", weight.back()});
  return (weight.back() - 1) * get_positive_attribute(in, "dilation", 1);
}

/// These attributes select a slice of the channels, override the layout of the state, or capture its updates.
bool has_extended_conv_attributes(const Operands& in) {
  return in.get_bool("input_channels") || in.get_bool("input_channel_offset") || in.get_bool("state_length") ||
         in.get_bool("state_update_capacity") || in.get_int("state_channels_last", -1) != -1;
}

Outputs infer_extended_causal_conv(const Operands& in, Constraints& c) {
  report_unsupported(c, "the attributes of CausalConvWithState that select channels or change the state");
  const Shape x = require_rank(c, in[0], 3);
  const Dim channel_count = require_rank(c, in[1], 3)[0];
  const Dim length = max(compute_conv_state_length(in, c, channel_count, 2), get_count_attribute(in, "state_length"));
  return {x.replace_dim(2, channel_count),
          move_channels_last({x[0], channel_count, length}, in.get_int("state_channels_last", -1) != 0),
          Shape{x[0], get_count_attribute(in, "state_update_capacity"), channel_count}};
}

Outputs infer_causal_conv(const Operands& in, Constraints& c) {
  if (has_extended_conv_attributes(in)) return infer_extended_causal_conv(in, c);
  c.require(!in.has_output(2), "state_update_capacity is 0, but the output state_update needs a positive one");
  const std::int64_t spatial_rank = get_positive_attribute(in, "ndim", 1);
  c.require(spatial_rank <= 3, {"ndim is {}, but must be 1, 2 or 3", spatial_rank});
  if (spatial_rank != 1 || in.get_bool("state_window")) report_unsupported(c, "ndim above 1, or state_window");
  const auto rank = static_cast<std::size_t>(spatial_rank) + 2;
  const bool is_channels_last = in.get_bool("channels_last");
  const Shape x = is_channels_last ? in.get_shape(0) : require_rank(c, in[0], rank);
  require_min_rank(c, x, 3);
  const Dim length =
      compute_conv_state_length(in, c, is_channels_last ? x.drop_front(2).count_elements() : x[1], 2, rank);
  const Shape state = prepend_state_window(in, x.replace_dim(is_channels_last ? 1 : x.rank() - 1, length));
  require_shape(in, c, 3, state);
  return {x, state};
}

Outputs infer_varlen_causal_conv(const Operands& in, Constraints& c) {
  if (in.has(6) || in.has(7)) report_unsupported(c, "kernel_delta and previous_mask");
  const Shape x = require_rank(c, in[0], 2);
  const Dim batch = require_sequence_offsets(in, c, 2, x[0], 0);
  c.require(x[0] >= batch, {"input has {} tokens, fewer than batch_size {}", x[0], batch});
  c.require(x[1] > 0, {"input has {} channels, but needs at least 1", x[1]});
  const Shape state{batch, x[1], compute_conv_state_length(in, c, x[1], 3)};
  require_shape(in, c, 4, state);
  return {x, state, Shape{batch, require_capture_count(in, c, 5, batch), x[1]}};
}

/// The output aliases input 2, `destination_backing`.
Outputs infer_state_replay(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  return copy_shape_of_input(in, 2);
}

Outputs infer_mamba2_verify(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const Dim row_count = require_rank(c, in[0], 2)[0];
  const Shape y{row_count, Dim(get_positive_attribute(in, "heads")) * get_positive_attribute(in, "head_dim", 64)};
  const Shape conv_state = require_rank(c, in[1], 3);
  return {y, conv_state, copy_shape_of_input(in, 2), Shape{row_count, conv_state[1]}, y};
}

constexpr BuiltinRule kRecurrentRules[] = {
    {"AttnLSTM", infer_attention_lstm},
    {"CausalConvWithState", infer_causal_conv},
    {"ConvStateReplay", infer_state_replay},
    {"DynamicQuantizeLSTM", infer_dynamic_quantize_lstm},
    {"GatedDeltaNetStateReplay", infer_state_replay},
    {"LinearAttention", infer_linear_attention, infer_linear_attention_dtype},
    {"Mamba2Verify", infer_mamba2_verify,
     per_output_dtype<same_dtype_as_input<0>, same_dtype_as_input<0>, same_dtype_as_input<2>, same_dtype_as_input<0>,
                      same_dtype_as_input<2>>},
    {"VarlenCausalConvWithState", infer_varlen_causal_conv},
};

}  // namespace

std::span<const BuiltinRule> get_microsoft_recurrent_rules() { return kRecurrentRules; }

}  // namespace symshape
