#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/scoped_override.h"
#include "expr/polynomial.h"
#include "solver/constraint_store.h"
#include "solver/periodic.h"

namespace symshape {

inline bool is_quotient_by_constant(const ExprNode& node) {
  return node.op == ExprOp::FloorDiv && node.operands[1].is_constant();
}

/// Simplifies expressions under the constraints, and adds new constraints. The two are mutually recursive: a constraint
/// is simplified before it is stored, and each branch of a Select is simplified under its condition.
class Simplifier {
 public:
  explicit Simplifier(ConstraintStore& store) : store_(store) {}

  // simplifier.cc
  Expr simplify(Expr e);
  Cond simplify(Cond condition) { return Cond::from_integer(simplify(condition.as_integer())); }

  // case_splitting.cc
  Cond simplify_by_cases(Cond condition);

  // constraint_propagation.cc
  bool add_constraint(Cond constraint);
  bool add_constraint(Expr symbol, SizeSet sizes);
  std::optional<SizeSet> solve(Cond condition);

 private:
  struct CacheEntry {
    Expr result;
    std::uint32_t version = 0;
  };
  /// Adds a constraint for the lifetime of this object.
  class ScopedConstraint {
   public:
    ScopedConstraint(Simplifier& simplifier, Cond constraint);
    ScopedConstraint(const ScopedConstraint&) = delete;
    ScopedConstraint& operator=(const ScopedConstraint&) = delete;
    ~ScopedConstraint();

    bool is_consistent() const { return is_consistent_; }

   private:
    Simplifier& simplifier_;
    bool is_consistent_;
  };

  // simplifier.cc
  Expr simplify_node(const ExprNode& node);
  Expr simplify_operands(const ExprNode& node);
  Expr refine_node(const ExprNode& node);
  Expr refine_sum(const ExprNode& sum);
  Expr refine_quotient(const ExprNode& quotient);
  Expr refine_extremum(const ExprNode& extremum);
  Expr refine_broadcast(const ExprNode& atom);
  Expr coarsen_quotients(Expr e, Expr context = 0);
  bool can_prove(Cond condition) { return simplify(condition).is_true(); }

  // decision_procedure.cc
  std::optional<bool> decide_condition(const ExprNode& condition);
  std::optional<bool> decide_inequality(const ExprNode& condition);
  std::optional<bool> decide_equation(const ExprNode& condition);
  std::optional<bool> decide_is_zero(Expr e);
  Validity decide_by_enumeration(const ExprNode& condition);
  bool is_nonnegative(Expr e);

  // case_splitting.cc
  Expr refine_selection(const ExprNode& selection);
  Cond prune_connective(const ExprNode& connective);
  bool may_divide_by_zero(Expr e);

  // constraint_propagation.cc
  bool store_constraint(Cond constraint);
  bool store_inequality(Expr nonnegative);
  bool store_equation(Expr zero);
  bool store_disequality(Expr nonzero);
  bool store_disjunction(const ExprNode& disjunction);
  bool eliminate_atom(const ExprNode& atom, Expr value);
  bool propagate_change(Expr changed, bool is_eliminated);

  ConstraintStore& store_;
  std::vector<CacheEntry> cache_;
  int recursion_depth_ = 0;
  int propagation_depth_ = 0;
  int case_split_depth_ = 0;
  /// Whether a new constraint propagates to stored disjunctions. Off while simplifying the branches of a Select, where
  /// it costs more than it gains.
  bool propagates_disjunctions_ = true;
  /// The step budget for the consequences of the outermost constraint being added.
  int remaining_propagation_steps_ = 0;
};

}  // namespace symshape
