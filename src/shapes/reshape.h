// Operators that keep a tensor's elements in order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "shapes/axes.h"
#include "shapes/constraints.h"

namespace symshape {

/// Reshapes `tensor` and its element values to `shape`, which is known to have the same element count.
Type reshape_unchecked(const Type& tensor, Shape shape);

/// The interpretation of a 0 in a target shape.
enum class ZeroDimMode : std::uint8_t {
  CopyInput,
  /// A dim of 0. A target that also contains -1 is an error.
  Empty,
  /// A dim of 0. A -1 in the same target is computed from the nonzero dims of the input and the target.
  EmptyExcludedFromCount,
};
/// Resolves a -1 and any 0, and requires an unchanged element count. The tensor may be unranked.
Type reshape(Constraints& c, const Type& tensor, std::span<const Expr> target, ZeroDimMode zero);

/// Requires that the axes have size 1.
Type squeeze(Constraints& c, const Type& tensor, const AxisList& axes);
/// Drops every axis of size 1, and branches on each dim that may be 1.
Type squeeze_all(Constraints& c, const Type& tensor);
/// `axes` are indices in the result shape.
Type unsqueeze(Constraints& c, const Type& tensor, std::span<const Expr> axes);

}  // namespace symshape
