#include "rewrite/passes/passes.h"

namespace symshape {
namespace {

/// Lets the input of an Identity be the graph's output in place of the Identity's.
void forward_output(onnx::MutableModel& model, const onnx::MutableNode& identity) {
  const ValueId output = identity.outputs[0];
  const ValueId input = identity.inputs[0];
  if (output == kNoValue || input == kNoValue || !model.is_graph_output(output)) return;
  const onnx::MutableValue& source = model.value(input);
  const bool is_computed = source.producer != nullptr || (source.constant != nullptr && source.constant->is_decoded);
  // The writer renames a value in a quantization annotation, but not in `training_info`, which cannot name a branch's.
  const bool can_rename = source.output_count == 0 && (!source.is_referenced || source.is_inlined);
  if (source.graph != identity.graph || !is_computed || source.is_input || !can_rename ||
      model.value(output).is_referenced)
    return;
  model.replace_uses(output, input);
  model.replace_output(output, input);
}

void remove_dead_code_in(PassContext& context, onnx::MutableGraph& graph) {
  onnx::MutableModel& model = context.model();
  for (onnx::MutableNode& node : graph.reversed_nodes()) {
    if (node.is("Identity") && node.inputs.size() == 1 && node.outputs.size() == 1) forward_output(model, node);
    if (!model.has_used_output(node) && !context.is_pinned(node)) {
      model.remove_node(node);
      continue;
    }
    for (onnx::MutableGraph* const subgraph : PassContext::get_rewritable_subgraphs(node))
      remove_dead_code_in(context, *subgraph);
  }
  for (const ValueId initializer : graph.initializers) {
    if (!model.is_used(initializer) && !model.value(initializer).is_input) model.remove_initializer(initializer);
  }
}

}  // namespace

void remove_dead_code(PassContext& context) {
  for (onnx::MutableGraph* const graph : context.root_graphs()) remove_dead_code_in(context, *graph);
}

}  // namespace symshape
