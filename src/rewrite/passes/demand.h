#pragma once

#include <cstddef>
#include <vector>

#include "rewrite/passes/pass_context.h"

namespace symshape {

/// Tracks which values the result computes in any case, to give the marginal cost of each way to get a shape value.
class Demand {
 public:
  /// A value is needed if an output of a graph or a pinned node depends on it other than through a shape value.
  explicit Demand(const PassContext& context);

  /// An int64 scalar or vector that is computed from sizes alone, and whose formulas are known.
  bool is_shape_value(ValueId value) const;
  /// A shape value that a needed node reads.
  bool is_requested(ValueId value) const { return value < is_requested_.size() && is_requested_[value]; }
  bool is_needed(ValueId value) const { return value < is_needed_.size() && is_needed_[value]; }

  /// The number of nodes that computing `value` would add to those that are needed. Saturates at a small limit.
  std::size_t count_added_nodes(ValueId value) const;
  /// Marks `value` and everything that it depends on as needed.
  void mark_needed(ValueId value);

 private:
  void request_value(ValueId value);
  void propagate_requests(const onnx::MutableGraph& graph);

  const PassContext& context_;
  /// By ValueId.
  std::vector<bool> is_needed_;
  std::vector<bool> is_requested_;
};

}  // namespace symshape
