#include <boost/unordered/unordered_flat_map.hpp>

#include "rewrite/passes/passes.h"

namespace symshape {
namespace {

void merge_initializers(PassContext& context, const onnx::MutableGraph& graph) {
  onnx::MutableModel& model = context.model();
  // The reader interns constants by their contents, if it decodes them.
  boost::unordered_flat_map<const Constant*, ValueId> first_values;
  for (const ValueId value : graph.initializers) {
    const onnx::MutableValue& initializer = model.value(value);
    if (initializer.graph == nullptr || initializer.is_input || initializer.is_referenced ||
        !initializer.constant->is_decoded)
      continue;
    ValueId first = first_values.try_emplace(initializer.constant, value).first->second;
    if (context.get_elements(value) != nullptr) first = context.intern_constant(first, context.get_type(value));
    model.replace_uses(value, first);
  }
}

void fold_graph(PassContext& context, onnx::MutableGraph& graph) {
  onnx::MutableModel& model = context.model();
  merge_initializers(context, graph);
  // Such an integer constant would be a Cast of a float64, which saves no node and may round.
  const bool needs_cast = graph.is_function_body && graph.opset < onnx::kIntegerConstantOpset;
  for (onnx::MutableNode& node : graph.nodes()) {
    for (const ValueId output : node.outputs) {
      const Type* const type = context.get_type(output);
      if (!is_storable_constant(type) || !model.is_used(output)) continue;
      if ((node.is("Constant") && model.is_exposed(output)) || (needs_cast && !is_float(type->dtype))) continue;
      context.replace_value(output, context.get_constant(graph, type));
    }
    for (onnx::MutableGraph* const subgraph : PassContext::get_rewritable_subgraphs(node))
      fold_graph(context, *subgraph);
  }
}

}  // namespace

void fold_constants(PassContext& context) {
  for (onnx::MutableGraph* const graph : context.root_graphs()) fold_graph(context, *graph);
}

}  // namespace symshape
