#include "api/declaration_parser.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <iterator>
#include <utility>

#include "base/format.h"
#include "base/suggest.h"
#include "base/trim.h"
#include "infer/symbol_names.h"

namespace symshape {
namespace {

using ItemList = std::vector<std::string>;

/// Empty unless all of `text` is a number that `Number` can hold.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

bool is_integer_literal(std::string_view text) { return parse_number<std::int64_t>(text).has_value(); }

/// Splits at the separators outside brackets and allows a trailing one. Empty if the brackets are unbalanced.
std::optional<ItemList> split_items(std::string_view text, std::string_view separators) {
  ItemList items;
  int depth = 0;
  std::size_t start = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '(' || text[i] == '[') ++depth;
    if ((text[i] == ')' || text[i] == ']') && --depth < 0) return std::nullopt;
    if (depth > 0 || !separators.contains(text[i])) continue;
    items.emplace_back(trim_whitespace(text.substr(start, i - start)));
    start = i + 1;
  }
  if (depth != 0) return std::nullopt;
  if (const std::string_view last = trim_whitespace(text.substr(start)); !last.empty()) items.emplace_back(last);
  return items;
}

std::optional<ItemList> split_list(std::string_view text) {
  if ((text.starts_with('[') && text.ends_with(']')) || (text.starts_with('(') && text.ends_with(')'))) {
    // `(a + 1) * (b + 1)` is not a bracketed list: without its outer brackets it is unbalanced.
    if (auto items = split_items(text.substr(1, text.size() - 2), ",")) return items;
  }
  return split_items(text, ",");
}

/// Splits `NAME=ITEM,ITEM,...`.
std::pair<Declaration, ItemList> split_assignment(std::string_view flag, std::string_view text,
                                                  std::string_view example) {
  Declaration declaration{.source = format_text("{} {}", flag, trim_whitespace(text))};
  // An input's name may contain `=`.
  const std::size_t equals = text.rfind('=');
  if (equals != std::string_view::npos) declaration.name = trim_whitespace(text.substr(0, equals));
  if (declaration.name.empty()) declaration.throw_error(format_text("expected NAME=..., as in {} {}", flag, example));
  if (declaration.name.find(',', declaration.name.find('=')) != std::string::npos)
    declaration.throw_error(format_text("expected one NAME=...; repeat {} for each name", flag));
  std::optional<ItemList> items = split_list(trim_whitespace(text.substr(equals + 1)));
  if (!items) declaration.throw_error("the brackets are unbalanced");
  if (std::ranges::contains(*items, std::string())) declaration.throw_error("an item between commas is missing");
  return {std::move(declaration), std::move(*items)};
}

/// Splits `1x3x720x1280`. Returns any other item unchanged.
ItemList split_size_product(const std::string& item) {
  constexpr std::string_view kTimesSign = "×";
  std::string text = item;
  for (std::size_t offset = 0; (offset = text.find(kTimesSign, offset)) != std::string::npos;)
    text.replace(offset, kTimesSign.size(), "x");
  const std::optional<ItemList> sizes = split_items(text, "xX");
  const auto is_size = [](const std::string& size) { return size == "?" || is_integer_literal(size); };
  return sizes && sizes->size() > 1 && std::ranges::all_of(*sizes, is_size) ? *sizes : ItemList{item};
}

/// Converts trtexec's `a:1x3,'b:0':scalar` to `a=1x3` and `b:0=[]`. Empty for text of any other form.
std::optional<ItemList> convert_trtexec_shapes(std::string_view text) {
  std::optional<ItemList> entries = text.contains('=') ? std::nullopt : split_items(text, ",");
  if (!entries || entries->empty()) return std::nullopt;
  for (std::string& entry : *entries) {
    const std::size_t colon = entry.rfind(':');
    if (colon == std::string::npos) return std::nullopt;
    std::string_view name = std::string_view(entry).substr(0, colon);
    if (name.size() > 1 && name.starts_with('\'') && name.ends_with('\'')) name = name.substr(1, name.size() - 2);
    const std::string sizes = entry.substr(colon + 1);
    entry = format_text("{}={}", name, sizes == "scalar" ? "[]" : sizes);
  }
  return entries;
}

/// Detects `seq <= 512` where `NAME=...` is expected.
bool has_comparison_operator(std::string_view text) {
  const std::size_t sign = text.find_last_of("<>!");
  const std::size_t equals = text.find('=');
  return sign != std::string_view::npos && (equals == std::string_view::npos || equals == sign + 1);
}

AstNode parse_formula(std::string_view text, const Declaration& parent) {
  try {
    return parse_expression(text);
  } catch (const SyntaxError& error) {
    parent.throw_error(error.what());
  }
}

