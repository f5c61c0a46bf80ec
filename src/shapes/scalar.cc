#include "shapes/scalar.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "expr/node.h"
#include "shapes/rounding.h"

namespace symshape {
namespace {

constexpr std::int64_t kMaxExpandedPower = 4;
constexpr std::uint32_t kMaxDepthForSigns = 24;

Expr store_as_dtype(DType dtype, Real value) { return (dtype == DType::Float32 ? f32(value) : value).stored(); }

bool is_finite(Real value) { return std::isfinite(value.constant().value_or(0.0)); }

// A formula must evaluate wherever the guards hold, so it may not divide by 0 or take the root of a negative.
bool is_positive(Constraints& c, Real value) {
  if (const std::optional<double> constant = value.constant()) return *constant > 0 && std::isfinite(*constant);
  const ExprNode& node = *value.node();
  if (node.op == ExprOp::ToReal) return c.can_prove(node.operands[0] > 0);
  if (node.op == ExprOp::RealSub || node.depth > kMaxDepthForSigns) return false;
  const auto operand_is_positive = [&](Expr operand) { return is_positive(c, Real::from_stored(operand)); };
  return node.op == ExprOp::RealMax ? std::ranges::any_of(node.operands, operand_is_positive)
                                    : std::ranges::all_of(node.operands, operand_is_positive);
}

// For a `min`, `max` or product of sizes, assumes that each is nonzero. Returns whether `value` is then positive.
bool assume_positive_sizes(Constraints& c, Real value) {
  if (value.constant() || value.node()->depth > kMaxDepthForSigns) return is_positive(c, value);
  const ExprNode& node = *value.node();
  if (node.op == ExprOp::ToReal) return c.can_prove(node.operands[0] >= 0) && c.assume_nonzero(node.operands[0]);
  if (node.op != ExprOp::F32 && node.op != ExprOp::RealMin && node.op != ExprOp::RealMax && node.op != ExprOp::RealMul)
    return is_positive(c, value);
  return std::ranges::all_of(node.operands, [&](Expr e) { return assume_positive_sizes(c, Real::from_stored(e)); });
}

// May add assumed guards that exclude the inputs for which a size in the divisor is 0.
bool is_safe_divisor(Constraints& c, Real value) {
  if (const std::optional<double> constant = value.constant()) return *constant != 0;
  const ExprNode& node = *value.node();
  if (node.op == ExprOp::ToReal) return c.assume_nonzero(node.operands[0]);
  if (node.op == ExprOp::F32) return is_safe_divisor(c, Real::from_stored(node.operands[0]));
  return is_positive(c, value) || (node.op == ExprOp::RealMax && assume_positive_sizes(c, value));
}

Expr evaluate_predicate(BinaryOp op, Expr a, Expr b) {
  switch (op) {
    case BinaryOp::Equal:
      return (a == b).as_integer();
    case BinaryOp::Less:
      return (a < b).as_integer();
    case BinaryOp::LessOrEqual:
      return (a <= b).as_integer();
    case BinaryOp::Greater:
      return (a > b).as_integer();
    case BinaryOp::GreaterOrEqual:
      return (a >= b).as_integer();
    case BinaryOp::And:
      return (a != 0 && b != 0).as_integer();
    case BinaryOp::Or:
      return (a != 0 || b != 0).as_integer();
    default:
      return (a != b).as_integer();
  }
}

std::optional<Expr> divide_integers(Constraints& c, BinaryOp op, Expr a, Expr b) {
  if (depends_on_data(b) && !c.can_prove(b != 0)) return std::nullopt;
  c.require(b != 0, {"would have to divide {} by zero", a});
  const bool is_floor_division = op == BinaryOp::FloorDivide || op == BinaryOp::Modulo || c.can_prove(a >= 0 && b >= 0);
  const Expr quotient = is_floor_division ? floor_div(a, b) : truncating_div(a, b);
  return op == BinaryOp::Divide || op == BinaryOp::FloorDivide ? quotient : a - b * quotient;
}

std::optional<Expr> compute_power(Expr base, Expr exponent) {
  const std::int64_t limit = base.is_constant() ? std::numeric_limits<std::int64_t>::digits : kMaxExpandedPower;
  if (!exponent.is_constant() || exponent.offset() < 0 || exponent.offset() > limit) return std::nullopt;
  Expr product = 1;
  for (std::int64_t i = 0; i < exponent.offset(); ++i) product *= base;
  return product;
}

std::optional<Expr> apply_to_integers(Constraints& c, BinaryOp op, Expr a, Expr b) {
  switch (op) {
    case BinaryOp::Add:
      return a + b;
    case BinaryOp::Subtract:
      return a - b;
    case BinaryOp::Multiply:
      return a * b;
    case BinaryOp::Power:
      return compute_power(a, b);
    case BinaryOp::Max:
      return max(a, b);
    case BinaryOp::Min:
      return a.is(kInfinity) ? b : b.is(kInfinity) ? a : min(a, b);
    default:
      return divide_integers(c, op, a, b);
  }
}

std::optional<Real> try_sqrt(Constraints& c, Real x) {
  const bool is_defined = x.constant() ? *x.constant() >= 0 : c.get_bounds(x.stored()).low >= 0;
  return is_defined ? std::optional(sqrt(x)) : std::nullopt;
}

// `std::pow` may have an error of one ulp, except where the result is an integer.
std::optional<Real> compute_power(Constraints& c, Real base, Real exponent) {
  if (exponent.constant() == 1.0) return base;
  if (exponent.constant() == 2.0) return base * base;
  if (base.constant() && exponent.constant()) {
    const double result = std::pow(*base.constant(), *exponent.constant());
    return result == std::floor(result) && std::abs(result) <= 0x1p24 ? std::optional(Real(result)) : std::nullopt;
  }
  const std::optional<Real> root = exponent.constant() == 0.5 ? try_sqrt(c, base) : std::nullopt;
  if (root) c.report_trusted("a power of 0.5 equals the square root exactly");
  return root;
}

std::optional<Real> apply_to_reals(Constraints& c, BinaryOp op, Real a, Real b) {
  if (!is_finite(a) || !is_finite(b)) return std::nullopt;
  // Clip's default limits are the largest floats, which no size reaches.
  const auto is_huge = [](Real limit, double sign) { return limit.constant().value_or(0.0) * sign > 1e30; };
  switch (op) {
    case BinaryOp::Add:
      return a + b;
    case BinaryOp::Subtract:
      return a - b;
    case BinaryOp::Multiply:
      return a * b;
    case BinaryOp::Divide:
      return is_safe_divisor(c, b) || assume_positive_sizes(c, b) ? std::optional(a / b) : std::nullopt;
    case BinaryOp::Power:
      return compute_power(c, a, b);
    case BinaryOp::Max:
      return !a.constant() && is_huge(b, -1) ? a : max(a, b);
    case BinaryOp::Min:
      return !a.constant() && is_huge(b, 1) ? a : min(a, b);
    default:
      return std::nullopt;
  }
}

std::optional<Real> apply_to_real(Constraints& c, UnaryOp op, Real x) {
  if (!is_finite(x) || std::abs(x.constant().value_or(0.0)) >= 0x1p62) return std::nullopt;
  switch (op) {
    case UnaryOp::Negate:
      return Real(0.0) - x;
    case UnaryOp::Abs:
      return max(x, Real(0.0) - x);
    case UnaryOp::Relu:
      return max(x, Real(0.0));
    case UnaryOp::Floor:
      return to_real(to_integer(c, x, Rounding::Floor));
    case UnaryOp::Ceil:
      return to_real(to_integer(c, x, Rounding::Ceil));
    case UnaryOp::Round:
      return to_real(to_integer(c, x, Rounding::NearestEven));
    case UnaryOp::Sqrt:
      return try_sqrt(c, x);
    case UnaryOp::Reciprocal:
      return apply_to_reals(c, BinaryOp::Divide, Real(1.0), x);
    default:
      return std::nullopt;
  }
}

}  // namespace

std::optional<Expr> try_narrow_to_dtype(Constraints& c, Expr value, DType dtype) {
  if (dtype == DType::Int64) return value;
  const Interval dtype_range = get_value_range(dtype);
  const Cond fits = value >= dtype_range.low && (dtype_range.has_high() ? value <= dtype_range.high : true);
  if (c.can_prove(fits) || (depends_on_data(value) && c.ignores_overflow())) return value;
  const bool may_assume = bits_per_element(dtype) == 32 && (dtype_range.low < 0 || c.can_prove(value >= 0));
  return may_assume && c.assume_int32_size(fits, "32 bits cannot hold larger sizes") ? std::optional(value)
                                                                                     : std::nullopt;
}

std::optional<Expr> apply_to_elements(Constraints& c, BinaryOp op, DType dtype, Expr a, Expr b) {
  try {
    if (is_tracked_float(dtype)) {
      if (returns_bool(op)) {
        const std::optional<Expr> sign = compare_reals(c, Real::from_stored(a), Real::from_stored(b));
        return sign ? std::optional(evaluate_predicate(op, *sign, 0)) : std::nullopt;
      }
      const std::optional<Real> result = apply_to_reals(c, op, Real::from_stored(a), Real::from_stored(b));
      return result ? std::optional(store_as_dtype(dtype, *result)) : std::nullopt;
    }
    if (!is_integer_or_bool(dtype)) return std::nullopt;
    if (returns_bool(op)) return evaluate_predicate(op, make_comparable(a, b), make_comparable(b, a));
    const std::optional<Expr> result = apply_to_integers(c, op, a, b);
    return result ? try_narrow_to_dtype(c, *result, dtype) : std::nullopt;
  } catch (const ArithmeticError&) {
    return std::nullopt;
  }
}

std::optional<Expr> apply_to_element(Constraints& c, UnaryOp op, DType dtype, Expr x) {
  if (is_tracked_float(dtype)) {
    const std::optional<Real> result = apply_to_real(c, op, Real::from_stored(x));
    return result ? std::optional(store_as_dtype(dtype, *result)) : std::nullopt;
  }
  if (!is_integer_or_bool(dtype) || x.offset() < -kInfinity) return std::nullopt;
  switch (op) {
    case UnaryOp::Negate:
      return try_narrow_to_dtype(c, -x, dtype);
    case UnaryOp::Abs:
      return try_narrow_to_dtype(c, abs(x), dtype);
    case UnaryOp::Sign:
      return clamp(x, -1, 1);
    case UnaryOp::Not:
      return dtype == DType::Bool ? std::optional((x == 0).as_integer()) : std::nullopt;
    case UnaryOp::Relu:
      return max(x, 0);
    case UnaryOp::Sqrt:
    case UnaryOp::Reciprocal:
      return std::nullopt;
    default:
      return x;
  }
}

std::optional<Expr> cast_element(Constraints& c, Expr x, DType from, DType to) {
  // A half-precision constant has a tracked value too, although arithmetic drops it.
  if (is_float(from)) {
    const Real value = Real::from_stored(x);
    if (is_tracked_float(to)) return store_as_dtype(to, value);
    if (to == DType::Bool) return apply_to_elements(c, BinaryOp::NotEqual, from, x, Real(0.0).stored());
    // ONNX Runtime truncates to most integers, but rounds to those narrower than a byte.
    if (!is_integer(to) || bits_per_element(to) < 8) return std::nullopt;
    if (!(std::abs(value.constant().value_or(0.0)) < 0x1p62)) return std::nullopt;
    return try_narrow_to_dtype(c, to_integer(c, value, Rounding::Truncate), to);
  }
  if (!is_integer_or_bool(from)) return std::nullopt;
  if (is_tracked_float(to)) return store_as_dtype(to, to_real(x));
  if (to == DType::Bool) return (x != 0).as_integer();
  return is_integer(to) ? try_narrow_to_dtype(c, x, to) : std::nullopt;
}

}  // namespace symshape
