// std::format, compiled once. A direct call instantiates the whole formatting library in its translation unit.
#pragma once

#include <format>
#include <string>
#include <string_view>

namespace symshape {

std::string vformat_text(std::string_view format, std::format_args arguments);

template <class... Arguments>
std::string format_text(std::format_string<Arguments...> format, Arguments&&... arguments) {
  return vformat_text(format.get(), std::make_format_args(arguments...));
}

/// Formats each item with `{}` and puts `separator` between them.
template <class Range>
std::string join_text(Range&& items, std::string_view separator) {
  std::string text;
  std::string_view prefix;
  for (const auto& item : items) {
    text.append(prefix).append(format_text("{}", item));
    prefix = separator;
  }
  return text;
}

}  // namespace symshape
