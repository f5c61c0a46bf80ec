#include "rewrite/restored_checks.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>
#include <optional>

#include "expr/substitute.h"
#include "rewrite/runtime_checks.h"

namespace symshape {

std::vector<Guard> find_unenforced_guards(const PassContext& context) {
  Inference& inference = context.inference();
  if (inference.guards.empty()) return {};
  const onnx::MutableModel& model = context.model();
  boost::unordered_flat_set<const Node*> remaining_nodes;
  for (const onnx::MutableGraph* const graph : context.root_graphs()) {
    onnx::visit_nodes(*graph, [&](const onnx::MutableNode& node) {
      if (context.can_fail(node)) remaining_nodes.insert(node.source);
    });
  }
  // The runtime checks the dims that are now static, and an input that was removed has its declared contents.
  Substitution with_fixed_sizes([&](SymbolId symbol) -> std::optional<Expr> {
    const SymbolOrigin& origin = inference.signature.origins[symbol];
    const Expr size = context.get_declared_solver().simplify(inference.pool.symbol(symbol));
    const bool is_enforced = origin.kind == SymbolOrigin::Kind::Axis || !model.value(origin.input).is_input;
    return is_enforced && size.is_constant() ? std::optional(size) : std::nullopt;
  });
  const auto is_enforced = [&](const GuardSource& source) { return remaining_nodes.contains(source.node); };
  std::vector<Guard> guards;
  for (const Guard& guard : inference.guards) {
    if (guard.kind == GuardKind::Required && std::ranges::all_of(guard.sources, is_enforced)) continue;
    const Cond condition = with_fixed_sizes(guard.condition);
    if (!condition.is_true()) guards.push_back({condition, guard.kind, guard.sources});
  }
  return guards;
}

std::shared_ptr<const onnx::Model> add_input_checks(std::shared_ptr<const onnx::Model> model,
                                                    const Inference& inference, std::span<const Guard> guards) {
  if (guards.empty() && inference.options.declarations.empty()) return model;
  onnx::MutableModel checked(*model);
  RuntimeCheckBuilder checks(checked, inference);
  std::vector<RepeatedSymbol> repeated_symbols;
  for (const Input& input : inference.signature.inputs)
    repeated_symbols.append_range(checks.find_repeated_symbols(input));
  checks.require_equal_sizes(repeated_symbols);
  checks.require_declared_floats();
  checks.require_all(guards);
  if (!checks.has_checks()) return model;
  // One dependent input is enough to keep the checks in the model.
  for (const Input& input : inference.signature.inputs) {
    const onnx::MutableValue& value = checked.value(input.value);
    const auto is_original = [](const onnx::Use& use) { return use.consumer->source != nullptr; };
    if (value.is_input && std::ranges::any_of(checked.uses(input.value), is_original) &&
        checks.add_control_dependency(input.value, value.declared))
      break;
  }
  return checked.build();
}

}  // namespace symshape
