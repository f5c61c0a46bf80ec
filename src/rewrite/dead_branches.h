// ONNX Runtime infers shapes in subgraphs that never run, and refuses to load a model if one does not fit the static
// sizes, as with `Squeeze` under `If(size == 1)`.
#pragma once

#include "infer/inference.h"

namespace symshape {

/// Whether `graph` has a node whose shape inference can fail.
bool has_shape_constraints(const Graph& graph);

/// Whether such a subgraph lies within `graph`, at any depth, and no successful run executes it.
bool has_dead_subgraph(const Inference& inference, const Graph& graph);

}  // namespace symshape
