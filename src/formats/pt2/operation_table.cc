#include "formats/pt2/operation_table.h"

#include <algorithm>
#include <array>

namespace symshape::pt2 {
namespace {

/// Length-prefixed, so that different lists of parts give different keys.
template <class Items>
void append_key_part(std::string& key, const Items& items) {
  const std::size_t bytes = items.size() * sizeof(items[0]);
  key.append(reinterpret_cast<const char*>(&bytes), sizeof bytes);
  if (bytes != 0) key.append(reinterpret_cast<const char*>(items.data()), bytes);
}

/// Removes the text up to the first dot, and returns it.
std::string_view consume_name_component(std::string_view& text) {
  const std::string_view component = text.substr(0, text.find('.'));
  text.remove_prefix(std::min(component.size() + 1, text.size()));
  return component;
}

}  // namespace

Operation parse_target(std::string_view target) {
  constexpr std::string_view kFunctorchPrefix = "torch._functorch.predispatch.";
  if (target.starts_with(kFunctorchPrefix))
    return {.domain = "functorch", .name = target.substr(kFunctorchPrefix.size())};
  // ExecuTorch's dialects wrap the dispatcher's operators without changing their shapes.
  constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"torch.ops.", "executorch.exir.dialects.edge.ops.", "executorch.exir.dialects.backend.ops."});
  const auto* prefix = std::ranges::find_if(kPrefixes, [&](std::string_view text) { return target.starts_with(text); });
  const bool is_operator = prefix != kPrefixes.end();
  std::string_view rest = is_operator ? target.substr(prefix->size()) : target;
  const std::string_view domain = consume_name_component(rest);
  if (is_operator && !domain.empty()) return {.domain = domain, .name = consume_name_component(rest), .overload = rest};
  if (domain == "_operator" || domain == "math" || domain == "torch") return {.domain = "python", .name = rest};
  // An operator outside the dispatcher, which a serializer extension has named.
  return {.domain = "extension", .name = target};
}

bool has_out_arguments(const Operation& operation) {
  // Most such overloads have "out" in their names. These are named after their first output argument.
  constexpr auto kOutOverloads = std::to_array<std::string_view>(
      {"L", "OutScalar_Other", "OutScalar_Self", "OutTensor", "Q", "U", "X", "dim_max", "dim_min", "dim_values",
       "eigenvalues", "eigvals", "grad_input", "inverse", "result", "sign", "values", "values_stable"});
  const std::string_view overload = operation.overload;
  if (operation.domain != "aten" || overload == "dtype_layout" || overload == "output_mask") return false;
  return overload.contains("out") || std::ranges::find(kOutOverloads, overload) != kOutOverloads.end();
}

const Operation* OperationTable::intern(Operation operation, std::span<const Attribute> arguments) {
  key_.clear();
  for (const std::string_view part : {operation.domain, operation.name, operation.overload})
    append_key_part(key_, part);
  for (const Attribute& argument : arguments) {
    append_key_part(key_, argument.name);
    append_key_part(key_, std::array{static_cast<std::uintptr_t>(argument.kind),
                                     std::uintptr_t{argument.is_overwritten}, std::uintptr_t{argument.is_keyword},
                                     reinterpret_cast<std::uintptr_t>(argument.graph), argument.texts.size()});
    append_key_part(key_, argument.integers);
    append_key_part(key_, argument.reals);
    append_key_part(key_, argument.inputs);
    append_key_part(key_, argument.text);
    for (const std::string_view text : argument.texts) append_key_part(key_, text);
  }
  operation.id = size();
  const auto [known, is_new] = operations_.try_emplace(key_);
  if (is_new) {
    operation.attributes = arena_.copy(arguments);
    known->second = arena_.make(operation);
  }
  return known->second;
}

}  // namespace symshape::pt2
