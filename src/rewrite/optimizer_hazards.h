// Three rewrites of ONNX Runtime's optimizer are incorrect for some graphs, and stored shapes or folded constants make
// them apply where they did not in the source.
#pragma once

#include <vector>

#include "infer/inference.h"

namespace symshape {

struct OptimizerHazards {
  /// Nodes that must not be fused with the producer of their input 1:
  /// - ReshapeFusion replaces the only unknown entry of a Concat by -1, which fails if another dim is 0.
  /// - GatherToSliceFusion turns a Gather of a Range into a Slice, which differs for a negative start or limit.
  std::vector<const Node*> unfusable_nodes;
  /// Values that need one more consumer. When constant folding inlines an If, it loses the edges from the values that
  /// the branch captures. It then removes such a value as dead if only a Shape that it folds has an edge from it.
  std::vector<ValueId> captured_values;
};

/// `inference` must rely on no assumed guard. If `has_source_nodes`, a rewrite that applies to the source too is not a
/// hazard.
OptimizerHazards find_optimizer_hazards(Inference& inference, bool has_source_nodes);

}  // namespace symshape
