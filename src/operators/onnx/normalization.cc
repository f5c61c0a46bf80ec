// Softmax and normalization operators.
#include <algorithm>

#include "base/format.h"
#include "operators/onnx/common.h"
#include "shapes/axes.h"
#include "shapes/broadcast.h"
#include "shapes/empty.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"

namespace symshape {
namespace {

Outputs infer_softmax(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  const std::int64_t axis = in.get_int("axis", in.version() < 13 ? 1 : -1);
  // Before opset 11 `axis` is not validated at load time, and the kernel skips the check for an empty tensor.
  require_unless_empty(c, in.version() < 11 ? x : Shape(), -std::ssize(x) <= axis && axis < std::ssize(x),
                       {"axis {} is out of range for rank {}", axis, x.rank()});
  return x;
}

Outputs infer_lp_normalization(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  resolve_axis_attribute(in, c, x.rank(), -1);
  return x;
}

/// ONNX Runtime ignores out-of-range `axes` if at least one is in range. The default is [0, 2, 3].
Outputs infer_mean_variance_normalization(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  const auto exists = [rank = std::ssize(x)](std::int64_t axis) { return -rank <= axis && axis < rank; };
  if (in.has("axes") ? std::ranges::none_of(in.get_ints("axes"), exists) : !exists(0))
    report_unsupported(c, "axes that are all out of range");
  else if (in.has("axes") ? !std::ranges::all_of(in.get_ints("axes"), exists) : !exists(3))
    c.report_nonportable_input(false, {"only ONNX Runtime ignores axes that are out of range for rank {}", x.rank()});
  return x;
}

Outputs infer_local_response_normalization(const Operands& in, Constraints& c) {
  if (in.get_shape(0).rank() != 4) report_unsupported(c, format_text("rank {} for input X", in.get_shape(0).rank()));
  if (in.get_int("size", 1) % 2 == 0) report_unsupported(c, format_text("the even size={}", in.get_int("size")));
  return in.get_shape(0);
}

/// The outputs after the first are statistics, with one entry for each channel.
Outputs infer_batch_normalization(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  require_min_rank(c, x, 1);
  if (in.get_bool("training_mode")) report_unnamed_outputs(in, c);
  const Shape channels = x.rank() == 1 ? Shape{1} : is_attribute_one(in, "spatial", 1) ? Shape{x[1]} : x.drop_front(1);
  for (std::size_t input = 1; input <= 4; ++input) require_shape(in, c, input, channels);
  Outputs outputs = x;
  while (outputs.size() < in.output_count()) outputs.emplace_back(channels);
  return outputs;
}

Outputs infer_instance_normalization(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  require_min_rank(c, x, 3);
  require_shape(in, c, 1, {x[1]});
  require_shape(in, c, 2, {x[1]});
  assume_nonempty_shape(c, x.drop_front(2));
  return x;
}

/// ONNX Runtime runs the operator's function body, in which the scale and the bias broadcast.
Outputs infer_group_normalization(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  require_min_rank(c, x, 2);
  const Expr groups = get_positive_attribute(in, "num_groups");
  assume_nonempty_shape(c, x);
  require_unless_empty(c, x, x[1] % groups == 0,
                       {"the channel count ({}) must be a multiple of num_groups ({})", x[1], groups});
  const Dim scaled = in.version() < 21 ? groups : x[1];
  for (const std::size_t input : {1, 2}) {
    const Shape* shape = get_optional_shape(in, c, input);
    if (shape == nullptr) continue;
    const Dim count = shape->count_elements();
    require_unless_empty(c, x, count == scaled || count == 1,
                         {"input {} has {} elements; expected {}", input, count, scaled});
    c.report_nonportable_input(
        count == scaled,
        {"the specification requires {} elements in input {}, and ONNX Runtime also accepts 1", scaled, input});
  }
  // The function body ends with a Reshape to the shape of X, in which a channel count of 0 copies another dim.
  return c.can_prove(x[1] != 0) ? x : x.replace_dim(1, select(x[1] == 0, c.create_unknown_dim(), x[1]));
}

/// Before opset 17 the kernel requires one dtype for X and Scale, and float32 statistics. Otherwise ONNX Runtime runs
/// the function body, which flattens Scale.
bool is_layer_normalization_expanded(const Operands& in) {
  if (in.version() >= 17 || in.operation().name != "LayerNormalization") return false;
  const bool has_statistics = in.has_output(1) || in.has_output(2);
  return in.get_dtype(0) != in.get_dtype(1) || (has_statistics && !is_attribute_one(in, "stash_type", 1));
}

void require_layer_normalization_inputs(const Operands& in, Constraints& c, std::size_t axis) {
  const Shape& x = in.get_shape(0);
  c.require(!x.drop_front(axis).is_empty(), {"the dims of X from axis {} must not be empty; got {} elements", axis,
                                             x.drop_front(axis).count_elements()});
  if (const Shape* scale = get_optional_shape(in, c, 1)) require_broadcasts_to(c, *scale, x);
  if (const Shape* bias = get_optional_shape(in, c, 2)) {
    if (c.branch(get_empty_condition(c, *bias))) {
      c.report_unchecked("ONNX Runtime may treat an empty B as omitted");
    } else {
      require_broadcasts_to(c, *bias, x);
    }
  }
}

/// The outputs after the first are statistics, with 1 in place of each normalized axis.
Outputs infer_layer_normalization(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  const std::size_t axis = resolve_axis_attribute(in, c, x.rank(), -1);
  if (is_layer_normalization_expanded(in)) {
    c.report_unchecked(
        "for these dtypes ONNX Runtime runs the function body, which accepts other shapes for Scale and B");
  } else {
    require_layer_normalization_inputs(in, c, axis);
  }
  Outputs outputs = x;
  while (outputs.size() < in.output_count()) {
    outputs.emplace_back(join_shapes({x.take_front(axis), Shape(x.rank() - axis, Dim(1))}));
  }
  return outputs;
}

DType infer_layer_normalization_dtype(const Operands& in, std::size_t output) {
  if (output > 0) return get_dtype_by_number(in.get_int("stash_type", 1));
  return in.get_dtype(in.get_dtype(1) == DType::Unknown && in.operation().name == "LayerNormalization" ? 0 : 1);
}

constexpr BuiltinRule kNormalizationRules[] = {
    {"BatchNormalization", infer_batch_normalization, per_output_dtype<same_dtype_as_input<0>, same_dtype_as_input<3>>},
    {"GroupNormalization", infer_group_normalization},
    {"Hardmax", infer_softmax},
    {"InstanceNormalization", infer_instance_normalization},
    {"LRN", infer_local_response_normalization},
    {"LayerNormalization", infer_layer_normalization, infer_layer_normalization_dtype},
    {"LogSoftmax", infer_softmax},
    {"LpNormalization", infer_lp_normalization},
    {"MeanVarianceNormalization", infer_mean_variance_normalization},
    {"RMSNormalization", infer_layer_normalization, infer_layer_normalization_dtype},
    // ONNX Runtime's optimizer writes this one into the default domain.
    {"SimplifiedLayerNormalization", infer_layer_normalization, infer_layer_normalization_dtype},
    {"Softmax", infer_softmax},
};

}  // namespace

std::span<const BuiltinRule> get_onnx_normalization_rules() { return kNormalizationRules; }

}  // namespace symshape
