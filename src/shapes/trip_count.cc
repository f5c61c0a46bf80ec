#include "shapes/trip_count.h"

#include <span>

#include "expr/node.h"
#include "expr/polynomial.h"
#include "shapes/loop.h"

namespace symshape {
namespace {

std::optional<Expr> solve_comparison(Constraints& c, const ExprNode& comparison, Expr index) {
  if (comparison.op != ExprOp::AtLeastZero && comparison.op != ExprOp::NotZero) return std::nullopt;
  const auto [slope, intercept] = factor_out_atom(comparison.operands[0], index.node());
  if (is_loop_variant(slope, index) || is_loop_variant(intercept, index)) return std::nullopt;
  if (comparison.op == ExprOp::AtLeastZero)
    return c.can_prove(slope < 0) ? std::optional(max(floor_div(intercept, -slope) + 1, 0)) : std::nullopt;
  // A counter that starts past its end, or steps over it, never stops.
  if (!slope.is(1) && !slope.is(-1)) return std::nullopt;
  const Expr root = -intercept * slope;
  return c.can_prove(root >= 0) ? std::optional(root) : std::nullopt;
}

}  // namespace

std::optional<Expr> find_first_false_index(Constraints& c, Cond condition, Expr index) {
  const Expr whole = condition.as_integer();
  std::optional<Expr> first_index;
  Cond invariant_part = true;
  for (const Expr part : has_op(whole, ExprOp::All) ? whole.node()->operands : std::span(&whole, 1)) {
    if (!is_loop_variant(part, index)) {
      invariant_part = invariant_part && Cond::from_integer(part);
      continue;
    }
    const std::optional<Expr> end = solve_comparison(c, *part.node(), index);
    if (!end) return std::nullopt;
    first_index = first_index ? min(*first_index, *end) : *end;
  }
  if (invariant_part.is_false()) return 0;
  return first_index ? std::optional(select(invariant_part, *first_index, 0)) : std::nullopt;
}

}  // namespace symshape
