// Value propagation for gather and scatter by coordinates. Callers require that the shapes are compatible.
#pragma once

#include <cstddef>

#include "shapes/constraints.h"

namespace symshape {

/// `torch.gather`: a tensor shaped like `indices`, each of which replaces its own coordinate along `axis`.
Type gather_elements(const Type& data, const Type& indices, std::size_t axis);
/// The slices of `data` at the coordinates stacked along the last axis of `coordinates`, as a tensor of `shape`.
Type gather_slices(const Type& data, const Type& coordinates, Shape shape);

/// `data` with `updates` written where `gather_elements` would read.
Type scatter_elements(const Type& data, const Type& indices, const Type& updates, std::size_t axis);
/// `data` with `updates` written where `gather_slices` would read.
Type scatter_slices(const Type& data, const Type& coordinates, const Type& updates);

}  // namespace symshape
