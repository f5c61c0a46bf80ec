// Operators that select elements by their values.
#include "shapes/selection.h"

#include "operators/onnx/common.h"
#include "shapes/axes.h"
#include "shapes/indexing.h"
#include "shapes/layout.h"
#include "shapes/operand_checks.h"
#include "shapes/reduce.h"
#include "shapes/registry.h"
#include "shapes/reshape.h"

namespace symshape {
namespace {

Type flatten_tensor(const Type& tensor, Constraints& c) {
  return tensor.shape ? reshape_unchecked(tensor, {tensor.shape->count_elements()})
                      : Type(tensor.dtype, c.create_unknown_shape(1));
}

/// ONNX Runtime treats a scalar as a vector of one element.
Outputs infer_nonzero(const Operands& in, Constraints& c) {
  if (!in.is_ranked(0)) return c.create_unknown_shape(2);
  c.report_nonportable_shape(!in.get_shape(0).empty(),
                             "for a scalar, ONNX Runtime returns 1 row and the specification 0");
  return transpose(c, compute_nonzero_coordinates(c, in.get_shape(0).empty() ? flatten_tensor(in[0], c) : in[0]),
                   {1, 0});
}

/// ONNX Runtime ignores the part of a mask that is longer than the axis.
Outputs infer_compress(const Operands& in, Constraints& c) {
  const Type data = in.has("axis") ? in[0] : flatten_tensor(in[0], c);
  const Shape& shape = Operands::get_ranked_shape(data);
  const std::size_t axis = resolve_axis_attribute(in, c, shape.rank(), 0);
  const Type mask = flatten_tensor(in[1], c);
  const Dim length = mask.shape->front();
  if (!c.can_prove(length <= shape[axis])) {
    c.report_nonportable_input(
        length <= shape[axis],
        {"only ONNX Runtime accepts a condition length ({}) above the axis size ({})", length, shape[axis]});
    return propagate_value_range(data,
                                 shape.replace_dim(axis, c.create_data_dependent_dim(0, min(length, shape[axis]))));
  }
  return gather(data, flatten_tensor(compute_nonzero_coordinates(c, mask), c), axis);
}

Outputs infer_unique(const Operands& in, Constraints& c) {
  const Type data = in.has("axis") ? in[0] : flatten_tensor(in[0], c);
  const Shape& shape = Operands::get_ranked_shape(data);
  const std::size_t axis = resolve_axis_attribute(in, c, shape.rank(), 0);
  const Dim total_count = shape[axis];
  assume_nonempty_shape(c, shape.remove_axis(axis));
  const Dim distinct = count_distinct(c, total_count);
  Type counts(DType::Int64, Shape{distinct});
  counts.ranges = {{1, total_count}};
  return {propagate_value_range(data, shape.replace_dim(axis, distinct)), make_index_tensor(total_count, {distinct}),
          make_index_tensor(distinct, {total_count}), counts};
}

Outputs infer_top_k(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  const std::size_t axis = resolve_axis_attribute(in, c, x.rank(), -1);
  require_shape(in, c, 1, {1});
  Dim k = 0;
  if (!in.has(1)) {
    k = in.get_int("k");
  } else if (const std::optional<Elements> given = require_integer_elements(in, c, 1, 1)) {
    k = given->front();
  } else {
    k = c.create_data_dependent_dim(0, x[axis]);
  }
  c.require(k >= 0 && k <= x[axis], {"K ({}) must be between 0 and the axis size ({})", k, x[axis]});
  if (!in.has(1) || in[1].elements)
    c.report_nonportable_input(k >= 1,
                               {"the specification requires K ({}) to be positive, and ONNX Runtime accepts 0", k});
  const Shape shape = x.replace_dim(axis, k);
  return {propagate_value_range(in[0], shape), make_index_tensor(x[axis], shape)};
}

/// At most this many of `boxes` are kept for each class.
Dim get_max_boxes_per_class(const Operands& in, Constraints& c, Dim boxes) {
  if (!in.has(2)) return 0;
  if (in.is_ranked(2)) assume_precondition(c, !in.get_shape(2).is_empty(), "max_output_boxes_per_class is not empty");
  return in[2].elements && !in[2].elements->empty() ? clamp(in.get_int_list(2).front(), 0, boxes) : boxes;
}

Outputs infer_non_max_suppression(const Operands& in, Constraints& c) {
  const Shape boxes = require_rank(c, in[0], 3);
  const Shape scores = require_rank(c, in[1], 3);
  const Dim batch = c.unify_dims(boxes[0], scores[0], "boxes has batch size {}, but scores has {}");
  const Dim count = c.unify_dims(boxes[1], scores[2], "there are {} boxes but {} scores");
  c.unify_dims(boxes[2], 4, "the last dim of boxes is {}; expected {}");
  for (const std::size_t threshold : {3, 4}) {
    if (const Shape* shape = get_optional_shape(in, c, threshold))
      assume_precondition(c, !shape->is_empty(),
                          threshold == 3 ? "iou_threshold is not empty" : "score_threshold is not empty");
  }
  const Dim max_count = c.simplify(batch * scores[1] * get_max_boxes_per_class(in, c, count));
  Type selected(DType::Int64, Shape{max_count.is(0) ? max_count : c.create_data_dependent_dim(0, max_count), 3});
  selected.ranges = {{0, batch - 1}, {0, scores[1] - 1}, {0, count - 1}};
  return selected;
}

/// A TensorRT plugin. Returns the detection counts, boxes, scores and classes, padded to `max_output_boxes`.
Outputs infer_efficient_nms(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  require_min_rank(c, in.get_shape(0), 1);
  const Dim batch = in.get_shape(0)[0];
  const Dim box_count = get_positive_attribute(in, "max_output_boxes");
  return {Shape{batch, 1}, Shape{batch, box_count, 4}, Shape{batch, box_count}, Shape{batch, box_count}};
}

constexpr DTypeRule kIndices = fixed_dtype<DType::Int64>;

constexpr BuiltinRule kSelectionRules[] = {
    {"Compress", infer_compress},
    {"EfficientNMS_TRT", infer_efficient_nms,
     per_output_dtype<fixed_dtype<DType::Int32>, same_dtype_as_input<0>, same_dtype_as_input<0>,
                      fixed_dtype<DType::Int32>>},
    {"NonMaxSuppression", infer_non_max_suppression, kIndices},
    {"NonZero", infer_nonzero, kIndices},
    {"TopK", infer_top_k, per_output_dtype<same_dtype_as_input<0>, kIndices>},
    {"Unique", infer_unique, per_output_dtype<same_dtype_as_input<0>, kIndices>},
};

}  // namespace

std::span<const BuiltinRule> get_onnx_selection_rules() { return kSelectionRules; }

}  // namespace symshape
