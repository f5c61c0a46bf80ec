#pragma once

#include <cstddef>
#include <cstdint>

#include "shapes/constraints.h"

namespace symshape {

/// Exporters use it as a slice end that means "to the end of the axis".
inline constexpr std::int64_t kMaxInt32 = 0x7fffffff;

/// The indices `first, first + step, ...` along one axis, all within it.
struct SliceRange {
  Expr first;
  Dim count;
  Expr step = 1;
};

/// The indices of `[start:end:step]` in an axis of `size`. Negative bounds count from the end, and both are clamped.
/// Requires a nonzero `step`. With a negative `step`, a `start` before the axis is clamped to 0, as in ONNX.
SliceRange compute_slice_range(Constraints& c, Dim size, Expr start, Expr end, Expr step = 1);

/// Slices `tensor` and its element values along `axis`.
Type slice_tensor(Constraints& c, const Type& tensor, std::size_t axis, const SliceRange& slice);

}  // namespace symshape
