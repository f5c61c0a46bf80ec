
#include <algorithm>
#include <optional>
#include <utility>

#include "base/format.h"
#include "contract/compiled_method.h"
#include "contract/rejection.h"
#include "contract/value_ranges.h"
#include "symshape/contract.h"

namespace symshape::contract {
namespace {

/// Loads the inputs of a call into the registers. If the call is malformed, each method sets `rejection` and returns
/// false.
class InputLoader {
 public:
  InputLoader(const CompiledMethod& compiled, std::span<double> registers, Result& rejection)
      : compiled_(compiled), registers_(registers), rejection_(rejection) {}

  bool load_inputs(std::span<const Tensor> given, std::span<const Tensor*> arguments) {
    const bool by_name = !given.empty() && !given[0].name.empty();
    if (!by_name && given.size() != arguments.size()) {
      return reject_call(Verdict::Invalid, "", "Expected {} input(s), but got {}.", arguments.size(), given.size());
    }
    std::ranges::fill(arguments, nullptr);
    const Tensor* unexpected_input = nullptr;
    for (std::size_t index = 0; index < given.size(); ++index) {
      const std::size_t position = by_name ? find_input_index(given[index].name, index) : index;
      if (position < arguments.size() && arguments[position] == nullptr) {
        arguments[position] = &given[index];
      } else if (unexpected_input == nullptr) {
        unexpected_input = &given[index];
      }
    }
    for (std::size_t input = 0; input < arguments.size(); ++input) {
      if (!load_input(compiled_.spec.inputs[input], compiled_.inputs[input], arguments[input])) return false;
    }
    if (unexpected_input == nullptr) return true;
    const bool is_repeat = compiled_.input_index_by_name.contains(unexpected_input->name);
    return reject_call(Verdict::Outside, unexpected_input->name, "{}",
                       is_repeat ? "it is given twice." : "the contract has no such input.");
  }

 private:
  template <typename... Values>
  [[gnu::cold, gnu::noinline]] bool reject_call(Verdict verdict, std::string_view input,
                                                std::format_string<Values...> format, Values&&... values) {
    rejection_ = {.verdict = verdict, .input = std::string(input)};
    rejection_.message =
        (input.empty() ? "" : rejection_.input + ": ") + format_text(format, std::forward<Values>(values)...);
    return false;
  }

  std::size_t find_input_index(std::string_view name, std::size_t hint_index) const {
    if (hint_index < compiled_.inputs.size() && compiled_.spec.inputs[hint_index].name == name) return hint_index;
    const auto found = compiled_.input_index_by_name.find(name);
    return found == compiled_.input_index_by_name.end() ? compiled_.inputs.size() : found->second;
  }

  bool load_input(const Parameter& spec, const CompiledInput& input, const Tensor* tensor) {
    const Sizes values = tensor != nullptr ? tensor->values : Sizes();
    for (std::size_t index = 0; index < input.values.size(); ++index) {
      registers_[input.values[index]] =
          index < values.size() ? check_exact(static_cast<double>(values[index])) : kUndefined;
    }
    if (tensor == nullptr) {
      return (spec.kind == "optional" && input.ranks.empty()) ||
             reject_call(Verdict::Invalid, spec.name, "the input is missing.");
    }
    if (tensor->dtype != spec.dtype && tensor->dtype != DType::Unknown && spec.dtype != DType::Unknown) {
      return reject_call(Verdict::Invalid, spec.name, "the dtype is {}, but the model takes {}.",
                         dtype_name(tensor->dtype), dtype_name(spec.dtype));
    }
    return input.ranks.empty() || load_shape(spec.name, input, tensor->shape);
  }

