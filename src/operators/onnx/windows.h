// The attributes with which convolutions, pools and their inverses describe a window.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "shapes/constraints.h"
#include "shapes/operands.h"
#include "shapes/window.h"

namespace symshape {

/// An attribute with `count` integers, each of which is `default_value` if it is absent.
Elements get_spatial_attribute(const Operands& in, Constraints& c, std::string_view name, std::size_t count,
                               std::int64_t default_value);

/// The windows of a kernel, from `strides`, `dilations` and `pads`, or the `pads` given here.
/// With `auto_pad`, their padding is 0.
Windows read_windows(const Operands& in, Constraints& c, const Shape& kernel, const Elements* pads = nullptr);

/// Whether `auto_pad` is SAME_UPPER or SAME_LOWER.
bool has_same_padding(const Operands& in);

/// The output size of ONNX Runtime's pools. They truncate the quotient, so `window` may be wider than the input.
Dim compute_truncated_output_size(Constraints& c, Dim size, const Window& window);

}  // namespace symshape
