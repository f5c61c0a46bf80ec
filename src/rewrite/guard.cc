#include "rewrite/guard.h"

#include <algorithm>
#include <map>

#include "analysis/labels.h"
#include "expr/substitute.h"
#include "rewrite/runtime_checks.h"
#include "rewrite/shape_barriers.h"

namespace symshape {
namespace {

void check_inputs(const Inference& inference, RuntimeCheckBuilder& checks) {
  for (const Input& input : inference.signature.inputs) {
    checks.require_declared_rank(input);
    for (const RepeatedSymbol& axis : checks.find_repeated_symbols(input)) checks.require_equal_size(axis);
  }
  checks.require_declared_floats();
  for (const ValueId input : inference.trusted_defaults) checks.assume_default(input);
  for (const Guard& guard : inference.guards) {
    if (guard.kind == GuardKind::Assumed) {
      checks.assume(guard.condition);
    } else {
      checks.require_all({&guard, 1});
    }
  }
  for (const Input& input : inference.signature.inputs)
    checks.add_control_dependency(input.value, inference.program.values[input.value].declared);
}

/// A condition on a size that no value of the top graph holds, as in a loop body, is left to its operator.
void check_data_sizes(const onnx::MutableModel& model, const Inference& inference, RuntimeCheckBuilder& checks) {
  if (std::ranges::none_of(inference.unchecked,
                           [](const NodeDiagnostic& diagnostic) { return diagnostic.condition.has_value(); }))
    return;
  const std::span<const Node> nodes = inference.program.graph.nodes;
  std::vector<std::size_t> producer(inference.program.values.size());
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (const ValueId value : nodes[i].outputs) {
      if (value != kNoValue) producer[value] = i;
    }
  }
  const auto find_last_producer = [&](Cond condition) {
    std::optional<std::size_t> last;
    for (const SymbolId symbol : collect_symbols(condition.as_integer())) {
      const SymbolOrigin& origin = inference.signature.origins[symbol];
      if (origin.kind != SymbolOrigin::Kind::Data) continue;
      if (!origin.first_location) return std::optional<std::size_t>();
      last = std::max(last.value_or(0), producer[origin.first_location->value]);
    }
    return last;
  };

  std::map<std::size_t, std::vector<const NodeDiagnostic*>> checks_after_node;
  for (const NodeDiagnostic& diagnostic : inference.unchecked) {
    const std::optional<std::size_t> last =
        diagnostic.condition ? find_last_producer(*diagnostic.condition) : std::nullopt;
    if (last && diagnostic.node != nullptr && diagnostic.node != &nodes[*last])
      checks_after_node[*last].push_back(&diagnostic);
  }
  if (checks_after_node.empty()) return;
  // The runtime's own shape inference may need the static dims that a gate hides from it.
  const std::unique_ptr<Inference> restricted =
      rerun_with_restrictions(inference, {.excludes_assumptions = true, .excludes_defaults = true});
  const Inference& exact = restricted ? *restricted : inference;
  for (const auto& [index, diagnostics] : checks_after_node) {
    const ValueId output = *std::ranges::find_if(nodes[index].outputs, [](ValueId value) { return value != kNoValue; });
    checks.move_to(onnx::InsertionPoint::after(*model.value(output).producer));
    for (const NodeDiagnostic* diagnostic : diagnostics)
      checks.require(*diagnostic->condition, "for " + format_node_label(*diagnostic->node));
    for (const ValueId value : nodes[index].outputs) {
      if (value != kNoValue) checks.add_control_dependency_with_static_dims(value, *exact.types[value], nullptr);
    }
  }
}

}  // namespace

void add_guards(onnx::Edit& edit, Inference& inference) {
  // The checks compute in integers, so they cannot test whether a float is a whole number.
  if (std::ranges::any_of(inference.signature.inputs, &Input::has_float_symbols))
    return add_guards(edit, *rerun_with_restrictions(inference, {}));
  onnx::MutableModel model(edit.model());
  RuntimeCheckBuilder checks(model, inference);
  check_inputs(inference, checks);
  check_data_sizes(model, inference, checks);
  const bool has_checks = model.value_count() > inference.program.values.size();
  edit.replace_model(model.build());
  if (!has_checks) return;
  // A tensor whose shape the runtime infers wrongly could reuse the buffer of a check.
  BarrierBuilder barriers(edit);
  barriers.hide_misinferred_shapes(inference);
  barriers.apply();
}

}  // namespace symshape
