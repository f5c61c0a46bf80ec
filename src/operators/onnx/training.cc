// Losses, and the optimizers of ai.onnx.preview.training.
#include "base/format.h"
#include "shapes/axes.h"
#include "shapes/indexing.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"

namespace symshape {
namespace {

/// ONNX Runtime expands a loss into gathers, which ignore the scores and weights that no label selects.
Outputs infer_loss(const Operands& in, Constraints& c) {
  const Shape& scores = in.get_shape(0);
  require_min_rank(c, scores, 2);
  const Shape labels = require_rank(c, in[1], scores.rank() - 1);
  assume_nonempty_shape(c, join_shapes({scores, labels}));
  for (std::size_t axis = 0; axis < labels.rank(); ++axis) {
    const Dim rows = scores[axis == 0 ? 0 : axis + 1];
    c.require(labels[axis] <= rows,
              {"axis {} of the target has size {}, but the scores have {}", axis, labels[axis], rows});
    c.report_nonportable_input(
        labels[axis] == rows,
        {"only ONNX Runtime accepts a target size ({}) below that of the scores ({})", labels[axis], rows});
  }
  const Dim classes = in.has(2) ? min(scores[1], require_rank(c, in[2], 1)[0]) : scores[1];
  if (in.has("ignore_index")) {
    c.report_unchecked("each target value must be a class index or ignore_index");
  } else {
    require_indices(c, in[1], -classes, classes);
  }
  return {in.get_string("reduction", "mean") == "none" ? labels : Shape{}, scores};
}

/// The inputs are the rate, the step, and then a group each of tensors, their gradients, and `States` kinds of state.
/// The outputs are the tensors and their states.
template <std::size_t States>
Outputs infer_optimizer(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  if (in.size() < 2 || (in.size() - 2) % (States + 2) != 0)
    throw MalformedNodeError{
        format_text("the input count ({}) must be 2 plus a multiple of {}", in.size(), States + 2)};
  const std::size_t tensors = (in.size() - 2) / (States + 2);
  Outputs updated;
  for (std::size_t input = 2; input < in.size(); ++input) {
    if ((input - 2) / tensors != 1) updated.emplace_back(in.get_dtype(input), in[input].shape);
  }
  return updated;
}

Outputs infer_gradient(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  Outputs gradients;
  for (std::size_t input = 0; input < in.size(); ++input) gradients.emplace_back(in.get_dtype(input), in[input].shape);
  return gradients;
}

DType infer_corresponding_input_dtype(const Operands& in, std::size_t output) { return in.get_dtype(output); }

constexpr BuiltinRule kLossRules[] = {
    {"NegativeLogLikelihoodLoss", infer_loss},
    {"SoftmaxCrossEntropyLoss", infer_loss},
};

constexpr BuiltinRule kTrainingPreviewRules[] = {
    {"Adagrad", infer_optimizer<1>, same_dtype_as_input<2>},
    {"Adam", infer_optimizer<2>, same_dtype_as_input<2>},
    {"Gradient", infer_gradient, infer_corresponding_input_dtype},
    {"Momentum", infer_optimizer<1>, same_dtype_as_input<2>},
};

}  // namespace

std::span<const BuiltinRule> get_onnx_loss_rules() { return kLossRules; }
std::span<const BuiltinRule> get_preview_training_rules() { return kTrainingPreviewRules; }

}  // namespace symshape
