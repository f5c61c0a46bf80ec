#include "expr/real_range.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>

#include "expr/ratio_bounds.h"

namespace symshape {
namespace {

constexpr double kRealInfinity = std::numeric_limits<double>::infinity();
constexpr int kMaxVisits = 64;

RealInterval compute_hull(std::array<double, 4> endpoints) {
  // 0 * infinity is NaN, but an infinite bound represents finite values, so the product is 0.
  std::ranges::replace_if(endpoints, [](double endpoint) { return std::isnan(endpoint); }, 0.0);
  const auto [low, high] = std::ranges::minmax(endpoints);
  return {low, high};
}

RealInterval apply_interval_operation(ExprOp op, RealInterval a, RealInterval b) {
  switch (op) {
    case ExprOp::RealAdd:
      return {a.low + b.low, a.high + b.high};
    case ExprOp::RealSub:
      return {a.low - b.high, a.high - b.low};
    case ExprOp::RealMul:
      return compute_hull({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
    case ExprOp::RealDiv:
      if (b.low > 0 || b.high < 0)
        return compute_hull({a.low / b.low, a.low / b.high, a.high / b.low, a.high / b.high});
      return a.low >= 0 && b.low >= 0 ? RealInterval{0, kRealInfinity} : RealInterval{};
    case ExprOp::RealMax:
      return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case ExprOp::RealMin:
      return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case ExprOp::Sqrt:
      return {std::sqrt(std::max(a.low, 0.0)), std::sqrt(std::max(a.high, 0.0))};
    default:
      return {static_cast<float>(a.low), static_cast<float>(a.high)};
  }
}

RealInterval compute_real_interval(Real value, const std::function<Interval(Expr)>& bounds, int& visit_count) {
  if (const std::optional<double> constant = value.constant()) return {*constant, *constant};
  const ExprNode& node = *value.node();
  if (node.op == ExprOp::ToReal) {
    const Interval range = bounds(node.operands[0]);
    return {range.has_low() ? static_cast<double>(range.low) : -kRealInfinity,
            range.has_high() ? static_cast<double>(range.high) : kRealInfinity};
  }
  if (++visit_count > kMaxVisits) return {node.range.low >= 0 ? 0 : -kRealInfinity, kRealInfinity};
  const RealInterval a = compute_real_interval(Real::from_stored(node.operands.front()), bounds, visit_count);
  const RealInterval result = apply_interval_operation(
      node.op, a,
      node.operands.size() == 1 ? a
                                : compute_real_interval(Real::from_stored(node.operands.back()), bounds, visit_count));
  const bool may_cancel = node.has_variable_divisor && (node.op == ExprOp::RealMul || node.op == ExprOp::RealDiv);
  const std::optional<RealInterval> ratio = may_cancel ? compute_ratio_bounds(value, bounds) : std::nullopt;
  return ratio ? RealInterval{std::max(result.low, ratio->low), std::min(result.high, ratio->high)} : result;
}

}  // namespace

Interval compute_rounded_range(Real value, Rounding rounding, const std::function<Interval(Expr)>& bounds) {
  constexpr double kMaxMagnitude = 0x1p62;
  int visit_count = 0;
  const RealInterval interval = compute_real_interval(value, bounds, visit_count);
  Interval range;
  if (interval.low > -kMaxMagnitude)
    range.low = round_to_integer(Real(std::min(interval.low, kMaxMagnitude)), rounding).offset();
  if (interval.high < kMaxMagnitude)
    range.high = round_to_integer(Real(std::max(interval.high, -kMaxMagnitude)), rounding).offset();
  return range;
}

}  // namespace symshape
