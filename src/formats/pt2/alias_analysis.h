#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/program.h"

namespace symshape::pt2 {

/// Tracks which values may share memory (by union-find), and when it was last written. After `x[0] = 1` a graph keeps
/// using `x`, whose elements are no longer those that its producer computed. Visit nodes in execution order.
class AliasAnalysis {
 public:
  /// Values are added in the order of their ids.
  void add_value();
  void merge_alias_sets(std::span<const ValueId> values);
  /// Call after adding the node's outputs.
  void visit_node(const Node& node);

  /// Whether the value's memory may have been written since the value was produced.
  bool is_overwritten(ValueId value);

 private:
  struct AliasEntry {
    /// The union-find parent. The root is its own parent, and holds `write_time` for the whole set.
    ValueId parent;
    std::uint32_t definition_time;
    std::uint32_t write_time = 0;
  };

  ValueId find_root(ValueId value);
  void merge_pair(ValueId a, ValueId b);
  bool may_write_operands(const Operation& operation);

  std::vector<AliasEntry> entries_;
  /// The number of nodes visited.
  std::uint32_t time_ = 0;
};

}  // namespace symshape::pt2
