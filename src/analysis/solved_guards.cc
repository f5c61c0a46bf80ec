#include "analysis/solved_guards.h"

#include <algorithm>

#include "analysis/guard_solver.h"
#include "contract/document.h"
#include "expr/condition.h"
#include "expr/substitute.h"

namespace symshape {
namespace {

/// The members of `sizes` that are within `bounds`.
struct FeasibleValues {
  SizeSet sizes;
  Interval bounds;
};

/// `preferred` if it is feasible or if nothing is, else the next feasible value above, else the next one below.
std::int64_t choose_nearby_value(const FeasibleValues& values, std::int64_t preferred) {
  const auto& [sizes, bounds] = values;
  if (bounds.contains(preferred) && sizes.contains(preferred)) return preferred;
  for (const auto value :
       {sizes.find_successor(bounds.has_low() ? std::max(preferred, bounds.low - 1) : preferred),
        sizes.find_predecessor(bounds.has_high() ? std::min(preferred, bounds.high + 1) : preferred)}) {
    if (value && bounds.contains(*value)) return *value;
  }
  return preferred;
}

/// A superset of the values of `symbol` that pass the guards, given the `fixed` values of other symbols.
FeasibleValues find_feasible_values(Inference& inference, SymbolId symbol, const SymbolSizes& fixed) {
  Substitution substitute_fixed(
      [&](SymbolId id) { return fixed.contains(id) ? std::optional<Expr>(fixed.at(id)) : std::nullopt; });
  Solver solver(inference.pool);
  try {
    for (const Guard& guard : inference.guards) {
      if (!solver.add_constraint(substitute_fixed(guard.condition))) return {};
    }
  } catch (const ArithmeticError&) {
    return {};
  }
  const Interval bounds = solver.get_bounds(inference.pool.symbol(symbol));
  return {bounds.is_point() ? SizeSet(bounds) : solver.get_sizes(symbol), bounds};
}

}  // namespace

bool is_huge_size_limit(const Guard& guard) {
  if (guard.kind != GuardKind::Assumed || !has_op(guard.condition.as_integer(), ExprOp::AtLeastZero)) return false;
  const Expr slack = guard.condition.node()->operands[0];
  return slack.offset() >= contract::kEffectivelyUnboundedSize &&
         std::ranges::all_of(Terms(slack), [](Expr term) { return term.offset() < 0; });
}

std::optional<ConditionalSizes> match_conditional_sizes(ExprPool& pool, Cond relation) {
  if (!has_op(relation.as_integer(), ExprOp::Any)) return std::nullopt;
  const std::span<const Expr> disjuncts = relation.node()->operands;
  const SymbolId condition_symbol = disjuncts.front().node()->single_symbol;
  const auto rest =
      std::ranges::find_if(disjuncts, [&](Expr option) { return option.node()->single_symbol != condition_symbol; });
  if (condition_symbol == kMultipleSymbols || rest == disjuncts.end()) return std::nullopt;
  const Cond consequent = make_connective(ExprOp::Any, {rest, disjuncts.end()});
  std::optional<SizeSet> sizes = Solver(pool).solve(consequent);
  if (!sizes || sizes->empty() || sizes->hull().is_point()) return std::nullopt;
  return ConditionalSizes{consequent.node()->single_symbol, std::move(*sizes),
                          !make_connective(ExprOp::Any, {disjuncts.begin(), rest})};
}

SymbolSizes choose_feasible_sizes(Inference& inference,
                                  std::span<const std::pair<SymbolId, std::int64_t>> preferred_sizes) {
  // Each substitution may visit all guards and all expressions.
  const std::size_t max_substitutions = 400'000 / (inference.guards.size() + inference.pool.node_count() + 1);
  SymbolSizes chosen;
  for (const auto& [symbol, preferred] : preferred_sizes) {
    const FeasibleValues values = chosen.size() < max_substitutions
                                      ? find_feasible_values(inference, symbol, chosen)
                                      : FeasibleValues{inference.solver.get_sizes(symbol)};
    chosen[symbol] = choose_nearby_value(values, preferred);
  }
  return chosen;
}

std::optional<SymbolId> PerSymbolSolver::add_guard(const Guard& guard) {
  const ExprNode* node = guard.condition.node();
  if (node == nullptr || node->single_symbol == kMultipleSymbols || is_huge_size_limit(guard)) return std::nullopt;
  if (!solver_.solve(guard.condition) || !solver_.add_constraint(guard.condition)) return std::nullopt;
  return node->single_symbol;
}

SolvedGuards solve_guards(Inference& inference) {
  if (std::optional<SolvedGuards> solved = solve_guard_conjunction(inference.pool, inference.guards))
    return std::move(*solved);
  // Inference did not detect the contradiction, so show the guards that cause it.
  SolvedGuards unsolved;
  for (const Guard& guard : inference.guards) {
    if (guard.kind == GuardKind::Required) unsolved.relations.push_back(guard.condition);
  }
  return unsolved;
}

}  // namespace symshape
