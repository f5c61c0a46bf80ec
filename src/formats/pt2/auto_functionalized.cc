// Functionalization wraps each call of a custom operator that writes to its arguments. This part of GraphReader
// restores the call, so that it reaches the operator's rule.
#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "base/format.h"
#include "base/text.h"
#include "formats/pt2/graph_reader.h"

namespace symshape::pt2 {
namespace {

constexpr std::string_view kBaseIndexSuffix = "_base_index";
constexpr std::string_view kLengthSuffix = "_length";
/// The view arguments are looked up by name, which is quadratic.
constexpr std::size_t kMaxWrappedArguments = 1024;

const Attribute* find_wrapped_argument(const ArgumentList& arguments, std::string_view name) {
  const auto found = std::ranges::find(arguments.attributes, name, &Attribute::name);
  return found == arguments.attributes.end() ? nullptr : &*found;
}

/// Returns nullopt for None.
std::optional<std::size_t> read_wrapped_index(const Attribute* argument, std::size_t end) {
  if (argument == nullptr || argument->kind == Attribute::Kind::None) return std::nullopt;
  if (argument->integers.size() != 1 || static_cast<std::size_t>(argument->integers[0]) >= end) {
    throw_bad_file(format_text("the argument {} of auto_functionalized_v2 must be an integer below {}",
                               quote_name(argument->name), end));
  }
  return static_cast<std::size_t>(argument->integers[0]);
}

}  // namespace

void GraphReader::append_argument(ArgumentList& target, std::string_view name, Attribute argument,
                                  std::span<const ValueId> source_inputs) {
  std::vector<std::int64_t> positions;
  for (const std::int64_t position : argument.inputs) {
    positions.push_back(position < 0 ? -1 : std::ssize(target.inputs));
    if (position >= 0) target.inputs.push_back(source_inputs[static_cast<std::size_t>(position)]);
  }
  argument.name = name;
  argument.inputs = arena_.copy(positions);
  // The wrapper does not keep the order of the schema.
  argument.is_keyword = true;
  target.attributes.push_back(argument);
}

void GraphReader::append_tensors(ArgumentList& target, std::string_view name, Attribute::Kind kind,
                                 std::span<const ValueId> tensors) {
  std::vector<std::int64_t> positions;
  for (const ValueId tensor : tensors) positions.push_back(tensor == kNoValue ? -1 : std::ssize(positions));
  const bool is_none = kind == Attribute::Kind::Input && tensors.front() == kNoValue;
  append_argument(target, name,
                  is_none ? Attribute{.kind = Attribute::Kind::None}
                          : Attribute{.kind = kind, .is_overwritten = true, .inputs = positions},
                  tensors);
}

/// The tensor that the arguments named `prefix` + `_base_index`, `_size`, `_slice_dim` and so on describe.
ValueId GraphReader::add_base_view(const ArgumentList& arguments, const std::string& prefix,
                                   std::span<const ValueId> bases, GraphBuilder& graph) {
  const auto find_part = [&](std::string_view suffix) {
    return find_wrapped_argument(arguments, prefix + std::string(suffix));
  };
  const std::optional<std::size_t> index = read_wrapped_index(find_part(kBaseIndexSuffix), bases.size());
  if (!index) return kNoValue;
  const bool is_slice = find_part("_slice_dim") != nullptr;
  if (!is_slice && find_part("_size") == nullptr) return bases[*index];

  ArgumentList view;
  append_tensors(view, "self", Attribute::Kind::Input, bases.subspan(*index, 1));
  for (const std::string_view name : {"dim", "start", "end", "size", "stride", "storage_offset"}) {
    if (const Attribute* part = find_part(format_text("{}{}", is_slice ? "_slice_" : "_", name)))
      append_argument(view, name, *part, arguments.inputs);
  }
  const std::string name = format_text("{}_view{}", program_.values[bases[*index]].name, graph.nodes.size());
  const std::array outputs{add_value({.name = arena_.copy_string(name)})};
  add_call({.domain = "aten", .name = is_slice ? "slice" : "as_strided"}, view, outputs, graph);
  return outputs[0];
}

/// Returns whether the added nodes replace the wrapper. Version 2 returns the operator's results, and then a copy of
/// each tensor in `_all_bases`. Version 1 does not record which arguments it returns, so the added call only checks
/// them.
bool GraphReader::expand_auto_functionalized(const Operation& wrapper, const ArgumentList& arguments,
                                             std::span<const ValueId> outputs, GraphBuilder& graph) {
  using enum Attribute::Kind;
  const std::span<const Attribute> attributes = arguments.attributes;
  if (!wrapper.name.starts_with("auto_functionalized") || attributes.empty() || attributes[0].kind != Text ||
      attributes.size() > kMaxWrappedArguments) {
    return false;
  }
  const Operation operation = parse_target(attributes[0].text);
  const Attribute* all_bases = find_wrapped_argument(arguments, "_all_bases");
  std::vector<ValueId> bases;
  for (const std::int64_t position : all_bases == nullptr ? std::span<const std::int64_t>() : all_bases->inputs)
    bases.push_back(position < 0 ? kNoValue : arguments.inputs[static_cast<std::size_t>(position)]);
  if (operation.domain == "higher_order" || (all_bases != nullptr && bases.empty()) || bases.size() > outputs.size() ||
      std::ranges::contains(bases, kNoValue)) {
    return false;
  }

  ArgumentList call;
  std::vector<std::string> list_items;
  for (const Attribute& argument : attributes.subspan(1)) {
    const std::string_view name = argument.name;
    if (!name.starts_with('_') || all_bases == nullptr) {
      append_argument(call, name, argument, arguments.inputs);
    } else if (name.ends_with(kLengthSuffix)) {
      const std::string_view prefix = name.substr(0, name.size() - kLengthSuffix.size());
      const std::optional<std::size_t> length = read_wrapped_index(&argument, attributes.size());
      std::vector<ValueId> items;
      for (std::size_t index = 0; index < length.value_or(0); ++index)
        items.push_back(
            add_base_view(arguments, list_items.emplace_back(format_text("{}_{}", prefix, index)), bases, graph));
      if (!length) items.push_back(kNoValue);
      append_tensors(call, prefix.substr(prefix.empty() ? 0 : 1), length ? Inputs : Input, items);
    } else if (name.ends_with(kBaseIndexSuffix)) {
      const std::string_view prefix = name.substr(0, name.size() - kBaseIndexSuffix.size());
      if (std::ranges::contains(list_items, prefix)) continue;
      append_tensors(call, prefix.substr(prefix.empty() ? 0 : 1), Input,
                     std::array{add_base_view(arguments, std::string(prefix), bases, graph)});
    }
  }
  const std::size_t result_count = bases.empty() ? 0 : outputs.size() - bases.size();
  add_call(operation, call, outputs.first(result_count), graph);
  for (std::size_t index = 0; index < bases.size(); ++index) {
    ArgumentList copy;
    append_tensors(copy, "self", Input, std::span(bases).subspan(index, 1));
    add_call({.domain = "aten", .name = "clone"}, copy, outputs.subspan(result_count + index, 1), graph);
  }
  return !bases.empty();
}

}  // namespace symshape::pt2
