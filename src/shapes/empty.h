// Many kernels skip their checks, or return a different shape, when a tensor is empty.
#pragma once

#include "shapes/constraints.h"

namespace symshape {

/// The condition that `shape` is empty, after adding the assumed guards that exclude empty inputs.
Cond get_empty_condition(Constraints& c, const Shape& shape);

/// Requires `condition` unless `shape` is empty. Adds no assumed guard if `condition` is provable.
void require_unless_empty(Constraints& c, const Shape& shape, Cond condition, const GuardMessage& reason);

}  // namespace symshape
