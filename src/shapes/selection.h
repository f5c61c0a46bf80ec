// Results whose size depends on data.
#pragma once

#include "shapes/constraints.h"

namespace symshape {

/// The number of elements of a ranked tensor that are not 0: a formula where its values are known, else a new size
/// bounded by the number of elements.
Dim count_nonzero(Constraints& c, const Type& tensor);
/// The number of distinct values among `count`: a new size that is 0 only if `count` is.
Dim count_distinct(Constraints& c, Dim count);

/// The int64 coordinates of the elements that are not 0, one row per element: [count, rank].
Type compute_nonzero_coordinates(Constraints& c, const Type& tensor);

}  // namespace symshape
