#include "base/json_writer.h"

#include <array>
#include <charconv>

#include "base/text.h"

namespace symshape {
namespace {

constexpr std::size_t kJsonLineWidth = 108;
constexpr std::string_view kInlineSeparator = ", ";

/// Indexed by byte: 1 unless it is printable ASCII that a JSON string can contain as is.
constexpr std::array<std::uint8_t, 256> kMayNeedEscape = [] {
  std::array<std::uint8_t, 256> table{};
  for (std::size_t c = 0; c < table.size(); ++c) table[c] = c < ' ' || c > '~' || c == '"' || c == '\\' ? 1 : 0;
  return table;
}();

/// Copies and checks `text` in one pass, because tensor names make up most of the output and rarely need escapes.
void append_json_string(std::string& output, std::string_view text) {
  const std::size_t start = output.size();
  std::uint8_t may_need_escape = 0;
  output.resize_and_overwrite(start + text.size() + 2, [&](char* buffer, std::size_t /*capacity*/) {
    char* next = buffer + start;
    *next++ = '"';
    for (const char c : text) {
      may_need_escape |= kMayNeedEscape[static_cast<unsigned char>(c)];
      *next++ = c;
    }
    *next++ = '"';
    return next - buffer;
  });
  if (may_need_escape != 0) output.replace(start, std::string::npos, format_json_string(text));
}

template <class Integer>
void write_decimal(JsonWriter& writer, Integer value) {
  std::array<char, 20> digits;
  writer.write_raw({digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr});
}

}  // namespace

JsonWriter& JsonWriter::write_key(std::string_view key) {
  begin_element();
  append_json_string(text_, key);
  text_ += ':';
  if (layout_ == Layout::FitLines) text_ += ' ';
  is_after_key_ = true;
  return *this;
}

void JsonWriter::write_value(std::string_view text) {
  begin_element();
  append_json_string(text_, text);
}

void JsonWriter::write_raw(std::string_view json) {
  begin_element();
  text_ += json;
}

void JsonWriter::write_signed(std::int64_t value) { write_decimal(*this, value); }
void JsonWriter::write_unsigned(std::uint64_t value) { write_decimal(*this, value); }

inline void JsonWriter::begin_element() {
  if (std::exchange(is_after_key_, false)) return;
  const bool is_first = std::exchange(is_first_element_, false);
  if (layout_ == Layout::FitLines) {
    if (!is_first) text_ += kInlineSeparator;
    element_offsets_.push_back(text_.size());
  } else if (!is_first) {
    text_ += ',';
  }
}

void JsonWriter::begin_container(char bracket) {
  begin_element();
  text_ += bracket;
  is_first_element_ = true;
  if (layout_ == Layout::FitLines) first_elements_.push_back(element_offsets_.size());
}

void JsonWriter::end_container(char bracket) {
  if (layout_ == Layout::FitLines) {
    const std::size_t first_element = first_elements_.back();
    // The width includes both brackets.
    if (!is_first_element_ && text_.size() - element_offsets_[first_element] + 2 > kJsonLineWidth) {
      break_lines(first_element);
    }
    element_offsets_.resize(first_element);
    first_elements_.pop_back();
  }
  text_ += bracket;
  is_first_element_ = false;
}

/// Rewrites the elements of the innermost container, each on its own line and indented by one more level.
void JsonWriter::break_lines(std::size_t first_element) {
  std::string lines;
  for (std::size_t index = first_element; index < element_offsets_.size(); ++index) {
    const bool is_last = index + 1 == element_offsets_.size();
    const std::size_t end = is_last ? text_.size() : element_offsets_[index + 1] - kInlineSeparator.size();
    lines += "\n  ";
    for (std::size_t offset = element_offsets_[index]; offset < end; ++offset) {
      lines += text_[offset];
      if (text_[offset] == '\n') lines += "  ";
    }
    lines += is_last ? '\n' : ',';
  }
  text_.replace(element_offsets_[first_element], std::string::npos, lines);
}

}  // namespace symshape
