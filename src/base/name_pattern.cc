#include "base/name_pattern.h"

#include <optional>

#include "base/suggest.h"

namespace symshape {
namespace {

/// Tracks the set of prefixes of `name` that the pattern has matched, so the time is the product of both lengths.
bool matches_name_pattern(std::string_view pattern, std::string_view name, bool is_numeric) {
  std::vector<bool> is_matched(name.size() + 1);
  is_matched[0] = true;
  for (const char symbol : pattern) {
    std::vector<bool> next(is_matched.size());
    next[0] = is_matched[0] && symbol == '*' && !is_numeric;
    for (std::size_t i = 0; i < name.size(); ++i) {
      if (symbol != '*') {
        next[i + 1] = is_matched[i] && name[i] == symbol;
      } else if (is_numeric) {
        next[i + 1] = (is_matched[i] || next[i]) && name[i] >= '0' && name[i] <= '9';
      } else {
        next[i + 1] = is_matched[i + 1] || next[i];
      }
    }
    is_matched.swap(next);
  }
  return is_matched.back();
}

}  // namespace

std::vector<std::size_t> match_names(std::string_view pattern, std::span<const std::string_view> names) {
  if (const std::optional<std::size_t> index = find_name(pattern, names)) return {*index};
  std::vector<std::size_t> indices;
  for (const bool is_numeric : {true, false}) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (matches_name_pattern(pattern, names[i], is_numeric)) indices.push_back(i);
    }
    if (!indices.empty()) break;
  }
  return indices;
}

}  // namespace symshape
