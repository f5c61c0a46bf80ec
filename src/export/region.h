// The set of calls in which each free axis is restricted to a strided range of sizes.
#pragma once

#include <cstdint>
#include <vector>

#include "contract/counterexample_search.h"
#include "export/axes.h"

namespace symshape {

/// The sizes `start + step*index` for `first <= index <= last`.
struct StridedRange {
  std::int64_t size_at(std::int64_t index) const { return start + step * index; }
  std::int64_t min() const { return size_at(first); }
  std::int64_t max() const { return size_at(last); }
  /// Whether it extends to `kMaxSearchSize`.
  bool is_unbounded() const { return !is_list && max() + step > contract::kMaxSearchSize; }

  std::int64_t start = 0;
  std::int64_t step = 1;
  std::int64_t first = 0;
  std::int64_t last = 0;
  /// If set, it contains only those of these sizes that are in the axis's domain.
  bool is_list = false;
};

/// The method's bytecode over one variable per free axis: the index into its StridedRange.
class StridedRegion {
 public:
  StridedRegion(const ExportAxes& axes, const std::vector<StridedRange>& ranges);

  /// Maps a register of the compiled method to one of `search.program`.
  contract::Register operator[](contract::Register method_register) const { return register_map_[method_register]; }
  /// The method's checks, in order.
  const std::vector<contract::Register>& checks() const { return checks_; }

  contract::Variable& get_index_variable(std::size_t root) { return search.get_variable(index_registers_[root]); }
  std::size_t find_free_axis(const contract::Variable& index) const;
  /// Whether the first index of its range corresponds to size 0.
  bool starts_at_zero(const contract::Variable& index) const { return ranges_[find_free_axis(index)].min() == 0; }

  /// Calls `CounterexampleSearch::find_counterexample` with the membership test of each list as a further premise.
  contract::SearchResult find_counterexample(const contract::Box& box, std::vector<contract::Register> premises,
                                             contract::Register claim, contract::SearchBudget& budget);
  contract::SearchResult find_counterexample(contract::Register claim, contract::SearchBudget& budget);

  /// `scale*x + shift`.
  contract::Register emit_affine(std::int64_t scale, contract::Register x, std::int64_t shift);

  contract::CounterexampleSearch search;

 private:
  /// Indexed by free axis.
  std::vector<StridedRange> ranges_;
  std::vector<contract::Register> index_registers_;
  std::vector<contract::Register> memberships_;
  std::vector<contract::Register> register_map_;
  std::vector<contract::Register> checks_;
};

}  // namespace symshape
