#pragma once

#include <cstdint>

#include "infer/inference.h"
#include "infer/type_table.h"

namespace symshape {

/// Where the types of a graph's values are. `Unknown` is a subgraph that never runs or that inference did not cover.
enum class GraphState : std::uint8_t { Top, Inferred, Unknown };

/// `graph` is an attribute of `node`, whose own graph has the state `parent`.
inline GraphState get_subgraph_state(const Inference& inference, GraphState parent, const Node& node,
                                     const Graph& graph) {
  const SubgraphTypes& subgraphs = inference.subgraphs;
  const bool is_inferred =
      parent != GraphState::Unknown && subgraphs.is_complete(node) && subgraphs.is_reachable(graph);
  return is_inferred ? GraphState::Inferred : GraphState::Unknown;
}

/// Calls `visit(node, state)` for each node of `graph` and of its subgraphs.
template <class Visitor>
void visit_inferred_nodes(const Inference& inference, const Graph& graph, GraphState state, const Visitor& visit) {
  for (const Node& node : graph.nodes) {
    visit(node, state);
    for (const Attribute& attribute : node.operation->attributes) {
      if (attribute.graph == nullptr) continue;
      const GraphState subgraph_state = get_subgraph_state(inference, state, node, *attribute.graph);
      visit_inferred_nodes(inference, *attribute.graph, subgraph_state, visit);
    }
  }
}

/// `state` is that of the graph that defines `value`.
inline SubgraphTypes::Entry get_inferred_type(Inference& inference, ValueId value, GraphState state) {
  if (state == GraphState::Top) return {inference.types[value]};
  if (state == GraphState::Unknown) return {};
  SubgraphTypes::Entry entry = inference.subgraphs.get_entry(value);
  if (entry.type != nullptr) entry.type = inference.table->resimplify(entry.type, inference.solver.version());
  return entry;
}

}  // namespace symshape
