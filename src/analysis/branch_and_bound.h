// Branch-and-bound maximization over all accepted sizes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "analysis/interval_evaluator.h"

namespace symshape {

struct MaximumBound {
  /// `kInfinity` if the objective is unbounded.
  std::int64_t value;
  /// The subrange of each symbol in which the bound has this value.
  std::vector<Interval> ranges;
};

/// A sound upper bound on `objective`, which must return an upper bound for the evaluator's current box and depend only
/// on `symbols`. The search stops after about `max_work` evaluation steps.
MaximumBound maximize_objective(IntervalEvaluator& evaluator, std::span<const SymbolId> symbols,
                                const std::function<std::int64_t()>& objective, std::size_t max_work);

}  // namespace symshape
