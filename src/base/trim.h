#pragma once

#include <algorithm>
#include <string_view>

namespace symshape {

inline constexpr std::string_view kWhitespace = " \t\r\n";

inline std::string_view trim_whitespace(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kWhitespace), text.size()));
  return text.substr(0, text.find_last_not_of(kWhitespace) + 1);
}

}  // namespace symshape
