#include "analysis/liveness.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <span>
#include <tuple>
#include <utility>

#include "analysis/subgraph_runs.h"
#include "analysis/weights.h"

namespace symshape {
namespace {

constexpr std::size_t kNoActivation = ~std::size_t{0};
/// Nested function calls can expand to exponentially many steps.
constexpr std::size_t kMaxExpandedSteps = 4'000'000;

bool append_array_sizes(const Type& type, Shape factors, std::vector<ArraySize>& arrays) {
  if (type.is_tensor()) {
    if (!type.shape || bits_per_element(type.dtype) == 0) return false;
    arrays.push_back({bits_per_element(type.dtype), join_shapes({std::move(factors), *type.shape})});
    return true;
  }
  const Composite& parts = *type.parts;
  if (type.kind == Type::Kind::Map || parts.ragged_axes != 0) return false;
  if (type.kind != Type::Kind::Cases && parts.length.is(0)) return true;
  for (std::size_t i = 0; i < parts.members.size(); ++i) {
    Shape member_factors = factors;
    if (!parts.has_explicit_items)
      member_factors.push_back(type.kind == Type::Kind::Cases ? parts.conditions[i].as_integer() : parts.length);
    if (!append_array_sizes(parts.members[i], std::move(member_factors), arrays)) return false;
  }
  return true;
}

Footprint compute_footprint(const Type& type, Expr multiplier) {
  std::vector<ArraySize> arrays;
  const Shape factors = multiplier.is(1) ? Shape() : Shape{multiplier};
  return append_array_sizes(type, factors, arrays) ? Footprint(std::move(arrays)) : std::nullopt;
}

/// The number of leading outputs of a loop that its last iteration produces. All iterations fill the others.
std::size_t count_carried_outputs(const Node& node) {
  const Operation& operation = *node.operation;
  if (operation.name == "Loop") return std::max<std::size_t>(node.inputs.size(), 2) - 2;
  return operation.name == "while_loop" ? node.outputs.size() : 0;
}

class LivenessBuilder {
 public:
  LivenessBuilder(Inference& inference, Liveness& liveness)
      : inference_(inference),
        liveness_(liveness),
        types_(inference),
        activation_indices_(inference.program.values.size(), kNoActivation) {}

  void add_top_graph() {
    const Graph& graph = inference_.program.graph;
    for (const Input& input : inference_.signature.inputs) add_activation(input.value, 0, {});
    add_nodes(graph, inference_.subgraphs.top_level_runs, {});
    for (const Input& input : inference_.signature.inputs) extend_live_range(input.value);
    for (const ValueId output : graph.outputs) extend_live_range(output);
  }

 private:
  struct Scope {
    /// The conditions on the inputs under which the graph runs.
    Cond path = true;
    const Node* call = nullptr;
    std::size_t vmap_depth = 0;
  };

  void add_activation(ValueId value, std::size_t first_step, Scope scope) {
    if (value == kNoValue || types_[value] == nullptr) return;
    // A tensor inside `vmap` is counted as if every level batched it.
    const Expr multiplier = scope.path.as_integer() * vmap_.batch_sizes().take_front(scope.vmap_depth).count_elements();
    liveness_.is_upper_bound = liveness_.is_upper_bound || !vmap_.batch_sizes().empty();
    const auto [entry, is_new] = footprint_indices_.try_emplace({types_[value], multiplier.node(), multiplier.offset()},
                                                                liveness_.footprints.size());
    if (is_new) liveness_.footprints.push_back(compute_footprint(*types_[value], multiplier));
    activation_indices_[value] = liveness_.activations.size();
    liveness_.activations.push_back(
        {value, scope.call, entry->second, first_step, std::max(first_step, liveness_.step_count() - 1)});
  }

  /// Keeps `value` live until the latest step.
  void extend_live_range(ValueId value) {
    if (value == kNoValue || activation_indices_[value] == kNoActivation) return;
    std::size_t& last_step = liveness_.activations[activation_indices_[value]].last_step;
    last_step = std::max(last_step, liveness_.step_count() - 1);
  }

  void add_nodes(const Graph& graph, std::span<const SubgraphRun> runs, Scope scope) {
    for (const Node& node : graph.nodes) {
      const std::span<const SubgraphRun> node_runs = take_node_runs(runs, node);
      if (is_constant_node(node)) continue;
      vmap_.visit_node(node, types_);
      // The type of this operator's result includes the innermost batch.
      scope.vmap_depth = vmap_.batch_sizes().rank();
      if (scope.vmap_depth > 0 && node.operation->name == "_remove_batch_dim") --scope.vmap_depth;
      const std::size_t first_step = liveness_.steps.size();
      if (has_unvisited_subgraph(inference_, node, node_runs) ||
          (!node_runs.empty() && first_step > kMaxExpandedSteps)) {
        liveness_.uncounted_nodes.push_back(&node);
      } else {
        for (const SubgraphRun& run : node_runs) add_run(run, scope);
      }
      const std::size_t step = liveness_.steps.size();
      liveness_.steps.push_back(&node);
      for (const ValueId input : node.inputs) extend_live_range(input);
      for (const Attribute& attribute : node.operation->attributes) {
        if (attribute.graph == nullptr) continue;
        for (const ValueId capture : attribute.graph->captures) extend_live_range(capture);
      }
      const std::size_t carried_count = is_loop_node(node) ? count_carried_outputs(node) : node.outputs.size();
      for (std::size_t i = 0; i < node.outputs.size(); ++i)
        add_activation(node.outputs[i], i < carried_count ? step : first_step, scope);
    }
  }

  void add_run(const SubgraphRun& run, Scope scope) {
    for (const Cond condition : {run.condition, run.repetition.count > 0}) {
      const Cond simplified = inference_.solver.simplify(condition);
      if (depends_on_data(simplified)) {
        liveness_.is_upper_bound = true;
      } else {
        scope.path = scope.path && simplified;
      }
    }
    if (scope.path.is_false()) return;
    if (run.visit->function != nullptr) scope.call = run.node;
    types_.load_visit(*run.visit);
    const Graph& graph = *run.visit->graph;
    // A loop body's inputs are the previous iteration's results. Those of any other graph alias its node's operands.
    std::span<const ValueId> carried = is_loop_node(*run.node) ? graph.inputs : std::span<const ValueId>();
    if (inference_.program.format == Program::Format::Pt2)
      carried = carried.first(std::min(carried.size(), graph.outputs.size()));
    for (const ValueId input : carried) add_activation(input, liveness_.steps.size(), scope);
    add_nodes(graph, run.visit->runs, scope);
    for (const ValueId input : carried) extend_live_range(input);
    for (const ValueId output : graph.outputs) extend_live_range(output);
  }

  Inference& inference_;
  Liveness& liveness_;
  VisitTypes types_;
  VmapNesting vmap_;
  /// By ValueId: the value's latest activation.
  std::vector<std::size_t> activation_indices_;
  boost::unordered_flat_map<std::tuple<const Type*, const ExprNode*, std::int64_t>, std::size_t> footprint_indices_;
};

}  // namespace

void collect_footprint_symbols(const Footprint& footprint, SymbolCollector& collector) {
  if (!footprint) return;
  for (const ArraySize& array : *footprint) {
    for (const Expr factor : array.factors) collector.add(factor);
  }
}

Liveness::Liveness(Inference& inference) { LivenessBuilder(inference, *this).add_top_graph(); }

}  // namespace symshape
