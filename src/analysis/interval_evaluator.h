#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "infer/inference.h"

namespace symshape {

/// Evaluates expressions by interval arithmetic over a box, which is one range for each symbol. A data-dependent size
/// ranges over what its bounds allow in the box. The result is exact if every symbol in the expression is a point.
class IntervalEvaluator {
 public:
  explicit IntervalEvaluator(Inference& inference);

  /// Restricts `symbols` to `ranges`, and resets every other symbol to its full range.
  void set_box(std::span<const SymbolId> symbols, std::span<const Interval> ranges);
  /// If `pinned`, each data-dependent size evaluates to its upper bound.
  void set_data_sizes_at_upper_bound(bool pinned);

  Interval operator()(Expr e);
  /// False only if no point in the box passes the guards.
  bool may_pass_guards();

  /// Shrinks `range` until both ends are accepted values of `symbol`. The result may be empty.
  Interval tighten_range(SymbolId symbol, Interval range) const;
  std::vector<Interval> get_full_ranges(std::span<const SymbolId> symbols) const;

  /// The number of evaluation steps so far, including those that callers have added.
  std::size_t get_step_count() const { return step_count_; }
  void add_steps(std::size_t steps) { step_count_ += steps; }

 private:
  struct CachedInterval {
    std::uint32_t generation = 0;
    bool has_solver_bounds = false;
    Interval solver_bounds;
    Interval value;
  };

  void find_upper_limit(SymbolId symbol);
  const CachedInterval& evaluate_cached(const ExprNode& node);
  Interval evaluate_integer(const ExprNode& node);
  Interval evaluate_symbol(SymbolId symbol);
  Interval evaluate_condition(const ExprNode& node);

  Inference& inference_;
  std::vector<CachedInterval> cache_;
  std::vector<SymbolId> narrowed_;
  /// As in `ExprNode::symbol_bits`.
  std::uint64_t narrowed_bits_ = 0;
  std::vector<Interval> ranges_;
  std::vector<std::int64_t> upper_limits_;
  std::uint32_t generation_ = 1;
  /// Data-dependent symbols with a lower id have been evaluated for the current generation.
  SymbolId next_data_size_ = 0;
  bool has_data_sizes_at_upper_bound_ = false;
  std::size_t step_count_ = 0;
};

}  // namespace symshape
