// Case splitting: the simplifier adds a condition temporarily and simplifies under it.
#include <algorithm>
#include <array>

#include "expr/condition.h"
#include "solver/simplifier.h"

namespace symshape {
namespace {

// Each case split invalidates the cache entries of its symbols, so nesting and expression depth are limited.
constexpr int kMaxCaseSplitNesting = 2;
constexpr std::uint32_t kMaxCaseSplitExprDepth = 24;
constexpr std::uint32_t kMaxPrunedDepth = 3;
constexpr std::size_t kMaxPrunedOperands = 12;
constexpr std::int64_t kStepsPerCaseSplit = 8;

}  // namespace

Simplifier::ScopedConstraint::ScopedConstraint(Simplifier& simplifier, Cond constraint) : simplifier_(simplifier) {
  simplifier_.store_.budget().consume_steps(kStepsPerCaseSplit);
  simplifier_.store_.push_scope();
  ++simplifier_.case_split_depth_;
  is_consistent_ = simplifier_.add_constraint(constraint);
}

Simplifier::ScopedConstraint::~ScopedConstraint() {
  --simplifier_.case_split_depth_;
  simplifier_.store_.pop_scope();
}

Expr Simplifier::refine_selection(const ExprNode& selection) {
  if (case_split_depth_ >= kMaxCaseSplitNesting || selection.depth > kMaxCaseSplitExprDepth) return {&selection, 0};
  const Cond test = Cond::from_integer(selection.operands[0]);
  std::array branches{selection.operands[1], selection.operands[2]};
  for (const std::size_t taken : {0, 1}) {
    const ScopedOverride without_disjunctions(propagates_disjunctions_, false);
    const ScopedConstraint scoped_constraint(*this, taken == 0 ? test : !test);
    const Expr other = selection.operands[2 - taken];
    if (!scoped_constraint.is_consistent()) return other;
    const Expr simplified = simplify(branches[taken]);
    // The other branch replaces the Select if it is equal in this case too, unless it could divide by zero or broadcast
    // without its guard here.
    if (!may_divide_by_zero(other) && !has_broadcast(other) && can_prove(simplified == other)) return other;
    if (!branches[taken].is_constant() &&
        (simplified.is_constant() || simplified.node()->depth < branches[taken].node()->depth))
      branches[taken] = simplified;
  }
  return select(test, branches[0], branches[1]);
}

Cond Simplifier::simplify_by_cases(Cond condition) {
  condition = simplify(condition);
  if (condition.node() == nullptr || exceeds_symbol_limit(*condition.node()) || !store_.budget().consume_steps())
    return condition;
  // For a single symbol, `simplify` has already checked every size. Case splitting could only shorten the condition,
  // which `solve` does better.
  if (condition.node()->single_symbol != kMultipleSymbols && condition.node()->depth > kMaxPrunedDepth)
    return condition;
  if (condition.node()->op == ExprOp::Any || condition.node()->op == ExprOp::All) {
    condition = prune_connective(*condition.node());
    if (condition.node() == nullptr) return condition;
  }
  const bool is_decided_by_simplify =
      condition.node()->single_symbol != kMultipleSymbols && condition.node()->depth <= 2;
  if (is_decided_by_simplify || ScopedConstraint(*this, !condition).is_consistent()) return condition;
  return true;
}

// Simplifies each operand under the assumption that no other operand decides the result. In `x <= 128 or x == 1` the
// second operand is then false.
Cond Simplifier::prune_connective(const ExprNode& connective) {
  const Cond self = Cond::from_integer({&connective, 0});
  if (connective.operands.size() > kMaxPrunedOperands || case_split_depth_ >= kMaxCaseSplitNesting) return self;
  const bool identity = connective.op == ExprOp::All;
  // `x <= 64 or x == 65` is `x <= 65`.
  for (const std::size_t index : {0, 1}) {
    if (identity || connective.operands.size() != 2 || !has_op(connective.operands[index], ExprOp::AtLeastZero))
      continue;
    const Expr slack = connective.operands[index].node()->operands[0];
    if (slack.offset() < kInfinity && (slack == -1).as_integer().is(connective.operands[1 - index])) return slack >= -1;
  }
  ExprList operands(connective.operands.begin(), connective.operands.end());
  for (std::size_t i = operands.size(); i-- > 0;) {
    const Cond operand = Cond::from_integer(operands[i]);
    operands[i] = Cond(identity).as_integer();
    const Cond others = make_connective(connective.op, operands);
    // An operand is evaluated before the later ones, so they cannot prove its divisors nonzero.
    const bool needs_earlier_guard = i + 1 < operands.size() && may_divide_by_zero(operand.as_integer());
    // A later operand with a broadcast cannot be assumed either: the broadcast's guard may depend on this operand.
    const bool guards_later_broadcast =
        std::ranges::any_of(std::span<const Expr>(operands).subspan(i + 1), has_broadcast);
    if (others.node() == nullptr || needs_earlier_guard || guards_later_broadcast ||
        may_divide_by_zero(others.as_integer())) {
      operands[i] = operand.as_integer();
      continue;
    }
    const ScopedConstraint scoped_constraint(*this, identity ? others : !others);
    if (!scoped_constraint.is_consistent()) return !identity;
    const Cond simplified = simplify_by_cases(operand);
    const bool is_shorter = simplified.node() == nullptr || simplified.node()->depth < operand.node()->depth ||
                            (simplified.node()->op == operand.node()->op &&
                             simplified.node()->operands.size() < operand.node()->operands.size());
    operands[i] = (is_shorter ? simplified : operand).as_integer();
  }
  return simplify(make_connective(connective.op, operands));
}

bool Simplifier::may_divide_by_zero(Expr e) {
  if (e.is_constant() || !e.node()->has_variable_divisor) return false;
  const ExprNode& node = *e.node();
  if (node.depth > kMaxCaseSplitExprDepth / 2 || node.op == ExprOp::RealDiv) return true;
  if (node.op == ExprOp::FloorDiv && store_.get_bounds(node.operands[1]).contains(0)) return true;
  return std::ranges::any_of(node.operands, [this](Expr operand) { return may_divide_by_zero(operand); });
}

}  // namespace symshape
