#pragma once

#include "expr/real.h"
#include "shapes/constraints.h"

namespace symshape {

/// `size * scale` rounded down, as float32 arithmetic gives it. The scale is a positive float32.
Dim scale_dim_in_float32(Constraints& c, Dim size, Real scale);
/// The same in float64.
Dim scale_dim_in_float64(Constraints& c, Dim size, Real scale);

}  // namespace symshape
