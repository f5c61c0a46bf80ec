#include "rewrite/unfreeze/open_dims.h"

#include <algorithm>
#include <cstdint>

#include "base/format.h"
#include "base/text.h"
#include "expr/print.h"
#include "rewrite/unfreeze/node_emitter.h"
#include "rewrite/unfreeze/refusal.h"
#include "rewrite/unfreeze/size_planner.h"
#include "rewrite/unfreeze/traced_constants.h"

namespace symshape {
namespace {

Shape get_element_list(const Type& type) {
  return type.elements ? Shape(type.elements->begin(), type.elements->end()) : Shape();
}

void replace_size_operand(NodeEmitter& emitter, const Inference& plan, const SizeOperand& operand) {
  const ValueId output = operand.node->outputs.front();
  onnx::MutableNode& node = *emitter.get_model().value(output).producer;
  emitter.set_insertion_point(onnx::InsertionPoint::before(node));
  if (node.is("Reshape") && plan.types[output]->shape)
    return emitter.replace_by_reshape(node, node.inputs[0], *plan.types[output]->shape);
  const Type& type = *plan.types[operand.planned_value];
  ValueId sizes = emitter.emit_sizes(get_element_list(type));
  if (type.shape->empty()) sizes = emitter.add_reshape(sizes, {});
  if (type.dtype != DType::Int64)
    sizes = emitter.add_node("Cast", {sizes}, {{"to", static_cast<std::int64_t>(type.dtype)}});
  emitter.get_model().set_input(node, operand.input_index, sizes);
}

}  // namespace

InferredModel open_dims(const InferredModel& source, const UnfreezeRequest& request, std::vector<std::string>& changes,
                        std::vector<std::string>& kept) {
  SizePlanner planner(source, request);
  Inference& plan = planner.plan_sizes();
  onnx::MutableModel model(*source.model);
  request.store_input_types(model, request.batch);
  remove_stored_shapes(model);
  NodeEmitter emitter(model, plan.signature.origins);
  for (const SizeOperand& operand : planner.get_operands()) {
    const ValueId original = operand.node->inputs[operand.input_index];
    const Shape sizes = get_element_list(*plan.types[original]);
    const Shape planned_sizes = get_element_list(*plan.types[operand.planned_value]);
    const auto describe_operand = [&] {
      return format_text("{}: {} = {}", format_node_label(*operand.node), quote_name(model.value(original).name),
                         to_string(sizes));
    };
    if (operand.has_traced_size && !planner.changes_sizes())
      kept.push_back(describe_operand() + " may hold a traced size, but the model runs at other sizes with it");
    if (sizes.is(planned_sizes)) continue;
    changes.push_back(format_text("{} becomes {}", describe_operand(), to_string(planned_sizes)));
    try {
      replace_size_operand(emitter, plan, operand);
    } catch (const RewriteRefusal& refusal) {
      throw make_refusal_error(planner.get_dim_names(), *operand.node, refusal.reason);
    }
  }

  std::vector<ExpectedType> inputs;
  std::vector<ExpectedType> outputs;
  inputs.reserve(plan.signature.inputs.size());
  for (const Input& input : plan.signature.inputs) inputs.push_back({input.value, input.type});
  for (const ValueId value : plan.program.graph.outputs) {
    if (value != kNoValue) outputs.push_back({value, *plan.types[value]});
  }
  InferredModel result = finish_and_verify(model, plan, source.inference->registry, inputs, outputs);
  // The result has the same input symbols as the plan.
  kept.append_range(list_suspected_traced_constants(*result.inference, planner.get_traced_values(),
                                                    [&](Dim dim) { return planner.depends_on_opened_dim(dim); }));
  for (const auto& [output, axis, node, constant] : find_fixed_output_dims(*result.inference)) {
    kept.push_back(format_text("{}: {} fixes axis {} of output {} at {}", format_node_label(*node), constant, axis,
                               quote_name(model.value(output).name),
                               to_string((*result.inference->types[output]->shape)[axis])));
  }
  return result;
}

}  // namespace symshape
