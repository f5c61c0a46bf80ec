#include "analysis/branch_and_bound.h"

#include <algorithm>
#include <numeric>
#include <queue>
#include <ranges>
#include <tuple>
#include <utility>

namespace symshape {
namespace {

struct SearchNode {
  bool operator<(const SearchNode& other) const {
    return std::tie(bound.value, sequence_number) < std::tie(other.bound.value, other.sequence_number);
  }

  MaximumBound bound;
  /// Breaks ties in favour of the newest box, so that the search is depth-first among equal bounds.
  std::size_t sequence_number;
};

/// The indices of the finite ranges that have several values, narrowest first.
std::vector<std::size_t> find_splittable_indices(std::span<const Interval> ranges) {
  std::vector<std::size_t> indices;
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    if (ranges[i].has_low() && ranges[i].has_high() && !ranges[i].is_point()) indices.push_back(i);
  }
  // Compare half widths, because a full width may overflow.
  std::ranges::sort(indices, {},
                    [&](std::size_t i) { return std::pair((ranges[i].high / 2) - (ranges[i].low / 2), i); });
  return indices;
}

/// Splits the box with the highest bound until that bound is attained at a point.
class BranchAndBoundSearch {
 public:
  BranchAndBoundSearch(IntervalEvaluator& evaluator, std::span<const SymbolId> symbols,
                       const std::function<std::int64_t()>& objective)
      : evaluator_(evaluator), symbols_(symbols), objective_(objective) {}

  MaximumBound find_maximum(std::size_t max_work) {
    const std::size_t limit = evaluator_.get_step_count() + max_work;
    enqueue_box(evaluator_.get_full_ranges(symbols_), kInfinity);
    MaximumBound best = queue_.top().bound;
    while (!queue_.empty()) {
      best = queue_.top().bound;
      const std::vector<std::size_t> splittable_indices = find_splittable_indices(best.ranges);
      if (splittable_indices.empty() || best.value == kInfinity || evaluator_.get_step_count() >= limit) break;
      const auto is_reached_with = [&](std::size_t count) {
        return may_attain_bound(best, std::span(splittable_indices).first(count));
      };
      if (is_reached_with(splittable_indices.size()))
        return {best.value, fix_at_upper_bounds(best.ranges, splittable_indices)};
      // Split the first symbol that lowers the bound when fixed at its upper end. Splitting on a symbol in which the
      // objective is monotonic, such as the batch size, would not tighten the bound.
      const auto counts = std::views::iota(std::size_t{1}, splittable_indices.size());
      queue_.pop();
      split_range(best, splittable_indices[std::ranges::partition_point(counts, is_reached_with) - counts.begin()]);
    }
    return best;
  }

 private:
  static std::vector<Interval> fix_at_upper_bounds(std::vector<Interval> ranges, std::span<const std::size_t> indices) {
    for (const std::size_t i : indices) ranges[i].low = ranges[i].high;
    return ranges;
  }

  /// Whether the bound is unchanged when the given symbols are fixed at their upper ends.
  bool may_attain_bound(const MaximumBound& bound, std::span<const std::size_t> indices) {
    evaluator_.set_box(symbols_, fix_at_upper_bounds(bound.ranges, indices));
    return evaluator_.may_pass_guards() && objective_() >= bound.value;
  }

  void split_range(const MaximumBound& bound, std::size_t index) {
    const Interval range = bound.ranges[index];
    const std::int64_t middle = std::midpoint(range.low, range.high);
    for (const Interval half : {Interval{range.low, middle}, Interval{middle + 1, range.high}}) {
      std::vector<Interval> ranges = bound.ranges;
      ranges[index] = evaluator_.tighten_range(symbols_[index], half);
      if (!ranges[index].empty()) enqueue_box(std::move(ranges), bound.value);
    }
  }

  void enqueue_box(std::vector<Interval> ranges, std::int64_t parent_bound) {
    evaluator_.set_box(symbols_, ranges);
    if (node_count_ > 0 && !evaluator_.may_pass_guards()) return;
    queue_.push({{std::min(objective_(), parent_bound), std::move(ranges)}, node_count_++});
  }

  IntervalEvaluator& evaluator_;
  std::span<const SymbolId> symbols_;
  const std::function<std::int64_t()>& objective_;
  std::priority_queue<SearchNode> queue_;
  std::size_t node_count_ = 0;
};

}  // namespace

MaximumBound maximize_objective(IntervalEvaluator& evaluator, std::span<const SymbolId> symbols,
                                const std::function<std::int64_t()>& objective, std::size_t max_work) {
  return BranchAndBoundSearch(evaluator, symbols, objective).find_maximum(max_work);
}

}  // namespace symshape
