// Index arithmetic for tensors whose elements are tracked. Every dim of such a tensor is a constant.
#pragma once

#include <cstddef>
#include <cstdint>

#include "graph/type.h"

namespace symshape {

using Coordinates = SmallVector<std::int64_t, 6>;

inline Coordinates unravel_index(std::size_t flat_index, const Shape& shape) {
  Coordinates coordinates(shape.rank(), 0);
  auto remainder = static_cast<std::int64_t>(flat_index);
  for (std::size_t axis = shape.rank(); axis-- > 0;) {
    coordinates[axis] = remainder % shape[axis].offset();
    remainder /= shape[axis].offset();
  }
  return coordinates;
}

inline std::size_t ravel_index(const Coordinates& coordinates, const Shape& shape) {
  std::int64_t flat_index = 0;
  for (std::size_t axis = 0; axis < shape.rank(); ++axis)
    flat_index = flat_index * shape[axis].offset() + coordinates[axis];
  return static_cast<std::size_t>(flat_index);
}

inline bool is_in_bounds(const Coordinates& coordinates, const Shape& shape) {
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
    if (coordinates[axis] < 0 || coordinates[axis] >= shape[axis].offset()) return false;
  }
  return true;
}

}  // namespace symshape
