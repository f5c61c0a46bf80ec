// Conversion of float arithmetic on sizes to integer formulas.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "expr/real.h"
#include "shapes/constraints.h"

namespace symshape {

// Each dtype represents every integer up to its limit exactly.
inline constexpr std::int64_t kMaxExactFloat32Integer = std::int64_t{1} << 24;
inline constexpr std::int64_t kMaxExactFloat64Integer = std::int64_t{1} << 53;
inline constexpr std::string_view kFloat32PrecisionReason = "float32 cannot hold larger sizes exactly";

/// `value` rounded. Where it provably equals an integer formula below a precision limit, assumes that limit and
/// returns the formula: `ceil(f32(f32(h) / 2))` gives `(h + 1) // 2`. A limit that ordinary sizes exceed is
/// not assumed: the result then selects between the two formulas. Otherwise the float formula stays.
Expr to_integer(Constraints& c, Real value, Rounding rounding);

/// An integer with the sign of `a - b`, under the same assumptions, or nullopt if there is no integer formula.
std::optional<Expr> compare_reals(Constraints& c, Real a, Real b);

}  // namespace symshape
