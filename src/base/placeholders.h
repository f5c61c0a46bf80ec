// Message templates, in which each `{}` is a placeholder for the next argument.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace symshape {

/// Replaces each placeholder by `format_argument(argument)`. Surplus arguments are not formatted, and surplus
/// placeholders remain.
template <class Arguments, class Format>
std::string substitute_placeholders(std::string_view pattern, const Arguments& arguments, Format format_argument) {
  constexpr std::string_view kPlaceholder = "{}";
  std::string text;
  for (const auto& argument : arguments) {
    const std::size_t offset = pattern.find(kPlaceholder);
    if (offset == std::string_view::npos) break;
    text.append(pattern.substr(0, offset)).append(format_argument(argument));
    pattern.remove_prefix(offset + kPlaceholder.size());
  }
  return text.append(pattern);
}

}  // namespace symshape
