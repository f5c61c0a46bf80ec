#include "graph/program.h"

#include "base/format.h"

namespace symshape {

std::string get_node_label(const Node& node) {
  return node.name.empty() ? format_text("{}_{}", node.operation->name, node.position) : std::string(node.name);
}

std::string get_qualified_name(const Operation& operation) {
  if (operation.domain.empty()) return std::string(operation.name);
  return format_text("{}::{}", operation.domain, operation.name);
}

}  // namespace symshape
