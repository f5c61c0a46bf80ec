// Elementwise operators whose results can reach a shape. Each broadcasts, and propagates elements and ranges.
#pragma once

#include <cstdint>

#include "expr/real.h"
#include "shapes/constraints.h"

namespace symshape {

enum class UnaryOp : std::uint8_t { Negate, Abs, Sign, Not, Relu, Floor, Ceil, Round, Sqrt, Reciprocal };

enum class BinaryOp : std::uint8_t {
  Add,
  Subtract,
  Multiply,
  Divide,  // truncates integers
  FloorDivide,
  Modulo,     // sign of the divisor
  Remainder,  // sign of the dividend
  Power,
  Max,
  Min,
  // These return bool.
  Equal,
  NotEqual,
  Less,
  LessOrEqual,
  Greater,
  GreaterOrEqual,
  And,
  Or,
  Xor,
};

Type apply_elementwise(Constraints& c, UnaryOp op, const Type& x);
/// The result is bool or has the dtype of `a`.
Type apply_elementwise(Constraints& c, BinaryOp op, const Type& a, const Type& b);
Type apply_where(Constraints& c, const Type& condition, const Type& if_true, const Type& if_false);
Type cast_tensor(Constraints& c, const Type& x, DType dtype);

}  // namespace symshape
