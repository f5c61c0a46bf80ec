#pragma once

#include <cstddef>

#include "shapes/constraints.h"

namespace symshape {

/// The padding at both ends of an axis. A negative amount removes elements.
struct AxisPadding {
  Expr before = 0;
  Expr after = 0;
};

/// One for each axis.
using Paddings = SmallVector<AxisPadding, 5>;

/// Requires that no size becomes negative. The caller adds the requirements of the padding mode.
Shape compute_padded_shape(Constraints& c, const Shape& shape, const Paddings& paddings);
/// A ranked tensor padded with the one-element tensor `value`. Propagates elements and ranges.
Type pad_tensor(Constraints& c, const Type& tensor, const Paddings& paddings, const Type& value);

}  // namespace symshape
