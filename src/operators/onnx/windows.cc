#include "operators/onnx/windows.h"

#include <string>

#include "base/format.h"
#include "operators/onnx/common.h"

namespace symshape {
namespace {

bool has_explicit_padding(const Operands& in) {
  const std::string_view mode = in.get_string("auto_pad");
  if (mode.empty() || mode == "NOTSET") return true;
  if (mode == "VALID" || has_same_padding(in)) return false;
  throw MalformedNodeError{
      format_text("invalid auto_pad \"{}\"; expected NOTSET, VALID, SAME_UPPER or SAME_LOWER", mode)};
}

}  // namespace

Elements get_spatial_attribute(const Operands& in, Constraints& c, std::string_view name, std::size_t count,
                               std::int64_t default_value) {
  const std::span<const std::int64_t> values = in.get_ints(name);
  if (values.empty()) return Elements(count, Expr(default_value));
  if (values.size() != count) {
    const std::string message = format_text("{} has {} elements; expected {}", name, values.size(), count);
    c.require(values.size() > count, std::string_view(message));
    c.report_unchecked("only some kernels ignore that " + message);
  }
  return {values.begin(), values.begin() + static_cast<std::ptrdiff_t>(count)};
}

Windows read_windows(const Operands& in, Constraints& c, const Shape& kernel, const Elements* pads) {
  const std::size_t rank = kernel.rank();
  const Elements strides = get_spatial_attribute(in, c, "strides", rank, 1);
  const Elements dilations = get_spatial_attribute(in, c, "dilations", rank, 1);
  Elements paddings(2 * rank, Expr(0));
  if (has_explicit_padding(in)) paddings = pads != nullptr ? *pads : get_spatial_attribute(in, c, "pads", 2 * rank, 0);
  c.require(paddings.size() == 2 * rank, {"pads has {} elements for {} axes", paddings.size(), rank});

  Windows windows;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (strides[axis].offset() < 1 || dilations[axis].offset() < 1) {
      throw MalformedNodeError{format_text("strides ({}) and dilations ({}) must be positive", strides[axis].offset(),
                                           dilations[axis].offset())};
    }
    windows.push_back(
        {kernel[axis], strides[axis], dilations[axis], paddings[axis] + paddings[rank + axis], paddings[axis]});
  }
  return windows;
}

bool has_same_padding(const Operands& in) {
  const std::string_view mode = in.get_string("auto_pad");
  return mode == "SAME_UPPER" || mode == "SAME_LOWER";
}

Dim compute_truncated_output_size(Constraints& c, Dim size, const Window& window) {
  const Dim padded = size + window.padding;
  const Expr last_start = padded - window.extent();
  c.require(last_start > -2 * window.stride,
            {"a window of {} does not fit a padded size of {}", window.extent(), padded});
  if (window.stride.is(1) || c.can_prove(last_start >= 0) ||
      (!c.can_prove(last_start < 0) && c.assume(last_start >= 0, "the window is wider than the input"))) {
    return compute_window_output_size(size, window);
  }
  const Dim truncated = truncating_div(last_start, window.stride) + 1;
  return report_edge_case_size(
      c, truncated, last_start >= 0 || last_start % window.stride == 0,
      {"for a window of {} on a padded size of {}, ONNX Runtime returns a size 1 larger than the specification",
       window.extent(), padded});
}

}  // namespace symshape
