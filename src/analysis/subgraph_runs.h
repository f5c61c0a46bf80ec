// Support for analyses that follow each run of a subgraph or a function.
#pragma once

#include <span>
#include <vector>

#include "infer/inference.h"

namespace symshape {

/// Removes and returns the leading entries of `runs` that belong to `node`.
std::span<const SubgraphRun> take_node_runs(std::span<const SubgraphRun>& runs, const Node& node);

bool is_loop_node(const Node& node);
/// Whether `node` may run a subgraph in a way that its `runs` do not describe.
bool has_unvisited_subgraph(const Inference& inference, const Node& node, std::span<const SubgraphRun> runs);

/// The type of each value of the top graph, and of each subgraph as of its latest loaded visit.
class VisitTypes {
 public:
  explicit VisitTypes(Inference& inference) : inference_(inference), types_(inference.types) {}

  void load_visit(const SubgraphVisit& visit);
  /// Simplified under the solver's current constraints. Null for an omitted value.
  const Type* operator[](ValueId value) const;

 private:
  Inference& inference_;
  std::vector<const Type*> types_;
};

/// Follows PyTorch's `vmap`, inside which a type describes one slice of a tensor that may be batched.
class VmapNesting {
 public:
  /// Takes the nodes of a graph in order.
  void visit_node(const Node& node, const VisitTypes& types);
  /// One for each enclosing `vmap`.
  const Shape& batch_sizes() const { return batch_sizes_; }

 private:
  Shape batch_sizes_;
};

}  // namespace symshape
