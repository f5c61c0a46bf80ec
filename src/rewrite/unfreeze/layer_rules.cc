// Batching rules for the operators that have a batch axis of their own.
#include <algorithm>
#include <array>

#include "base/format.h"
#include "rewrite/unfreeze/batched_node.h"
#include "rewrite/unfreeze/refusal.h"

namespace symshape {
namespace {

/// `input_axes` has a character for each input, and `output_axes` for each output:
/// - a digit is the batch axis;
/// - `m` is a mask that broadcasts to rank 4, and `s` is an operand that broadcasts to the rank of input 0;
/// - `-`, or the end of the string, is an input that all rows share.
void batch_layer(BatchedNode& node, std::string_view input_axes, std::string_view output_axes) {
  const std::int64_t first_axis = input_axes[0] - '0';
  if (node.get_rank(0) < 2)
    throw RewriteRefusal{format_text("input 0 has rank {}, and no batch axis", node.get_rank(0))};
  const Dim row_count = node.get_shape(0)[first_axis];
  const Dim outer = node.is_batched(0) && node.get_layout(0).axis == first_axis ? node.get_layout(0).outer : Dim(1);
  for (std::size_t input = 0; input < input_axes.size(); ++input) {
    const char code = input_axes[input];
    if (code == '-' || !node.has_input(input)) continue;
    const bool broadcasts = code == 'm' || code == 's';
    const std::size_t axis = broadcasts ? 0 : code - '0';
    const Shape view = pad_to_rank(node.get_shape(input), !broadcasts ? 0 : code == 'm' ? 4 : node.get_rank(0));
    if (broadcasts && !node.is_batched(input) && view[0].is(1)) continue;
    if (axis >= view.rank() || !view[axis].is(row_count)) {
      throw RewriteRefusal{format_text("input {} has the shape {}, which lacks the batch axis of input 0, {}", input,
                                       to_string(view), to_string(node.get_shape(0)))};
    }
    node.convert_input(input, {static_cast<std::int64_t>(axis), outer}, view);
  }
  for (std::size_t output = 0; output < output_axes.size(); ++output)
    node.set_output(output, {output_axes[output] - '0', outer});
}

void batch_first_input(BatchedNode& node) { batch_layer(node, "0", "0"); }

void batch_batch_normalization(BatchedNode& node) {
  // Before opset 14, further outputs select the training mode.
  if (node.get_int("training_mode", 0) != 0 || node.has_output(1))
    throw RewriteRefusal{"in training mode, it computes statistics over all rows"};
  batch_first_input(node);
}

void batch_recurrent_layer(BatchedNode& node) {
  if (node.get_int("layout", 0) == 0) return batch_layer(node, "1---011", "211");
  batch_layer(node, "0---000", "000");
}

void batch_reverse_sequence(BatchedNode& node) {
  if (node.get_int("batch_axis", 1) == 0) return batch_layer(node, "00", "0");
  batch_layer(node, "10", "1");
}

void batch_rotary_embedding(BatchedNode& node) { batch_layer(node, node.has_input(3) ? "0--0" : "000", "0"); }

// A single position is an offset for all rows.
void batch_microsoft_rotary_embedding(BatchedNode& node) { batch_layer(node, node.get_rank(1) < 2 ? "0" : "00", "0"); }

constexpr std::array kLayerBatchingRules{
    BatchingRuleEntry{"AveragePool Col2Im Conv ConvInteger ConvTranspose DepthToSpace GlobalAveragePool GlobalLpPool "
                      "GlobalMaxPool GroupNormalization InstanceNormalization LRN LpPool MaxPool QLinearConv STFT "
                      "SpaceToDepth ms.BiasSplitGelu ms.GroupNorm ms.NhwcConv ms.NhwcMaxPool ms.QLinearAveragePool "
                      "ms.QLinearConv ms.QLinearGlobalAveragePool ml.Imputer ml.LinearRegressor ml.Normalizer "
                      "ml.SVMRegressor ml.Scaler ml.TreeEnsemble ml.TreeEnsembleRegressor",
                      batch_first_input},
    BatchingRuleEntry{"ml.LinearClassifier ml.SVMClassifier ml.TreeEnsembleClassifier",
                      [](BatchedNode& node) { batch_layer(node, "0", "00"); }},
    BatchingRuleEntry{"BatchNormalization", batch_batch_normalization},
    BatchingRuleEntry{"GRU LSTM RNN", batch_recurrent_layer},
    BatchingRuleEntry{"ReverseSequence", batch_reverse_sequence},
    BatchingRuleEntry{"GridSample ms.GridSample", [](BatchedNode& node) { batch_layer(node, "00", "0"); }},
    BatchingRuleEntry{"TensorScatter", [](BatchedNode& node) { batch_layer(node, "000", "0"); }},
    BatchingRuleEntry{"DeformConv", [](BatchedNode& node) { batch_layer(node, "0-0-0", "0"); }},
    BatchingRuleEntry{"ms.FusedConv", [](BatchedNode& node) { batch_layer(node, "0--0", "0"); }},
    BatchingRuleEntry{"Attention", [](BatchedNode& node) { batch_layer(node, "000m000", "0000"); }},
    BatchingRuleEntry{"ms.Attention", [](BatchedNode& node) { batch_layer(node, "0--01m", "01"); }},
    BatchingRuleEntry{"ms.MultiHeadAttention", [](BatchedNode& node) { batch_layer(node, "000-0m00", "0000"); }},
    BatchingRuleEntry{"ms.EmbedLayerNormalization", [](BatchedNode& node) { batch_layer(node, "00-----0s", "000"); }},
    BatchingRuleEntry{"ms.SkipLayerNormalization ms.SkipSimplifiedLayerNormalization",
                      [](BatchedNode& node) { batch_layer(node, "0s", "0000"); }},
    BatchingRuleEntry{"RotaryEmbedding", batch_rotary_embedding},
    BatchingRuleEntry{"ms.RotaryEmbedding", batch_microsoft_rotary_embedding},
};

}  // namespace

std::span<const BatchingRuleEntry> get_layer_batching_rules() { return kLayerBatchingRules; }

}  // namespace symshape
