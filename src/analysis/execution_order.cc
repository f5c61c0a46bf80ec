#include "analysis/execution_order.h"

#include <span>

#include "analysis/subgraph_runs.h"

namespace symshape {
namespace {

void append_operands(ScheduledNode& step, std::span<const ValueId> values) {
  for (const ValueId value : values) {
    if (value != kNoValue) step.operands.push_back(value);
  }
}

void append_scheduled_nodes(const Inference& inference, const Graph& graph, std::span<const SubgraphRun> runs,
                            std::vector<ScheduledNode>& steps) {
  for (const Node& node : graph.nodes) {
    const std::span<const SubgraphRun> node_runs = take_node_runs(runs, node);
    // After several visits of a branch, `inference.types` describes only the last.
    ScheduledNode step{&node, node_runs.size() == 1 ? inference.subgraphs.find_only_reachable_branch(node) : nullptr};
    if (step.branch != nullptr) {
      append_scheduled_nodes(inference, *step.branch, node_runs.front().visit->runs, steps);
      append_operands(step, step.branch->outputs);
    } else {
      append_operands(step, node.inputs);
      for (const Attribute& attribute : node.operation->attributes) {
        if (attribute.graph != nullptr) append_operands(step, attribute.graph->captures);
      }
    }
    steps.push_back(std::move(step));
  }
}

}  // namespace

std::vector<ScheduledNode> build_execution_order(const Inference& inference) {
  std::vector<ScheduledNode> steps;
  steps.reserve(inference.program.graph.nodes.size());
  append_scheduled_nodes(inference, inference.program.graph, inference.subgraphs.top_level_runs, steps);
  return steps;
}

}  // namespace symshape
