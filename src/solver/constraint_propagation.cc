// Constraint propagation: the simplifier stores a condition and its consequences. A function that returns bool returns
// false on a contradiction.
#include <algorithm>
#include <iterator>
#include <tuple>

#include "expr/condition.h"
#include "expr/substitute.h"
#include "solver/bisection.h"
#include "solver/periodic.h"
#include "solver/simplifier.h"
#include "solver/solver.h"

namespace symshape {
namespace {

constexpr int kPropagationSteps = 64;
constexpr int kMaxPropagationDepth = 8;
constexpr std::size_t kMaxPropagatedTerms = 6;
// The product of two numbers up to this magnitude does not overflow.
constexpr std::int64_t kMaxSafeFactor = std::int64_t{1} << 30;

// The term to solve `zero == 0` for. In order of priority: one that depends on data, one whose value is a polynomial,
// one whose value has only positive terms (`total` in `total == past + seq`), and the newest.
std::optional<Expr> select_elimination_term(Expr zero) {
  const Terms terms(zero);
  std::optional<Expr> best;
  std::tuple<bool, bool, bool> best_priority;
  for (const Expr term : terms) {
    const ExprNode& atom = *term.node();
    if (checked_abs(term.offset()) != 1 || atom.op == ExprOp::Product || is_condition(atom.op)) continue;
    const Expr value = Expr(&atom, 0) - zero * term.offset();
    if (value.is_constant() || (depends_on_data(value) && !atom.depends_on_data)) continue;
    const bool is_symbol = atom.op == ExprOp::Symbol;
    if (is_symbol ? std::ranges::binary_search(collect_symbols(value), atom.single_symbol)
                  : &atom != terms.back().node())
      continue;
    const bool is_sum = value.offset() >= 0 && std::ranges::all_of(Terms(value), [](Expr t) { return t.offset() > 0; });
    // Replacing an input symbol by a formula in other symbols simplifies only if that formula is a polynomial.
    const bool is_polynomial = !is_symbol || std::ranges::all_of(Terms(value), [](Expr t) {
      return Factors(t.node()).back().node()->op == ExprOp::Symbol;
    });
    const std::tuple priority(atom.depends_on_data, is_polynomial, is_sum);
    if (!best || priority >= best_priority) std::tie(best, best_priority) = std::tuple(term, priority);
  }
  return best;
}

// `x // 512 == 1` is a pair of bounds on x, which are solved without enumerating 512 residues.
Cond as_bounds(Cond condition) {
  const ExprNode& node = *condition.node();
  if ((node.op != ExprOp::IsZero && node.op != ExprOp::NotZero) || !has_op(node.operands[0], ExprOp::FloorDiv))
    return condition;
  const Expr quotient = node.operands[0];
  const Expr divisor = quotient.node()->operands[1];
  if (!divisor.is_constant() || divisor.offset() > kMaxSafeFactor ||
      !Interval{-kMaxSafeFactor, kMaxSafeFactor}.contains(quotient.offset()))
    return condition;
  const Cond bounds = node.op == ExprOp::IsZero ? quotient >= 0 && quotient <= 0 : quotient < 0 || quotient > 0;
  return bounds.node() == nullptr ? condition : bounds;
}

}  // namespace

bool Simplifier::add_constraint(Cond constraint) {
  if (propagation_depth_ == 0) remaining_propagation_steps_ = kPropagationSteps;
  constraint = simplify(constraint);
  if (constraint.node() == nullptr) return constraint.is_true();
  const ScopedOverride depth_override(propagation_depth_, propagation_depth_ + 1);
  try {
    return store_constraint(constraint);
  } catch (const ArithmeticError&) {
    return true;
  }
}

bool Simplifier::add_constraint(Expr symbol, SizeSet sizes) {
  if (sizes.empty()) return false;
  if (propagation_depth_ == 0) remaining_propagation_steps_ = kPropagationSteps;
  const ScopedOverride depth_override(propagation_depth_, propagation_depth_ + 1);
  const bool is_fixed = sizes.hull().is_point();
  store_.set_sizes(symbol.node()->single_symbol, std::move(sizes));
  try {
    return propagate_change(symbol, is_fixed);
  } catch (const ArithmeticError&) {
    return true;
  }
}

std::optional<SizeSet> Simplifier::solve(Cond condition) {
  if (condition.node() == nullptr || condition.node()->single_symbol == kMultipleSymbols) return std::nullopt;
  const SizeSet& domain = store_.get_sizes(condition.node()->single_symbol);
  std::optional<SizeSet> sizes = solve_periodic(domain, as_bounds(condition), store_.budget());
  // Bisection is too slow for the temporary constraint of a case split.
  return sizes || case_split_depth_ > 0 ? std::move(sizes) : solve_by_bisection(domain, condition, store_.budget());
}

bool Simplifier::store_constraint(Cond constraint) {
  const ExprNode& node = *constraint.node();
  if (std::optional<SizeSet> sizes = solve(constraint))
    return add_constraint(node.pool->symbol(node.single_symbol), std::move(*sizes));
  if (node.op == ExprOp::All) {
    return std::ranges::all_of(node.operands, [this](Expr part) { return add_constraint(Cond::from_integer(part)); });
  }

  bool is_consistent = true;
  if (propagation_depth_ <= kMaxPropagationDepth && !exceeds_symbol_limit(node) &&
      --remaining_propagation_steps_ >= 0) {
    if (node.op == ExprOp::AtLeastZero) is_consistent = store_inequality(node.operands[0]);
    if (node.op == ExprOp::Any) is_consistent = store_disjunction(node);
    if (node.op == ExprOp::IsZero) is_consistent = store_equation(node.operands[0]);
    if (node.op == ExprOp::NotZero) is_consistent = store_disequality(node.operands[0]);
  }
  store_.restrict_bounds(node, {1, 1});
  if (const Cond negation = !constraint; negation.node() != nullptr) store_.restrict_bounds(*negation.node(), {0, 0});
  is_consistent = is_consistent && propagate_change(constraint.as_integer(), false);
  store_.watch_constraint(constraint);
  return is_consistent;
}

bool Simplifier::store_inequality(Expr nonnegative) {
  const Terms terms(nonnegative);
  // Add the implied bounds on single atoms first: once the inequality is stored, they would simplify to true.
  ExprList consequences;
  for (const Expr term : terms) {
    if (terms.size() == 1 || terms.size() > kMaxPropagatedTerms) break;
    const Expr scaled = Expr(term.node(), 0) * term.offset();
    const Expr rest = nonnegative - scaled;
    if (const Interval bounds = store_.get_bounds(rest); bounds.has_high())
      consequences.push_back(scaled + bounds.high);
    if (term.node()->op != (term.offset() > 0 ? ExprOp::Min : ExprOp::Max)) continue;
    for (const Expr operand : term.node()->operands) consequences.push_back(operand * term.offset() + rest);
  }
  for (const Expr consequence : consequences) {
    if (!add_constraint(consequence >= 0)) return false;
  }
  const Expr negated = -nonnegative;
  const bool is_tight = terms.size() > 1 && is_nonnegative(negated);
  if (is_tight && !add_constraint(nonnegative == 0)) return false;

  store_.restrict_bounds(*nonnegative.node(), {checked_sub(0, nonnegative.offset()), kInfinity});
  store_.restrict_bounds(*negated.node(), {-kInfinity, checked_sub(0, negated.offset())});
  if (terms.size() > 1) store_.add_inequality(nonnegative);
  return !store_.get_bounds(nonnegative).empty();
}

bool Simplifier::store_equation(Expr zero) {
  const std::optional<Expr> term = select_elimination_term(zero);
  if (term && term->node()->op == ExprOp::Symbol)
    return eliminate_atom(*term->node(), Expr(term->node(), 0) - zero * term->offset());

  // The inequalities preserve what the equation implies about the atom's operands.
  for (const Expr side : {zero, -zero}) {
    store_.restrict_bounds(*side.node(), Interval::point(checked_sub(0, side.offset())));
    if (Terms(side).size() > 1) store_.add_inequality(side);
  }
  if (!term) return true;
  const ExprNode& atom = *term->node();
  const Expr value = Expr(&atom, 0) - zero * term->offset();
  if (atom.op == ExprOp::Max || atom.op == ExprOp::Min) {
    for (const Expr operand : atom.operands) {
      if (!add_constraint(atom.op == ExprOp::Max ? operand <= value : operand >= value)) return false;
    }
  }
  return eliminate_atom(atom, value);
}

bool Simplifier::store_disequality(Expr nonzero) {
  if (is_nonnegative(nonzero)) return add_constraint(nonzero >= 1);
  return !is_nonnegative(-nonzero) || add_constraint(nonzero <= -1);
}

// If every disjunct constrains one symbol, as in a list of allowed shapes, the union of those constraints holds.
bool Simplifier::store_disjunction(const ExprNode& disjunction) {
  if (disjunction.single_symbol != kMultipleSymbols) return true;
  const auto get_conjuncts = [](const Expr& disjunct) {
    return has_op(disjunct, ExprOp::All) ? disjunct.node()->operands : std::span(&disjunct, 1);
  };
  for (const Expr first : get_conjuncts(disjunction.operands.front())) {
    const SymbolId symbol = first.node()->single_symbol;
    if (symbol == kMultipleSymbols) continue;
    ExprList disjuncts;
    for (const Expr& disjunct : disjunction.operands) {
      ExprList symbol_conjuncts;
      std::ranges::copy_if(get_conjuncts(disjunct), std::back_inserter(symbol_conjuncts), [&](Expr part) {
        return part.node()->single_symbol == symbol && !part.node()->has_variable_divisor;
      });
      disjuncts.push_back(make_connective(ExprOp::All, symbol_conjuncts).as_integer());
      if (symbol_conjuncts.empty()) break;
    }
    if (!add_constraint(make_connective(ExprOp::Any, disjuncts))) return false;
  }
  return true;
}

bool Simplifier::eliminate_atom(const ExprNode& atom, Expr value) {
  const Expr self(&atom, 0);
  const SizeSet sizes =
      atom.op == ExprOp::Symbol ? store_.get_sizes(atom.single_symbol) : SizeSet(store_.get_bounds(self));
  store_.set_replacement(atom, value);
  return add_constraint(make_membership_condition(value, sizes)) && propagate_change(self, true);
}

// Adds again each watched constraint that now simplifies differently, such as a disjunction with one disjunct left.
bool Simplifier::propagate_change(Expr changed, bool is_eliminated) {
  if (propagation_depth_ > kMaxPropagationDepth || exceeds_symbol_limit(*changed.node())) return true;
  for (const SymbolId symbol : collect_symbols(changed)) {
    for (const Expr constraint : store_.get_watched_constraints(symbol)) {
      if (constraint.node()->op == ExprOp::Any ? !propagates_disjunctions_ : !is_eliminated) continue;
      if (remaining_propagation_steps_ <= 0) return true;
      const Cond resimplified = Cond::from_integer(simplify_operands(*constraint.node()));
      if (resimplified.as_integer().is(constraint) || resimplified.is_true()) continue;
      --remaining_propagation_steps_;
      if (!add_constraint(resimplified)) return false;
    }
  }
  return true;
}

}  // namespace symshape
