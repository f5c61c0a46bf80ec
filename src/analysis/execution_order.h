// The execution order: the nodes that run for every input that passes the guards.
#pragma once

#include <vector>

#include "infer/inference.h"

namespace symshape {

struct ScheduledNode {
  const Node* node;
  /// For an `If` with only one reachable branch, that branch. Its nodes immediately precede this one, which only
  /// renames their outputs.
  const Graph* branch = nullptr;
  /// The node's inputs and the captures of its subgraphs, or the outputs of `branch`.
  SmallVector<ValueId, 4> operands;
};

/// The nodes of the top graph in order, with the branch of each such `If` inlined.
std::vector<ScheduledNode> build_execution_order(const Inference& inference);

}  // namespace symshape
