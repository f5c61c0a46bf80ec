// Satisfiability of conditions on sizes. It simplifies a problem so that the branch-and-bound search can decide it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "contract/counterexample_search.h"

namespace symshape {

/// The value of each register of a program.
using Assignment = std::vector<double>;

struct SearchOutcome {
  /// Whether no solution exists.
  bool is_refuted() const { return !solution && !is_undecided; }

  std::optional<Assignment> solution;
  bool is_undecided = false;
};

struct ConstraintProblem {
  const contract::BytecodeProgram& program;
  /// The range of every input register, in ascending order. An infinite upper bound means `kMaxSearchSize`, unless a
  /// premise gives another.
  const contract::Box& variables;
  std::span<const contract::Register> premises;
  contract::Register claim = contract::BytecodeProgram::kFalse;
  /// Whether to spend more steps on a solution with small positive values, which makes a better example.
  bool prefers_typical_sizes = true;
};

/// Finds values of the input registers for which all premises hold and the claim does not.
SearchOutcome solve_constraints(const ConstraintProblem& problem, contract::SearchBudget& budget);

}  // namespace symshape
