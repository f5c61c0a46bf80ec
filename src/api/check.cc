// The exact verdict on one call: the contract's if it is conclusive, otherwise that of inference at the call's sizes.

#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>
#include <ranges>

#include "analysis/build_contract.h"
#include "api/call.h"
#include "api/state.h"
#include "base/format.h"

namespace symshape {
namespace {

using contract::Result;
using contract::Tensor;
using contract::Verdict;
using NameSet = boost::unordered_flat_set<std::string_view>;

contract::Method get_cached_method(AnalysisState& state) {
  return state.run_locked([&](Inference& inference) {
    std::optional<contract::Method>& cached = state.method_for_checks;
    return cached ? *cached : cached.emplace(contract::Contract({{build_method_spec(inference, "forward")}}).method());
  });
}

bool is_conclusive(const contract::Method& method, const Result& result) {
  return get_spec(method).unchecked.empty() && std::ranges::all_of(result.outputs, [](const contract::Output& output) {
           return output.ranked && std::ranges::count(output.shape, contract::kUnknownSize) == 0;
         });
}

/// Declares the shapes and values of `inputs`. Keeps the declared values, because a call cannot carry floats.
AnalysisOptions declare_call(const AnalysisOptions& original, std::span<const Tensor> inputs) {
  AnalysisOptions options{.declarations = {.values = original.declarations.values}, .rules = original.rules};
  DeclarationSet& declarations = options.declarations;
  for (const Tensor& input : inputs) {
    const std::string name(input.name);
    declarations.inputs.push_back({{format_text("--input {}=[{}]", name, join_text(input.shape, ",")), name},
                                   std::ranges::to<std::vector<SizeSpec>>(input.shape)});
    if (input.values.empty() || input.values.size() > kMaxElements ||
        std::ranges::contains(declarations.values, name, &Declaration::name))
      continue;
    declarations.values.push_back({{format_text("--value {}={}", name, join_text(input.values, ",")), name},
                                   std::ranges::to<std::vector<ElementValue>>(input.values)});
  }
  return options;
}

/// Infers again with constant sizes, which decides the cases that assumed guards exclude or that have no formula.
Result check_by_inference(const AnalysisState& state, const contract::Method& method, std::span<const Tensor> inputs) {
  NameSet containers;
  for (const contract::Parameter& spec : get_spec(method).inputs) {
    if (!spec.kind.empty()) containers.insert(spec.name);
  }
  std::vector<Tensor> tensors(inputs.begin(), inputs.end());
  std::erase_if(tensors, [&](const Tensor& input) { return containers.contains(input.name); });
  try {
    AnalysisState exact(state.model, declare_call(state.options, tensors), false);
    Result result = validate_call(get_cached_method(exact), inputs);
    const std::optional<NodeDiagnostic>& conflict = exact.inference->stored_shape_conflict;
    if (!result || !conflict) return result;
    return {.verdict = Verdict::NotAnalysed, .message = conflict->reason, .node = get_node_label(*conflict->node)};
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::Rejected) throw;
    return {.verdict = Verdict::Invalid, .message = error.what(), .node = error.node()};
  }
}

}  // namespace

Result Analysis::check(std::span<const Tensor> inputs) const {
  const contract::Method method = get_cached_method(*state_);
  const std::vector<contract::Parameter>& specs = get_spec(method).inputs;
  std::vector<Tensor> named(inputs.begin(), inputs.end());
  for (std::size_t i = 0; named.size() == specs.size() && i < named.size() && inputs[0].name.empty(); ++i)
    named[i].name = specs[i].name;
  // Any other argument overrides an input's default value, which the contract does not describe.
  NameSet expected;
  for (const contract::Parameter& spec : specs) expected.insert(spec.name);
  std::vector<Tensor> known = named;
  std::erase_if(known, [&](const Tensor& input) { return !input.name.empty() && !expected.contains(input.name); });

  Result result = validate_call(method, known);
  const bool overrides = known.size() < named.size();
  if (result.verdict == Verdict::Outside ||
      (!overrides && (result.verdict == Verdict::Invalid || (result && is_conclusive(method, result)))))
    return result;
  Result exact = check_by_inference(*state_, method, named);
  if (exact.verdict != Verdict::Invalid || overrides) return exact;
  // The contract without assumptions may also identify the axis and the nearest sizes.
  result = validate_call(get_cached_method(*infer_without_assumptions(state_)), known);
  return result.verdict == Verdict::Invalid ? result : exact;
}

}  // namespace symshape
