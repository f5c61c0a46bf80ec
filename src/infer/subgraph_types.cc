#include "infer/subgraph_types.h"

namespace symshape {

bool SubgraphTypes::add_visit(const Graph& graph) {
  entries_.resize(value_count_);
  return visited_graphs_.insert(&graph).second;
}

void SubgraphTypes::add_type(ValueId value, const Type* type, bool is_first_visit) {
  Entry& entry = entries_[value];
  if (is_first_visit) entry.type = type;
  if (entry.type == nullptr || entry.type == type) return;
  const Type& first = *entry.type;
  if (type == nullptr || !first.shape || !type->shape || first.dtype != type->dtype ||
      first.shape->rank() != type->shape->rank()) {
    entry = {};
    return;
  }
  for (std::size_t axis = 0; axis < first.shape->rank(); ++axis) {
    if (!(*first.shape)[axis].is((*type->shape)[axis])) entry.varying_axes |= std::uint64_t{1} << axis;
  }
}

const Graph* SubgraphTypes::find_only_reachable_branch(const Node& node) const {
  if (node.operation->name != "If" || !node.operation->domain.empty() || !is_complete(node)) return nullptr;
  const Graph* reachable_branch = nullptr;
  for (const Attribute& attribute : node.operation->attributes) {
    if (attribute.graph == nullptr || !is_reachable(*attribute.graph)) continue;
    if (reachable_branch != nullptr) return nullptr;
    reachable_branch = attribute.graph;
  }
  return reachable_branch;
}

}  // namespace symshape
