// Branch-and-bound search over a box of sizes. A query evaluates only the backward slice of its registers.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "contract/affine_interval.h"

namespace symshape::contract {

/// Budgets count steps rather than time, so results are deterministic.
struct SearchBudget {
  std::int64_t remaining_steps;
  /// Prevents one claim from exhausting the budget of the others.
  std::int64_t max_steps_per_claim;
};

struct SearchResult {
  bool is_proved() const { return !counterexample && !is_budget_exhausted; }

  /// A box whose lower bounds satisfy the premises and violate the claim.
  std::optional<Box> counterexample;
  bool is_budget_exhausted = false;
};

/// A bytecode program whose inputs are bounded variables.
class CounterexampleSearch {
 public:
  CounterexampleSearch() = default;
  CounterexampleSearch(const CounterexampleSearch&) = delete;
  CounterexampleSearch& operator=(const CounterexampleSearch&) = delete;

  Register add_variable(double low, double high);
  Variable& get_variable(Register reg) { return variables_.at(reg); }
  /// Inlines `source`. `register_map` maps its inputs to registers of `program`, and is returned with all its other
  /// registers mapped too. Registers in `known_conditions` are replaced by true.
  std::vector<Register> inline_program(const BytecodeProgram& source, std::vector<Register> register_map,
                                       const std::set<Register>& known_conditions = {});
  /// The variables that `roots` depend on.
  Box get_variable_box(std::span<const Register> roots) const;

  /// Evaluates `reg` over the full range of each of its variables.
  AffineInterval evaluate_interval(Register reg) { return evaluate_interval(get_variable_box({&reg, 1}), reg); }

  // `box` must contain every variable that the given registers depend on.

  AffineInterval evaluate_interval(const Box& box, Register reg);
  /// Bisects `box`, lower half first, to find a point that satisfies `premises` and violates `claim`.
  SearchResult find_counterexample(const Box& box, const std::vector<Register>& premises, Register claim,
                                   SearchBudget& budget);

  BytecodeProgram program;

 private:
  std::map<Register, Variable> variables_;
  AffineIntervalEvaluator evaluator_{program.initial_values()};
};

}  // namespace symshape::contract
