#include "contract/advice.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "base/axis_move.h"
#include "base/broadcast_reason.h"
#include "base/format.h"
#include "contract/rejection.h"

namespace symshape::contract {
namespace {

/// The number of register evaluations for one scan over sizes.
constexpr std::int64_t kAdviceScanSteps = 1'000'000;

bool has_unexpected_size(const InputRegister& slot, std::span<const double> registers) {
  return !slot.is_element && slot.expected_size && registers[slot.reg] != registers[*slot.expected_size];
}

std::string format_transpose_advice(const CompiledMethod& compiled, std::span<const double> registers) {
  const auto mismatch = std::ranges::find_if(
      compiled.input_registers, [&](const InputRegister& slot) { return has_unexpected_size(slot, registers); });
  if (mismatch == compiled.input_registers.end()) return "";
  const CompiledInput& input = compiled.inputs[mismatch->input];
  if (input.ranks.size() != 1) return "";
  std::vector<std::int64_t> shape;
  shape.reserve(input.axes.size());
  for (const Register axis : input.axes) shape.push_back(static_cast<std::int64_t>(registers[axis]));
  std::vector<double> trial(registers.begin(), registers.end());
  const auto moved = find_fitting_axis_move(shape, [&](const std::vector<std::int64_t>& sizes) {
    for (const auto [axis, size] : std::views::zip(input.axes, sizes)) trial[axis] = static_cast<double>(size);
    run_instructions(compiled.instructions, trial);
    return std::ranges::none_of(compiled.input_registers, [&](const InputRegister& slot) {
      return slot.input == mismatch->input && has_unexpected_size(slot, trial);
    });
  });
  return moved ? format_text(" Transposed to [{}], {} has the expected sizes.", join_text(*moved, ", "),
                             compiled.spec.inputs[mismatch->input].name)
               : "";
}

/// A suggested call in which the rejected size varies, together with the axes that changed in the same way.
class SuggestedCall {
 public:
  SuggestedCall(const CompiledMethod& compiled, std::span<const double> registers, const InputRegister& rejected,
                const Suggestion& suggestion)
      : compiled_(compiled), registers_(registers.begin(), registers.end()) {
    for (const InputRegister& slot : compiled.input_registers) {
      const std::vector<std::int64_t>* shape = suggestion.shapes.find(compiled.spec.inputs[slot.input].name);
      if (slot.is_element || shape == nullptr || slot.index >= shape->size()) continue;
      registers_[slot.reg] = static_cast<double>((*shape)[slot.index]);
      if ((*shape)[slot.index] == suggestion.size && registers[slot.reg] == registers[rejected.reg])
        varying_axes_.push_back(slot.reg);
    }
  }

  /// Returns whether the call is valid.
  bool evaluate_at(std::int64_t size, const Instructions& extra_instructions = {}) {
    for (const Register axis : varying_axes_) registers_[axis] = static_cast<double>(size);
    run_instructions(compiled_.instructions, registers_);
    run_instructions(extra_instructions, registers_);
    return size >= 0 && find_first_failed_check(compiled_, registers_) == nullptr;
  }

  double operator[](Register reg) const { return registers_[reg]; }
  std::int64_t get_max_scan_length() const { return kAdviceScanSteps / std::ssize(registers_); }

 private:
  const CompiledMethod& compiled_;
  std::vector<double> registers_;
  std::vector<Register> varying_axes_;
};

std::string format_broadcast_advice(const CompiledMethod& compiled, SuggestedCall& call, const CompiledCause& cause,
                                    std::int64_t size, std::int64_t direction) {
  if (!is_broadcast_reason(cause.text) || cause.sizes.size() != 2) return "";
  const Instructions instructions = compiled.program.slice_instructions(cause.sizes);
  const auto has_equal_operands = [&] { return call[cause.sizes[0]] == call[cause.sizes[1]]; };
  call.evaluate_at(size, instructions);
  if (has_equal_operands() || (call[cause.sizes[0]] != 1 && call[cause.sizes[1]] != 1)) return "";
  const std::string text = format_text(" At {}, a size of 1 is broadcast", size);
  for (std::int64_t i = 1; i <= call.get_max_scan_length() && size + i * direction >= 0; ++i) {
    if (call.evaluate_at(size + i * direction, instructions) && has_equal_operands())
      return format_text("{}; {} needs no broadcast.", text, size + i * direction);
  }
  return text + ".";
}

/// A network that pads to a stride maps a run of accepted sizes to one output size, which is the end of that run.
std::string format_rounding_advice(const CompiledMethod& compiled, SuggestedCall& call, const InputRegister& rejected,
                                   std::int64_t size, std::int64_t direction) {
  for (const std::vector<OutputCase>& cases : compiled.outputs) {
    if (cases.size() != 1) continue;
    for (const OutputCase::OutputDim& dim : cases.front().shape) {
      call.evaluate_at(size);
      const double distance = (call[dim.size] - static_cast<double>(size)) * static_cast<double>(direction);
      if (!(distance > 0 && distance < static_cast<double>(size))) continue;
      const auto rounded = static_cast<std::int64_t>(call[dim.size]);
      if (!call.evaluate_at(rounded + direction) && call.evaluate_at(rounded) &&
          call[dim.size] == static_cast<double>(rounded) &&
          compiled.program.compute_backward_slice({&dim.size, 1}).contains(rejected.reg))
        return format_text(" {} comes back as {}, and {} comes back unchanged.", size, rounded, rounded);
    }
  }
  return "";
}

}  // namespace

std::string format_advice(const CompiledMethod& compiled, std::span<const double> registers,
                          const CompiledCheck& failed, const NearestShapeResult& nearest) {
  const InputRegister& rejected = *nearest.input_register;
  if (rejected.is_element) return "";
  std::string text = format_transpose_advice(compiled, registers);
  if (!text.empty()) return text;
  std::vector<double> cause_registers(registers.begin(), registers.end());
  const CompiledCause& cause = find_failed_cause(compiled, cause_registers, failed);
  for (const auto& [suggestion, direction] : {std::pair(&nearest.below, -1), std::pair(&nearest.above, 1)}) {
    if (!*suggestion) continue;
    const std::int64_t size = (*suggestion)->size;
    SuggestedCall call(compiled, registers, rejected, **suggestion);
    const std::string broadcast_advice = format_broadcast_advice(compiled, call, cause, size, direction);
    text +=
        broadcast_advice.empty() ? format_rounding_advice(compiled, call, rejected, size, direction) : broadcast_advice;
  }
  return text;
}

}  // namespace symshape::contract
