// Converts the declarations that symshape/_declarations.py normalizes to the engine's typed values.
#include <cmath>

#include "api/declaration_parser.h"
#include "base/format.h"
#include "bindings.h"

namespace symshape::python {
namespace {

std::int64_t get_integer_attribute(nb::handle object, const char* name) {
  return nb::cast<std::int64_t>(object.attr(name));
}

bool is_range(nb::handle item) { return nb::isinstance(item, nb::handle(reinterpret_cast<PyObject*>(&PyRange_Type))); }

/// The command-line spelling, for messages.
std::string format_item(nb::handle item) {
  if (item.is_none()) return "?";
  if (!is_range(item)) return nb::cast<std::string>(nb::str(item));
  const std::int64_t step = get_integer_attribute(item, "step");
  return format_text("{}..{}{}", get_integer_attribute(item, "start"), get_integer_attribute(item, "stop") - 1,
                     step > 1 ? format_text(":{}", step) : "");
}

template <auto parse_item>
SizeSpec convert_size(nb::handle item, const Declaration& parent) {
  if (std::int64_t size = 0; nb::isinstance<nb::int_>(item) && nb::try_cast(item, size)) return size;
  if (!is_range(item)) return parse_item(format_item(item), parent);
  const auto make_literal = [](std::int64_t value) {
    return AstNode{.kind = AstNode::Kind::Integer, .integer = value};
  };
  return SizeRange{make_literal(get_integer_attribute(item, "start")),
                   make_literal(get_integer_attribute(item, "stop") - 1), get_integer_attribute(item, "step")};
}

ElementValue convert_element(nb::handle item, const Declaration& parent) {
  if (nb::isinstance<nb::bool_>(item)) return nb::cast<bool>(item);
  if (std::int64_t integer = 0; nb::isinstance<nb::int_>(item) && nb::try_cast(item, integer)) return integer;
  if (nb::isinstance<nb::float_>(item) && std::isfinite(nb::cast<double>(item))) return nb::cast<double>(item);
  return parse_value_item(format_item(item), parent);
}

/// Each entry is the text of a flag, or a tuple of a name and a list of items.
template <class Parsed, class ParseText, class Item>
std::vector<Parsed> convert_entries(const nb::list& entries, std::string_view flag, ParseText parse_text,
                                    Item (*convert_item)(nb::handle, const Declaration&)) {
  std::vector<Parsed> declarations;
  for (const nb::handle entry : entries) {
    if (nb::isinstance<nb::str>(entry)) {
      declarations.append_range(parse_text(nb::cast<std::string>(entry)));
      continue;
    }
    const auto [name, objects] = nb::cast<std::pair<std::string, nb::list>>(entry);
    std::vector<std::string> texts;
    for (const nb::handle object : objects) texts.push_back(format_item(object));
    const Declaration declaration{format_text("{} {}={}", flag, name, join_text(texts, ",")), name};
    std::vector<Item> items;
    for (const nb::handle object : objects) items.push_back(convert_item(object, declaration));
    declarations.push_back({declaration, std::move(items)});
  }
  return declarations;
}

std::vector<ShapeDeclaration> parse_input_flag(std::string_view text) { return parse_shape_declarations(text); }
std::vector<DimDeclaration> parse_dim_flag(std::string_view text) { return {parse_dim_declaration(text)}; }
std::vector<ValueDeclaration> parse_value_flag(std::string_view text) { return {parse_value_declaration(text)}; }

}  // namespace

DeclarationSet convert_declarations(const nb::list& inputs, const nb::list& dims, const nb::list& values,
                                    const std::vector<std::string>& assumptions) {
  DeclarationSet declarations = parse_declarations({.assumptions = assumptions});
  declarations.inputs =
      convert_entries<ShapeDeclaration>(inputs, "--input", parse_input_flag, convert_size<parse_shape_item>);
  declarations.dims = convert_entries<DimDeclaration>(dims, "--dim", parse_dim_flag, convert_size<parse_dim_item>);
  declarations.values = convert_entries<ValueDeclaration>(values, "--value", parse_value_flag, convert_element);
  return declarations;
}

}  // namespace symshape::python
