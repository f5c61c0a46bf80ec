// Traces sizes backward through a graph. Inference records no provenance, so this matches formulas between a node's
// outputs and its operands.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstddef>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "infer/inference.h"

namespace symshape {

class DimProvenance {
 public:
  /// A size, at the location where it first has this formula.
  struct SizeOccurrence {
    SizeLocation location;
    Expr size;
  };

  explicit DimProvenance(const Inference& inference);

  /// Null for an input or an initializer.
  const Node* get_producer(ValueId value) const { return producers_[value].node; }
  /// The operands of the producer of `value` that have an inferred type, including subgraph captures.
  std::vector<ValueId> get_operands(ValueId value) const;
  std::vector<ValueId> get_operands(const Node& node) const;

  /// The locations in `operands` from which `size` is probably copied or computed. The last argument is its location in
  /// the output.
  std::vector<SizeOccurrence> find_sources(Expr size, std::span<const ValueId> operands,
                                           std::optional<SizeLocation> output_location = {});
  /// The locations at which the given sizes changed their formula, in graph order. Omits nodes that only propagate a
  /// size.
  std::vector<SizeOccurrence> trace_sizes(std::vector<SizeOccurrence> ends);
  /// The sizes in the operands of `cause.node` that its condition constrains.
  std::vector<SizeOccurrence> find_guard_operands(const GuardSource& cause);
  /// The chain of values without a dtype or a rank that ends at `value`, in graph order.
  std::vector<ValueId> trace_unknown_type(ValueId value) const;
  /// Whether the step budget, which is proportional to the graph's size, is spent. Later traces omit their beginnings.
  bool is_budget_exhausted() const { return step_count_ > max_steps_; }

 private:
  struct Producer {
    const Node* node = nullptr;
    /// The node's index in graph order, counted from 1.
    std::size_t order_index = 0;
    /// For an output of an `If` with a constant condition, the corresponding output of its branch.
    ValueId branch_output = kNoValue;
  };

  void index_producers(const Graph& graph, std::size_t& order_index);
  std::vector<SizeOccurrence> collect_sizes(std::span<const ValueId> values) const;
  SizeOccurrence find_first_occurrence(SizeOccurrence occurrence);

  const Inference& inference_;
  std::vector<Producer> producers_;
  /// Caches `find_first_occurrence` by location.
  boost::unordered_flat_map<std::tuple<ValueId, std::size_t, bool>, SizeLocation> first_locations_;
  std::size_t step_count_ = 0;
  std::size_t max_steps_;
};

}  // namespace symshape
