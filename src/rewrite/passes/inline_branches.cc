#include <algorithm>

#include "rewrite/passes/passes.h"

namespace symshape {
namespace {

void inline_branches_in(PassContext& context, onnx::MutableGraph& graph) {
  for (onnx::MutableNode* node = graph.first_node; node != nullptr;) {
    const Graph* const taken = node->subgraphs.empty() ? nullptr : context.find_decided_branch(*node);
    const auto branch = std::ranges::find(node->subgraphs, taken, &onnx::MutableGraph::source);
    // A function's body cannot have initializers.
    if (branch != node->subgraphs.end() && (!graph.is_function_body || (*branch)->initializers.empty())) {
      const onnx::MutableNode* const previous = node->previous;
      context.model().inline_branch(*node, **branch);
      node = previous == nullptr ? graph.first_node : previous->next;
      continue;
    }
    for (onnx::MutableGraph* const subgraph : PassContext::get_rewritable_subgraphs(*node))
      inline_branches_in(context, *subgraph);
    node = node->next;
  }
}

}  // namespace

void inline_decided_branches(PassContext& context) {
  for (onnx::MutableGraph* const graph : context.root_graphs()) inline_branches_in(context, *graph);
}

}  // namespace symshape
