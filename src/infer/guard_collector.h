#pragma once

#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "infer/inference.h"

namespace symshape {

/// A guard before merging. It may still depend on data.
struct PendingGuard {
  Guard guard;
  /// For a solved single-symbol guard: the sizes that satisfy it and all earlier guards.
  std::optional<SizeSet> sizes;
  SymbolId symbol = kMultipleSymbols;
  /// For an assumption that only bounds its symbol: an interval whose stated ends are those bounds.
  std::optional<Interval> assumed_bounds;
};

/// Records guards and adds them to the solver as constraints. Each path condition has its own list, whose guards are
/// added to the parent path as implications.
class GuardCollector {
 public:
  /// If `skips_disjunctions`, a required disjunction over several symbols is only recorded. As constraints, those
  /// would take most of the time of an inference that assumes nothing.
  GuardCollector(ExprPool& pool, Solver& solver, bool skips_disjunctions)
      : pool_(pool), solver_(solver), skips_disjunctions_(skips_disjunctions), frames_(1) {}

  /// Adds a guard unless it is proved. Returns false if it contradicts the current path, which must then be popped.
  bool add_guard(Guard guard);
  /// Adds the bounds of a new data-dependent symbol as constraints.
  void add_symbol_bounds(Expr symbol, Expr lower_bound, std::optional<Expr> upper_bound);

  /// Pushes the path condition `when`. Returns false if it is infeasible; the path must still be popped.
  bool push_path(Cond when);
  /// Pops the current path and adds each of its guards to the parent path as `when => guard`. Returns false if one
  /// contradicts the parent's constraints.
  bool pop_path();
  /// Pops the current path and drops its guards.
  void discard_path();

  /// The guards outside any path. If they are infeasible, the last entry gives the reason.
  std::vector<PendingGuard>& entries() { return frames_.front().entries; }
  /// The node of each required guard that was added on any path.
  std::vector<const Node*> take_guard_nodes() { return std::move(guard_nodes_); }
  /// The conjunction of the conditions of all open paths.
  Cond get_path_condition() const;
  std::size_t depth() const { return frames_.size() - 1; }

 private:
  struct SymbolBounds {
    Expr symbol;
    Expr lower_bound;
    std::optional<Expr> upper_bound;
  };
  struct PathFrame {
    Cond when = true;
    std::optional<Solver::Scope> scope;
    std::vector<PendingGuard> entries;
    std::vector<SymbolBounds> symbols;
  };

  void convert_to_bounds(PendingGuard& entry);

  ExprPool& pool_;
  Solver& solver_;
  bool skips_disjunctions_;
  std::deque<PathFrame> frames_;
  std::vector<const Node*> guard_nodes_;
};

}  // namespace symshape
