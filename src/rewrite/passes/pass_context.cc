#include "rewrite/passes/pass_context.h"

#include <algorithm>

#include "expr/real.h"
#include "infer/type_table.h"
#include "rewrite/passes/kernel_support.h"

namespace symshape {
namespace {

onnx::NewTensor make_constant_tensor(const Type& type) {
  onnx::NewTensor tensor{.dtype = type.dtype};
  for (const Dim dim : *type.shape) tensor.dims.push_back(dim.offset());
  for (const Expr element : *type.elements) {
    if (is_float(type.dtype)) {
      tensor.reals.push_back(*Real::from_stored(element).constant());
    } else {
      tensor.integers.push_back(element.offset());
    }
  }
  return tensor;
}

bool is_constant_matrix(const onnx::MutableValue& value) {
  const Constant* constant = value.is_input ? nullptr : value.constant;
  if (value.producer != nullptr && value.producer->is("Constant") && !value.producer->operation->attributes.empty())
    constant = value.producer->operation->attributes.front().tensor;
  return constant != nullptr && constant->dims.size() >= 2;
}

/// ONNX Runtime prepacks a constant weight for another kernel, which rounds differently.
bool may_prepack_input(const onnx::Use& use) {
  const onnx::MutableNode& node = *use.consumer;
  return !node.operation->domain.empty() ||
         (use.input_index > 0 &&
          (node.is("MatMul") || node.is("Gemm") || node.is("ConvTranspose") || node.is("LSTM") || node.is("GRU")));
}

}  // namespace

bool are_all_constant(std::span<const Expr> expressions) {
  return std::ranges::all_of(expressions, &Expr::is_constant);
}

bool is_storable_constant(const Type* type) {
  if (type == nullptr || !type->elements || !type->shape) return false;
  const bool can_encode = type->dtype == DType::Float32 || type->dtype == DType::Float64 ||
                          (is_integer_or_bool(type->dtype) && bits_per_element(type->dtype) >= 8);
  return can_encode && are_all_constant(*type->elements);
}

PassContext::PassContext(onnx::MutableModel& model, Inference& inference, const ModelFacts& facts)
    : model_(model), inference_(inference), facts_(facts), root_graphs_{&model.top_graph()}, types_(facts.types) {
  root_graphs_.append_range(model.function_bodies());
}

const Shape* PassContext::get_shape(ValueId value) const {
  const Type* const type = get_type(value);
  return type != nullptr && type->shape ? &*type->shape : nullptr;
}

const Elements* PassContext::get_elements(ValueId value) const {
  const Type* const type = get_type(value);
  return type != nullptr && type->elements ? &*type->elements : nullptr;
}

const Graph* PassContext::find_decided_branch(const onnx::MutableNode& node) const {
  const auto found = facts_.decided_branches.find(node.source);
  return found == facts_.decided_branches.end() ? nullptr : found->second;
}

bool PassContext::is_pinned(const onnx::MutableNode& node) const {
  return (facts_.pinned_nodes.contains(node.source) || newly_pinned_nodes_.contains(&node)) && !node.is("Identity") &&
         !node.is("Constant");
}

ValueId PassContext::intern_constant(ValueId value, const Type* type) {
  ValueId& first = constants_.try_emplace({model_.value(value).graph, type}, value).first->second;
  if (model_.value(first).graph == nullptr) first = value;
  return first;
}

ValueId PassContext::get_constant(onnx::MutableGraph& graph, const Type* type) {
  ValueId& value = constants_.try_emplace({&graph, type}, kNoValue).first->second;
  if (value != kNoValue && model_.value(value).graph != nullptr) return value;
  value = model_.add_constant(graph, make_constant_tensor(*type));
  types_.resize(model_.value_count());
  types_[value] = type;
  return value;
}

ValueId PassContext::get_integer_constant(onnx::MutableGraph& graph, Elements integers, DType dtype) {
  Type type = make_integer_list(std::move(integers));
  type.dtype = dtype;
  return get_constant(graph, inference_.table->intern(std::move(type)));
}

void PassContext::replace_value(ValueId value, ValueId replacement) {
  const onnx::MutableValue& old_value = model_.value(value);
  if (old_value.is_referenced) return;
  onnx::MutableNode& producer = *old_value.producer;
  const bool becomes_constant = !producer.is("Constant") && is_constant_matrix(model_.value(replacement));
  for (const onnx::Use& use : model_.uses(value)) {
    if (!becomes_constant || !may_prepack_input(use)) model_.set_input(*use.consumer, use.input_index, replacement);
  }
  if (!model_.is_used(value)) {
    if (model_.value(replacement).graph == old_value.graph) model_.transfer_name(value, replacement);
    return;
  }
  const Type* const type = get_type(value);
  if (producer.outputs.size() == 1 && !can_fail(producer) && type != nullptr && type->shape &&
      can_reshape(type->dtype, producer.graph->opset))
    model_.replace_operator(producer, "Identity", {replacement});
}

}  // namespace symshape
