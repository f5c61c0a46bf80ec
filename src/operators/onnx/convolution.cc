#include <algorithm>
#include <optional>

#include "base/format.h"
#include "operators/onnx/common.h"
#include "operators/onnx/kernels.h"
#include "operators/onnx/windows.h"
#include "shapes/axes.h"
#include "shapes/layout.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"

namespace symshape {
namespace {

/// The shapes of X and W. If one is unranked, it gets the rank of the other.
std::pair<Shape, Shape> get_input_and_weight_shapes(const Operands& in, Constraints& c) {
  const std::size_t rank = in.get_shape(in.is_ranked(0) ? 0 : 1).rank();
  return {require_rank(c, in[0], rank), require_rank(c, in[1], rank)};
}

/// The spatial dims of the weights, which `kernel_shape` may repeat.
Shape get_kernel_shape(const Operands& in, Constraints& c, const Shape& weights) {
  Shape kernel = weights.drop_front(2);
  if (in.get_ints("kernel_shape").empty()) return kernel;
  const Elements declared = get_spatial_attribute(in, c, "kernel_shape", kernel.rank(), 1);
  for (std::size_t axis = 0; axis < kernel.rank(); ++axis) {
    kernel[axis] = c.unify_dims(kernel[axis], declared[axis], "W has a spatial size of {}, but kernel_shape has {}");
  }
  return kernel;
}

/// The kernel requires that convolving the output with the same window gives `size` again.
void require_invertible(Constraints& c, Dim size, const Window& window, Expr output_padding,
                        std::optional<Dim> output_size) {
  c.require(window.kernel >= 1, {"the kernel size must be positive; got {}", window.kernel});
  c.require(output_padding >= 0 && output_padding < window.stride,
            {"output_padding ({}) must be non-negative and less than the stride ({})", output_padding, window.stride});
  if (output_size) {
    c.require(size >= 1 && *output_size < size * window.stride + window.extent(),
              {"output_shape has size {}, which is too large for an input size of {}", *output_size, size});
  } else {
    c.require(size >= 1 || output_padding == 0,
              {"output_padding ({}) must be 0 for an input size of 0", output_padding});
  }
}

/// ONNX Runtime crops to `size * stride` and never extends to it. ONNX's inference adds `output_padding` after
/// cropping.
Dim crop_to_same(Constraints& c, Dim size, const Window& window, Expr output_padding) {
  const Dim specified = size * window.stride;
  const Dim cropped = min(compute_transposed_output_size(size, window) + output_padding, specified);
  const Dim inferred = min(compute_transposed_output_size(size, window), specified) + output_padding;
  return c.report_nonportable_size(
      cropped, cropped == specified && cropped == inferred,
      {"with auto_pad=SAME, the size is {} in ONNX Runtime, {} in the specification and {} in ONNX's inference",
       cropped, specified, inferred});
}

Outputs infer_conv(const Operands& in, Constraints& c) {
  const auto [x, weights] = get_input_and_weight_shapes(in, c);
  Shape result = compute_onnx_conv_shape(in, c, x, weights);
  require_shape(in, c, 2, {result[1]});
  return result;
}

Outputs infer_conv_transpose(const Operands& in, Constraints& c) {
  const auto [x, weights] = get_input_and_weight_shapes(in, c);
  Shape result = compute_onnx_conv_transpose_shape(in, c, x, weights);
  require_shape(in, c, 2, {result[1]});
  return result;
}

Outputs infer_deform_conv(const Operands& in, Constraints& c) {
  const auto [x, weights] = get_input_and_weight_shapes(in, c);
  Shape result = compute_conv_channels(c, x, weights, in.get_int("group", 1));
  const Expr offset_groups = get_positive_attribute(in, "offset_group", 1);
  c.require(x[1] % offset_groups == 0,
            {"the channel count ({}) must be a multiple of offset_group ({})", x[1], offset_groups});
  c.require(!weights.is_empty(), {"W must not be empty; got {} elements", weights.count_elements()});
  if (x.rank() != 4) report_unsupported(c, format_text("rank {} for input X", x.rank()));

  const Shape kernel = get_kernel_shape(in, c, weights);
  const Windows windows = read_windows(in, c, kernel);
  for (std::size_t axis = 0; axis < kernel.rank(); ++axis) {
    result.push_back(compute_truncated_output_size(c, x[axis + 2], windows[axis]));
  }
  const Dim taps = offset_groups * kernel.count_elements();
  require_shape(in, c, 2, result.replace_dim(1, taps * kernel.rank()));
  require_shape(in, c, 3, {result[1]});
  require_shape(in, c, 4, result.replace_dim(1, taps));
  assume_nonempty_shape(c, x.drop_front(2));
  return result;
}

Outputs infer_col2im(const Operands& in, Constraints& c) {
  const Shape columns = require_rank(c, in[0], 3);
  require_vector(in, c, 1);
  require_vector(in, c, 2);
  const Shape image = make_checked_shape(c, in.get_int_list(1));
  const Shape block = make_checked_shape(c, in.get_int_list(2));
  c.unify_dims(image.rank(), block.rank(), "image_shape has {} elements, but block_shape has {}");
  require_min_rank(c, image, 1);
  for (std::size_t axis = 0; axis < image.rank(); ++axis) {
    c.require(image[axis] >= 1 && block[axis] >= 1,
              {"image_shape ({}) and block_shape ({}) must be positive", image[axis], block[axis]});
  }
  c.require(columns[1] >= 1 && columns[1] % block.count_elements() == 0,
            {"axis 1 of the input ({}) must be a positive multiple of the block size ({})", columns[1],
             block.count_elements()});
  c.unify_dims(columns[2], compute_window_output_size(c, image, read_windows(in, c, block)).count_elements(),
               "axis 2 of the input ({}) must equal the block count ({})");
  return join_shapes({{columns[0], floor_div(columns[1], block.count_elements())}, image});
}

constexpr BuiltinRule kConvolutionRules[] = {
    {"Col2Im", infer_col2im},
    {"Conv", infer_conv},
    {"ConvTranspose", infer_conv_transpose},
    {"DeformConv", infer_deform_conv},
};

}  // namespace

Shape compute_onnx_conv_shape(const Operands& in, Constraints& c, const Shape& x, const Shape& weights) {
  Shape result = compute_conv_channels(c, x, weights, in.get_int("group", 1));
  const Shape kernel = get_kernel_shape(in, c, weights);
  if (kernel.empty()) c.report_unchecked("ONNX Runtime does not load the model if it infers that input X has rank 2");
  // ONNX Runtime may not terminate for an empty kernel.
  assume_nonempty_shape(c, kernel);
  const Windows windows = read_windows(in, c, kernel);
  if (!has_same_padding(in)) return join_shapes({result, compute_window_output_size(c, x.drop_front(2), windows)});
  for (std::size_t axis = 0; axis < windows.size(); ++axis) {
    if (!windows[axis].dilation.is(1)) report_unsupported(c, "dilation with SAME padding");
    const Dim size = x[axis + 2];
    const Expr stride = windows[axis].stride;
    const Cond is_empty_kernel = kernel[axis] == 0;
    c.require(size >= 1 || is_empty_kernel, {"axis {} of X must not be empty; got size {}", axis + 2, size});
    result.push_back(select(is_empty_kernel, floor_div(size, stride) + 1, ceil_div(size, stride)));
  }
  return result;
}

Shape compute_onnx_conv_transpose_shape(const Operands& in, Constraints& c, const Shape& x, const Shape& weights,
                                        const Elements* pads) {
  Shape result = compute_transposed_conv_channels(c, x, weights, in.get_int("group", 1));
  const Shape kernel = get_kernel_shape(in, c, weights);
  require_min_rank(c, x, 3);
  if (pads != nullptr) make_checked_shape(c, *pads);
  const Windows windows = read_windows(in, c, kernel, pads);
  const Elements output_padding = get_spatial_attribute(in, c, "output_padding", kernel.rank(), 0);
  std::span<const std::int64_t> output_shape = in.get_ints("output_shape");
  if (output_shape.size() == x.rank() || std::ranges::contains(output_shape, -1))
    c.report_nonportable_input(false, "only ONNX Runtime accepts -1, or batch and channel dims, in output_shape");
  if (output_shape.size() == x.rank()) output_shape = output_shape.subspan(2);
  c.require(output_shape.empty() || output_shape.size() == kernel.rank(),
            {"output_shape has {} elements for {} spatial axes", output_shape.size(), kernel.rank()});

  for (std::size_t axis = 0; axis < kernel.rank(); ++axis) {
    const Dim size = x[axis + 2];
    const Window& window = windows[axis];
    const bool is_explicit = !output_shape.empty() && output_shape[axis] != -1;
    Dim output = is_explicit ? output_shape[axis] : compute_transposed_output_size(size, window) + output_padding[axis];
    c.require(output >= 1 && (Cond(!has_same_padding(in)) || size >= 1),
              {"a size of {} would become {}", size, is_explicit || !has_same_padding(in) ? output : 0});
    require_invertible(c, size, window, output_padding[axis], is_explicit ? std::optional(output) : std::nullopt);
    if (is_explicit && size.is_constant()) {
      c.report_nonportable_shape(
          output >= size, {"ONNX's inference drops an output_shape size ({}) below the input size ({})", output, size});
    }
    if (!is_explicit && has_same_padding(in)) output = crop_to_same(c, size, window, output_padding[axis]);
    result.push_back(output);
  }
  // The kernel may crash for an empty spatial dim.
  assume_nonempty_shape(c, x.drop_front(2));
  return result;
}

std::span<const BuiltinRule> get_onnx_convolution_rules() { return kConvolutionRules; }

}  // namespace symshape
