// torchvision's detection operators.
#include <array>
#include <string>

#include "operators/aten/conventions.h"
#include "operators/aten/table.h"
#include "shapes/layout.h"
#include "shapes/reduce.h"

namespace symshape::aten {
namespace {

Outputs infer_nms(const Arguments& args, Constraints& c) {
  const Shape boxes = read_shape_of_rank(args, c, "dets", 2);
  c.require(boxes[1] == 4, {"dets must have size 4 in dim 1; got {}", boxes[1]});
  require_shape(args, c, "scores", {boxes[0]});
  return make_index_tensor(boxes[0], {c.create_data_dependent_dim(min(boxes[0], Expr(1)), boxes[0])});
}

/// A position-sensitive operator reads each output cell from its own group of channels.
template <bool IsPositionSensitive>
Outputs infer_roi_pooling(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("input");
  const Shape& rois = args.get_shape("rois");
  branch_or_throw(c, x.rank() == 4 && rois.rank() == 2, "input does not have rank 4, or rois does not have rank 2");
  branch_or_throw(c, rois[1] == 5, "rois may not have size 5 in dim 1");
  c.report_unchecked("whether the batch indices in rois are in bounds depends on their values");
  const Shape cells = make_checked_shape(c, Elements{args.get_int("pooled_height"), args.get_int("pooled_width")});
  Dim channels = x[1];
  if (IsPositionSensitive) {
    const Dim cell_count = cells.count_elements();
    c.require(cell_count >= 1, {"pooled_height*pooled_width must be >= 1; got {}", cell_count});
    c.require(channels % cell_count == 0,
              {"pooled_height*pooled_width ({}) must divide the channel count ({})", cell_count, channels});
    channels = floor_div(channels, cell_count);
  }
  return Outputs(2, join_shapes({{rois[0], channels}, cells}));
}

Dim compute_deformable_size(const Arguments& args, Constraints& c, Dim size, Dim kernel, std::string_view suffix) {
  const auto read_parameter = [&](const char* name, std::int64_t min_value) {
    const std::string argument = name + std::string(suffix);
    const Expr value = args.get_int(argument);
    require_argument(c, argument, value >= min_value, {"must be >= {}; got {}", min_value, value});
    return value;
  };
  const Expr stride = read_parameter("stride", 1);
  const Expr extent = read_parameter("dilation", 1) * (kernel - 1) + 1;
  const Expr slack = size + 2 * read_parameter("pad", 0) - extent;
  // The kernel's division rounds toward 0, so it accepts a window that overhangs by less than one stride.
  c.require(slack > -stride, {"the padded input ({}) is smaller than the dilated kernel ({})", slack + extent, extent});
  return floor_div(max(slack, Expr(0)), stride) + 1;
}

Outputs infer_deformable_convolution(const Arguments& args, Constraints& c) {
  const Shape x = read_shape_of_rank(args, c, "input", 4);
  const Shape weight = read_shape_of_rank(args, c, "weight", 4);
  assume_nonempty_or_throw(c, join_shapes({x, weight}));
  const Expr groups = args.get_int("groups");
  const Expr offset_groups = args.get_int("offset_groups");
  branch_or_throw(c, groups >= 1 && offset_groups >= 1, "groups or offset_groups may be below 1");
  c.unify_dims(x[1], weight[1] * groups, "input has {} channels, but weight and groups expect {}");
  c.require(weight[0] % groups == 0, {"groups ({}) must divide the {} filters", groups, weight[0]});
  c.require(x[1] % offset_groups == 0, {"offset_groups ({}) must divide the channel count ({})", offset_groups, x[1]});
  const Shape result{x[0], weight[0], compute_deformable_size(args, c, x[2], weight[2], "_h"),
                     compute_deformable_size(args, c, x[3], weight[3], "_w")};
  const Dim tap_count = offset_groups * weight[2] * weight[3];
  require_shape(args, c, "offset", result.replace_dim(1, 2 * tap_count));
  if (args.get_bool("use_mask")) require_shape(args, c, "mask", result.replace_dim(1, tap_count));
  const Dim bias_count = args.get_shape("bias").count_elements();
  c.require(bias_count == weight[0], {"bias has {} elements, but there are {} filters", bias_count, weight[0]});
  return result;
}

constexpr DTypeRule kPooledDType = per_output_dtype<same_dtype_as_input<0>, fixed_dtype<DType::Int32>>;

constexpr std::array kTorchvisionRows{
    make_rule_row<infer_nms, kInt>("nms"),
    make_rule_row<infer_roi_pooling<false>, kPooledDType>("roi_align roi_pool"),
    make_rule_row<infer_roi_pooling<true>, kPooledDType>("ps_roi_align ps_roi_pool"),
    make_rule_row<infer_deformable_convolution>("deform_conv2d"),
};

}  // namespace

std::span<const BuiltinRule> get_torchvision_rules() { return build_rule_table<kTorchvisionRows>(); }

}  // namespace symshape::aten
