// Convolutions and pools: fused, quantized, with channels last, or with channels in blocks (com.microsoft.nchwc).
#include <algorithm>
#include <optional>

#include "base/format.h"
#include "expr/real.h"
#include "operators/microsoft/common.h"
#include "operators/onnx/kernels.h"
#include "operators/onnx/quantization.h"
#include "shapes/axes.h"
#include "shapes/empty.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"

namespace symshape {
namespace {

Outputs infer_fused_conv(const Operands& in, Constraints& c) {
  const Shape y = compute_onnx_conv_shape(in, c, in.get_shape(0), in.get_shape(1));
  require_shape(in, c, 2, {y[1]});
  if (const Shape* addend = get_optional_shape(in, c, 3)) {
    require_unless_empty(c, y, make_shape_equality(*addend, y),
                         {"Z has {} elements in a shape that differs from that of the output, which has {}",
                          addend->count_elements(), y.count_elements()});
  }
  return y;
}

template <bool HasChannelsLastWeights>
Outputs infer_nhwc_conv(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const Shape x = move_channels_first(c, in.get_shape(0));
  return move_channels_last(
      compute_onnx_conv_shape(in, c, x, move_channels_first(c, in.get_shape(1), HasChannelsLastWeights)));
}

Outputs infer_qlinear_conv(const Operands& in, Constraints& c) {
  const bool is_channels_last = in.get_bool("channels_last");
  return move_channels_last(
      compute_quantized_conv_shape(in, c, move_channels_first(c, in.get_shape(0), is_channels_last)), is_channels_last);
}

Outputs infer_conv_transpose_with_pads(const Operands& in, Constraints& c) {
  const Elements pads = in.get_int_list(2);
  const Shape y = compute_onnx_conv_transpose_shape(in, c, in.get_shape(0), in.get_shape(1), &pads);
  require_shape(in, c, 3, {y[1]});
  return y;
}

Outputs infer_nhwc_max_pool(const Operands& in, Constraints& c) {
  return move_channels_last(compute_onnx_pool_shape(in, c, move_channels_first(c, in.get_shape(0))));
}

Outputs infer_max_pool_with_mask(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  const Shape y = compute_onnx_pool_shape(in, c, x);
  const Shape mask = require_rank(c, in[1], x.rank());
  require_shape(in, c, 1, join_shapes({mask.take_front(2), x.drop_front(2)}));
  require_unless_empty(c, x.take_front(2), !mask.take_front(2).is_empty(),
                       {"M has batch size {} and {} channels, but both must be positive", mask[0], mask[1]});
  return y;
}

/// The input of a quantized pool, with its channels first.
Shape read_quantized_pool_input(const Operands& in, Constraints& c) {
  require_scalar_like(in, c, {1, 2, 3, 4});
  const Shape x = move_channels_first(c, in.get_shape(0), in.get_bool("channels_last"));
  assume_nonempty_shape(c, x);
  return x;
}

std::optional<double> get_constant_scale(const Type& scale) {
  if (!scale.elements || scale.elements->size() != 1) return std::nullopt;
  return Real::from_stored(scale.elements->front()).constant();
}

/// If `is_global` holds, the kernel sums all `area` pixels in 32 bits. It then multiplies by
/// `x_scale / (y_scale * area)`, and fails unless that is at least 2^-32 and below 256.
void assume_global_pool_range(const Operands& in, Constraints& c, Dim area, Cond is_global = true) {
  if (c.can_prove(!is_global)) return;
  constexpr std::int64_t kAreaLimit = 1 << 24;
  assume_precondition(c, implies(is_global, area < kAreaLimit), "the image has fewer than 2^24 pixels");
  const Interval area_bounds = intersect(c.get_bounds(area), {1, kAreaLimit});
  const std::optional<double> input_scale = get_constant_scale(in[1]);
  const std::optional<double> output_scale = get_constant_scale(in[3]);
  const double ratio = input_scale && output_scale && *output_scale > 0 ? *input_scale / *output_scale : 0;
  // The margins allow for float32 rounding.
  const bool is_safe =
      ratio < 255 * static_cast<double>(area_bounds.low) && ratio > 0x1p-31 * static_cast<double>(area_bounds.high);
  if (!is_safe) c.report_unchecked("x_scale / (y_scale * pixel count) must be at least 2^-32 and less than 256");
}

Outputs infer_qlinear_pool(const Operands& in, Constraints& c) {
  const Shape x = read_quantized_pool_input(in, c);
  const Shape y = compute_onnx_pool_shape(in, c, x);
  const std::span<const std::int64_t> sizes = in.get_ints("kernel_shape");
  const Shape kernel(sizes.begin(), sizes.end());
  const bool is_padded = std::ranges::any_of(in.get_ints("pads"), [](std::int64_t pad) { return pad != 0; });
  if (!is_padded)
    assume_global_pool_range(in, c, kernel.count_elements(), make_shape_equality(x.drop_front(2), kernel));
  const bool is_channels_last = in.get_bool("channels_last");
  if (is_channels_last)
    require_unless_empty(c, x, !y.is_empty(),
                         {"kernel_shape exceeds the image, so the output has {} elements", y.count_elements()});
  return move_channels_last(y, is_channels_last);
}

Outputs infer_qlinear_global_pool(const Operands& in, Constraints& c) {
  const Shape x = read_quantized_pool_input(in, c);
  assume_global_pool_range(in, c, x.drop_front(2).count_elements());
  return move_channels_last(join_shapes({x.take_front(2), Shape(x.rank() - 2, Dim(1))}), in.get_bool("channels_last"));
}

// The channel block size is the SIMD width of the processor.
constexpr std::int64_t kMinChannelBlockSize = 8;
constexpr std::int64_t kMaxChannelBlockSize = 16;

/// The optimizer pads the channels to the block size of its processor, so the model is specific to that block size.
Shape read_nchwc_input(const Operands& in, Constraints& c) {
  const Shape x = require_rank(c, in[0], 4);
  if (!c.can_prove(x[1] % kMaxChannelBlockSize == 0))
    c.report_unchecked("the channel count must be a multiple of the block size of the processor");
  assume_nonempty_shape(c, x);
  return x;
}

Outputs infer_reorder_input(const Operands& in, Constraints& c) {
  const Shape x = move_channels_first(c, require_rank(c, in[0], 4), in.get_bool("channels_last"));
  assume_nonempty_shape(c, x);
  c.require(x[1] % 4 == 0, {"X has {} channels, which is not a multiple of 4", x[1]});
  if (c.can_prove(x[1] % kMaxChannelBlockSize == 0)) return x;
  return x.replace_dim(1,
                       c.create_data_dependent_dim(x[1], ceil_div(x[1], kMaxChannelBlockSize) * kMaxChannelBlockSize));
}

Outputs infer_reorder_output(const Operands& in, Constraints& c) {
  const Shape x = read_nchwc_input(in, c);
  const Dim channels = get_positive_attribute(in, "channels");
  c.require(channels <= x[1] && x[1] - channels < kMaxChannelBlockSize,
            {"attribute channels is {}, which does not round up to the {} channels of X", channels, x[1]});
  if (!c.can_prove(x[1] - channels < kMinChannelBlockSize)) {
    c.report_unchecked("the channel padding of X must be less than the block size of the processor");
  }
  return move_channels_last(x.replace_dim(1, channels), in.get_bool("channels_last"));
}

Outputs infer_nchwc_conv(const Operands& in, Constraints& c) {
  read_nchwc_input(in, c);
  const Shape weights = require_rank(c, in[1], 4);
  assume_nonempty_shape(c, weights);
  // The kernel reads and writes whole blocks in each group, unless the convolution is depthwise.
  const Dim groups = get_positive_attribute(in, "group", 1);
  const Cond is_block_aligned =
      floor_div(weights[0], groups) % kMaxChannelBlockSize == 0 && weights[1] % kMaxChannelBlockSize == 0;
  if (!c.can_prove(is_block_aligned || (weights[0] == groups && weights[1] == 1))) {
    c.report_unchecked("the channels of each group of W must be a multiple of the block size of the processor");
  }
  return infer_fused_conv(in, c);
}

Outputs infer_nchwc_pool(const Operands& in, Constraints& c) {
  const Shape y = compute_onnx_pool_shape(in, c, read_nchwc_input(in, c));
  assume_nonempty_shape(c, {y[2]});
  return y;
}

Outputs infer_nchwc_global_pool(const Operands& in, Constraints& c) {
  return compute_onnx_global_pool_shape(c, read_nchwc_input(in, c));
}

Outputs infer_nchwc_upsample(const Operands& in, Constraints& c) {
  const Shape x = read_nchwc_input(in, c);
  const std::span<const std::int64_t> scales = in.get_ints("scales");
  if (scales.size() != 4 || scales[2] < 1 || scales[3] < 1) {
    throw MalformedNodeError{
        format_text("attribute scales is [{}], but needs 4 positive factors", join_text(scales, ", "))};
  }
  return Shape{x[0], x[1], x[2] * scales[2], x[3] * scales[3]};
}

constexpr BuiltinRule kConvolutionRules[] = {
    {"ConvTransposeWithDynamicPads", infer_conv_transpose_with_pads},
    {"FusedConv", infer_fused_conv},
    {"MaxpoolWithMask", infer_max_pool_with_mask},
    {"NhwcConv", infer_nhwc_conv<true>},
    {"NhwcFusedConv", infer_nhwc_conv<false>},
    {"NhwcMaxPool", infer_nhwc_max_pool},
    {"QLinearAveragePool", infer_qlinear_pool},
    {"QLinearConv", infer_qlinear_conv, same_dtype_as_input<7>},
    {"QLinearGlobalAveragePool", infer_qlinear_global_pool},
};

constexpr BuiltinRule kNchwcRules[] = {
    {"AveragePool", infer_nchwc_pool},
    {"Conv", infer_nchwc_conv},
    {"GlobalAveragePool", infer_nchwc_global_pool},
    {"GlobalMaxPool", infer_nchwc_global_pool},
    {"MaxPool", infer_nchwc_pool},
    {"ReorderInput", infer_reorder_input},
    {"ReorderOutput", infer_reorder_output},
    {"Upsample", infer_nchwc_upsample},
};

}  // namespace

std::span<const BuiltinRule> get_microsoft_convolution_rules() { return kConvolutionRules; }
std::span<const BuiltinRule> get_nchwc_rules() { return kNchwcRules; }

}  // namespace symshape
