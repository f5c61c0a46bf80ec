#include "infer/implied_guards.h"

#include <algorithm>
#include <ranges>

#include "expr/tree_size.h"

namespace symshape {
namespace {

bool is_multi_symbol(const Guard& guard) {
  return guard.condition.node() != nullptr && guard.condition.node()->single_symbol == kMultipleSymbols;
}

// A guard that contains `broadcast` is defined only under that broadcast's own guard, so it cannot imply that guard.
bool add_unless_broadcast(Solver& solver, Cond condition) {
  return has_broadcast(condition.as_integer()) || solver.add_constraint(condition);
}

void simplify_guard(Solver& solver, Guard& guard) {
  const Cond shorter = solver.simplify_by_cases(guard.condition);
  if (!shorter.is_false() && compute_tree_size(shorter) < compute_tree_size(guard.condition)) guard.condition = shorter;
}

// Merging has moved later requirements on one symbol ahead of these guards, which were simplified without them.
void simplify_guards_in_order(Solver& solver, std::span<Guard> segment) {
  const Solver::Scope scope(solver);
  for (Guard& guard : segment) {
    if (is_multi_symbol(guard) || guard.condition.node()->has_variable_divisor) simplify_guard(solver, guard);
    if (!solver.add_constraint(guard.condition)) return;
  }
}

// Simplifies the multi-symbol guards, or the single-symbol ones, under all guards of the other kind and the later ones
// of the same kind.
void drop_implied_in_segment(Solver& solver, std::span<Guard> segment, bool multi_symbol) {
  const Solver::Scope scope(solver);
  for (const Guard& guard : segment) {
    if (is_multi_symbol(guard) != multi_symbol && !add_unless_broadcast(solver, guard.condition)) return;
  }
  for (Guard& guard : segment | std::views::reverse) {
    if (is_multi_symbol(guard) != multi_symbol) continue;
    simplify_guard(solver, guard);
    if (multi_symbol && !add_unless_broadcast(solver, guard.condition)) return;
  }
}

void drop_implied_in_segment(Solver& solver, std::span<Guard> segment) {
  // An earlier guard may exclude a divisor of 0, so guards up to the last variable divisor are not simplified under
  // later ones.
  const auto has_variable_divisor = [](const Guard& guard) { return guard.condition.node()->has_variable_divisor; };
  const auto rest = std::ranges::find_if(segment | std::views::reverse, has_variable_divisor).base();
  simplify_guards_in_order(solver, {segment.begin(), rest});
  segment = {rest, segment.end()};
  if (segment.size() < 2 || std::ranges::none_of(segment, is_multi_symbol)) return;
  drop_implied_in_segment(solver, segment, true);
  drop_implied_in_segment(solver, segment, false);
}

}  // namespace

void drop_implied_guards(ExprPool& pool, std::vector<Guard>& guards) {
  const auto is_required = [](const Guard& guard) { return guard.kind == GuardKind::Required; };
  if (guards.size() < 2 || std::ranges::none_of(guards, is_multi_symbol)) return;

  Solver solver(pool);
  for (auto first = guards.begin(); first != guards.end();) {
    const auto end = is_required(*first) ? std::find_if_not(first, guards.end(), is_required) : first + 1;
    if (is_required(*first)) drop_implied_in_segment(solver, {first, end});
    for (; first != end; ++first) {
      if (end != guards.end()) solver.add_constraint(first->condition);
    }
  }
  std::erase_if(guards, [](const Guard& guard) { return guard.condition.is_true(); });
}

}  // namespace symshape
