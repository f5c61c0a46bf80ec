#include "solver/bisection.h"

#include <algorithm>
#include <numeric>

#include "expr/range.h"

namespace symshape {
namespace {

constexpr int kMaxVisits = 6000;
constexpr int kVisitsPerStep = 2;

class Bisection {
 public:
  explicit Bisection(const ExprNode& comparison) : comparison_(comparison) {}

  bool add_solutions(const SizeSet::Piece& piece, Interval span, SizeSet& solutions) {
    if (const std::optional<bool> holds = decide_comparison(span)) {
      if (*holds) solutions.append({span, piece.period, piece.residues});
      return true;
    }
    if (visit_count_ > kMaxVisits || span.is_point() || !span.has_low() || span.low > kInfinity / 1024) return false;
    const std::int64_t middle =
        span.has_high() ? std::midpoint(span.low, span.high) : std::max<std::int64_t>(span.low, 1) * 256;
    return add_solutions(piece, {span.low, middle}, solutions) &&
           add_solutions(piece, {middle + 1, span.high}, solutions);
  }

  int visit_count() const { return visit_count_; }

 private:
  std::optional<bool> decide_comparison(Interval span) {
    const Interval value = compute_bounds(comparison_.operands[0], span);
    if (comparison_.op == ExprOp::AtLeastZero)
      return value.low >= 0 || value.high < 0 ? std::optional(value.low >= 0) : std::nullopt;
    if (value.contains(0) && !value.is_point()) return std::nullopt;
    return value.contains(0) == (comparison_.op == ExprOp::IsZero);
  }

  Interval compute_bounds(Expr e, Interval span) {
    if (e.is_constant() || ++visit_count_ > kMaxVisits) return get_range(e);
    const ExprNode& node = *e.node();
    const auto inner = [&](Expr operand) { return compute_bounds(operand, span); };
    return (node.op == ExprOp::Symbol ? span : compute_range_from_operands(node, inner)) + Interval::point(e.offset());
  }

  const ExprNode& comparison_;
  int visit_count_ = 0;
};

}  // namespace

std::optional<SizeSet> solve_by_bisection(const SizeSet& domain, Cond comparison, StepBudget& budget) {
  const ExprNode& node = *comparison.node();
  if (node.op == ExprOp::All || node.op == ExprOp::Any || !budget.consume_steps()) return std::nullopt;
  Bisection bisection(node);
  SizeSet solutions;
  const bool is_solved = std::ranges::all_of(domain.pieces(), [&](const SizeSet::Piece& piece) {
    return bisection.add_solutions(piece, piece.span, solutions);
  });
  budget.consume_steps(bisection.visit_count() / kVisitsPerStep);
  return is_solved ? std::optional(std::move(solutions)) : std::nullopt;
}

}  // namespace symshape
