#include "rewrite/dead_branches.h"

#include <algorithm>

namespace symshape {
bool has_shape_constraints(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) { return node.operation->name != "Identity"; });
}

bool has_dead_subgraph(const Inference& inference, const Graph& graph) {
  for (const Node& node : graph.nodes) {
    for (const Attribute& attribute : node.operation->attributes) {
      if (attribute.graph == nullptr || !inference.subgraphs.is_complete(node)) continue;
      const Graph& subgraph = *attribute.graph;
      if (inference.subgraphs.is_reachable(subgraph) ? has_dead_subgraph(inference, subgraph)
                                                     : has_shape_constraints(subgraph))
        return true;
    }
  }
  return false;
}

}  // namespace symshape
