#include <algorithm>

#include "base/format.h"
#include "operators/onnx/common.h"
#include "operators/onnx/kernels.h"
#include "operators/onnx/windows.h"
#include "shapes/empty.h"
#include "shapes/indexing.h"
#include "shapes/layout.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"
#include "shapes/rounding.h"

namespace symshape {
namespace {

Shape get_kernel_attribute(const Operands& in) {
  const std::span<const std::int64_t> sizes = in.get_ints("kernel_shape");
  if (sizes.empty() || std::ranges::min(sizes) < 1)
    throw MalformedNodeError{format_text("kernel_shape must contain positive sizes; got [{}]", join_text(sizes, ", "))};
  return {sizes.begin(), sizes.end()};
}

void require_poolable(Constraints& c, const Shape& x) {
  require_min_rank(c, x, 3);
  if (x.rank() > 5) report_unsupported(c, format_text("pooling over {} spatial axes", x.rank() - 2));
  for (const Dim size : x.drop_front(1))
    require_unless_empty(c, {x[0]}, size >= 1, {"the channel and spatial dims of X must be positive; got {}", size});
}

/// With `ceil_mode` ONNX Runtime divides in float32, then drops a last window that would start in the padding.
Dim compute_pool_size_in_ceil_mode(Constraints& c, Dim size, const Window& window, bool is_same_padding) {
  const Dim padded = size + window.padding;
  const Expr last_start = padded - window.extent();
  Dim window_count =
      is_same_padding ? ceil_div(last_start, window.stride) + 1 : compute_window_output_size_ceil_mode(size, window);
  if (!c.can_prove(last_start <= kMaxExactFloat32Integer) &&
      !c.assume(last_start <= kMaxExactFloat32Integer, "ONNX Runtime counts windows in float32")) {
    const Dim rounded = to_integer(c, f32(f32(to_real(last_start)) / to_real(window.stride)), Rounding::Ceil) + 1;
    const Cond starts_in_padding = (rounded - 1) * window.stride >= size + window.padding_before;
    window_count =
        select(last_start <= kMaxExactFloat32Integer, window_count, rounded - starts_in_padding.as_integer());
  }
  c.require(window_count >= 0, {"a window of {} does not fit a padded size of {}", window.extent(), padded});
  return window_count;
}

/// Whether ONNX Runtime runs this node in its MLAS library, which rejects the negative padding that SAME can produce.
bool is_pooled_by_mlas(const Operands& in) {
  if (!in.operation().domain.empty() || (in.get_dtype(0) != DType::Float32 && in.get_dtype(0) != DType::Float16))
    return false;
  if (in.operation().name == "AveragePool")
    return in.version() < 19 && !(is_attribute_one(in, "ceil_mode") && in.get_bool("count_include_pad"));
  return in.operation().name == "MaxPool" && in.output_count() == 1 && !in.get_bool("storage_order") &&
         std::ranges::all_of(in.get_ints("dilations"), [](std::int64_t dilation) { return dilation == 1; });
}

void require_nonnegative_same_padding(const Operands& in, Constraints& c, Dim batch, Dim size, const Window& window) {
  if ((window.kernel >= window.stride).is_true() || c.can_prove(window.padding >= 0)) return;
  if (in.get_dtype(0) == DType::Unknown) c.report_unchecked("the kernel for float32 rejects negative SAME padding");
  if (!is_pooled_by_mlas(in)) return;
  const GuardMessage reason(
      "with auto_pad=SAME, ONNX Runtime rejects the negative padding of size {} for kernel_shape={} and strides={}",
      size, window.kernel, window.stride);
  c.report_nonportable_input(false, reason);
  require_unless_empty(c, {batch}, window.padding >= 0, reason);
}

/// The output size according to ONNX's inference, where `window` is padded as ONNX Runtime pads it.
Dim compute_inferred_size(const Operands& in, Dim size, Window window, Dim runtime_size) {
  // Before opset 22, it keeps a last window that starts in the padding.
  const bool keeps_last_window = is_attribute_one(in, "ceil_mode") && in.version() < 22;
  if (has_same_padding(in)) {
    if (!keeps_last_window) return ceil_div(size, window.stride);
    window.padding = max(window.padding + window.extent() - window.kernel, 0);
  }
  // From opset 22, it rounds up by adding `stride - 1` and truncating, which differs for a negative quotient.
  if (is_attribute_one(in, "ceil_mode") && !keeps_last_window && size.is_constant()) {
    const Expr numerator = size + window.padding - window.extent() + window.stride - 1;
    if ((numerator < 0).is_true()) return truncating_div(numerator, window.stride) + 1;
  }
  return keeps_last_window ? ceil_div(size + window.padding - window.extent(), window.stride) + 1 : runtime_size;
}

Dim report_pool_deviations(const Operands& in, Constraints& c, Dim size, const Window& window, Dim output) {
  const Dim inferred = compute_inferred_size(in, size, window, output);
  if (size.is_constant() && output.is_constant() && !inferred.is(output)) report_static_shape_mismatch(c);
  if (!in.operation().domain.empty()) return output;
  // The specification ignores ceil_mode for every auto_pad.
  const Dim specified = has_same_padding(in) ? ceil_div(size, window.stride)
                        : is_attribute_one(in, "ceil_mode") && in.get_string("auto_pad") == "VALID"
                            ? compute_window_output_size(size, window)
                            : output;
  if (!specified.is(output) && !c.can_prove(specified == output)) {
    return c.report_nonportable_size(
        output, specified == output,
        {"the pooled size is {} in ONNX Runtime and {} in the specification", output, specified});
  }
  if (inferred.is(output)) return output;
  return c.report_nonportable_size(
      output, inferred == output,
      {"the pooled size is {} in ONNX Runtime and {} in ONNX's inference", output, inferred});
}

/// MaxPool's second output has the first one's shape.
Outputs infer_pool(const Operands& in, Constraints& c) {
  const Shape result = compute_onnx_pool_shape(in, c, require_rank(c, in[0], get_kernel_attribute(in).rank() + 2));
  return in.output_count() > 1 ? Outputs{result, result} : result;
}

Outputs infer_global_pool(const Operands& in, Constraints& c) {
  return compute_onnx_global_pool_shape(c, in.get_shape(0));
}

Outputs infer_max_unpool(const Operands& in, Constraints& c) {
  const Shape kernel = get_kernel_attribute(in);
  const Shape x = require_rank(c, in[0], kernel.rank() + 2);
  require_shape(in, c, 1, x);
  const Windows windows = read_windows(in, c, kernel);
  Shape result = x.take_front(2);
  for (std::size_t axis = 0; axis < kernel.rank(); ++axis) {
    result.push_back(compute_transposed_output_size(x[axis + 2], windows[axis]));
    c.require(result.back() >= 1, {"a size of {} would become {}", x[axis + 2], result.back()});
  }
  if (in.has(2)) {
    require_shape(in, c, 2, {x.rank()});
    const Dim min_count = result.count_elements();
    result = make_checked_shape(c, in.get_int_list(2));
    for (const std::size_t axis : {0, 1})
      c.unify_dims(result[axis], x[axis], "output_shape has a batch or channel size of {}, but X has {}");
    c.require(result.count_elements() >= min_count,
              {"output_shape has {} elements, but at least {} are required", result.count_elements(), min_count});
  }
  c.report_unchecked("the values of I must be valid indices into the output");
  return result;
}

Outputs infer_max_roi_pool(const Operands& in, Constraints& c) {
  const Shape x = require_rank(c, in[0], 4);
  const Shape regions = require_rank(c, in[1], 2);
  c.unify_dims(regions[1], 5, "the last dim of rois is {}; expected {}");
  c.report_unchecked("the batch indices in rois must be in range");
  const Elements pooled = get_spatial_attribute(in, c, "pooled_shape", 2, -1);
  return join_shapes({{regions[0], x[1]}, make_checked_shape(c, pooled)});
}

Outputs infer_roi_align(const Operands& in, Constraints& c) {
  const Shape x = require_rank(c, in[0], 4);
  const Shape regions = require_rank(c, in[1], 2);
  c.unify_dims(regions[1], 4, "the last dim of rois is {}; expected {}");
  const Dim count =
      c.unify_dims(regions[0], require_rank(c, in[2], 1)[0], "rois has {} rows, but batch_indices has {} elements");
  require_indices(c, in[2], 0, x[0]);
  assume_nonempty_shape(c, x.drop_front(2));
  return Shape{count, x[1], get_positive_attribute(in, "output_height", 1),
               get_positive_attribute(in, "output_width", 1)};
}

/// TensorRT plugins that crop each box from one of several feature maps.
Outputs infer_pyramid_roi_align(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const Shape boxes = require_rank(c, in[0], 3);
  const Dim pooled_size = get_positive_attribute(in, "pooled_size");
  return Shape{boxes[0], boxes[1], require_rank(c, in[1], 4)[1], pooled_size, pooled_size};
}

constexpr BuiltinRule kPoolingRules[] = {
    {"AveragePool", infer_pool},
    {"GlobalAveragePool", infer_global_pool},
    {"GlobalLpPool", infer_global_pool},
    {"GlobalMaxPool", infer_global_pool},
    {"LpPool", infer_pool},
    {"MaxPool", infer_pool, per_output_dtype<same_dtype_as_input<0>, fixed_dtype<DType::Int64>>},
    {"MaxRoiPool", infer_max_roi_pool},
    {"MaxUnpool", infer_max_unpool},
    {"MultilevelCropAndResize_TRT", infer_pyramid_roi_align},
    {"PyramidROIAlign_TRT", infer_pyramid_roi_align},
    {"RoiAlign", infer_roi_align},
};

}  // namespace

Shape compute_onnx_pool_shape(const Operands& in, Constraints& c, const Shape& x) {
  const Shape kernel = get_kernel_attribute(in);
  c.require(x.rank() == kernel.rank() + 2,
            {"kernel_shape has {} elements, but X has rank {}", kernel.rank(), x.rank()});
  require_poolable(c, x);
  const bool is_same_padding = has_same_padding(in);
  const bool ceil_mode = is_attribute_one(in, "ceil_mode");
  Shape result = x.take_front(2);
  for (Window window : read_windows(in, c, kernel)) {
    const Dim size = x[result.rank()];
    const Expr max_padding = max(window.padding_before, window.padding - window.padding_before);
    if ((max_padding >= window.kernel).is_true())
      report_unsupported(
          c, format_text("pads of {} with a kernel_shape of {}", max_padding.offset(), window.kernel.offset()));
    // ONNX Runtime pads as if the window were not dilated.
    if (is_same_padding) {
      window.padding = compute_same_padding(size, window);
      require_nonnegative_same_padding(in, c, x[0], size, window);
    }
    const Dim output = ceil_mode ? compute_pool_size_in_ceil_mode(c, size, window, is_same_padding)
                                 : compute_truncated_output_size(c, size, window);
    result.push_back(report_pool_deviations(in, c, size, window, output));
  }
  return result;
}

Shape compute_onnx_global_pool_shape(Constraints& c, const Shape& x) {
  require_poolable(c, x);
  return join_shapes({x.take_front(2), Shape(x.rank() - 2, Dim(1))});
}

std::span<const BuiltinRule> get_onnx_pooling_rules() { return kPoolingRules; }

}  // namespace symshape
