#include "api/call.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "api/declaration_parser.h"
#include "base/format.h"
#include "base/name_pattern.h"
#include "base/suggest.h"
#include "base/text.h"
#include "contract/document.h"

namespace symshape {
namespace {

using SizesBySymbol = std::map<std::string_view, std::int64_t>;

[[noreturn]] void throw_usage_error(const std::string& message) { throw Error(Error::Kind::Usage, message); }

/// Empty if an element is a float.
std::optional<std::vector<std::int64_t>> get_integer_elements(const ValueDeclaration& values) {
  std::vector<std::int64_t> integers;
  for (const ElementValue& element : values.elements) {
    if (std::holds_alternative<double>(element)) return std::nullopt;
    integers.push_back(std::visit([](auto value) { return static_cast<std::int64_t>(value); }, element));
  }
  return integers;
}

/// Each size must be fixed by the contract, bound in `symbols`, or the length of a vector of `value_count` values.
std::vector<std::int64_t> deduce_shape(const contract::Parameter& input, const contract::Offer& input_domains,
                                       const SizesBySymbol& symbols, std::size_t value_count) {
  const std::string request = format_text("give the shape of {} with --input", quote_name(input.name));
  if (input_domains.shapes.size() != 1) throw_usage_error(request);
  if (value_count > 0 && input_domains.shapes[0].size() == 1) return {static_cast<std::int64_t>(value_count)};
  std::vector<std::int64_t> shape;
  for (const contract::Domain& domain : input_domains.shapes[0]) {
    const auto symbol = input.shape ? symbols.find(try_parse_name((*input.shape)[shape.size()].size)) : symbols.end();
    if (symbol == symbols.end() && domain.min() != domain.max()) {
      throw_usage_error(request + (input.shape
                                       ? "; it is " + contract::to_string(std::vector<contract::Dims>(1, *input.shape))
                                       : ""));
    }
    shape.push_back(symbol == symbols.end() ? domain.min() : symbol->second);
  }
  return shape;
}

}  // namespace

PartialCall::PartialCall(Declarations& declarations) {
  std::erase_if(declarations.inputs, [this](const std::string& text) {
    const std::vector<ShapeDeclaration> shapes = parse_shape_declarations(text);
    if (!std::ranges::all_of(shapes,
                             [](const ShapeDeclaration& shape) { return get_constant_shape(shape).has_value(); }))
      return false;
    for (const ShapeDeclaration& declaration : shapes) {
      Argument& argument = get_or_add_argument(declaration.name);
      if (argument.shape) declaration.throw_error("check takes one shape for each input");
      argument.shape = get_constant_shape(declaration);
    }
    return true;
  });
  std::erase_if(declarations.values, [this](const std::string& text) {
    const ValueDeclaration declaration = parse_value_declaration(text);
    const auto values = get_integer_elements(declaration);
    if (!values) return false;
    Argument& argument = get_or_add_argument(declaration.name);
    if (!argument.values.empty()) declaration.throw_error("check takes one set of values for each input");
    argument.values = *values;
    return true;
  });
}

PartialCall::Argument& PartialCall::get_or_add_argument(const std::string& name) {
  const auto found = std::ranges::find(arguments_, name, &Argument::name);
  return found != arguments_.end() ? *found : arguments_.emplace_back(Argument{name});
}

void PartialCall::expand_patterns(std::span<const std::string_view> names) {
  std::vector<Argument> patterns;
  std::erase_if(arguments_, [&](const Argument& argument) {
    const bool is_pattern =
        argument.name.contains('*') && !find_name(argument.name, names) && !match_names(argument.name, names).empty();
    if (is_pattern) patterns.push_back(argument);
    return is_pattern;
  });
  for (const Argument& pattern : patterns) {
    for (const std::size_t index : match_names(pattern.name, names)) {
      Argument& argument = get_or_add_argument(std::string(names[index]));
      if (pattern.shape && argument.shape && pattern.shape != argument.shape)
        throw_usage_error(
            format_text("check takes one shape for each input, but {} has two", quote_name(argument.name)));
      if (pattern.shape) argument.shape = pattern.shape;
      if (!pattern.values.empty()) argument.values = pattern.values;
    }
  }
}

void PartialCall::complete_inputs(const contract::Method& method, const std::vector<std::string>& other_names) {
  const std::vector<contract::Parameter>& inputs = get_spec(method).inputs;
  std::vector<std::string_view> names(std::from_range, inputs | std::views::transform(&contract::Parameter::name));
  expand_patterns(names);
  names.append_range(other_names);
  SizesBySymbol symbols;
  for (Argument& argument : arguments_) {
    const std::optional<std::size_t> index = find_name(argument.name, names);
    if (!index) {
      throw_usage_error(format_text("no input is named {}; {}", quote_name(argument.name),
                                    suggest_name(argument.name, std::span(names).first(inputs.size()))));
    }
    argument.name = names[*index];
    if (*index >= inputs.size() || !inputs[*index].shape || !argument.shape) continue;
    for (const auto& [dim, size] : std::views::zip(*inputs[*index].shape, *argument.shape))
      symbols.emplace(try_parse_name(dim.size), size);
  }
  symbols.erase("");
  const std::vector<contract::Offer> offers = method.inputs();
  for (const auto& [input, input_domains] : std::views::zip(inputs, offers)) {
    Argument& argument = get_or_add_argument(input.name);
    // Like a fixed shape, the traced value of a scalar need not be given.
    if (!input.kind.empty() && argument.values.empty() && input.values.size() == 1) {
      if (const auto value = try_parse_integer(input.values[0].size)) argument.values = {*value};
    }
    if (!argument.shape && input.kind.empty())
      argument.shape = deduce_shape(input, input_domains, symbols, argument.values.size());
    if (!argument.values.empty() && !input.values.empty() && argument.values.size() != input.values.size()) {
      throw_usage_error(format_text("--value: {} holds {} value(s), but {} were given", quote_name(argument.name),
                                    input.values.size(), argument.values.size()));
    }
  }
  for (Argument& argument : arguments_) {
    if (!argument.shape && argument.values.size() > 1) argument.shape = {std::ssize(argument.values)};
  }
}

std::vector<contract::Tensor> PartialCall::get_tensors() const {
  const auto to_tensor = [](const Argument& argument) {
    return contract::Tensor{.name = argument.name,
                            .shape = argument.shape ? *argument.shape : contract::Sizes(),
                            .values = argument.values};
  };
  return arguments_ | std::views::transform(to_tensor) | std::ranges::to<std::vector>();
}

std::optional<std::vector<std::int64_t>> get_constant_shape(const ShapeDeclaration& shape) {
  std::vector<std::int64_t> sizes;
  for (const SizeSpec& spec : shape.sizes) {
    const std::optional<std::int64_t> size = get_constant_size(spec);
    if (!size) return std::nullopt;
    sizes.push_back(*size);
  }
  for (const auto [axis, size] : std::views::enumerate(sizes)) {
    if (size < 0) shape.throw_error(format_text("axis {} is {}, but a size cannot be negative", axis, size));
  }
  return sizes;
}

contract::Result validate_call(const contract::Method& method, std::span<const contract::Tensor> inputs) {
  contract::Result result = contract::Validator(method).check(inputs);
  const std::string note = result ? contract::format_unchecked_note(get_spec(method)) : "";
  result.message += (result.message.empty() || note.empty() ? "" : " ") + note;
  return result;
}

}  // namespace symshape
