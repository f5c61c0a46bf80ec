// Mutates one value of a JSON document, or replaces it by a donor's value that has the same key.
#include <algorithm>
#include <charconv>
#include <vector>

#include "base/json_reader.h"
#include "base/text.h"
#include "mutator.h"
#include "symshape/error.h"

namespace symshape::fuzz {
namespace {

struct JsonSpan {
  /// For an item of a list, the list's.
  std::string key;
  bool is_item = false;
  std::string_view text;
};

bool is_valid_json(std::string_view text) {
  try {
    const JsonDocument document(std::string(text), {.max_depth = 600, .is_lenient = true});
  } catch (const Error&) {
    return false;
  }
  return true;
}

/// The bracket, string or literal at the start of `text`, which is a suffix of a valid document.
std::string_view scan_token(std::string_view text) {
  if (text[0] != '"') return text.substr(0, std::max<std::size_t>(text.find_first_of("[]{},: \t\r\n"), 1));
  std::size_t end = 1;
  while (text[end] != '"') end += text[end] == '\\' ? 2 : 1;
  return text.substr(0, end + 1);
}

/// The source text of every value, which JsonDocument does not record. Empty if `json` is not valid.
std::vector<JsonSpan> find_values(std::string_view json) {
  if (!is_valid_json(json)) return {};
  std::vector<JsonSpan> values;
  std::vector<JsonSpan> open_containers;
  JsonSpan next;
  for (std::size_t offset = 0; (offset = json.find_first_not_of(",: \t\r\n", offset)) != std::string_view::npos;) {
    const std::string_view token = scan_token(json.substr(offset));
    offset += token.size();
    if (token == "{" || token == "[") {
      open_containers.push_back({next.key, next.is_item, token});
      next.is_item = token == "[";
    } else if (token == "}" || token == "]") {
      next = std::move(open_containers.back());
      open_containers.pop_back();
      values.push_back({next.key, next.is_item, {next.text.begin(), token.end()}});
    } else if (json.substr(std::min(json.find_first_not_of(" \t\r\n", offset), json.size())).starts_with(':')) {
      next = {std::string(token.substr(1, token.size() - 2))};
    } else {
      values.push_back({next.key, next.is_item, token});
    }
  }
  return values;
}

std::string mutate_string(const JsonSpan& value, Random& random) {
  std::string text(value.text.substr(1, value.text.size() - 2));
  if (value.key == "target")
    return "torch.ops.aten." + std::string(random.choose_operator_name(true).substr(6)) + ".default";
  // Formulas are strings.
  const std::size_t digit = text.find_first_of("0123456789", random.next_index(text.size() + 1));
  if (digit == std::string::npos || random.next_one_in(2)) return random.mutate_bytes(text);
  return text.replace(digit, 1, std::to_string(random.mutate_integer(0)));
}

}  // namespace

std::string mutate_file(std::string_view file, std::string_view donor, Random& random) {
  const std::vector<JsonSpan> values = find_values(file);
  if (values.empty()) return {};
  const JsonSpan& value = random.choose_element(values);
  const std::string_view text = value.text;
  if (value.is_item && file.substr(text.end() - file.begin()).starts_with(',') && random.next_one_in(4))
    return replace_substring(file, {text.data(), text.size() + 1}, "");
  if (std::int64_t integer = 0;
      std::from_chars(text.begin(), text.end(), integer).ptr == text.end() && random.next_index(4) != 0) {
    return replace_substring(file, text, std::to_string(random.mutate_integer(integer)));
  }
  if (text == "true" || text == "false") return replace_substring(file, text, text == "true" ? "false" : "true");
  if (text[0] == '"' && random.next_one_in(2))
    return replace_substring(file, text, format_json_string(mutate_string(value, random)));

  std::vector<JsonSpan> candidates = find_values(donor);
  std::erase_if(candidates,
                [&](const JsonSpan& other) { return other.key != value.key || other.is_item != value.is_item; });
  if (candidates.empty()) return {};
  const std::string other(random.choose_element(candidates).text);
  return replace_substring(file, text,
                           value.is_item && random.next_one_in(2) ? std::string(text) + ',' + other : other);
}

}  // namespace symshape::fuzz
