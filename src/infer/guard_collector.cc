#include "infer/guard_collector.h"

#include <utility>

#include "infer/merge_guards.h"

namespace symshape {
namespace {

bool excludes_only_zero(Cond condition) {
  const ExprNode* node = condition.node();
  return node != nullptr && node->op == ExprOp::AtLeastZero && is_symbol(node->operands[0] + 1);
}

}  // namespace

// Most assumptions are equivalent to bounds, which merge best.
void GuardCollector::convert_to_bounds(PendingGuard& entry) {
  const SizeSet& known_sizes = solver_.get_sizes(entry.symbol);
  Interval interval = entry.sizes->hull();
  // Sizes that an earlier requirement rejects stay inside the bounds, so that they are reported as invalid.
  if (const std::optional<std::int64_t> excluded = known_sizes.find_predecessor(interval.low))
    interval.low = *excluded + 1;
  const Cond bounds = make_membership_condition(pool_.symbol(entry.symbol), SizeSet(interval), known_sizes.hull());
  if (bounds.is_true() || !(bounds.is(entry.guard.condition) || solver_.solve(bounds) == entry.sizes)) return;
  entry.guard.condition = bounds;
  entry.assumed_bounds = interval;
}

bool GuardCollector::add_guard(Guard guard) {
  const auto is_skipped = [this, kind = guard.kind](Cond condition) {
    return skips_disjunctions_ && kind == GuardKind::Required && has_op(condition.as_integer(), ExprOp::Any) &&
           condition.node()->single_symbol == kMultipleSymbols;
  };
  if (is_skipped(guard.condition)) guard.condition = solver_.simplify(guard.condition);
  if (!is_skipped(guard.condition)) guard.condition = solver_.simplify_by_cases(guard.condition);
  if (guard.condition.is_true()) return true;
  if (guard.kind == GuardKind::Required) guard_nodes_.push_back(guard.sources.back().node);
  PendingGuard& entry = frames_.back().entries.emplace_back(PendingGuard{std::move(guard)});
  Cond& condition = entry.guard.condition;
  if (entry.guard.sources.size() == 1) entry.guard.sources.front().condition = condition;
  if (condition.is_false()) return false;
  if (is_skipped(condition)) return true;

  const SymbolId symbol = condition.node()->single_symbol;
  entry.sizes = solver_.solve(condition);
  if (entry.sizes && !entry.sizes->empty()) {
    entry.symbol = symbol;
    if (entry.guard.kind == GuardKind::Assumed) convert_to_bounds(entry);
    if (solver_.add_constraint(pool_.symbol(symbol), *entry.sizes)) return true;
  } else if (solver_.add_constraint(condition)) {
    entry.sizes.reset();
    return true;
  }
  entry.sizes.reset();
  entry.assumed_bounds.reset();
  condition = false;
  return false;
}

void GuardCollector::add_symbol_bounds(Expr symbol, Expr lower_bound, std::optional<Expr> upper_bound) {
  solver_.add_constraint(symbol >= lower_bound);
  if (upper_bound) solver_.add_constraint(symbol <= *upper_bound);
  if (depth() > 0) frames_.back().symbols.push_back({symbol, lower_bound, upper_bound});
}

bool GuardCollector::push_path(Cond when) {
  PathFrame& frame = frames_.emplace_back();
  frame.when = when;
  frame.scope.emplace(solver_);
  return solver_.add_constraint(when);
}

bool GuardCollector::pop_path() {
  const Cond when = frames_.back().when;
  std::vector<PendingGuard> entries = std::move(frames_.back().entries);
  const std::vector<SymbolBounds> symbols = std::move(frames_.back().symbols);
  discard_path();

  // Outside its path a symbol is unconstrained, so its bounds may be asserted globally if they are never empty.
  for (const auto& [symbol, lower_bound, upper_bound] : symbols) {
    if (!upper_bound || solver_.can_prove(lower_bound <= *upper_bound))
      add_symbol_bounds(symbol, lower_bound, upper_bound);
  }
  for (Guard& guard : merge_guards(pool_, std::move(entries))) {
    // An assumed guard must depend on the inputs alone, and an empty input is an edge case on every path.
    const bool is_unconditional =
        guard.kind == GuardKind::Assumed && (depends_on_data(when) || excludes_only_zero(guard.condition));
    const Cond premise = is_unconditional ? Cond(true) : when;
    guard.condition = implies(premise, guard.condition);
    for (GuardSource& source : guard.sources) source.condition = implies(premise, source.condition);
    if (!add_guard(std::move(guard))) return false;
  }
  return true;
}

Cond GuardCollector::get_path_condition() const {
  Cond condition = true;
  for (const PathFrame& frame : frames_) condition = condition && frame.when;
  return condition;
}

void GuardCollector::discard_path() { frames_.pop_back(); }

}  // namespace symshape
