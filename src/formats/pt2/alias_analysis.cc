#include "formats/pt2/alias_analysis.h"

#include <algorithm>
#include <string_view>

#include "graph/in_place.h"

namespace symshape::pt2 {
namespace {

/// Name prefixes of the ATen operators whose result may be an argument or a view of one.
constexpr std::string_view kViewPrefixes[] = {
    "_autocast",  "_cast",      "_conj",          "_neg_view",   "_reshape",   "_unsafe_view",    "adjoint",
    "alias",      "alpha_drop", "as_strided",     "atleast_",    "broadcast_", "chunk",           "conj",
    "contiguous", "detach",     "diagonal",       "dropout",     "dsplit",     "einsum",          "expand",
    "feature_",   "flatten",    "hsplit",         "imag",        "lift",       "linalg_diagonal", "mH",
    "mT",         "matrix_H",   "meshgrid",       "move",        "narrow",     "numpy_T",         "permute",
    "pin_memory", "positive",   "ravel",          "real",        "reshape",    "resolve_",        "select",
    "slice",      "split",      "squeeze",        "sum_to_size", "swap",       "tensor_split",    "to_dense",
    "transpose",  "type_as",    "unbind",         "unflatten",   "unfold",     "unsafe_",         "unsqueeze",
    "view",       "vsplit",     "cartesian_prod", "chalf",
};

/// Name prefixes of the operators that write to an argument other than the first, or make the first a view of another.
constexpr std::string_view kWriterPrefixes[] = {
    "_amp_", "_cummax_helper", "_cummin_helper", "_fused_", "fused_moving_avg", "rrelu_with_noise", "set_",
};

/// The namespaces whose operators write to no argument and return no view.
constexpr std::string_view kReadOnlyDomains[] = {"python", "quantized_decomposed", "dim_order_ops", "torchvision"};

bool starts_with_any(std::string_view name, std::span<const std::string_view> prefixes) {
  const auto starts_name = [&](std::string_view prefix) { return name[0] == prefix[0] && name.starts_with(prefix); };
  return !name.empty() && std::ranges::any_of(prefixes, starts_name);
}

bool may_return_view(std::string_view name) {
  return name == "t" || name == "to" || (!name.ends_with("_copy") && starts_with_any(name, kViewPrefixes));
}

}  // namespace

void AliasAnalysis::add_value() { entries_.push_back({static_cast<ValueId>(entries_.size()), time_}); }

ValueId AliasAnalysis::find_root(ValueId value) {
  while (entries_[value].parent != value) {
    value = entries_[value].parent = entries_[entries_[value].parent].parent;
  }
  return value;
}

void AliasAnalysis::merge_pair(ValueId a, ValueId b) {
  if (a == kNoValue || b == kNoValue) return;
  AliasEntry& kept = entries_[find_root(a)];
  AliasEntry& joined = entries_[find_root(b)];
  kept.write_time = std::max(kept.write_time, joined.write_time);
  joined.parent = kept.parent;
}

void AliasAnalysis::merge_alias_sets(std::span<const ValueId> values) {
  ValueId previous = kNoValue;
  for (const ValueId value : values) {
    merge_pair(previous, value);
    if (value != kNoValue) previous = value;
  }
}

bool AliasAnalysis::is_overwritten(ValueId value) {
  return entries_[find_root(value)].write_time > entries_[value].definition_time;
}

/// Whether any operand may be written. A custom operator's schema is not in the archive, so assume that it writes.
bool AliasAnalysis::may_write_operands(const Operation& operation) {
  if (operation.domain == "aten") {
    return operation.find_attribute("out") != nullptr || starts_with_any(operation.name, kWriterPrefixes);
  }
  if (std::ranges::contains(kReadOnlyDomains, operation.domain)) return false;
  bool has_graph = false;
  for (const Attribute& argument : operation.attributes) {
    if (argument.graph == nullptr) continue;
    has_graph = true;
    if (!argument.graph->inputs.empty() && is_overwritten(argument.graph->inputs.front())) return true;
  }
  return !has_graph;
}

void AliasAnalysis::visit_node(const Node& node) {
  ++time_;
  for (const ValueId output : node.outputs) {
    if (output != kNoValue) entries_[output].definition_time = time_;
  }
  const Operation& operation = *node.operation;
  // Normalizations update their running statistics, though most of their schemas do not declare that.
  for (const Attribute& argument : operation.attributes) {
    if (argument.kind != Attribute::Kind::Input || !argument.name.starts_with("running_")) continue;
    entries_[find_root(node.inputs[static_cast<std::size_t>(argument.inputs.front())])].write_time = time_;
  }
  // Export follows each `torch.tensor(...)` with a `detach_`, which changes no element.
  const bool in_place = operation.domain == "aten" && is_in_place(operation.name) && operation.name != "detach_";
  const bool writes_any = may_write_operands(operation);
  if (!in_place && !writes_any && operation.domain != "higher_order" && !may_return_view(operation.name)) return;

  merge_alias_sets(node.outputs);
  const auto result = std::ranges::find_if(node.outputs, [](ValueId output) { return output != kNoValue; });
  // Tensors only: the sizes among a view's arguments have no memory.
  for (const Attribute& argument : operation.attributes) {
    using enum Attribute::Kind;
    if (argument.kind != Input && argument.kind != Inputs && argument.kind != Other) continue;
    for (const std::int64_t position : argument.inputs) {
      if (position < 0) continue;
      const ValueId input = node.inputs[static_cast<std::size_t>(position)];
      if (in_place || writes_any) entries_[find_root(input)].write_time = time_;
      if (result != node.outputs.end()) merge_pair(input, *result);
    }
    if (operation.domain == "aten" && !writes_any) break;  // only its first tensor argument
  }
}

}  // namespace symshape::pt2
