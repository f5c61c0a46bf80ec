#include "shapes/resize.h"

#include "shapes/rounding.h"

namespace symshape {

Dim scale_dim_in_float32(Constraints& c, Dim size, Real scale) {
  return to_integer(c, f32(f32(to_real(size)) * scale), Rounding::Floor);
}

Dim scale_dim_in_float64(Constraints& c, Dim size, Real scale) {
  return to_integer(c, to_real(size) * scale, Rounding::Floor);
}

}  // namespace symshape
