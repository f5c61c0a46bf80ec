// The regular domain: the accepted sizes at which the model relies on no accident. The model's author usually intended
// only these sizes, and the formulas are much shorter on them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "infer/inference.h"

namespace symshape {

/// What lets a size outside the regular domain run.
enum class Irregularity : std::uint8_t { Broadcast, ClampedSlice, CopiedZero, NegativeValue, Float32Rounding };

struct RegularCondition {
  Cond condition;
  /// What the condition excludes.
  Irregularity irregularity;
};

/// Conditions that restrict the sizes which pass `guards` to the regular domain. `dims` are the dims to simplify. The
/// choice is heuristic, but some input is known to satisfy both the guards and the result.
std::vector<RegularCondition> find_regular_conditions(ExprPool& pool, std::span<const Guard> guards,
                                                      std::span<const Expr> dims);

}  // namespace symshape
