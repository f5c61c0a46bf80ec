#include "analysis/node_count.h"

namespace symshape {
namespace {

std::size_t count_graph_nodes(const Graph& graph) {
  std::size_t count = 0;
  for (const Node& node : graph.nodes) {
    if (node.operation->name != "Constant" || !node.operation->domain.empty()) ++count;
    for (const Attribute& attribute : node.operation->attributes) {
      if (attribute.graph != nullptr) count += count_graph_nodes(*attribute.graph);
    }
  }
  return count;
}

}  // namespace

std::size_t count_nodes(const Program& program) {
  std::size_t count = count_graph_nodes(program.graph);
  for (const Function& function : program.functions) count += count_graph_nodes(*function.body);
  return count;
}

}  // namespace symshape
