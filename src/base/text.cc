#include "base/text.h"

#include <boost/nowide/utf/utf.hpp>
#include <cstddef>

#include "base/format.h"

namespace symshape {
namespace {

namespace utf = boost::nowide::utf;

bool is_terminal_control(utf::code_point c) {
  const bool is_control = c < 0x20 || (c >= 0x7f && c < 0xa0);
  const bool breaks_or_reorders =
      c == 0x61c || c == 0x200e || c == 0x200f || (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
  return is_control || breaks_or_reorders;
}

/// Appends `text`, and applies `escape` where `needs_escape` holds. An invalid byte becomes `byte_prefix` plus hex.
template <class Predicate, class Escaper>
void append_escaped(std::string& result, std::string_view text, std::string_view byte_prefix, Predicate needs_escape,
                    Escaper escape) {
  const char* const end = text.data() + text.size();
  const char* copied = text.data();
  for (const char* next = text.data(); next != end;) {
    const char* const start = next;
    const utf::code_point c = utf::utf_traits<char>::decode(next, end);
    const bool is_valid = c != utf::illegal && c != utf::incomplete;
    if (is_valid && !needs_escape(c)) continue;
    result.append(copied, start);
    result += is_valid ? escape(c) : format_text("{}{:02x}", byte_prefix, static_cast<unsigned char>(*start));
    copied = next = is_valid ? next : start + 1;
  }
  result.append(copied, end);
}

std::string format_terminal_escape(utf::code_point c) {
  return c < 0x80 ? format_text("\\x{:02x}", c) : format_text("\\u{:04x}", c);
}

std::string format_json_escape(utf::code_point c) {
  if (c == '\n') return "\\n";
  return c == '"' || c == '\\' ? std::string{'\\', static_cast<char>(c)} : format_text("\\u{:04x}", c);
}

}  // namespace

std::string escape_for_terminal(std::string_view text) {
  std::string result;
  append_escaped(result, text, "\\x", is_terminal_control, format_terminal_escape);
  return result;
}

std::string format_json_string(std::string_view text) {
  const auto needs_escape = [](utf::code_point c) { return c == '"' || c == '\\' || is_terminal_control(c); };
  std::string result = "\"";
  append_escaped(result, text, "\\\\x", needs_escape, format_json_escape);
  result += '"';
  return result;
}

std::string quote_name(std::string_view name) {
  constexpr std::size_t kMaxNameLength = 200;
  return format_text("\"{}{}\"", escape_for_terminal(name.substr(0, kMaxNameLength)),
                     name.size() > kMaxNameLength ? "..." : "");
}

}  // namespace symshape
