#pragma once

#include "shapes/constraints.h"

namespace symshape {

/// `numpy.compute_matmul_shape`: batch axes broadcast, and a vector operand loses its axis.
Shape compute_matmul_shape(Constraints& c, const Shape& a, const Shape& b);
/// The product of two matrices, each optionally transposed. Requires rank 2 of both.
Shape compute_gemm_shape(Constraints& c, const Shape& a, const Shape& b, bool transpose_a = false,
                         bool transpose_b = false);

}  // namespace symshape
