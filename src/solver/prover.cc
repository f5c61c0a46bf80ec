#include "solver/prover.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "expr/polynomial.h"

namespace symshape {
namespace {

constexpr int kInequalitiesPerProof = 3;

const ExprNode& find_newest_atom(Expr e) {
  const ExprNode* newest = nullptr;
  for (const Expr term : Terms(e)) {
    const ExprNode* atom = Factors(term.node()).back().node();
    if (newest == nullptr || atom->id > newest->id) newest = atom;
  }
  return *newest;
}

std::int64_t get_term_coefficient(Expr e, const ExprNode* monomial) {
  const Terms terms(e);
  return std::ranges::find(terms, monomial, &Expr::node)->offset();
}

class ProofSearch {
 public:
  ProofSearch(ConstraintStore& store, int max_steps) : store_(store), remaining_steps_(max_steps) {}

  bool prove_goal(Expr e, int max_inequalities) {
    const Interval bounds = store_.get_bounds(e);
    if (bounds.low >= 0) return true;
    if (bounds.high < 0 || e.is_constant() || --remaining_steps_ < 0 || !store_.budget().consume_steps()) return false;
    e = divide_coefficients(e, compute_coefficient_gcd(e));
    return prove_by_bound_substitution(e, max_inequalities) ||
           (max_inequalities > 0 && prove_by_cancellation(e, max_inequalities - 1));
  }

 private:
  // The goal as `cofactor * atom + rest`, where the cofactor has a known sign.
  struct Goal {
    const ExprNode& atom;
    Expr cofactor;
    Expr rest;
    bool is_increasing;
    int max_inequalities;
  };

  bool prove_by_cancellation(Expr e, int max_inequalities) {
    const Terms terms(e);
    for (const Expr term : terms | std::views::reverse) {
      for (const Expr known : store_.get_inequalities_with(*term.node())) {
        const std::int64_t coefficient = get_term_coefficient(known, term.node());
        if ((coefficient > 0) != (term.offset() > 0)) continue;
        // For integers, k*e > -k is equivalent to e >= 0.
        const std::int64_t scale = checked_abs(coefficient);
        SumBuilder reduced;
        reduced.add(e, scale);
        reduced.add(known, -checked_abs(term.offset()));
        if (prove_goal(reduced.build() + (scale - 1), max_inequalities)) return true;
        if (remaining_steps_ < 0) return false;
      }
    }
    return false;
  }

  bool prove_by_bound_substitution(Expr e, int max_inequalities) {
    const Terms terms(e);
    if (std::ranges::all_of(terms, [](Expr term) { return term.node()->op == ExprOp::Symbol; })) return false;

    const ExprNode& atom = find_newest_atom(e);
    const auto [cofactor, rest] = factor_out_atom(e, &atom);
    const bool is_increasing = prove_goal(cofactor, 0);
    if (!is_increasing && !prove_goal(-cofactor, 0)) return false;
    const Goal goal{atom, cofactor, rest, is_increasing, max_inequalities};
    if (prove_by_atom_definition(goal)) return true;

    // Interval arithmetic has already used the atom's bound, but without letting other terms cancel.
    const Interval bounds = store_.get_bounds(Expr(&atom, 0));
    if (!(is_increasing ? bounds.has_low() : bounds.has_high())) return prove_by_symbolic_bound(goal);
    return prove_with_atom_value(goal, is_increasing ? bounds.low : bounds.high) || prove_by_symbolic_bound(goal);
  }

  bool prove_with_atom_value(const Goal& goal, Expr value) {
    return prove_goal(goal.cofactor * value + goal.rest, goal.max_inequalities);
  }

  // Cancellation handles a constant cofactor. This proves `batch * u <= batch * n` from `u <= n`.
  bool prove_by_symbolic_bound(const Goal& goal) {
    if (goal.cofactor.is_constant() || goal.max_inequalities == 0) return false;
    return std::ranges::any_of(store_.get_inequalities_with(goal.atom), [&](Expr known) {
      if (get_term_coefficient(known, &goal.atom) != (goal.is_increasing ? 1 : -1)) return false;
      const Expr bound = goal.is_increasing ? Expr(&goal.atom, 0) - known : Expr(&goal.atom, 0) + known;
      return prove_goal(goal.cofactor * bound + goal.rest, goal.max_inequalities - 1);
    });
  }

  bool prove_by_atom_definition(const Goal& goal) {
    const auto holds = [&](Expr operand) { return prove_with_atom_value(goal, operand); };
    const std::span<const Expr> operands = goal.atom.operands;
    switch (goal.atom.op) {
      case ExprOp::FloorDiv:
        return prove_by_quotient_bounds(goal, operands[0], operands[1]);
      case ExprOp::Max:
      case ExprOp::Min:
        return goal.is_increasing == (goal.atom.op == ExprOp::Max) ? std::ranges::any_of(operands, holds)
                                                                   : std::ranges::all_of(operands, holds);
      case ExprOp::Broadcast:
        return std::ranges::all_of(operands, holds);
      case ExprOp::Select:
        return holds(operands[1]) && holds(operands[2]);
      default:
        return false;
    }
  }

  // With q = a // b and b > 0: a - b + 1 <= b*q <= a.
  bool prove_by_quotient_bounds(const Goal& goal, Expr a, Expr b) {
    if (!prove_goal(b - 1, 0)) return false;
    const Expr multiple = goal.is_increasing ? a - b + 1 : a;
    if (const std::optional<Expr> multiplier = exact_div(goal.cofactor, b))
      return prove_goal(*multiplier * multiple + goal.rest, goal.max_inequalities);
    if (b.is_constant()) return prove_goal(goal.cofactor * multiple + b * goal.rest + (b - 1), goal.max_inequalities);
    // q >= k is a >= k*b, and q <= k is a < (k + 1)*b.
    if (goal.rest.is_constant() && goal.cofactor.is(goal.is_increasing ? 1 : -1) &&
        prove_goal(goal.is_increasing ? a + b * goal.rest : b * (goal.rest + 1) - a - 1, goal.max_inequalities))
      return true;
    return !goal.is_increasing && prove_goal(a, 0) && prove_with_atom_value(goal, a);
  }

  ConstraintStore& store_;
  int remaining_steps_;
};

}  // namespace

bool prove_nonnegative(ConstraintStore& store, Expr e, int max_steps) {
  try {
    return ProofSearch(store, max_steps).prove_goal(e, kInequalitiesPerProof);
  } catch (const ArithmeticError&) {
    return false;
  }
}

}  // namespace symshape