/// An integer, a range or a formula.
SizeSpec parse_size_spec(std::string_view item, const Declaration& parent) {
  if (const auto size = parse_number<std::int64_t>(item)) return *size;
  const std::size_t dots = item.find("..");
  if (dots == std::string_view::npos) return parse_formula(item, parent);
  const auto parse_bound = [&](std::string_view text) {
    text = trim_whitespace(text);
    return text.empty() ? std::nullopt : std::optional(parse_formula(text, parent));
  };
  const std::size_t colon = std::min(item.find(':', dots), item.size());
  SizeRange range{parse_bound(item.substr(0, dots)), parse_bound(item.substr(dots + 2, colon - dots - 2))};
  if (colon == item.size()) return range;
  const std::string_view step = trim_whitespace(item.substr(colon + 1));
  range.step = parse_number<std::int64_t>(step).value_or(0);
  if (range.step < 1)
    parent.throw_error(format_text("the step after ':' must be a positive integer, but is '{}'", step));
  return range;
}

template <class Item>
std::vector<Item> parse_items(const ItemList& texts, const Declaration& parent,
                              Item (*parse_item)(std::string_view, const Declaration&)) {
  std::vector<Item> items;
  std::ranges::transform(texts, std::back_inserter(items),
                         [&](const std::string& text) { return parse_item(text, parent); });
  return items;
}

}  // namespace

SizeSpec parse_shape_item(std::string_view item, const Declaration& parent) {
  if (is_anonymous(item) && !is_integer_literal(item)) return AnySize{};
  if (is_identifier(item)) return SizeName{std::string(item)};
  return parse_size_spec(item, parent);
}

SizeSpec parse_dim_item(std::string_view item, const Declaration& parent) {
  const ItemList bounds = split_items(item, "-:").value_or(ItemList());
  if (bounds.size() == 2 && std::ranges::all_of(bounds, is_integer_literal))
    parent.throw_error(format_text("write a range as {}..{}", bounds[0], bounds[1]));
  return parse_size_spec(item, parent);
}

ElementValue parse_value_item(std::string_view item, const Declaration& parent) {
  constexpr std::array<std::string_view, 2> kBoolLiterals{"false", "true"};
  if (const auto index = find_name(item, kBoolLiterals)) return *index == 1;
  if (const auto integer = parse_number<std::int64_t>(item)) return *integer;
  const std::optional<double> real = parse_number<double>(item);
  if (!real || !std::isfinite(*real)) parent.throw_error(format_text("'{}' is not a finite number or a bool", item));
  return *real;
}

std::vector<ShapeDeclaration> parse_shape_declarations(std::string_view text, std::string_view flag) {
  std::vector<ShapeDeclaration> shapes;
  for (const std::string& assignment : convert_trtexec_shapes(text).value_or(ItemList{std::string(text)})) {
    auto [declaration, items] = split_assignment(flag, assignment, "x=1,3,224,224");
    if (items.size() == 1) items = split_size_product(items[0]);
    shapes.push_back({declaration, parse_items(items, declaration, parse_shape_item)});
  }
  return shapes;
}

DimDeclaration parse_dim_declaration(std::string_view text) {
  if (has_comparison_operator(text))
    throw Error(Error::Kind::Usage,
                format_text("--dim {0}: for a condition write --assume '{0}'", trim_whitespace(text)));
  const auto [declaration, items] = split_assignment("--dim", text, "seq=1..512");
  if (items.empty()) declaration.throw_error("expected sizes after '='");
  return {declaration, parse_items(items, declaration, parse_dim_item)};
}

ValueDeclaration parse_value_declaration(std::string_view text) {
  const auto [declaration, items] = split_assignment("--value", text, "sr=16000");
  if (items.empty()) declaration.throw_error("expected values after '='");
  return {declaration, parse_items(items, declaration, parse_value_item)};
}

ConditionDeclaration parse_condition_declaration(std::string_view text) {
  const Declaration declaration{.source = format_text("--assume '{}'", text)};
  return {declaration, parse_formula(text, declaration)};
}

DeclarationSet parse_declarations(const Declarations& declarations) {
  DeclarationSet parsed;
  for (const std::string& text : declarations.inputs) parsed.inputs.append_range(parse_shape_declarations(text));
  for (const std::string& text : declarations.values) parsed.values.push_back(parse_value_declaration(text));
  for (const std::string& text : declarations.dims) parsed.dims.push_back(parse_dim_declaration(text));
  for (const std::string& text : declarations.assumptions)
    parsed.assumptions.push_back(parse_condition_declaration(text));
  return parsed;
}

}  // namespace symshape
