#include "rewrite/passes/model_facts.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <span>
#include <string_view>
#include <tuple>
#include <utility>

#include "base/scoped_override.h"
#include "rewrite/passes/value_types.h"

namespace symshape {
namespace {

/// Pins the nodes of `graph` and forgets their types, at any depth.
void forget_graph(const Graph& graph, ModelFacts& facts) {
  const auto forget_types = [&](std::span<const ValueId> values) {
    for (const ValueId value : values) {
      if (value != kNoValue) facts.types[value] = nullptr;
    }
  };
  forget_types(graph.inputs);
  forget_types(graph.initializers);
  for (const Node& node : graph.nodes) {
    forget_types(node.outputs);
    facts.pinned_nodes.insert(&node);
    facts.decided_branches.erase(&node);
    for (const Attribute& attribute : node.operation->attributes) {
      if (attribute.graph != nullptr) forget_graph(*attribute.graph, facts);
    }
  }
}

ModelFacts make_base_facts(Inference& inference) {
  ModelFacts facts{.declared = std::make_unique<Solver>(inference.pool)};
  add_declared_constraints(*facts.declared, inference.signature);
  facts.joined_types = std::make_unique<TypeTable>(*facts.declared);
  return facts;
}

class FactCollector {
 public:
  FactCollector(Inference& inference, GuardPolicy policy) : inference_(inference), facts_(make_base_facts(inference)) {
    const RewriteRecords& records = inference.rewrite_records;
    facts_.types = generalize_value_types(inference, *facts_.joined_types);
    for (const GraphVisit& visit : records.graph_visits) visited_graphs_.insert(visit.graph);
    facts_.fallible_nodes.insert(records.guard_nodes.begin(), records.guard_nodes.end());
    uncheckable_nodes_ = facts_.fallible_nodes;
    for (const Guard& guard : inference.guards) {
      if (policy == GuardPolicy::KeepNode || guard.kind != GuardKind::Required) continue;
      for (const GuardSource& source : guard.sources) uncheckable_nodes_.erase(source.node);
    }
    uncheckable_nodes_.insert(records.data_guard_nodes.begin(), records.data_guard_nodes.end());
    for (const NodeDiagnostic& diagnostic : inference.unchecked) uncheckable_nodes_.insert(diagnostic.node);
    for (const Function& function : inference.program.functions)
      functions_.try_emplace({function.domain, function.name, function.overload}, function.body);
  }

  ModelFacts collect() && {
    // The types of the complete visits do not hold in a visit that fails, and must not make it succeed.
    for (const Graph* const graph : inference_.rewrite_records.aborted_graphs) {
      if (!uncovered_graphs_.contains(graph)) mark_uncovered(*graph);
    }
    visit_graph(inference_.program.graph);
    for (const Function& function : inference_.program.functions) {
      if (!visited_graphs_.contains(function.body)) mark_uncovered(*function.body);
    }
    for (const Graph* const graph : uncovered_roots_) forget_graph(*graph, facts_);
    return std::move(facts_);
  }

 private:
  const Graph* find_called_body(const Node& node) const {
    if (functions_.empty()) return nullptr;
    const auto found = functions_.find({node.operation->domain, node.operation->name, node.operation->overload});
    return found == functions_.end() ? nullptr : found->second;
  }

  /// `graph` may run in a way that no visit covers, and then so may each function that it calls.
  void mark_uncovered(const Graph& graph) {
    std::vector<const Graph*> pending{&graph};
    uncovered_roots_.push_back(&graph);
    while (!pending.empty()) {
      const Graph* const next = pending.back();
      pending.pop_back();
      if (!uncovered_graphs_.insert(next).second) continue;
      for (const Node& node : next->nodes) {
        for (const Attribute& attribute : node.operation->attributes) {
          if (attribute.graph != nullptr) pending.push_back(attribute.graph);
        }
        const Graph* const body = find_called_body(node);
        if (body == nullptr || uncovered_graphs_.contains(body)) continue;
        pending.push_back(body);
        uncovered_roots_.push_back(body);
      }
    }
  }

  /// Returns whether some node within `graph` is pinned.
  bool visit_graph(const Graph& graph) {
    if (const auto [entry, is_new] = has_pinned_node_.try_emplace(&graph, false); !is_new) return entry->second;
    bool is_pinned = false;
    for (const Node& node : graph.nodes) {
      if (!visit_node(node)) continue;
      facts_.pinned_nodes.insert(&node);
      is_pinned = true;
    }
    return has_pinned_node_[&graph] = is_pinned;
  }

  bool visit_node(const Node& node) {
    // A function's body stays when a call is removed, so the loss of its guards would go unnoticed.
    bool is_pinned = uncheckable_nodes_.contains(&node) || (is_in_function_ && facts_.fallible_nodes.contains(&node));
    const auto visit_callee = [&](const Graph& graph, bool is_covered) {
      if (!is_covered || !visited_graphs_.contains(&graph) || !inference_.subgraphs.is_complete(node))
        mark_uncovered(graph);
      const ScopedOverride depth_override(depth_, depth_ + 1);
      const bool is_callee_pinned = depth_ > kMaxDepth || visit_graph(graph);
      is_pinned |= is_callee_pinned;
      return is_callee_pinned;
    };
    if (const Graph* const body = find_called_body(node)) {
      const ScopedOverride function_override(is_in_function_, true);
      visit_callee(*body, true);
    }
    SmallVector<const Graph*, 2> possible_branches;
    std::size_t subgraph_count = 0;
    for (const Attribute& attribute : node.operation->attributes) {
      if (attribute.graph == nullptr) continue;
      ++subgraph_count;
      // A branch that always fails must stay, unless a check rejects the inputs that select it.
      const bool has_pinned_node = visit_callee(*attribute.graph, node.operation->domain.empty());
      if (has_pinned_node || visited_graphs_.contains(attribute.graph)) possible_branches.push_back(attribute.graph);
    }
    const bool is_if = node.operation->name == "If" && node.operation->domain.empty() && subgraph_count == 2;
    if (is_if && possible_branches.size() == 1 && !uncheckable_nodes_.contains(&node) &&
        !uncovered_graphs_.contains(possible_branches.front()))
      facts_.decided_branches.emplace(&node, possible_branches.front());
    return is_pinned;
  }

  /// Deeper than inference goes, so only calls that never run can exceed it.
  static constexpr int kMaxDepth = 256;

  Inference& inference_;
  ModelFacts facts_;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const Graph*> functions_;
  boost::unordered_flat_set<const Node*> uncheckable_nodes_;
  boost::unordered_flat_set<const Graph*> visited_graphs_;
  boost::unordered_flat_set<const Graph*> uncovered_graphs_;
  std::vector<const Graph*> uncovered_roots_;
  boost::unordered_flat_map<const Graph*, bool> has_pinned_node_;
  int depth_ = 0;
  bool is_in_function_ = false;
};

}  // namespace

ModelFacts ModelFacts::collect(Inference& inference, GuardPolicy policy) {
  return FactCollector(inference, policy).collect();
}

ModelFacts ModelFacts::make_empty(Inference& inference) {
  const Program& program = inference.program;
  ModelFacts facts = make_base_facts(inference);
  facts.types.resize(program.values.size());
  forget_graph(program.graph, facts);
  for (const Function& function : program.functions) forget_graph(*function.body, facts);
  return facts;
}

}  // namespace symshape
