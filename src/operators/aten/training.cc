// Losses, and the gradients that are among the Core ATen operators.
#include "operators/aten/conventions.h"
#include "operators/aten/promotion.h"
#include "operators/aten/table.h"
#include "shapes/broadcast.h"
#include "shapes/layout.h"

namespace symshape::aten {
namespace {

/// A `reduction` of 0 keeps each element's loss.
Shape apply_loss_reduction(const Arguments& args, Constraints& c, const Shape& losses) {
  return c.branch(args.get_int("reduction", 1) == 0) ? losses : Shape{};
}

Outputs infer_pointwise_loss(const Arguments& args, Constraints& c) {
  return apply_loss_reduction(args, c, broadcast(c, args.get_shape("self"), args.get_shape("target")));
}

DType infer_magnitude_dtype(const Operands& in, std::size_t output) {
  const DType dtype = infer_promoted_dtype(in, output);
  return is_complex(dtype) ? to_real_dtype(dtype) : dtype;
}

Outputs infer_binary_cross_entropy(const Arguments& args, Constraints& c) {
  branch_or_throw(c, are_shapes_equal(args.get_shape("self"), args.get_shape("target")),
                  "self and target may differ in shape");
  c.report_unchecked("the probabilities in self and the shape of weight are not checked");
  return apply_loss_reduction(args, c, args.get_shape("self"));
}

Outputs infer_classification_loss(const Arguments& args, Constraints& c) {
  const Shape& x = read_shape_of_min_rank(args, c, "self", 1);
  c.report_unchecked("target depends on tensor data");
  return {apply_loss_reduction(args, c, x.remove_axis(x.rank() == 1 ? 0 : 1)), Shape{}};
}

/// A backward operator follows a forward operator that has checked the same sizes.
void report_unchecked_gradient(Constraints& c) {
  c.report_unchecked("the gradient's shape is not checked against the forward output");
}

Outputs infer_pooling_backward(const Arguments& args, Constraints& c) {
  report_unchecked_gradient(c);
  return args.get_shape("self");
}

Outputs infer_convolution_backward(const Arguments& args, Constraints& c) {
  report_unchecked_gradient(c);
  require_argument_min_rank(c, "grad_output", args.get_shape("grad_output"), 2);
  return {args.get_shape("input"), args.get_shape("weight"), Shape{args.get_shape("grad_output")[1]}};
}

Outputs infer_embedding_backward(const Arguments& args, Constraints& c) {
  report_unchecked_gradient(c);
  require_argument_min_rank(c, "grad_output", args.get_shape("grad_output"), 1);
  return make_checked_shape(c, Elements{args.get_int("num_weights"), args.get_shape("grad_output").back()});
}

Outputs infer_normalization_backward(const Arguments& args, Constraints& c) {
  report_unchecked_gradient(c);
  const Shape parameters = make_checked_shape(c, args.get_ints(args.has("C") ? "C" : "normalized_shape"));
  return {args.get_shape("input"), parameters, parameters};
}

DType infer_normalization_backward_dtype(const Operands& in, std::size_t output) {
  const Arguments args(in);
  return args.get_tensor(output > 0 && args.has("weight") ? "weight" : "input").dtype;
}

constexpr std::array kTrainingRows{
    make_rule_row<infer_pointwise_loss, infer_promoted_float_dtype>("mse_loss smooth_l1_loss kl_div"),
    make_rule_row<infer_pointwise_loss>("huber_loss"),
    make_rule_row<infer_pointwise_loss, infer_magnitude_dtype>("l1_loss"),
    make_rule_row<infer_binary_cross_entropy>("binary_cross_entropy"),
    make_rule_row<infer_binary_cross_entropy, same_dtype_as_input<1>>("binary_cross_entropy_with_logits"),
    make_rule_row<infer_classification_loss, infer_common_dtype>("cross_entropy_loss"),
    make_rule_row<infer_classification_loss>("nll_loss nll_loss_nd nll_loss2d nll_loss_forward nll_loss2d_forward"),
    make_rule_row<infer_pooling_backward>(
        "_adaptive_avg_pool2d_backward avg_pool2d_backward max_pool2d_with_indices_backward"),
    make_rule_row<infer_convolution_backward>("convolution_backward"),
    make_rule_row<infer_embedding_backward>("embedding_dense_backward"),
    make_rule_row<infer_normalization_backward, infer_normalization_backward_dtype>(
        "native_layer_norm_backward native_group_norm_backward"),
};

}  // namespace

std::span<const BuiltinRule> get_training_rules() { return build_rule_table<kTrainingRows>(); }

}  // namespace symshape::aten
