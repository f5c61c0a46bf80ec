#pragma once

#include <algorithm>
#include <span>

#include "expr/node.h"
#include "expr/real_range.h"

namespace symshape {

/// The interval of a non-symbol node, given `bounds(Expr)` for its operands. For a real it gives only the sign.
template <class Bounds>
Interval compute_range_from_operands(const ExprNode& node, Bounds&& bounds) {
  const std::span<const Expr> operands = node.operands;
  const auto fold = [&](auto combine) {
    Interval result = bounds(operands.front());
    for (const Expr operand : operands.subspan(1)) result = combine(result, bounds(operand));
    return result;
  };
  const auto is_nonnegative_real = [&](Expr real) {
    return real.is_constant() ? *Real::from_stored(real).constant() >= 0 : bounds(real).low >= 0;
  };
  const auto make_sign_range = [](bool is_nonnegative) { return is_nonnegative ? Interval{0, kInfinity} : Interval{}; };

  switch (node.op) {
    case ExprOp::Sum: {
      Interval sum{0, 0};
      for (const Expr term : operands) {
        const Interval monomial = bounds(Expr(term.node(), 0));
        sum = sum + (term.offset() == 1 ? monomial : monomial * Interval::point(term.offset()));
      }
      return sum;
    }
    case ExprOp::Product:
      return fold([](Interval a, Interval b) { return a * b; });
    case ExprOp::FloorDiv:
      return floor_div(bounds(operands[0]), bounds(operands[1]));
    case ExprOp::Max:
      return fold([](Interval a, Interval b) { return Interval{std::max(a.low, b.low), std::max(a.high, b.high)}; });
    case ExprOp::Min:
      return fold([](Interval a, Interval b) { return Interval{std::min(a.low, b.low), std::min(a.high, b.high)}; });
    case ExprOp::Broadcast:
      return fold([](Interval a, Interval b) { return compute_interval_hull(a, b); });
    case ExprOp::Select:
      return compute_interval_hull(bounds(operands[1]), bounds(operands[2]));
    case ExprOp::Round:
      return compute_rounded_range(Real::from_stored(operands[0]), static_cast<Rounding>(node.payload),
                                   std::ref(bounds));
    case ExprOp::ToReal:
      return make_sign_range(bounds(operands[0]).low >= 0);
    case ExprOp::RealSub:
      return {};
    case ExprOp::RealMax:
      return make_sign_range(std::ranges::any_of(operands, is_nonnegative_real));
    default:
      return is_condition(node.op) ? Interval{0, 1}
                                   : make_sign_range(std::ranges::all_of(operands, is_nonnegative_real));
  }
}

}  // namespace symshape
