#include "shapes/scatter.h"

#include <algorithm>

#include "shapes/coordinates.h"
#include "shapes/indexing.h"

namespace symshape {
namespace {

/// The flat data index of each element that is read or written. Nullopt if one is symbolic or out of bounds.
using FlatIndices = std::optional<SmallVector<std::size_t, 8>>;

bool have_constant_elements(const Type& data, const Type& indices) {
  return data.elements && indices.elements && is_integer(indices.dtype) &&
         std::ranges::all_of(*indices.elements, &Expr::is_constant);
}

std::int64_t normalize_constant_index(Expr index, Dim size) {
  return index.offset() + (index.offset() < 0 ? size.offset() : 0);
}

FlatIndices compute_element_indices(const Type& data, const Type& indices, std::size_t axis) {
  if (!have_constant_elements(data, indices)) return std::nullopt;
  FlatIndices flat_indices(std::in_place);
  for (std::size_t i = 0; i < indices.elements->size(); ++i) {
    Coordinates location = unravel_index(i, *indices.shape);
    location[axis] = normalize_constant_index((*indices.elements)[i], (*data.shape)[axis]);
    if (!is_in_bounds(location, *data.shape)) return std::nullopt;
    flat_indices->push_back(ravel_index(location, *data.shape));
  }
  return flat_indices;
}

FlatIndices compute_slice_indices(const Type& data, const Type& coordinates) {
  if (!have_constant_elements(data, coordinates) || coordinates.elements->empty()) return std::nullopt;
  const Shape& shape = *data.shape;
  const auto depth = static_cast<std::size_t>(coordinates.shape->back().offset());
  const std::size_t slice = shape.drop_front(depth).count_elements_up_to(kMaxElements).value_or(0);
  FlatIndices flat_indices(std::in_place);
  for (std::size_t first = 0; first < coordinates.elements->size(); first += depth) {
    Coordinates location(shape.rank(), 0);
    for (std::size_t axis = 0; axis < depth; ++axis) {
      location[axis] = normalize_constant_index((*coordinates.elements)[first + axis], shape[axis]);
    }
    if (!is_in_bounds(location, shape) || flat_indices->size() + slice > kMaxElements) return std::nullopt;
    for (std::size_t offset = 0; offset < slice; ++offset)
      flat_indices->push_back(ravel_index(location, shape) + offset);
  }
  return flat_indices;
}

Type gather_flat(const Type& data, const FlatIndices& flat_indices, Shape shape) {
  if (!flat_indices) return propagate_value_range(data, std::move(shape));
  Elements elements;
  for (const std::size_t position : *flat_indices) elements.push_back((*data.elements)[position]);
  return {data.dtype, std::move(shape), std::move(elements)};
}

/// The result of several writes to one index is undefined.
bool are_distinct(SmallVector<std::size_t, 8> flat_indices) {
  std::ranges::sort(flat_indices);
  return std::ranges::adjacent_find(flat_indices) == flat_indices.end();
}

Type scatter_flat(const Type& data, const FlatIndices& flat_indices, const Type& updates) {
  Type result(data.dtype, data.shape);
  if (updates.dtype != data.dtype) return result;
  if (flat_indices && updates.elements && updates.elements->size() == flat_indices->size() &&
      are_distinct(*flat_indices)) {
    result.elements = data.elements;
    for (std::size_t i = 0; i < flat_indices->size(); ++i)
      (*result.elements)[(*flat_indices)[i]] = (*updates.elements)[i];
  } else if (is_integer(data.dtype)) {
    const std::optional<ElementRange> kept = get_element_range(data);
    const std::optional<ElementRange> written = get_element_range(updates);
    if (kept && written) result.ranges = {{min(kept->low, written->low), max(kept->high, written->high)}};
  }
  return result;
}

}  // namespace

Type gather_elements(const Type& data, const Type& indices, std::size_t axis) {
  return gather_flat(data, compute_element_indices(data, indices, axis), *indices.shape);
}

Type gather_slices(const Type& data, const Type& coordinates, Shape shape) {
  return gather_flat(data, compute_slice_indices(data, coordinates), std::move(shape));
}

Type scatter_elements(const Type& data, const Type& indices, const Type& updates, std::size_t axis) {
  return scatter_flat(data, compute_element_indices(data, indices, axis), updates);
}

Type scatter_slices(const Type& data, const Type& coordinates, const Type& updates) {
  return scatter_flat(data, compute_slice_indices(data, coordinates), updates);
}

}  // namespace symshape
