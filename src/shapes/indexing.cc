#include "shapes/indexing.h"

#include <algorithm>
#include <utility>

#include "expr/node.h"
#include "shapes/operands.h"

namespace symshape {
namespace {

constexpr const char* kOutOfBounds = "index {} is outside an axis of size {}";

void require_range_in_bounds(Constraints& c, const std::optional<ElementRange>& range, const Type& indices,
                             Expr min_index, Dim size, Cond is_accessed, bool covers_all_elements,
                             std::string_view unchecked_reason) {
  if (range && c.can_prove(range->low >= min_index && range->high < size)) return;
  const auto has_indices = [&] { return indices.shape ? is_accessed && !indices.shape->is_empty() : is_accessed; };
  if (range && c.can_prove(implies(has_indices(), range->low >= min_index && range->high < size))) return;
  if (!range || !range->is_tight || !indices.shape || depends_on_data(range->low) || depends_on_data(range->high)) {
    if (c.can_prove(!has_indices())) return;
    if (!covers_all_elements || indices.source_input == kNoValue ||
        !c.require_input_values(indices, min_index, size - 1, has_indices()))
      return c.report_unchecked(std::string(unchecked_reason));
    // An empty value range is a condition on sizes alone.
    if (indices.shape && !size.is(kInfinity))
      c.require(implies(has_indices(), min_index < size), {"no index is valid for an axis of size {}", size});
    return;
  }
  for (const Dim dim : *indices.shape) c.assume_nonzero(dim);
  c.require(implies(has_indices(), range->high < size), {kOutOfBounds, range->high, size});
  c.require(implies(has_indices(), range->low >= min_index), {kOutOfBounds, range->low, size});
}

std::optional<Elements> gather_constant_elements(const Type& data, const Elements& indices, std::size_t axis) {
  const Shape& source = *data.shape;
  const std::int64_t size = source[axis].offset();
  const std::int64_t inner = source.drop_front(axis + 1).count_elements().offset();
  Elements elements;
  for (std::int64_t block = 0; block < std::ssize(*data.elements); block += size * inner) {
    for (const Expr index : indices) {
      if (!index.is_constant() || index.offset() < -size || index.offset() >= size) return std::nullopt;
      const auto row = data.elements->begin() + block + floor_remainder(index.offset(), size) * inner;
      elements.insert(elements.end(), row, row + inner);
    }
  }
  return elements;
}

}  // namespace

void require_indices(Constraints& c, const Type& indices, Expr min_index, Dim size, Cond is_accessed,
                     std::string_view unchecked_reason) {
  require_range_in_bounds(c, get_element_range(indices), indices, min_index, size, is_accessed, true, unchecked_reason);
}

void require_coordinates(Constraints& c, const Type& coordinates, const Shape& sizes, Cond is_accessed) {
  for (std::size_t column = 0; column < sizes.rank(); ++column) {
    require_range_in_bounds(c, get_column_range(coordinates, column), coordinates, -sizes[column], sizes[column],
                            is_accessed, sizes.rank() == 1, kUncheckedIndicesReason);
  }
}

Type gather(const Type& data, const Type& indices, std::size_t axis) {
  const Shape& source = Operands::get_ranked_shape(data);
  Shape shape =
      join_shapes({source.take_front(axis), Operands::get_ranked_shape(indices), source.drop_front(axis + 1)});
  if (data.elements && indices.elements && shape.count_elements_up_to(kMaxElements) && !data.elements->empty()) {
    if (std::optional<Elements> elements = gather_constant_elements(data, *indices.elements, axis))
      return {data.dtype, std::move(shape), std::move(*elements)};
  }
  if (!is_integer_or_bool(data.dtype) && data.ranges.empty()) return {data.dtype, std::move(shape)};

  const std::optional<ElementRange> index_range = get_element_range(indices);
  const bool is_single_index = index_range && index_range->low.is(index_range->high);
  if (is_single_index && axis == 0 && data.has_row_ranges() && index_range->low.is_constant()) {
    Type result(data.dtype, std::move(shape));
    result.ranges = {get_row_range(data, index_range->low.offset())};
    return result;
  }
  if (is_single_index && axis + 1 == source.rank() && data.has_column_ranges() && index_range->low.is_constant()) {
    Type result(data.dtype, std::move(shape));
    result.ranges = {
        data.ranges[static_cast<std::size_t>(floor_remainder(index_range->low.offset(), std::ssize(data.ranges)))]};
    return result;
  }
  Type result = propagate_value_range(data, std::move(shape));
  const std::optional<ElementRange> values = get_element_range(data);
  if (!index_range || !values || !values->is_consecutive ||
      !std::ranges::all_of(source.remove_axis(axis), [](Dim dim) { return dim.is(1); }))
    return result;
  // Gathering from the consecutive values `low, low + 1, ...` adds an offset to the index.
  if (get_range(index_range->low).low >= 0 || get_range(index_range->high).high < 0) {
    const Expr origin = get_range(index_range->low).low >= 0 ? values->low : values->high + 1;
    result.ranges = {
        {origin + index_range->low, origin + index_range->high, index_range->is_tight, index_range->is_consecutive}};
  }
  return result;
}

Type propagate_value_range(const Type& source, Shape shape) {
  Type result(source.dtype, std::move(shape));
  if (const std::optional<ElementRange> range = get_element_range(source))
    result.ranges = {{range->low, range->high, range->low.is(range->high)}};
  return result;
}

}  // namespace symshape
