#include "language/source.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "base/text.h"

namespace symshape::language {
namespace {

/// The number of bytes of a long line that are shown on each side of the caret.
constexpr std::size_t kContextBytes = 120;

std::string format_excerpt(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '\t', ' ');
  return escape_for_terminal(spaced);
}

std::size_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

SourceFile::SourceFile(std::string name, std::string text)
    : name_(std::move(name)), text_(std::move(text)), line_starts_{0} {
  if (text_.starts_with("\xEF\xBB\xBF")) text_.erase(0, 3);
  for (std::size_t i = 0; i < text_.size(); ++i) {
    if (text_[i] == '\n' || (text_[i] == '\r' && text_[i + 1] != '\n')) line_starts_.push_back(i + 1);
  }
}

std::size_t SourceFile::get_line_number(std::uint32_t position) const {
  return std::ranges::upper_bound(line_starts_, position) - line_starts_.begin();
}

std::string SourceFile::format_location(std::uint32_t position) const {
  return format_text("{}:{}", escape_for_terminal(name_), get_line_number(position));
}

std::string SourceFile::format_diagnostic(const Diagnostic& diagnostic) const {
  const std::size_t start = line_starts_[get_line_number(diagnostic.position) - 1];
  const std::string_view before = text().substr(start, diagnostic.position - start);
  const std::string_view after = text().substr(start + before.size(), kContextBytes);
  const std::string head = format_excerpt(before.substr(before.size() - std::min(before.size(), kContextBytes)));
  return format_text("{}:{}: {}: {}\n  {}{}\n  {}^", format_location(diagnostic.position), count_characters(before) + 1,
                     diagnostic.is_warning ? "warning" : "error", escape_for_terminal(diagnostic.message), head,
                     format_excerpt(after.substr(0, after.find_first_of("\r\n"))),
                     std::string(count_characters(head), ' '));
}

}  // namespace symshape::language
