#include "base/text_layout.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <utility>

#include "base/format.h"

namespace symshape {
namespace {

constexpr std::string_view kEllipsis = "...";
/// Eliding a shorter argument list saves too little.
constexpr std::size_t kMinElidedLength = 20;
constexpr int kMaxElisions = 64;
constexpr std::size_t kMaxUnmergedRows = 6;

/// The greatest index up to `index` that is not inside a UTF-8 sequence.
std::size_t find_character_start(std::string_view text, std::size_t index) {
  constexpr int kMaxContinuationBytes = 3;
  for (int i = 0; i < kMaxContinuationBytes && index > 0 && (static_cast<unsigned char>(text[index]) & 0xC0) == 0x80;
       ++i)
    --index;
  return index;
}

/// The longest argument list of a call outside double quotes. One that contains a string is code to copy, and is
/// skipped.
std::string_view find_longest_argument_list(std::string_view text) {
  std::string_view longest;
  std::vector<std::size_t> starts;
  bool is_quoted = false;
  std::size_t last_quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') {
      is_quoted = !is_quoted;
      last_quote = i;
    }
    if (is_quoted) continue;
    if (text[i] == '(') starts.push_back(i + 1);
    if (text[i] != ')' || starts.empty()) continue;
    const std::size_t start = starts.back();
    const bool is_call = start >= 2 && std::isalnum(static_cast<unsigned char>(text[start - 2])) != 0;
    if (is_call && i - start > longest.size() && last_quote < start) longest = text.substr(start, i - start);
    starts.pop_back();
  }
  return longest;
}

/// `past.3.key` becomes `past.*.key`.
std::string replace_numbers_by_wildcard(std::string_view name) {
  std::string pattern;
  for (const char c : name) {
    if (c < '0' || c > '9') {
      pattern += c;
    } else if (!pattern.ends_with('*')) {
      pattern += '*';
    }
  }
  return pattern == "*" ? std::string(name) : pattern;
}

}  // namespace

std::string elide_call_arguments(std::string_view text, std::size_t target_length) {
  std::string result(text);
  for (int i = 0; i < kMaxElisions && result.size() > target_length; ++i) {
    const std::string_view longest = find_longest_argument_list(result);
    if (longest.size() < kMinElidedLength) break;
    result.replace(longest.data() - result.data(), longest.size(), kEllipsis);
  }
  return result;
}

std::string abbreviate_text(std::string_view text, std::size_t max_length) {
  std::string result = elide_call_arguments(text, max_length);
  if (result.size() <= max_length) return result;
  // A message often names its cause at the end.
  const std::size_t tail_start = find_character_start(result, result.size() - max_length / 3);
  const std::size_t head_end =
      find_character_start(result, max_length - kEllipsis.size() - (result.size() - tail_start));
  return result.replace(head_end, tail_start - head_end, kEllipsis);
}

std::string abbreviate_lines(std::string_view text, std::size_t max_line_length) {
  std::string result;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find('\n'), text.size());
    result.append(abbreviate_text(text.substr(0, end), max_line_length)).append(text.substr(end, 1));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return result;
}

std::string wrap_line(std::string_view line, std::size_t indent) {
  std::string text;
  for (std::size_t width = kMaxLineLength; line.size() > width; width = kMaxLineLength - indent) {
    const auto is_late_enough = [&](std::size_t index) { return index != std::string_view::npos && index > width / 2; };
    std::size_t end = line.rfind(", ", width - 1);
    end = is_late_enough(end) ? end + 1 : line.rfind(' ', width);
    if (!is_late_enough(end)) end = find_character_start(line, width);
    text.append(line.substr(0, end)).append("\n").append(indent, ' ');
    line.remove_prefix(line[end] == ' ' ? end + 1 : end);
  }
  return text.append(line) += '\n';
}

std::vector<NamedRow> merge_numbered_rows(std::vector<NamedRow> rows) {
  if (rows.size() <= kMaxUnmergedRows) return rows;
  std::vector<NamedRow> merged;
  std::vector<std::size_t> counts;
  std::map<std::pair<std::string, std::string>, std::size_t> index_by_pattern;
  for (NamedRow& row : rows) {
    const auto [entry, is_new] =
        index_by_pattern.try_emplace({replace_numbers_by_wildcard(row.name), row.text}, merged.size());
    if (is_new) {
      merged.push_back(std::move(row));
      counts.push_back(1);
    } else {
      merged[entry->second].name = format_text("{} ({})", entry->first.first, ++counts[entry->second]);
    }
  }
  return merged;
}

}  // namespace symshape
