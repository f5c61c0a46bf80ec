// The decision procedure: the simplifier decides a condition by intervals, by proof search, or by enumeration.
#include "solver/prover.h"
#include "solver/simplifier.h"

namespace symshape {
namespace {

constexpr int kProofSteps = 32;
constexpr int kProofStepsInCaseSplit = 5;

std::optional<bool> as_optional_bool(Validity truth) {
  return truth == Validity::Always || truth == Validity::Never ? std::optional(truth == Validity::Always)
                                                               : std::nullopt;
}

}  // namespace

// Most goals are false, and a proof search for a false goal exhausts its step limit. A case split has many goals, and
// the true ones have short proofs, so its limit is low.
bool Simplifier::is_nonnegative(Expr e) {
  return prove_nonnegative(store_, e, case_split_depth_ > 0 ? kProofStepsInCaseSplit : kProofSteps);
}

std::optional<bool> Simplifier::decide_condition(const ExprNode& condition) {
  if (condition.op == ExprOp::AtLeastZero) return decide_inequality(condition);
  if (condition.op == ExprOp::IsZero) return decide_equation(condition);
  if (condition.op != ExprOp::NotZero) return as_optional_bool(decide_by_enumeration(condition));
  const Cond opposite = simplify(!Cond::from_integer({&condition, 0}));
  return opposite.node() == nullptr ? std::optional(opposite.is_false()) : std::nullopt;
}

std::optional<bool> Simplifier::decide_inequality(const ExprNode& condition) {
  const Expr operand = condition.operands[0];
  const Interval bounds = store_.get_bounds(operand);
  if (bounds.low >= 0 || bounds.high < 0) return bounds.low >= 0;
  if (is_nonnegative(operand)) return true;
  if (is_nonnegative(-1 - operand)) return false;
  // The bounds of a plain symbol are exact.
  return Terms(operand).back().node()->op == ExprOp::Symbol ? std::nullopt
                                                            : as_optional_bool(decide_by_enumeration(condition));
}

std::optional<bool> Simplifier::decide_equation(const ExprNode& condition) {
  const Expr operand = condition.operands[0];
  const SymbolId symbol = condition.single_symbol;
  if (!store_.get_bounds(operand).contains(0)) return false;
  if (symbol == kMultipleSymbols) return decide_is_zero(operand);

  // If no stored constraint contains the symbol, its size set is all that is known, and a proof search adds nothing.
  const bool is_independent = store_.get_watched_constraints(symbol).empty();
  if (has_op(operand, ExprOp::Symbol)) {
    if (!store_.get_sizes(symbol).contains(checked_sub(0, operand.offset()))) return false;
    return is_independent ? std::nullopt : decide_is_zero(operand);
  }
  if (is_independent) {
    const Validity truth = decide_by_enumeration(condition);
    return truth == Validity::Unknown ? decide_is_zero(operand) : as_optional_bool(truth);
  }
  if (const std::optional<bool> answer = decide_is_zero(operand)) return answer;
  // A quotient of a plain symbol takes every value between its bounds.
  const bool is_plain_quotient =
      is_quotient_by_constant(*operand.node()) && has_op(operand.node()->operands[0], ExprOp::Symbol);
  return is_plain_quotient && !store_.has_gaps(condition.symbol_bits)
             ? std::nullopt
             : as_optional_bool(decide_by_enumeration(condition));
}

Validity Simplifier::decide_by_enumeration(const ExprNode& condition) {
  if (condition.single_symbol == kMultipleSymbols) return Validity::Unknown;
  return decide_periodic(store_.get_sizes(condition.single_symbol), Cond::from_integer({&condition, 0}),
                         store_.budget());
}

std::optional<bool> Simplifier::decide_is_zero(Expr e) {
  if (e.node()->single_symbol == kMultipleSymbols && store_.has_gaps(e.node()->symbol_bits)) {
    if (const Expr coarse = coarsen_quotients(e); coarse.is_constant()) return coarse.is(0);
  }
  const bool is_at_least_zero = is_nonnegative(e);
  if (is_at_least_zero && is_nonnegative(e - 1)) return false;
  const Expr negated = -e;
  if (!is_nonnegative(negated)) return std::nullopt;
  if (is_at_least_zero) return true;
  return is_nonnegative(negated - 1) ? std::optional(false) : std::nullopt;
}

}  // namespace symshape
