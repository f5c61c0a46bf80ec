// The multiply-accumulates of one node.
#pragma once

#include <optional>

#include "analysis/subgraph_runs.h"

namespace symshape {

/// 0 for an operator that is no convolution, matrix product, attention or recurrent layer. Returns nullopt if the
/// operator may be one, but it has no formula or a shape is unknown. `operation` has its references bound.
std::optional<Expr> count_node_macs(const Node& node, const Operation& operation, const VisitTypes& types);

}  // namespace symshape
