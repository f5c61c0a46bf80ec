// Operators that combine the elements along some axes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shapes/axes.h"
#include "shapes/constraints.h"

namespace symshape {

/// `Other` is every reduction whose result has no formula.
enum class Reduction : std::uint8_t { Sum, Product, Max, Min, Other };

/// `shape` with `axes` removed, or set to 1 if `keep_axes`. `axes` may contain duplicates.
Shape compute_reduced_shape(const Shape& shape, const AxisList& axes, bool keep_axes);
/// The reduction of a ranked tensor, with its dtype. Propagates elements and ranges.
Type reduce_tensor(Constraints& c, Reduction reduction, const Type& tensor, const AxisList& axes, bool keep_axes);

/// An int64 tensor of indices into an axis of `size`, as from argmax, topk or argsort.
Type make_index_tensor(Dim size, Shape shape);

/// Prefix sums along an axis of a ranked tensor. Propagates elements and ranges.
Type compute_cumulative_sum(Constraints& c, const Type& tensor, std::size_t axis, bool exclusive = false,
                            bool reverse = false);

}  // namespace symshape
