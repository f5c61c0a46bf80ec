#pragma once

#include <optional>
#include <span>
#include <vector>

#include "analysis/solved_guards.h"

namespace symshape {

/// Rewrites the conjunction of `guards` as a set of sizes for each symbol and few relations. The sets omit the sizes
/// that the relations are found to exclude. Empty if the guards are contradictory.
std::optional<SolvedGuards> solve_guard_conjunction(ExprPool& pool, std::span<const Guard> guards);

/// The operands of an All, or else `condition` itself.
std::vector<Cond> split_conjunction(Cond condition);

}  // namespace symshape
