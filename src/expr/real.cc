#include "expr/real.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "expr/pool.h"

namespace symshape {
namespace {

Real make_unary_real(ExprOp op, Expr operand) {
  return Real::from_stored({operand.node()->pool->intern(op, std::array{operand}), 0});
}

template <class Fold>
Real make_binary_real(ExprOp op, Real a, Real b, Fold fold) {
  const std::optional<double> x = a.constant();
  const std::optional<double> y = b.constant();
  if (x && y) return Real(fold(*x, *y));
  ExprPool* pool = (x ? b : a).node()->pool;
  return Real::from_stored({pool->intern(op, std::array{a.stored(), b.stored()}), 0});
}

bool is_float32(Real a) {
  if (const std::optional<double> constant = a.constant()) return static_cast<float>(*constant) == *constant;
  const ExprNode& node = *a.node();
  const auto is_rounded = [](Expr e) {
    return e.is_constant() ? is_float32(Real::from_stored(e)) : has_op(e, ExprOp::F32);
  };
  return node.op == ExprOp::F32 ||
         ((node.op == ExprOp::RealMax || node.op == ExprOp::RealMin) && std::ranges::all_of(node.operands, is_rounded));
}

double round_double(double value, Rounding rounding) {
  switch (rounding) {
    case Rounding::Floor:
      return std::floor(value);
    case Rounding::Ceil:
      return std::ceil(value);
    case Rounding::Truncate:
      return std::trunc(value);
    default:
      return std::nearbyint(value);
  }
}

}  // namespace

Real to_real(Expr integer) {
  return integer.is_constant() ? Real(static_cast<double>(integer.offset())) : make_unary_real(ExprOp::ToReal, integer);
}

Expr round_to_integer(Real value, Rounding rounding) {
  if (const std::optional<double> constant = value.constant()) {
    const double rounded = round_double(*constant, rounding);
    if (std::isnan(rounded) || rounded < -0x1p63 || rounded >= 0x1p63) throw_overflow();
    return static_cast<std::int64_t>(rounded);
  }
  return {value.node()->pool->intern(ExprOp::Round, std::array{value.stored()}, static_cast<std::int64_t>(rounding)),
          0};
}

Real operator+(Real a, Real b) {
  return b.constant() == 0.0 ? a : make_binary_real(ExprOp::RealAdd, a, b, [](double x, double y) { return x + y; });
}

Real operator-(Real a, Real b) {
  return b.constant() == 0.0 ? a : make_binary_real(ExprOp::RealSub, a, b, [](double x, double y) { return x - y; });
}

Real operator*(Real a, Real b) {
  if (a.constant() == 1.0 || b.constant() == 1.0) return a.constant() == 1.0 ? b : a;
  return make_binary_real(ExprOp::RealMul, a, b, [](double x, double y) { return x * y; });
}

Real operator/(Real a, Real b) {
  if (b.constant() == 0.0) throw_division_by_zero();
  return b.constant() == 1.0 ? a : make_binary_real(ExprOp::RealDiv, a, b, [](double x, double y) { return x / y; });
}

Real max(Real a, Real b) {
  return make_binary_real(ExprOp::RealMax, a, b, [](double x, double y) { return std::max(x, y); });
}

Real min(Real a, Real b) {
  return make_binary_real(ExprOp::RealMin, a, b, [](double x, double y) { return std::min(x, y); });
}

Real sqrt(Real a) {
  const std::optional<double> constant = a.constant();
  return constant ? Real(std::sqrt(*constant)) : make_unary_real(ExprOp::Sqrt, a.stored());
}

Real f32(Real a) {
  static_assert(std::numeric_limits<float>::is_iec559, "narrowing must round, and overflow to infinity");
  if (const std::optional<double> constant = a.constant()) return Real(static_cast<float>(*constant));
  return is_float32(a) ? a : make_unary_real(ExprOp::F32, a.stored());
}

}  // namespace symshape
