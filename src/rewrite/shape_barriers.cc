#include "rewrite/shape_barriers.h"

#include <algorithm>
#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <vector>

#include "analysis/labels.h"
#include "base/format.h"
#include "rewrite/dead_branches.h"
#include "rewrite/optimizer_hazards.h"
#include "rewrite/passes/kernel_support.h"
#include "rewrite/shape_hiding.h"
#include "rewrite/subgraph_state.h"

namespace symshape {
namespace {

onnx::NewTensor make_single_integer(std::int64_t value) {
  return {.dtype = DType::Int64, .dims = {1}, .integers = {value}};
}

/// Such a node deviates at every size, and a barrier would leave the rank visible.
bool is_stft_of_rank_2_signal(const Inference& inference, const Node& node) {
  if (node.inputs.empty() || node.operation->name != "STFT" || node.inputs[0] == kNoValue) return false;
  const Type* const signal = inference.types[node.inputs[0]];
  return signal != nullptr && signal->shape && signal->shape->rank() == 2;
}

/// Given a constant `frame_step`, ONNX's inference takes an unranked window for a scalar and rejects it.
bool is_stft_with_unranked_window(const Inference& inference, const Node& node) {
  if (node.inputs.size() < 3 || node.operation->name != "STFT" || node.inputs[2] == kNoValue) return false;
  const Type* const window = inference.types[node.inputs[2]];
  return window != nullptr && !window->shape;
}

/// Such an output has the shape that the runtime infers in the body, so nothing may be hidden from that.
bool has_statically_empty_scan_output(const Inference& inference, const Node& loop) {
  if (loop.outputs.size() + 2 <= loop.inputs.size()) return false;
  return std::ranges::any_of(loop.inputs | std::views::take(2), [&](ValueId input) {
    const Type* const type = input == kNoValue ? nullptr : inference.types[input];
    return type != nullptr && type->elements && type->elements->size() == 1 &&
           get_range(type->elements->front()).high <= 0;
  });
}

}  // namespace

onnx::MutableModel& BarrierBuilder::get_model() {
  if (model_ == nullptr) model_ = std::make_unique<onnx::MutableModel>(edit_.model());
  return *model_;
}

onnx::MutableNode* BarrierBuilder::find_mutable_node(const Node& node) {
  const auto output = std::ranges::find_if(node.outputs, [](ValueId value) { return value != kNoValue; });
  return output == node.outputs.end() ? nullptr : get_model().value(*output).producer;
}

ValueId BarrierBuilder::get_opaque_zero() {
  static constexpr std::array kDims{DeclaredDim{.size = 1}};
  if (zero_ == kNoValue) {
    zero_ = get_model().add_input_with_default("zero", {DeclaredType::Kind::Tensor, DType::Int64, true, kDims},
                                               make_single_integer(0));
  }
  return zero_;
}

ValueId BarrierBuilder::add_barrier(onnx::InsertionPoint point, ValueId value, ValueId zero, bool hides_rank) {
  onnx::MutableModel& model = get_model();
  const ValueId shape = model.add_node(point, "Shape", {value});
  if (!hides_rank) return model.add_node(point, "Reshape", {value, model.add_node(point, "Sub", {shape, zero})});
  const ValueId one = model.add_constant(*point.graph, make_single_integer(1));
  const ValueId minus_one = model.add_node(point, "Sub", {zero, one});
  return model.add_node(point, "Reshape", {value, model.add_node(point, "Reshape", {shape, minus_one})});
}

bool BarrierBuilder::can_add_barrier(const Type* type) const {
  if (type == nullptr) return false;
  const int opset = edit_.model().get_opset_version();
  const bool is_tensor = type->is_tensor() || (type->kind == Type::Kind::Cases && type->parts->members[0].is_tensor());
  return is_tensor && opset >= kMinCheckedOpset && can_reshape(type->dtype, opset);
}

void BarrierBuilder::hide_operands(const Inference& inference, const Node& node) {
  const bool hides_rank = node.operation->name == "Squeeze" || node.operation->name == "Unsqueeze";
  for (std::size_t index = 0; index < node.inputs.size(); ++index) {
    const ValueId input = node.inputs[index];
    if (input == kNoValue || !can_add_barrier(inference.types[input])) continue;
    // Later operands that are constants may be parameters, which some kernels read when the model loads.
    const bool is_parameter = inference.types[input]->elements || inference.program.values[input].constant != nullptr;
    if (is_stft_with_unranked_window(inference, node) ? index != 1 : index > 0 && is_parameter) continue;
    if (onnx::MutableNode* const consumer = find_mutable_node(node)) {
      const auto point = onnx::InsertionPoint::before(*consumer);
      model_->set_input(*consumer, index, add_barrier(point, consumer->inputs[index], get_opaque_zero(), hides_rank));
    }
  }
}

// Unlike an input's default value, this is opaque in functions and in old IR versions too. If the optimizer can fold
// the condition, it removes the If.
ValueId BarrierBuilder::add_zero_from_condition(onnx::MutableNode& if_node) {
  onnx::MutableModel& model = get_model();
  const auto point = onnx::InsertionPoint::before(if_node);
  const ValueId integer =
      model.add_node(point, "Cast", {if_node.inputs.front()}, {{"to", static_cast<std::int64_t>(DType::Int64)}});
  const ValueId flag =
      model.add_node(point, "Reshape", {integer, model.add_constant(*point.graph, make_single_integer(1))});
  return model.add_node(point, "Sub", {flag, flag});
}

void BarrierBuilder::hide_captures(const Inference& inference, const Node& node, std::size_t subgraph_index,
                                   const Graph& subgraph) {
  onnx::MutableNode* const owner = node.inputs.empty() ? nullptr : find_mutable_node(node);
  if (owner == nullptr) return;
  onnx::MutableGraph& graph = *owner->subgraphs[subgraph_index];
  std::vector<onnx::MutableNode*> consumers;
  onnx::visit_nodes(graph, [&](onnx::MutableNode& consumer) { consumers.push_back(&consumer); });
  const auto point = onnx::InsertionPoint::at_start(graph);
  boost::unordered_flat_map<ValueId, ValueId> barriers;
  ValueId zero = kNoValue;
  for (const ValueId capture : subgraph.captures) {
    const Type* const type = inference.types[capture];
    // Some kernels read their weights when the model loads.
    if (!can_add_barrier(type) || (inference.program.values[capture].constant != nullptr && !type->elements)) continue;
    if (zero == kNoValue) zero = owner->is("If") ? add_zero_from_condition(*owner) : get_opaque_zero();
    barriers[capture] = add_barrier(point, capture, zero, true);
  }
  for (onnx::MutableNode* const consumer : consumers) {
    for (std::size_t index = 0; index < consumer->inputs.size(); ++index) {
      if (const auto barrier = barriers.find(consumer->inputs[index]); barrier != barriers.end())
        model_->set_input(*consumer, index, barrier->second);
    }
  }
}

void BarrierBuilder::hide_shapes_from_dead_subgraphs(const Inference& inference, const Graph& graph,
                                                     bool is_in_function) {
  for (const Node& node : graph.nodes) {
    std::size_t subgraph_index = 0;
    for (const Attribute& attribute : node.operation->attributes) {
      if (attribute.graph == nullptr || !inference.subgraphs.is_complete(node)) continue;
      const bool is_if = node.operation->name == "If";
      if (inference.subgraphs.is_reachable(*attribute.graph)) {
        hide_shapes_from_dead_subgraphs(inference, *attribute.graph, is_in_function);
      } else if (has_shape_constraints(*attribute.graph) &&
                 (is_if || (!is_in_function && !has_statically_empty_scan_output(inference, node)))) {
        hide_captures(inference, node, subgraph_index, *attribute.graph);
      }
      ++subgraph_index;
    }
  }
}

void BarrierBuilder::hide_shapes_from_dead_subgraphs(const Inference& inference) {
  hide_shapes_from_dead_subgraphs(inference, inference.program.graph, false);
  for (const Function& function : inference.program.functions) {
    if (inference.subgraphs.is_reachable(*function.body))
      hide_shapes_from_dead_subgraphs(inference, *function.body, true);
  }
}

void BarrierBuilder::hide_branch_outputs(const Inference& inference, const Node& node) {
  if (const int opset = edit_.model().get_opset_version(); opset < kMinCheckedOpset) {
    throw Error(Error::Kind::Usage,
                format_text("the branches of {} may differ in shape, which opset {} does not allow; convert the model "
                            "to opset {} or later",
                            format_node_label(node), opset, kMinCheckedOpset));
  }
  onnx::MutableNode* const if_node = node.inputs.empty() ? nullptr : find_mutable_node(node);
  if (if_node == nullptr) return;
  onnx::MutableModel& model = *model_;
  ValueId zero = kNoValue;
  for (std::size_t index = 0; index < node.outputs.size(); ++index) {
    if (node.outputs[index] == kNoValue || !can_add_barrier(inference.types[node.outputs[index]])) continue;
    if (zero == kNoValue) zero = add_zero_from_condition(*if_node);
    for (onnx::MutableGraph* const branch : if_node->subgraphs) {
      if (index >= branch->outputs.size() || model.value(branch->outputs[index].value).graph != branch) continue;
      const ValueId output = branch->outputs[index].value;
      const ValueId hidden = add_barrier(onnx::InsertionPoint::at_end(*branch), output, zero, true);
      model.replace_output(output, hidden);
      if (const DeclaredType* const declared = model.value(hidden).declared) {
        const DeclaredType unranked{declared->kind, declared->dtype};
        model.set_declared_type(hidden, &unranked);
      }
    }
  }
}

void BarrierBuilder::hide_misinferred_shapes(Inference& inference) {
  boost::unordered_flat_set<const Node*> hidden_nodes;
  for (const CertainDeviation& deviation : inference.certain_deviations) {
    if (!deviation.changes_shape && is_stft_of_rank_2_signal(inference, *deviation.node)) continue;
    if (hidden_nodes.insert(deviation.node).second) hide_operands(inference, *deviation.node);
  }
  visit_inferred_nodes(inference, inference.program.graph, GraphState::Top, [&](const Node& node, GraphState state) {
    if (is_stft_with_unranked_window(inference, node) && !hidden_nodes.contains(&node)) hide_operands(inference, node);
    if (has_mismatched_branches(inference, node, state)) hide_branch_outputs(inference, node);
  });
  for (const Function& function : inference.program.functions) {
    visit_inferred_nodes(inference, *function.body, GraphState::Unknown, [&](const Node& node, GraphState state) {
      if (has_mismatched_branches(inference, node, state)) hide_branch_outputs(inference, node);
    });
  }
}

void BarrierBuilder::hide_input_sizes(Inference& inference, Solver& input_sizes, const Program& source) {
  const std::vector<bool> affects_empty_loop = find_empty_loop_dependencies(inference);
  if (affects_empty_loop.empty()) return;
  const auto is_static = [](const DeclaredDim& dim) { return dim.size >= 0; };
  for (const Input& input : inference.signature.inputs) {
    const DeclaredType* const declared =
        input.value < source.values.size() ? source.values[input.value].declared : nullptr;
    if (!affects_empty_loop[input.value] || declared == nullptr || !input.type.shape || !can_add_barrier(&input.type))
      continue;
    const auto is_fixed = [&](Dim dim) { return input_sizes.simplify(dim).is_constant(); };
    if (declared->is_ranked &&
        std::ranges::count_if(*input.type.shape, is_fixed) == std::ranges::count_if(declared->dims, is_static))
      continue;
    onnx::MutableModel& model = get_model();
    std::vector<const onnx::Use*> uses;
    for (const onnx::Use& use : model.uses(input.value)) uses.push_back(&use);
    const auto point = onnx::InsertionPoint::at_start(model.top_graph());
    const ValueId hidden = add_barrier(point, input.value, get_opaque_zero(), !declared->is_ranked);
    for (const onnx::Use* use : uses) model.set_input(*use->consumer, use->input_index, hidden);
    std::vector<DeclaredDim> dims;
    for (const DeclaredDim& dim : declared->dims) dims.push_back({.size = dim.size});
    const DeclaredType type{DeclaredType::Kind::Tensor, declared->dtype, declared->is_ranked, dims};
    model.set_declared_type(hidden, &type);
  }
}

void BarrierBuilder::block_optimizer_hazards(Inference& inference, bool has_source_nodes) {
  const OptimizerHazards hazards = find_optimizer_hazards(inference, has_source_nodes);
  // The optimizer removes an Identity, but neither a Concat of one input nor a Size that nothing reads.
  for (const Node* node : hazards.unfusable_nodes) {
    onnx::MutableNode* const consumer = find_mutable_node(*node);
    if (consumer == nullptr) continue;
    const auto point = onnx::InsertionPoint::before(*consumer);
    model_->set_input(*consumer, 1,
                      model_->add_node(point, "Concat", {consumer->inputs[1]}, {{"axis", std::int64_t{0}}}));
  }
  for (const ValueId value : hazards.captured_values) {
    if (!can_add_barrier(inference.types[value])) continue;
    onnx::MutableModel& model = get_model();
    model.add_node(onnx::InsertionPoint::after(*model.value(value).producer), "Size", {value});
  }
}

void BarrierBuilder::apply() {
  if (model_ != nullptr) edit_.replace_model(model_->build());
}

}  // namespace symshape
