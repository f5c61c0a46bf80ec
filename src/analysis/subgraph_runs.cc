#include "analysis/subgraph_runs.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

#include "infer/type_table.h"

namespace symshape {

std::span<const SubgraphRun> take_node_runs(std::span<const SubgraphRun>& runs, const Node& node) {
  std::size_t count = 0;
  while (count < runs.size() && runs[count].node == &node) ++count;
  const std::span<const SubgraphRun> node_runs = runs.first(count);
  runs = runs.subspan(count);
  return node_runs;
}

bool is_loop_node(const Node& node) {
  constexpr auto kLoopNames = std::to_array<std::string_view>(
      {"Loop", "Scan", "SequenceMap", "while_loop", "scan", "associative_scan", "map_impl"});
  return std::ranges::any_of(node.operation->attributes, &Attribute::graph) &&
         std::ranges::contains(kLoopNames, node.operation->name);
}

bool has_unvisited_subgraph(const Inference& inference, const Node& node, std::span<const SubgraphRun> runs) {
  if (runs.empty() && std::ranges::none_of(node.operation->attributes, &Attribute::graph)) return false;
  return !inference.subgraphs.is_complete(node) || (runs.empty() && !is_loop_node(node));
}

void VisitTypes::load_visit(const SubgraphVisit& visit) {
  auto type = visit.types.begin();
  const auto load = [&](std::span<const ValueId> values) {
    for (const ValueId value : values) {
      if (value != kNoValue) types_[value] = *type;
      ++type;
    }
  };
  load(visit.graph->inputs);
  load(visit.graph->initializers);
  for (const Node& node : visit.graph->nodes) load(node.outputs);
}

const Type* VisitTypes::operator[](ValueId value) const {
  if (value == kNoValue || types_[value] == nullptr) return nullptr;
  return inference_.table->resimplify(types_[value], inference_.solver.version());
}

void VmapNesting::visit_node(const Node& node, const VisitTypes& types) {
  const Operation& operation = *node.operation;
  if (operation.name == "_vmap_decrement_nesting" && !batch_sizes_.empty()) batch_sizes_.pop_back();
  if (operation.name != "_vmap_increment_nesting" || operation.attributes.empty()) return;
  // The first argument is the batch size: a literal, or the node's only input.
  const Type* const size = node.inputs.empty() ? nullptr : types[node.inputs.front()];
  const std::span<const std::int64_t> literal = operation.attributes.front().integers;
  const bool is_symbolic = size != nullptr && size->elements && !size->elements->empty();
  batch_sizes_.push_back(is_symbolic ? size->elements->front() : Expr(literal.empty() ? 1 : literal.front()));
}

}  // namespace symshape
