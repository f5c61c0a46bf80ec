// Error analysis of float formulas that are affine in one integer, such as `37 * ((n + 0.1) / 37)`.
#pragma once

#include <cstdint>
#include <optional>

#include "expr/real.h"

namespace symshape {

/// An integer formula that is valid while `abs(variable) <= max_magnitude`.
struct AffineRounding {
  Expr result;
  Expr variable;
  std::int64_t max_magnitude;
};

/// `value` rounded, if it is an integer multiple of its variable plus a constant that is further from a rounding
/// boundary than the accumulated error. `Rounding::Truncate` is treated as `Rounding::Floor`.
std::optional<AffineRounding> round_affine_float(Real value, Rounding rounding);

/// An integer with the sign of `value`, if its root is further from an integer than the accumulated error.
std::optional<AffineRounding> compute_affine_float_sign(Real value);

}  // namespace symshape