  bool load_shape(std::string_view name, const CompiledInput& input, Sizes shape) {
    if (input.ranks[0] != shape.size() && !std::ranges::binary_search(input.ranks, shape.size())) {
      return reject_call(Verdict::Invalid, name, "the rank is {}, but the model takes {}.", shape.size(),
                         join_text(input.ranks, " or "));
    }
    registers_[input.rank] = static_cast<double>(shape.size());
    for (std::size_t axis = 0; axis < input.axes.size(); ++axis) {
      const std::int64_t size = axis < shape.size() ? shape[axis] : 0;
      if (size < 0 || size > kMaxExactInteger) {
        size < 0 ? reject_call(Verdict::Invalid, name, "axis {} is {}, which is not a size.", axis, size)
                 : reject_call(Verdict::NotAnalysed, name, "axis {} is too large to check exactly.", axis);
        rejection_.axis = axis;
        return false;
      }
      registers_[input.axes[axis]] = static_cast<double>(size);
    }
    return true;
  }

  const CompiledMethod& compiled_;
  std::span<double> registers_;
  Result& rejection_;
};

std::int64_t to_size_or_unknown(double size) { return size >= 0 ? static_cast<std::int64_t>(size) : kUnknownSize; }

void fill_output(const std::vector<OutputCase>& cases, std::span<const double> registers, Output& output) {
  const auto chosen =
      std::ranges::find_if(cases, [&](const OutputCase& option) { return registers[option.when] != 0; });
  output.ranked = chosen != cases.end() && registers[chosen->when] == 1;
  const std::size_t rank = output.ranked ? chosen->shape.size() : 0;
  output.shape.resize(rank);
  output.max_shape.resize(rank);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const std::int64_t size = output.shape[axis] = to_size_or_unknown(registers[chosen->shape[axis].size]);
    output.max_shape[axis] =
        size != kUnknownSize ? size : to_size_or_unknown(registers[chosen->shape[axis].upper_bound]);
  }
}

}  // namespace

std::string_view verdict_name(Verdict verdict) {
  constexpr std::array<std::string_view, 4> kNames = {"valid", "invalid", "outside the declaration", "not analysed"};
  return kNames[static_cast<std::size_t>(verdict)];
}

Validator::Validator(Method method)
    : method_(std::move(method)),
      registers_(method_.plan().program.initial_values()),
      arguments_(method_.plan().inputs.size()) {
  const CompiledMethod& compiled = method_.plan();
  accepted_.message.reserve(compute_max_note_length(compiled));
  for (const auto& [name, size] : compiled.symbols) accepted_.dims.emplace_back(name, 0);
  for (std::size_t index = 0; index < compiled.outputs.size(); ++index) {
    std::size_t rank = 0;
    for (const OutputCase& option : compiled.outputs[index]) rank = std::max(rank, option.shape.size());
    const std::vector<std::int64_t> zero_shape(rank);
    accepted_.outputs.push_back(
        {compiled.spec.outputs[index].name, compiled.spec.outputs[index].dtype, false, zero_shape, zero_shape});
  }
}

const Result& Validator::check(std::span<const Tensor> inputs) {
  const CompiledMethod& compiled = method_.plan();
  if (!InputLoader(compiled, registers_, rejected_).load_inputs(inputs, arguments_)) return rejected_;
  run_instructions(compiled.instructions, registers_);
  if (const CompiledCheck* failed = find_first_failed_check(compiled, registers_))
    return rejected_ = build_rejection(compiled, registers_, *failed);
  if (!compiled.value_ranges.empty()) {
    if (std::optional<Result> violation = find_value_range_violation(compiled, registers_, arguments_))
      return rejected_ = std::move(*violation);
    write_missing_contents_note(compiled, arguments_, accepted_.message);
  }
  for (std::size_t index = 0; index < compiled.outputs.size(); ++index) {
    fill_output(compiled.outputs[index], registers_, accepted_.outputs[index]);
  }
  auto dim = accepted_.dims.begin();
  for (const auto& [name, size] : compiled.symbols) (dim++)->second = to_size_or_unknown(registers_[size]);
  return accepted_;
}

}  // namespace symshape::contract
