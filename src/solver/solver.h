#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "base/interval.h"
#include "expr/node.h"
#include "solver/size_set.h"
#include "solver/step_budget.h"

namespace symshape {

/// Simplifies and decides expressions under a set of constraints. Work is limited by a step budget, never by time. When
/// the budget is exhausted, an expression is returned unchanged.
class Solver {
 public:
  explicit Solver(ExprPool& pool, StepBudget budget = {});
  Solver(const Solver&) = delete;
  Solver& operator=(const Solver&) = delete;
  ~Solver();

  /// An expression equal to `e` wherever the constraints hold.
  Expr simplify(Expr e);
  /// Returns the constant true or false if the constraints decide `condition`.
  Cond simplify(Cond condition);
  bool can_prove(Cond condition) { return simplify(condition).is_true(); }
  /// Like `simplify`, with case splitting, which costs more.
  Cond simplify_by_cases(Cond condition);

  /// Sound bounds, not always the tightest.
  Interval get_bounds(Expr e);
  /// The values that the single-symbol constraints on `symbol` allow.
  const SizeSet& get_sizes(SymbolId symbol);
  /// The subset of `get_sizes` that satisfies a condition on one symbol. Returns nullopt if that is not periodic, or
  /// the budget is exhausted.
  std::optional<SizeSet> solve(Cond condition);

  /// Asserts `constraint`. Returns false if a contradiction is detected.
  bool add_constraint(Cond constraint);
  /// Restricts `symbol` to `sizes`, a result of `solve`. Returns false if a contradiction is detected.
  bool add_constraint(Expr symbol, const SizeSet& sizes);

  /// Constraints added during a scope's lifetime are removed by its destructor.
  class Scope {
   public:
    explicit Scope(Solver& solver);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Solver& solver_;
  };

  /// Changes whenever the constraints change.
  std::uint32_t version() const;
  /// Whether all constraints of `version` still hold, and none on the symbols in `symbol_bits` was added since.
  bool is_unchanged_since(std::uint32_t version, std::uint64_t symbol_bits) const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

/// The condition that `symbol` is in `sizes`, given that it is within `known_bounds`.
Cond make_membership_condition(Expr symbol, const SizeSet& sizes, Interval known_bounds = {});

}  // namespace symshape
