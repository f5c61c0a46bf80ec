// Names in a model are arbitrary bytes. These functions escape them for display.
#pragma once

#include <string>
#include <string_view>

namespace symshape {

/// Escapes control characters, bidirectional formatting characters and invalid UTF-8 in `text` as `\x1b` or `\u202e`.
/// The result is one line and safe to print in a terminal. The function is idempotent.
std::string escape_for_terminal(std::string_view text);

/// A JSON and Python string literal that is safe to print. An invalid UTF-8 byte becomes the text `\xNN`.
std::string format_json_string(std::string_view text);

/// Escapes and double-quotes `name` for a message, and truncates it with "..." after 200 bytes.
std::string quote_name(std::string_view name);

}  // namespace symshape
