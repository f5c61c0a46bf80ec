#pragma once

#include <algorithm>
#include <cstdint>

namespace symshape {

/// The solver's step budget. Each query adds `kStepsPerQuery` steps, and unused steps carry over up to `max_steps_`.
/// Each query is therefore bounded, and the total work is linear in the query count.
class StepBudget {
 public:
  StepBudget() = default;
  /// No query gets more than `max_steps` steps.
  explicit StepBudget(std::int64_t max_steps) : max_steps_(max_steps) {}

  void begin_query() {
    remaining_steps_ = std::min(std::max<std::int64_t>(remaining_steps_, 0) + kStepsPerQuery, max_steps_);
  }
  /// Returns false if the budget is exhausted.
  bool consume_steps(std::int64_t steps = 1) { return (remaining_steps_ -= steps) >= 0; }

 private:
  static constexpr std::int64_t kStepsPerQuery = 100;

  std::int64_t max_steps_ = 60'000;
  std::int64_t remaining_steps_ = max_steps_;
};

}  // namespace symshape
