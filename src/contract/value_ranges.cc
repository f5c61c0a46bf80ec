#include "contract/value_ranges.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string_view>

#include "base/format.h"

namespace symshape::contract {
namespace {

constexpr std::string_view kNotePrefix = "Not checked: the value range of ";
constexpr std::string_view kNoteSeparator = " and ";
constexpr std::string_view kNoteSuffix = ", whose contents were not given.";

std::string format_value_bounds(double min, double max) {
  if (std::isinf(max)) return format_text("to be at least {}", static_cast<std::int64_t>(min));
  if (std::isinf(min)) return format_text("to be at most {}", static_cast<std::int64_t>(max));
  return format_text("in {}..{}", static_cast<std::int64_t>(min), static_cast<std::int64_t>(max));
}

bool has_all_contents(const Tensor& tensor) {
  double element_count = 1;
  for (const std::int64_t size : tensor.shape) element_count *= static_cast<double>(size);
  return static_cast<double>(tensor.values.size()) >= element_count;
}

}  // namespace

std::optional<Result> find_value_range_violation(const CompiledMethod& compiled, std::span<const double> registers,
                                                 std::span<const Tensor* const> arguments) {
  constexpr double kNoBound = std::numeric_limits<double>::infinity();
  for (std::size_t i = 0; i < compiled.value_ranges.size(); ++i) {
    const CompiledValueRange& range = compiled.value_ranges[i];
    const ValueRangeSpec& spec = compiled.spec.value_ranges[i];
    if (arguments[range.input] == nullptr || arguments[range.input]->values.empty()) continue;
    const double min = range.min ? registers[*range.min] : -kNoBound;
    const double max = range.max ? registers[*range.max] : kNoBound;
    if (std::isnan(min) || std::isnan(max)) {
      return Result{.verdict = Verdict::NotAnalysed,
                    .message = spec.input + ": its value range cannot be evaluated for this call.",
                    .input = spec.input};
    }
    const Sizes values = arguments[range.input]->values;
    const auto outside = std::ranges::find_if(values, [&](std::int64_t value) {
      return static_cast<double>(value) < min || static_cast<double>(value) > max;
    });
    if (outside == values.end()) continue;
    return Result{
        .verdict = Verdict::Invalid,
        .message = format_text("{}: element {} is {}, which the model does not accept.\n  {}Expected every element {}.",
                               spec.input, outside - values.begin(), *outside,
                               spec.node.empty() ? "" : '"' + spec.node + "\": ", format_value_bounds(min, max)),
        .input = spec.input,
        .node = spec.node};
  }
  return std::nullopt;
}

void write_missing_contents_note(const CompiledMethod& compiled, std::span<const Tensor* const> arguments,
                                 std::string& note) {
  note.clear();
  for (const CompiledValueRange& range : compiled.value_ranges) {
    if (arguments[range.input] == nullptr || has_all_contents(*arguments[range.input])) continue;
    note.append(note.empty() ? kNotePrefix : kNoteSeparator).append(compiled.spec.inputs[range.input].name);
  }
  if (!note.empty()) note.append(kNoteSuffix);
}

std::size_t compute_max_note_length(const CompiledMethod& compiled) {
  std::size_t length = 0;
  for (const ValueRangeSpec& range : compiled.spec.value_ranges) length += kNoteSeparator.size() + range.input.size();
  return length == 0 ? 0 : kNotePrefix.size() + length + kNoteSuffix.size();
}

}  // namespace symshape::contract
