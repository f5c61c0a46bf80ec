// Gather operators, and bounds checks on their indices.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "shapes/constraints.h"
#include "shapes/value_propagation.h"

namespace symshape {

inline constexpr std::string_view kUncheckedIndicesReason = "whether the indices are in bounds depends on their values";

/// Requires `min_index <= index < size` of every index, if `is_accessed` holds and `indices` is not empty. Where that
/// depends on data it is a value range of an input, or else the node is unchecked.
/// `min_index` is `-size` if negative indices are allowed, else 0.
void require_indices(Constraints& c, const Type& indices, Expr min_index, Dim size, Cond is_accessed = true,
                     std::string_view unchecked_reason = kUncheckedIndicesReason);
/// The same for coordinates stacked along the last axis: column `i` indexes `sizes[i]`, and may be negative.
void require_coordinates(Constraints& c, const Type& coordinates, const Shape& sizes, Cond is_accessed = true);

/// `numpy.take`, with element values. The caller requires the indices to be in bounds.
Type gather(const Type& data, const Type& indices, std::size_t axis);
/// A tensor of `shape` whose elements all come from `source`, in an order that is not known.
Type propagate_value_range(const Type& source, Shape shape);

}  // namespace symshape
