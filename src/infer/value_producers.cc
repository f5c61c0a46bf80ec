#include "infer/value_producers.h"

#include <algorithm>
#include <functional>

namespace symshape {

ValueProducers::ValueProducers(const Program& program) : producers_(program.values.size()) {
  std::vector<const Graph*> pending{&program.graph};
  while (!pending.empty()) {
    const Graph* graph = pending.back();
    pending.pop_back();
    for (const Node& node : graph->nodes) {
      for (const ValueId value : node.outputs) {
        if (value != kNoValue) producers_[value] = &node;
      }
      // A program's subgraphs are shared between nodes, and only ONNX operators are looked up.
      if (program.format != Program::Format::Onnx) continue;
      for (const Attribute& attribute : node.operation->attributes) {
        if (attribute.graph != nullptr) pending.push_back(attribute.graph);
      }
    }
  }
}

bool is_onnx_operator(const Node& node, std::initializer_list<std::string_view> names) {
  return node.operation->domain.empty() && std::ranges::contains(names, node.operation->name);
}

bool is_node_of(const Graph& graph, const Node* node) {
  return std::greater_equal<>()(node, graph.nodes.data()) &&
         std::less<>()(node, graph.nodes.data() + graph.nodes.size());
}

}  // namespace symshape
