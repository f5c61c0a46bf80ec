#pragma once

#include <optional>

#include "expr/expr.h"
#include "solver/size_set.h"
#include "solver/step_budget.h"

namespace symshape {

/// The members of `domain` that satisfy a comparison on one symbol, found by bisecting until interval arithmetic
/// decides each part. This converges quickly for a monotonic formula, such as a size scaled by a float. Returns nullopt
/// if it does not converge.
std::optional<SizeSet> solve_by_bisection(const SizeSet& domain, Cond comparison, StepBudget& budget);

}  // namespace symshape
