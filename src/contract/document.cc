#include "contract/document.h"

#include <algorithm>
#include <charconv>
#include <ranges>

#include "base/format.h"
#include "base/trim.h"
#include "syntax/syntax.h"

namespace symshape::contract {
namespace {

bool is_name_start(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || static_cast<unsigned char>(c) >= 0x80;
}

std::string to_string(const Range& range) {
  if (is_single_size(range)) return range.min.text;
  return range.min.text + ".." + range.max.text + (range.step > 1 ? format_text(":{}", range.step) : "") +
         (range.run > 1 ? format_text(" in runs of {}", range.run) : "");
}

}  // namespace

std::string format_unchecked_note(const MethodSpec& method) {
  if (method.unchecked.empty()) return "";
  const auto& [node, reason] = method.unchecked[0];
  const std::size_t remaining_count = method.unchecked.size() - 1;
  return format_text("Not checked{}: {}{}.", node.empty() ? "" : " at \"" + node + '"', reason,
                     remaining_count > 0 ? format_text(" (and {} more)", remaining_count) : "");
}

std::string_view get_guard_kind_name(Verdict failure) {
  if (failure == Verdict::Invalid) return "required";
  return failure == Verdict::Outside ? "declared" : "assumed";
}

std::optional<std::int64_t> try_parse_integer(const Formula& formula) {
  const std::string_view text = trim_whitespace(formula.text);
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value > kMaxExactInteger || value < -kMaxExactInteger)
    return {};
  return value;
}

std::string_view try_parse_name(const Formula& formula) {
  const std::string_view text = trim_whitespace(formula.text);
  const bool is_name = !text.empty() && is_name_start(text[0]) && !is_python_keyword(text) &&
                       std::ranges::all_of(text, [](char c) { return is_name_start(c) || (c >= '0' && c <= '9'); });
  return is_name ? text : std::string_view();
}

std::vector<Range> to_ranges(const Domain& domain) {
  const auto to_range = [](const Domain::Piece& piece) {
    return Range{piece.min, piece.max == kUnbounded ? Formula() : piece.max, piece.step, piece.run};
  };
  return domain.pieces | std::views::transform(to_range) | std::ranges::to<std::vector>();
}

std::string to_string(const Dim& dim) {
  if (dim.ranges.empty()) return dim.size.empty() ? "?" : dim.size.text;
  std::string text = dim.size.empty() ? "" : dim.size.text + "=";
  for (const Range& range : dim.ranges) text += (&range == dim.ranges.data() ? "" : " or ") + to_string(range);
  return text;
}

std::string to_string(const std::vector<Dims>& alternatives) {
  std::string text;
  for (const Dims& shape : alternatives) {
    text += text.empty() ? "[" : " or [";
    for (const Dim& dim : shape) text += (&dim == shape.data() ? "" : ", ") + to_string(dim);
    text += ']';
  }
  return text;
}

}  // namespace symshape::contract
