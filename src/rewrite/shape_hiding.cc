#include "rewrite/shape_hiding.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <ranges>
#include <string_view>
#include <utility>

#include "rewrite/dead_branches.h"

namespace symshape {
namespace {

/// Before this opset, ONNX's inference requires both branches of an `If` to have the same output shapes.
constexpr int kIndependentBranchOpset = 11;
/// A deeper chain of calls is taken to end in a Loop.
constexpr int kMaxCallDepth = 128;

class ShapeHider {
 public:
  enum class Scope : std::uint8_t { EmptyLoops, AllHazards };

  ShapeHider(Inference& inference, Scope scope)
      : inference_(inference), scope_(scope), hiding_levels_(inference.program.values.size()) {
    for (const Function& function : inference.program.functions)
      functions_[{function.domain, function.name}].bodies.push_back(function.body);
    if (scope == Scope::EmptyLoops) return;
    for (const auto& [node, changes_shape] : inference.certain_deviations)
      hide_shape(node->inputs, changes_shape ? ShapeHiding::StaticSizes : ShapeHiding::WholeShape);
  }

  std::vector<ShapeHiding> hide_shapes() && {
    visit_graph(inference_.program.graph, GraphState::Top, ShapeHiding::None);
    return std::move(hiding_levels_);
  }

 private:
  /// All overloads of one function.
  struct Callee {
    std::vector<const Graph*> bodies;
    bool is_visited = false;
    ShapeHiding level = ShapeHiding::None;
  };

  void hide_shape(std::span<const ValueId> values, ShapeHiding level) {
    for (const ValueId value : values) {
      if (value != kNoValue) hiding_levels_[value] = std::max(hiding_levels_[value], level);
    }
  }

  ShapeHiding get_max_hiding(std::span<const ValueId> values) const {
    ShapeHiding level = ShapeHiding::None;
    for (const ValueId value : values) {
      if (value != kNoValue) level = std::max(level, hiding_levels_[value]);
    }
    return level;
  }

  void visit_graph(const Graph& graph, GraphState state, ShapeHiding min_level) {
    const bool hides_all_hazards = scope_ == Scope::AllHazards;
    for (const Node& node : graph.nodes | std::views::reverse) {
      hide_shape(node.outputs, min_level);
      const ShapeHiding node_level = get_max_hiding(node.outputs);
      hide_shape(node.inputs, std::max(node_level, visit_callee(node, node_level)));
      for (const Attribute& attribute : node.operation->attributes) {
        if (attribute.graph == nullptr) continue;
        const Graph& subgraph = *attribute.graph;
        const GraphState subgraph_state = get_subgraph_state(inference_, state, node, subgraph);
        ShapeHiding level = std::max(node_level, get_hiding_for_zero_iterations(node, subgraph, state));
        // In a function, the state of every subgraph is unknown.
        if (hides_all_hazards && call_depth_ == 0 && subgraph_state == GraphState::Unknown &&
            has_shape_constraints(subgraph))
          level = std::max(level, ShapeHiding::StaticSizes);
        if (hides_all_hazards && has_mismatched_branches(inference_, node, state)) level = ShapeHiding::WholeShape;
        hide_shape(subgraph.captures, level);
        if (subgraph_state == GraphState::Inferred || level != ShapeHiding::None || call_depth_ > 0)
          visit_graph(subgraph, subgraph_state, level);
        if (!subgraph.inputs.empty()) hide_shape(node.inputs, std::max(level, get_max_hiding(subgraph.inputs)));
      }
    }
  }

  /// What must be hidden from the function that `node` calls. The runtime inlines functions.
  ShapeHiding visit_callee(const Node& node, ShapeHiding min_level) {
    if (functions_.empty()) return ShapeHiding::None;
    const auto found = functions_.find({node.operation->domain, node.operation->name});
    if (found == functions_.end()) return ShapeHiding::None;
    if (call_depth_ >= kMaxCallDepth) return ShapeHiding::WholeShape;
    Callee& callee = found->second;
    if (std::exchange(callee.is_visited, true) && min_level <= callee.level) return callee.level;
    callee.level = min_level;
    ++call_depth_;
    for (const Graph* const body : callee.bodies) {
      visit_graph(*body, GraphState::Unknown, min_level);
      callee.level = std::max(callee.level, get_max_hiding(body->inputs));
    }
    --call_depth_;
    return callee.level;
  }

