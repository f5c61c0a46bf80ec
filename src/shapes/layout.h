// Operators that create or rearrange elements. Each propagates element values and ranges.
#pragma once

#include <cstddef>
#include <span>

#include "shapes/axes.h"
#include "shapes/constraints.h"

namespace symshape {

/// Requires equal ranks, and equal dims except on `axis`. `parts` is not empty.
Type concatenate(Constraints& c, std::span<const Type* const> parts, std::size_t axis);
/// Requires that `permutation` is a permutation of the axes.
Type transpose(Constraints& c, const Type& tensor, const AxisList& permutation);
/// Requires one repeat for each axis, none negative.
Type tile(Constraints& c, const Type& tensor, std::span<const Expr> repeats);

/// Converts `sizes` to a shape. Requires that none is negative.
Shape make_checked_shape(Constraints& c, std::span<const Expr> sizes);
/// A tensor in which every element is that of the one-element tensor `value`.
Type make_filled_tensor(Shape shape, const Type& value);
/// `start, start + step, ...` up to but excluding `limit`, from one-element tensors of one dtype. Requires a step other
/// than 0.
Type make_range_tensor(Constraints& c, const Type& start, const Type& limit, const Type& step);

}  // namespace symshape
