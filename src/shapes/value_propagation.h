// Helpers with which shape functions propagate element values and ranges.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "graph/type.h"

namespace symshape {

using Strides = SmallVector<std::int64_t, 6>;

/// The row-major strides of a shape whose dims are constants.
Strides compute_strides(const Shape& shape);
/// The elements of a tensor of constant `shape` where `(i, j, ...)` is `source[start + i*strides[0] + ...]`.
Elements read_strided(std::span<const Expr> source, const Shape& shape, const Strides& strides, std::int64_t start = 0);

/// Bounds on all elements of an integer or bool tensor, or on the integers that a float tensor was cast from.
std::optional<ElementRange> get_element_range(const Type& tensor);
/// The same for index `column` of the last axis.
std::optional<ElementRange> get_column_range(const Type& tensor, std::size_t column);
/// For an integer vector whose elements are not tracked individually.
std::optional<RepeatedElements> get_repeated_elements(const Type& tensor);
/// The range of row `index` of a matrix with row ranges. A negative index counts from the end.
ElementRange get_row_range(const Type& matrix, std::int64_t index);
/// Bounds on the elements of two tensors that are not empty.
ElementRange merge_ranges(const ElementRange& a, const ElementRange& b);

/// The ranges of `source` for a tensor that has all its elements, and its columns if `keeps_columns`.
std::vector<ElementRange> propagate_rearranged_ranges(const Type& source, bool keeps_columns, bool keeps_order);

}  // namespace symshape
