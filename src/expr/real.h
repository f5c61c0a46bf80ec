// Float arithmetic on sizes. Operations are recorded as written, since rounding makes algebraic rewriting unsound.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>

#include "expr/expr.h"

namespace symshape {

/// A float64 formula.
class Real {
 public:
  explicit Real(double value) : stored_(std::bit_cast<std::int64_t>(value)) {}
  /// Node operands and tensor elements store a Real as an `Expr`; a constant is stored as its bit pattern.
  static Real from_stored(Expr stored) {
    Real real(0.0);
    real.stored_ = stored;
    return real;
  }

  Expr stored() const { return stored_; }
  const ExprNode* node() const { return stored_.node(); }
  std::optional<double> constant() const {
    return stored_.is_constant() ? std::optional(std::bit_cast<double>(stored_.offset())) : std::nullopt;
  }

 private:
  Expr stored_;
};

enum class Rounding : std::uint8_t { Floor, Ceil, Truncate, NearestEven };

Real to_real(Expr integer);
/// Throws ArithmeticError for a constant that is not finite or overflows int64.
Expr round_to_integer(Real value, Rounding rounding);

Real operator+(Real a, Real b);
Real operator-(Real a, Real b);
Real operator*(Real a, Real b);
Real operator/(Real a, Real b);
Real max(Real a, Real b);
Real min(Real a, Real b);
Real sqrt(Real a);
/// Rounds to the nearest float32.
Real f32(Real a);

}  // namespace symshape
