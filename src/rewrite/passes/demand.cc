#include "rewrite/passes/demand.h"

#include <algorithm>

namespace symshape {
namespace {

constexpr std::size_t kMaxCountedNodes = 32;

}  // namespace

Demand::Demand(const PassContext& context)
    : context_(context), is_needed_(context.model().value_count()), is_requested_(is_needed_.size()) {
  for (const onnx::MutableGraph* const graph : context.root_graphs()) propagate_requests(*graph);
}

bool Demand::is_shape_value(ValueId value) const {
  const Type* const type = context_.get_type(value);
  if (type == nullptr || !type->elements || type->dtype != DType::Int64 || type->shape->rank() > 1) return false;
  const onnx::MutableNode* const producer = context_.model().value(value).producer;
  if (producer == nullptr || !producer->subgraphs.empty() || context_.can_fail(*producer) ||
      context_.model().value(value).is_referenced || are_all_constant(*type->elements))
    return false;
  const auto is_known = [&](ValueId input) { return input == kNoValue || context_.get_elements(input) != nullptr; };
  return producer->is("Shape") || producer->is("Size") || std::ranges::all_of(producer->inputs, is_known);
}

void Demand::request_value(ValueId value) {
  if (value != kNoValue) (is_shape_value(value) ? is_requested_ : is_needed_)[value] = true;
}

void Demand::propagate_requests(const onnx::MutableGraph& graph) {
  for (const onnx::GraphLayout::Entry& output : graph.outputs) request_value(output.value);
  for (const onnx::MutableNode& node : graph.reversed_nodes()) {
    const auto is_output_needed = [&](ValueId output) { return is_needed(output); };
    if (std::ranges::none_of(node.outputs, is_output_needed) && !context_.is_pinned(node)) continue;
    for (const ValueId output : node.outputs) {
      if (output != kNoValue) is_needed_[output] = true;
    }
    for (const ValueId input : node.inputs) request_value(input);
    for (const onnx::MutableGraph* const subgraph : node.subgraphs) propagate_requests(*subgraph);
  }
}

std::size_t Demand::count_added_nodes(ValueId value) const {
  SmallVector<const onnx::MutableNode*, kMaxCountedNodes> nodes;
  const auto add_producer = [&](ValueId output) {
    if (output == kNoValue || is_needed(output) || nodes.size() == kMaxCountedNodes) return;
    const onnx::MutableNode* const producer = context_.model().value(output).producer;
    if (producer != nullptr && !producer->is("Constant") && !std::ranges::contains(nodes, producer))
      nodes.push_back(producer);
  };
  add_producer(value);
  // The list grows while it is visited.
  for (std::size_t visited_count = 0; visited_count < nodes.size();)
    std::ranges::for_each(nodes[visited_count++]->inputs, add_producer);
  return nodes.size();
}

void Demand::mark_needed(ValueId value) {
  is_needed_.resize(context_.model().value_count());
  for (SmallVector<ValueId, 16> pending{value}; !pending.empty();) {
    const ValueId next = pending.back();
    pending.pop_back();
    if (next == kNoValue || is_needed_[next]) continue;
    is_needed_[next] = true;
    if (const onnx::MutableNode* const producer = context_.model().value(next).producer)
      pending.insert(pending.end(), producer->inputs.begin(), producer->inputs.end());
  }
}

}  // namespace symshape
