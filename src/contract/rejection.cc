#include "contract/rejection.h"

#include <algorithm>

#include "base/format.h"
#include "base/placeholders.h"
#include "contract/advice.h"

namespace symshape::contract {
namespace {

std::string format_register_value(double value) {
  return std::isnan(value) ? "?" : std::to_string(static_cast<std::int64_t>(value));
}

/// Builds the result for a check that evaluates to NaN.
Result build_undecided_result(const CompiledMethod& compiled, std::span<const double> registers,
                              const CompiledCheck& check) {
  Result result{.verdict = Verdict::NotAnalysed};
  const BackwardSlice dependencies = compiled.program.compute_backward_slice({&check.condition, 1});
  for (const InputRegister& slot : compiled.input_registers) {
    if (!dependencies.contains(slot.reg) || !std::isnan(registers[slot.reg])) continue;
    result.input = compiled.spec.inputs[slot.input].name;
    result.message = result.input + ": the verdict depends on its contents, which were not given.";
    return result;
  }
  result.message = "A condition cannot be evaluated exactly at these sizes.";
  return result;
}

std::string_view describe_verdict(Verdict verdict) {
  if (verdict == Verdict::Invalid) return "the model does not accept";
  return verdict == Verdict::Outside ? "is outside the declaration" : "was not analysed";
}

std::vector<Register> collect_cause_registers(const CompiledCheck& check) {
  std::vector<Register> roots;
  for (const CompiledCause& explanation : check.causes) {
    roots.push_back(explanation.condition);
    roots.insert(roots.end(), explanation.sizes.begin(), explanation.sizes.end());
  }
  return roots;
}

std::string format_cause(const CompiledCause& explanation, std::span<const double> registers) {
  const auto format_size = [&](Register size) { return format_register_value(registers[size]); };
  return explanation.subject + substitute_placeholders(explanation.text, explanation.sizes, format_size) +
         (explanation.text.ends_with('.') ? "" : ".");
}

}  // namespace

std::string format_rejected_size(const RejectedSize& rejected) {
  const auto& [verdict, input, is_element, index, size, below, above, advice] = rejected;
  std::string text = format_text("{}: {} {} is {}, which {}.", input, is_element ? "element" : "axis", index, size,
                                 describe_verdict(verdict));
  if (below && above) {
    text += format_text(" Nearest accepted sizes: {} and {}.", *below, *above);
  } else if (below || above) {
    text += format_text(" Nearest accepted size: {}.", below ? *below : *above);
  }
  return text + advice;
}

const CompiledCause& find_failed_cause(const CompiledMethod& compiled, std::span<double> registers,
                                       const CompiledCheck& failed) {
  run_instructions(compiled.program.slice_instructions(collect_cause_registers(failed)), registers);
  return *std::ranges::find_if(failed.causes, [&](const CompiledCause& e) { return registers[e.condition] == 0; });
}

RejectedSize describe_rejected_size(const CompiledMethod& compiled, std::span<const double> registers,
                                    const CompiledCheck& failed, const NearestShapeResult& nearest) {
  const InputRegister& slot = *nearest.input_register;
  return {failed.failure_verdict,
          compiled.spec.inputs[slot.input].name,
          slot.is_element,
          slot.index,
          static_cast<std::int64_t>(registers[slot.reg]),
          nearest.below ? std::optional(nearest.below->size) : std::nullopt,
          nearest.above ? std::optional(nearest.above->size) : std::nullopt,
          format_advice(compiled, registers, failed, nearest)};
}

Result build_rejection(const CompiledMethod& compiled, std::span<double> registers, const CompiledCheck& failed) {
  if (std::isnan(registers[failed.condition])) return build_undecided_result(compiled, registers, failed);
  NearestShapeResult nearest = find_nearest_shapes(compiled, registers, failed);
  Result result{.verdict = failed.failure_verdict};
  if (nearest.input_register != nullptr) {
    result.input = compiled.spec.inputs[nearest.input_register->input].name;
    if (!nearest.input_register->is_element) result.axis = nearest.input_register->index;
    result.message = format_rejected_size(describe_rejected_size(compiled, registers, failed, nearest));
    result.below = std::move(nearest.below);
    result.above = std::move(nearest.above);
  } else {
    result.message = format_text("This is a call which {}.", describe_verdict(result.verdict));
  }
  const CompiledCause& explanation = find_failed_cause(compiled, registers, failed);
  result.node = explanation.node;
  result.message += "\n  " + format_cause(explanation, registers);
  return result;
}

}  // namespace symshape::contract