  bool has_assumed_guard(const Node& node) const {
    return std::ranges::any_of(inference_.guards, [&](const Guard& guard) {
      return guard.kind == GuardKind::Assumed && std::ranges::contains(guard.sources, &node, &GuardSource::node);
    });
  }

  /// Whether `item` may have a constant dim that its declared type lacks.
  bool may_gain_static_dim(ValueId item, const DeclaredType& declared, GraphState state) {
    const auto [type, varying_axes] = get_inferred_type(inference_, item, state);
    const bool is_known = type != nullptr && type->shape && type->shape->rank() == declared.dims.size();
    for (std::size_t axis = 0; axis < declared.dims.size(); ++axis) {
      if (declared.dims[axis].size < 0 && (!is_known || (*type->shape)[axis].is_constant())) return true;
    }
    return false;
  }

  ShapeHiding get_hiding_for_zero_iterations(const Node& node, const Graph& body, GraphState state) {
    ShapeHiding level = ShapeHiding::None;
    if (node.operation->name != "Loop" || body.outputs.size() != node.outputs.size() + 1) return level;
    const GraphState body_state = get_subgraph_state(inference_, state, node, body);
    for (std::size_t index = std::max<std::size_t>(node.inputs.size(), 2) - 2; index < node.outputs.size(); ++index) {
      const ValueId item = body.outputs[index + 1];
      const DeclaredType* const declared = inference_.program.values[item].declared;
      const bool is_ranked = declared != nullptr && declared->is_ranked;
      if (node.outputs[index] == kNoValue || (is_ranked && !may_gain_static_dim(item, *declared, body_state))) continue;
      const auto [type, varying_axes] = get_inferred_type(inference_, node.outputs[index], state);
      const bool always_iterates = type != nullptr && type->shape && !type->shape->empty() && (varying_axes & 1) == 0 &&
                                   get_range(type->shape->front()).low >= 1 && !has_assumed_guard(node);
      if (!always_iterates) level = std::max(level, is_ranked ? ShapeHiding::StaticSizes : ShapeHiding::WholeShape);
    }
    return level;
  }

  Inference& inference_;
  const Scope scope_;
  std::vector<ShapeHiding> hiding_levels_;
  /// By domain and name.
  std::map<std::pair<std::string_view, std::string_view>, Callee> functions_;
  int call_depth_ = 0;
};

}  // namespace

std::vector<ShapeHiding> compute_shape_hiding(const onnx::Edit& edit, Inference& inference) {
  if (!edit.model().has_subgraphs() && inference.certain_deviations.empty()) return {};
  return ShapeHider(inference, ShapeHider::Scope::AllHazards).hide_shapes();
}

std::vector<bool> find_empty_loop_dependencies(Inference& inference) {
  const std::vector<ShapeHiding> levels = ShapeHider(inference, ShapeHider::Scope::EmptyLoops).hide_shapes();
  const auto is_hidden = [](ShapeHiding level) { return level != ShapeHiding::None; };
  if (std::ranges::none_of(levels, is_hidden)) return {};
  return levels | std::views::transform(is_hidden) | std::ranges::to<std::vector>();
}

bool has_mismatched_branches(Inference& inference, const Node& node, GraphState state) {
  const Operation& operation = *node.operation;
  if (operation.version >= kIndependentBranchOpset || operation.name != "If" || !operation.domain.empty()) return false;
  for (std::size_t index = 0; index < node.outputs.size(); ++index) {
    SmallVector<const Shape*, 2> shapes;
    for (const Attribute& attribute : operation.attributes) {
      if (attribute.graph == nullptr || index >= attribute.graph->outputs.size()) continue;
      const GraphState branch_state = get_subgraph_state(inference, state, node, *attribute.graph);
      const auto [type, varying_axes] = get_inferred_type(inference, attribute.graph->outputs[index], branch_state);
      if (type != nullptr && type->shape && varying_axes == 0) shapes.push_back(&*type->shape);
    }
    if (shapes.size() != 2 || !shapes[0]->is(*shapes[1])) return true;
  }
  return false;
}

}  // namespace symshape
