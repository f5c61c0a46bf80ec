#include "shapes/value_propagation.h"

#include <algorithm>

namespace symshape {
namespace {

// The minimum and maximum of more formulas than this are too large to be useful.
constexpr std::ptrdiff_t kMaxComparedFormulas = 8;

std::optional<ElementRange> compute_strided_range(std::span<const Expr> elements, std::size_t first, std::size_t step) {
  if (first >= elements.size()) return std::nullopt;
  const auto differs = [&](Expr e) { return !e.is_constant() && e.node() != elements[first].node(); };
  if (std::ranges::count_if(elements, differs) > kMaxComparedFormulas) return std::nullopt;
  ElementRange range{elements[first], elements[first], true, step == 1};
  for (std::size_t i = first + step; i < elements.size(); i += step) {
    const Expr previous = elements[i - step];
    range.is_consecutive = range.is_consecutive && elements[i].node() == previous.node() &&
                           previous.offset() < elements[i].offset() && previous.offset() == elements[i].offset() - 1;
    range.low = min(range.low, elements[i]);
    range.high = max(range.high, elements[i]);
  }
  return range;
}

}  // namespace

Strides compute_strides(const Shape& shape) {
  Strides strides(shape.rank(), 1);
  for (std::size_t axis = shape.rank(); axis-- > 1;)
    strides[axis - 1] = checked_mul(strides[axis], shape[axis].offset());
  return strides;
}

Elements read_strided(std::span<const Expr> source, const Shape& shape, const Strides& strides, std::int64_t start) {
  Elements elements;
  Strides position(shape.rank(), 0);
  for (std::int64_t remaining = shape.count_elements().offset(); remaining > 0; --remaining) {
    elements.push_back(source[static_cast<std::size_t>(start)]);
    for (std::size_t axis = shape.rank(); axis-- > 0;) {
      if (++position[axis] < shape[axis].offset()) {
        start += strides[axis];
        break;
      }
      start -= strides[axis] * (position[axis] - 1);
      position[axis] = 0;
    }
  }
  return elements;
}

std::optional<ElementRange> get_element_range(const Type& tensor) {
  if (tensor.elements && is_integer_or_bool(tensor.dtype)) return compute_strided_range(*tensor.elements, 0, 1);
  if (tensor.ranges.empty()) return std::nullopt;
  ElementRange range = tensor.ranges.front();
  range.repeated.reset();
  for (const ElementRange& column : std::span(tensor.ranges).subspan(1)) range = merge_ranges(range, column);
  return range;
}

std::optional<ElementRange> get_column_range(const Type& tensor, std::size_t column) {
  const Dim columns = tensor.shape && !tensor.shape->empty() ? tensor.shape->back() : 1;
  if (tensor.elements && is_integer_or_bool(tensor.dtype))
    return compute_strided_range(*tensor.elements, column, static_cast<std::size_t>(columns.offset()));
  if (tensor.has_row_ranges()) {
    const ElementRange merged = *get_element_range(tensor);
    return ElementRange{merged.low, merged.high};
  }
  if (tensor.ranges.size() != 1)
    return column < tensor.ranges.size() ? std::optional(tensor.ranges[column]) : std::nullopt;
  const ElementRange& full_range = tensor.ranges.front();
  if (tensor.shape && columns.is(1)) return full_range;
  return ElementRange{full_range.low, full_range.high, full_range.low.is(full_range.high)};
}

std::optional<RepeatedElements> get_repeated_elements(const Type& tensor) {
  if (tensor.ranges.size() != 1 || !tensor.shape || tensor.shape->rank() != 1 || !is_integer(tensor.dtype))
    return std::nullopt;
  const ElementRange& range = tensor.ranges.front();
  return range.low.is(range.high) ? RepeatedElements{range.low, range.low} : range.repeated;
}

ElementRange get_row_range(const Type& matrix, std::int64_t index) {
  const ElementRange& row = matrix.ranges[static_cast<std::size_t>(floor_remainder(index, std::ssize(matrix.ranges)))];
  return {row.low, row.high, row.is_tight};
}

ElementRange merge_ranges(const ElementRange& a, const ElementRange& b) {
  return {min(a.low, b.low), max(a.high, b.high), a.is_tight && b.is_tight};
}

std::vector<ElementRange> propagate_rearranged_ranges(const Type& source, bool keeps_columns, bool keeps_order) {
  if (source.has_column_ranges() && keeps_columns) return source.ranges;
  std::optional<ElementRange> range = get_element_range(source);
  if (!range) return {};
  range->is_consecutive = range->is_consecutive && keeps_order;
  return {*range};
}

}  // namespace symshape
