// Convolution and pooling.
#include "operators/aten/conventions.h"
#include "operators/aten/table.h"
#include "shapes/empty.h"
#include "shapes/layout.h"
#include "shapes/window.h"

namespace symshape::aten {
namespace {

/// `strides` is the default for an absent or empty `stride` argument.
Windows read_windows(const Arguments& args, Constraints& c, std::span<const Expr> kernel,
                     std::span<const Expr> strides) {
  const std::size_t rank = kernel.size();
  const bool named_padding = args.get_kind("padding") == Attribute::Kind::Text;
  const Elements stride = read_per_axis_values(args, c, "stride", rank, 1);
  const Elements dilation = read_per_axis_values(args, c, "dilation", rank, 1);
  const Elements padding = named_padding ? Elements(rank, 0) : read_per_axis_values(args, c, "padding", rank, 0);
  const bool has_stride = strides.empty() || !args.get_ints("stride").empty();
  Windows windows;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    Window window{kernel[axis], has_stride ? stride[axis] : strides[axis], dilation[axis], 2 * padding[axis],
                  padding[axis]};
    c.require(window.kernel >= 1 && window.stride >= 1 && window.dilation >= 1,
              {"kernel_size ({}), stride ({}) and dilation ({}) must be >= 1", window.kernel, window.stride,
               window.dilation});
    c.require(window.padding >= 0, {"padding must be >= 0; got {}", padding[axis]});
    if (named_padding && args.get_string("padding") == "same") {
      c.require(window.stride == 1, {"stride must be 1 with padding=\"same\"; got {}", window.stride});
      window.padding = window.extent() - 1;
    }
    windows.push_back(window);
  }
  return windows;
}

/// Reads `self` as [batch, channels, spatial...], with an optional batch dim. Only the batch may be empty.
const Shape& read_image_shape(const Arguments& args, Constraints& c, std::size_t spatial) {
  const Shape& x = args.get_shape("self");
  if (x.rank() != spatial + 1 && x.rank() != spatial + 2)
    c.fail({"self must have rank {} or {}; got rank {}", spatial + 1, spatial + 2, x.rank()});
  require_nonempty(c, "self", x.drop_front(x.rank() - spatial - 1));
  return x;
}

Elements read_output_padding(const Arguments& args, Constraints& c, const Windows& windows, bool transposed) {
  Elements amounts = read_per_axis_values(args, c, "output_padding", windows.size(), 0);
  for (std::size_t axis = 0; axis < windows.size(); ++axis) {
    c.require(amounts[axis] >= 0, {"output_padding must be >= 0; got {}", amounts[axis]});
    const Cond is_small = amounts[axis] < max(windows[axis].stride, windows[axis].dilation);
    if (transposed)
      report_unchecked_unless(c, is_small, "some kernels require output_padding to be less than stride or dilation");
  }
  return amounts;
}

/// Whether a transposed convolution may have an empty output depends on the kernel that PyTorch selects.
void assume_nonempty_output(Constraints& c, const Shape& x, const Windows& windows, const Elements& extra) {
  c.require(x.rank() == windows.size() + 2,
            {"the batched input must have the rank of weight ({}); got rank {}", windows.size() + 2, x.rank()});
  for (std::size_t axis = 0; axis < windows.size(); ++axis) {
    const Dim size = compute_transposed_output_size(x[axis + 2], windows[axis]) + extra[axis];
    c.require(size >= 0,
              {"input has size {}, for which padding makes the output size negative ({})", x[axis + 2], size});
    if (!c.assume(size >= 1, "only some kernels support an empty output"))
      branch_or_throw(c, size >= 1, "the output may be empty");
  }
}

Outputs infer_convolution(const Arguments& args, Constraints& c) {
  const Shape& input = args.get_shape("input");
  const Shape& weight = read_shape_of_min_rank(args, c, "weight", 3);
  assume_nonempty_or_throw(c, weight);
  const bool is_general = get_operator_name(args).contains("convolution");
  if (!is_general)
    branch_or_throw(c, weight.rank() == get_spatial_rank(args) + 2,
                    "the rank of weight does not match the operator's spatial rank");
  const bool batched = is_general || input.rank() == weight.rank();  // only `conv2d` and the like accept no batch dim
  const Shape x = batched ? input : join_shapes({{1}, input});
  const Expr groups = args.get_int("groups", 1);
  c.require(groups >= 1, {"groups must be >= 1; got {}", groups});
  const Windows windows = read_windows(args, c, weight.drop_front(2), {});
  const bool transposed = args.get_bool("transposed", get_operator_name(args).starts_with("conv_transpose"));
  for (const Dim size : x.drop_front(2))
    require_unless_empty(c, x.take_front(1), size >= 1,
                         {"the spatial dims of input must have size >= 1; got {}", size});
  const Elements extra = read_output_padding(args, c, windows, transposed);
  if (transposed) assume_nonempty_output(c, x, windows, extra);
  const Shape y = transposed ? compute_transposed_conv_shape(c, x, weight, windows, extra, groups)
                             : compute_conv_shape(c, x, weight, windows, groups);
  require_shape(args, c, "bias", {y[1]});
  return batched ? y : y.drop_front(1);
}

Outputs infer_pooling(const Arguments& args, Constraints& c) {
  const std::size_t spatial = get_spatial_rank(args);
  const Elements kernel = read_per_axis_values(args, c, "kernel_size", spatial, 0);
  const Shape& x = read_image_shape(args, c, spatial);
  if (get_operator_name(args) == "avg_pool3d") {  // the only pooling that ignores padding in this check
    for (std::size_t axis = 0; axis < spatial; ++axis) {
      const Dim size = x[x.rank() - spatial + axis];
      c.require(size >= kernel[axis],
                {"kernel_size ({}) must not exceed the spatial size of self ({})", kernel[axis], size});
    }
  }
  return Outputs(2, compute_pool_shape(c, x, read_windows(args, c, kernel, kernel), args.get_bool("ceil_mode")));
}

Outputs infer_adaptive_pooling(const Arguments& args, Constraints& c) {
  const std::size_t spatial = get_spatial_rank(args);
  const Shape& x = read_shape_of_min_rank(args, c, "self", spatial + 1);
  assume_nonempty_or_throw(c, x.drop_front(x.rank() - spatial - 1));
  const Shape sizes = make_checked_shape(c, read_per_axis_values(args, c, "output_size", spatial, 0));
  return Outputs(2, join_shapes({x.take_front(x.rank() - spatial), sizes}));
}

Outputs infer_max_unpool(const Arguments& args, Constraints& c) {
  const std::size_t spatial = get_spatial_rank(args);
  const Shape& x = read_image_shape(args, c, spatial);
  require_shape(args, c, "indices", x);
  c.report_unchecked("indices depends on tensor data");
  return join_shapes({x.take_front(x.rank() - spatial),
                      make_checked_shape(c, read_per_axis_values(args, c, "output_size", spatial, 0))});
}

Outputs infer_im2col(const Arguments& args, Constraints& c) {
  const Shape& x = read_image_shape(args, c, 2);
  const Elements kernel = read_per_axis_values(args, c, "kernel_size", 2, 0);
  const std::size_t channel = x.rank() - 3;
  const Shape window_counts =
      compute_window_output_size(c, x.drop_front(channel + 1), read_windows(args, c, kernel, {}));
  return join_shapes({x.take_front(channel), {x[channel] * kernel[0] * kernel[1], window_counts.count_elements()}});
}

Outputs infer_col2im(const Arguments& args, Constraints& c) {
  const Shape& x = read_image_shape(args, c, 1);
  const Elements kernel = read_per_axis_values(args, c, "kernel_size", 2, 0);
  const Shape image = make_checked_shape(c, read_per_axis_values(args, c, "output_size", 2, 0));
  c.unify_dims(x.back(), compute_window_output_size(c, image, read_windows(args, c, kernel, {})).count_elements(),
               "the last dim of self ({}) must equal the number of sliding blocks ({})");
  const std::size_t channel = x.rank() - 2;
  const Dim area = kernel[0] * kernel[1];
  c.require(x[channel] % area == 0,
            {"the channel dim of self ({}) must be a multiple of the product of kernel_size ({})", x[channel], area});
  return join_shapes({x.take_front(channel), {floor_div(x[channel], area)}, image});
}

constexpr DTypeRule kWithIndices = per_output_dtype<same_dtype_as_input<0>, fixed_dtype<DType::Int64>>;

constexpr std::array kWindowsRows{
    make_rule_row<infer_convolution>("convolution _convolution _convolution_mode conv1d conv2d conv3d conv_transpose1d "
                                     "conv_transpose2d conv_transpose3d"),
    make_rule_row<infer_pooling, kWithIndices>(
        "avg_pool1d avg_pool2d avg_pool3d max_pool1d max_pool2d max_pool3d "
        "max_pool1d_with_indices max_pool2d_with_indices max_pool3d_with_indices"),
    make_rule_row<infer_adaptive_pooling, kWithIndices>(
        "adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d _adaptive_avg_pool3d "
        "adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d"),
    make_rule_row<infer_max_unpool>("max_unpool2d max_unpool3d"),
    make_rule_row<infer_im2col>("im2col"),
    make_rule_row<infer_col2im>("col2im"),
};

}  // namespace

std::span<const BuiltinRule> get_window_rules() { return build_rule_table<kWindowsRows>(); }

}  // namespace symshape::aten
