#include "language/schema.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/format.h"
#include "base/trim.h"
#include "graph/program.h"
#include "syntax/tokenizer.h"

namespace symshape::language {
namespace {

constexpr std::size_t kNotFound = std::string_view::npos;

/// The position of the first character of `delimiters` that is outside all brackets and quotes.
std::size_t find_at_top_level(std::string_view text, std::string_view delimiters) {
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (depth == 0 && delimiters.find(text[i]) != kNotFound) return i;
    if (text[i] == '(' || text[i] == '[') ++depth;
    if (text[i] == ')' || text[i] == ']') --depth;
    if (text[i] == '"' || text[i] == '\'') i = std::min(text.find(text[i], i + 1), text.size());
  }
  return kNotFound;
}

Schema::Argument parse_argument(std::string_view text, std::uint32_t position) {
  const std::size_t equals = find_at_top_level(text, "=");
  const std::string_view declaration = trim_whitespace(text.substr(0, equals));
  const std::string_view type = declaration.substr(0, find_at_top_level(declaration, kWhitespace));
  Schema::Argument argument{std::string(trim_whitespace(declaration.substr(type.size()))), std::string(type),
                            std::string(type.substr(0, type.find_first_of("([?")))};
  argument.is_optional = type.ends_with('?');
  if (const std::size_t bracket = type.find('['); bracket != kNotFound) {
    argument.is_list = true;
    std::from_chars(type.data() + bracket + 1, type.data() + type.size(), argument.length);
  }
  if (argument.element.empty() || argument.length > kMaxRank || argument.name.find_first_of(kWhitespace) != kNotFound) {
    throw SyntaxError(format_text("the schema's '{}' is not a type and a name", declaration), position);
  }
  if (equals != kNotFound) {
    TokenStream tokens(text.substr(equals + 1), TokenStream::Layout::Expression, position);
    argument.default_value = parse_expression(tokens);
  }
  return argument;
}

std::vector<Schema::Argument> parse_arguments(std::string_view text, std::uint32_t position) {
  std::vector<Schema::Argument> arguments;
  while (!trim_whitespace(text).empty()) {
    const std::string_view item = text.substr(0, find_at_top_level(text, ","));
    if (trim_whitespace(item) != "*") arguments.push_back(parse_argument(item, position));
    text.remove_prefix(std::min(item.size() + 1, text.size()));
  }
  return arguments;
}

void parse_signature(std::string_view text, std::uint32_t position, Schema& schema) {
  const std::size_t close = find_at_top_level(text, ")");
  const std::string_view rest = close == kNotFound ? "" : trim_whitespace(text.substr(close + 1));
  if (!rest.starts_with("->")) throw SyntaxError("a schema looks like 'aten::relu(Tensor self) -> Tensor'", position);
  std::string_view results = trim_whitespace(rest.substr(2));
  if (results.starts_with('(') && results.ends_with(')')) results = results.substr(1, results.size() - 2);
  schema.arguments = parse_arguments(text.substr(0, close), position);
  schema.results = parse_arguments(results, position);
  if (std::ranges::count(schema.arguments, "", &Schema::Argument::name) != 0) {
    throw SyntaxError("each argument of a schema needs a type and a name", position);
  }
}

}  // namespace

Schema parse_schema(std::string_view text, std::uint32_t position) {
  const std::size_t open = text.find('(');
  std::string_view name = trim_whitespace(text.substr(0, open));
  Schema schema{.domain = open == kNotFound ? "" : "aten", .has_signature = open != kNotFound};
  if (const std::size_t colons = name.find("::"); colons != kNotFound) {
    schema.domain = trim_whitespace(name.substr(0, colons));
    name = trim_whitespace(name.substr(colons + 2));
  }
  if (schema.domain == "ai.onnx") schema.domain.clear();
  const std::size_t dot = name.find('.');
  schema.name = name.substr(0, dot);
  schema.overload = dot != kNotFound ? name.substr(dot + 1) : schema.has_signature ? "default" : "";
  const bool lacks_colons = dot != kNotFound && schema.domain.empty();
  if (schema.name.empty() || lacks_colons || name.find_first_of(" :)") != kNotFound) {
    throw SyntaxError("an operator's name looks like 'com.example::Fold'", position);
  }
  if (schema.has_signature) parse_signature(text.substr(open + 1), position, schema);
  return schema;
}

}  // namespace symshape::language
