// An exact solver for conditions on one symbol. A condition built from sums, multiplication and division by constants,
// min, max and select is periodic between its breakpoints, where one of its comparisons changes its value.
#pragma once

#include <cstdint>
#include <optional>

#include "expr/expr.h"
#include "solver/size_set.h"
#include "solver/step_budget.h"

namespace symshape {

/// The members of `domain` that satisfy `condition`, or nullopt if the step budget is exhausted.
std::optional<SizeSet> solve_periodic(const SizeSet& domain, Cond condition, StepBudget& budget);

enum class Validity : std::uint8_t { Never, Always, Sometimes, Unknown };

/// Whether `condition` holds for all, some or no members of `domain`. Unknown if the step budget is exhausted.
Validity decide_periodic(const SizeSet& domain, Cond condition, StepBudget& budget);

}  // namespace symshape
