// Keeps text for people short: abbreviation, line wrapping and grouping of repeated rows.
#pragma once

#include <compare>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace symshape {

inline constexpr std::size_t kMaxLineLength = 160;

/// Replaces the longest argument lists by "...", until `text` has at most `target_length` bytes or only short lists.
std::string elide_call_arguments(std::string_view text, std::size_t target_length);

/// `text` in at most `max_length` bytes, which must be at least 10. Elides argument lists, and then the middle.
std::string abbreviate_text(std::string_view text, std::size_t max_length);

/// Applies `abbreviate_text` to each line.
std::string abbreviate_lines(std::string_view text, std::size_t max_line_length);

/// Breaks `line` at spaces into lines of at most `kMaxLineLength` bytes, each ending in a newline. Every line after the
/// first starts with `indent` spaces, which must be less than half of that length.
std::string wrap_line(std::string_view line, std::size_t indent);

struct NamedRow {
  std::string name;
  std::string text;

  auto operator<=>(const NamedRow&) const = default;
};

/// In a long list, merges the rows that have one text and names that differ only in numbers, as `past.*.key (12)`.
std::vector<NamedRow> merge_numbered_rows(std::vector<NamedRow> rows);

}  // namespace symshape
