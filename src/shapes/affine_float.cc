#include "shapes/affine_float.h"

#include <algorithm>
#include <cmath>

#include "expr/node.h"

namespace symshape {
namespace {

constexpr double kFloat32RoundingError = 0x1p-24;
// Covers one float64 operation of the formula, and the arithmetic of this file for it.
constexpr double kFloat64RoundingError = 0x1p-50;
// Keeps the intermediate values in the normal range of float32.
constexpr double kMaxAffineCoefficient = 0x1p30;
constexpr int kMaxAffineOperations = 32;
// With a smaller valid range the float formula is the better result.
constexpr double kMinValidMagnitude = 0x1p15;
constexpr double kMaxValidMagnitude = 0x1p24;

/// `slope * variable + intercept`, with an absolute error of at most `slope_error * abs(variable) + intercept_error`.
struct AffineFloat {
  Expr variable;
  double slope = 1;
  double intercept = 0;
  double slope_error = 0;
  double intercept_error = 0;

  AffineFloat scale_by(double factor) const {
    return {variable, slope * factor, intercept * factor, slope_error * std::abs(factor),
            intercept_error * std::abs(factor)};
  }
  AffineFloat shift_by(double constant) const {
    return {variable, slope, intercept + constant, slope_error, intercept_error};
  }
  AffineFloat add_relative_error(double error) const {
    return {variable, slope, intercept, slope_error + (std::abs(slope) + slope_error) * error,
            intercept_error + (std::abs(intercept) + intercept_error) * error};
  }
};

std::optional<AffineFloat> apply_constant_operand(ExprOp op, const AffineFloat& x, double constant, bool is_first) {
  switch (op) {
    case ExprOp::RealAdd:
      return x.shift_by(constant);
    case ExprOp::RealSub:
      return is_first ? x.scale_by(-1).shift_by(constant) : x.shift_by(-constant);
    case ExprOp::RealMul:
      return x.scale_by(constant);
    case ExprOp::RealDiv:
      return is_first ? std::nullopt : std::optional(x.scale_by(1 / constant));
    default:
      return std::nullopt;
  }
}

std::optional<AffineFloat> read_affine_float(Real value, int remaining_operations = kMaxAffineOperations) {
  if (value.constant() || remaining_operations == 0) return std::nullopt;
  const ExprNode& node = *value.node();
  if (node.op == ExprOp::ToReal) return AffineFloat{node.operands[0]};
  const Real first = Real::from_stored(node.operands.front());
  const Real last = Real::from_stored(node.operands.back());
  const std::optional<double> constant = first.constant() ? first.constant() : last.constant();
  if (!constant && node.op != ExprOp::F32) return std::nullopt;
  std::optional<AffineFloat> x = read_affine_float(first.constant() ? last : first, remaining_operations - 1);
  if (x && constant) x = apply_constant_operand(node.op, *x, *constant, first.constant().has_value());
  const bool is_in_range = x && std::abs(x->slope) >= 1 / kMaxAffineCoefficient &&
                           std::abs(x->slope) <= kMaxAffineCoefficient &&
                           std::abs(x->intercept) <= kMaxAffineCoefficient;
  if (!is_in_range) return std::nullopt;
  return x->add_relative_error(constant ? kFloat64RoundingError : kFloat32RoundingError + kFloat64RoundingError);
}

/// The floor of `x`, where `x` is not an integer.
std::optional<AffineRounding> compute_affine_floor(const AffineFloat& x) {
  const double multiple = std::round(x.slope);
  const double whole = std::floor(x.intercept);
  if (multiple == 0 || std::abs(whole) > kMaxAffineCoefficient) return std::nullopt;
  const double margin = std::min(x.intercept - whole, whole + 1 - x.intercept) - x.intercept_error;
  const double max_magnitude = margin / (x.slope_error + std::abs(x.slope - multiple) + kFloat64RoundingError) - 1;
  if (!(max_magnitude >= kMinValidMagnitude)) return std::nullopt;
  // A power of two lets similar formulas share one guard.
  return AffineRounding{x.variable * static_cast<std::int64_t>(multiple) + static_cast<std::int64_t>(whole), x.variable,
                        std::int64_t{1} << std::ilogb(std::min(max_magnitude, kMaxValidMagnitude))};
}

}  // namespace

std::optional<AffineRounding> round_affine_float(Real value, Rounding rounding) {
  const std::optional<AffineFloat> x = read_affine_float(value);
  if (!x) return std::nullopt;
  return compute_affine_floor(x->shift_by(rounding == Rounding::Ceil          ? 1
                                          : rounding == Rounding::NearestEven ? 0.5
                                                                              : 0));
}

std::optional<AffineRounding> compute_affine_float_sign(Real value) {
  const std::optional<AffineFloat> x = read_affine_float(value);
  std::optional<AffineRounding> sign =
      x ? compute_affine_floor(x->scale_by(1 / std::abs(x->slope)).add_relative_error(kFloat64RoundingError))
        : std::nullopt;
  // A number that is not an integer is positive exactly if its floor is not negative.
  if (sign) sign->result = 2 * sign->result + 1;
  return sign;
}

}  // namespace symshape
