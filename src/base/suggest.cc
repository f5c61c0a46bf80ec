#include "base/suggest.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>
#include <vector>

#include "base/format.h"
#include "base/text.h"

namespace symshape {
namespace {

bool is_equal_ignoring_case(char a, char b) {
  return std::tolower(static_cast<unsigned char>(a)) == std::tolower(static_cast<unsigned char>(b));
}

std::size_t compute_edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (is_equal_ignoring_case(letter, b[j - 1]) ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

std::optional<std::string_view> find_nearest_name(std::string_view query,
                                                  std::span<const std::string_view> candidates) {
  constexpr std::size_t kMaxComparedLength = 200;
  if (query.size() > kMaxComparedLength) return std::nullopt;
  std::optional<std::string_view> best;
  std::size_t min_distance = std::min<std::size_t>(query.size() / 2, 4) + 1;
  for (const std::string_view name : candidates) {
    if (name.size() >= query.size() + min_distance || query.size() >= name.size() + min_distance) continue;
    if (const std::size_t distance = compute_edit_distance(query, name); distance < min_distance) {
      min_distance = distance;
      best = name;
    }
  }
  return best;
}

}  // namespace

std::optional<std::size_t> find_name(std::string_view query, std::span<const std::string_view> candidates) {
  if (const auto exact = std::ranges::find(candidates, query); exact != candidates.end())
    return exact - candidates.begin();
  const auto matches_ignoring_case = [&](std::string_view name) {
    return std::ranges::equal(name, query, is_equal_ignoring_case);
  };
  if (std::ranges::count_if(candidates, matches_ignoring_case) != 1) return std::nullopt;
  return std::ranges::find_if(candidates, matches_ignoring_case) - candidates.begin();
}

std::string suggest_name(std::string_view query, std::span<const std::string_view> candidates) {
  constexpr std::size_t kMaxListedNames = 8;
  if (candidates.empty()) return "there are none";
  if (const auto near = find_nearest_name(query, candidates))
    return format_text("did you mean '{}'?", escape_for_terminal(*near));
  std::vector<std::string> first;
  for (const std::string_view name : candidates.first(std::min(candidates.size(), kMaxListedNames)))
    first.push_back(escape_for_terminal(name));
  return format_text("choose from {}{}", join_text(first, ", "), candidates.size() > kMaxListedNames ? ", ..." : "");
}

}  // namespace symshape
