#include "infer/symbol_names.h"

#include <algorithm>

#include "base/format.h"
#include "expr/number.h"
#include "syntax/syntax.h"

namespace symshape {
namespace {

constexpr std::size_t kMaxNameLength = 100;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word_character(char c) { return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

/// Sizes that depend on data are `u0`, `u1`, ..., and the printer's definitions are `d0`, `d1`, ...
bool is_generated(std::string_view name) {
  return name.size() > 1 && (name[0] == 'u' || name[0] == 'd') && std::ranges::all_of(name.substr(1), is_digit);
}

bool is_reserved_name(std::string_view name) {
  return is_generated(name) || is_python_keyword(name) || is_formula_function(name) || name == "__debug__";
}

bool is_valid_name(std::string_view name) {
  return is_identifier(name) && name.size() <= kMaxNameLength && !is_reserved_name(name);
}

std::string sanitize_name(std::string_view expected) {
  std::string name;
  bool needs_separator = false;
  for (const char c : expected.substr(0, kMaxNameLength)) {
    if (is_word_character(c)) {
      if (needs_separator && !name.empty()) name += '_';
      name += c;
    }
    needs_separator = !is_word_character(c);
  }
  if (name.empty()) return "dim";
  if (is_digit(name[0])) return "dim_" + name;
  return is_reserved_name(name) ? name + '_' : name;
}

}  // namespace

bool is_identifier(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, is_word_character);
}

void SymbolNameAllocator::reserve_name(std::string_view name) {
  if (is_valid_name(name)) used_names_.try_emplace(std::string(name), 1);
}

std::string SymbolNameAllocator::allocate_name(std::string_view requested_name, bool reserved) {
  if (reserved && is_valid_name(requested_name)) return std::string(requested_name);
  const std::string stem = sanitize_name(requested_name);
  std::string name = stem;
  while (!used_names_.try_emplace(name, 1).second) name = format_text("{}_{}", stem, ++used_names_[stem]);
  return name;
}

}  // namespace symshape
