#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace symshape {

/// A streaming JSON writer. Strings may come from a model, so they are escaped by `format_json_string`: they need not
/// be valid UTF-8, and the output contains no terminal control characters.
class JsonWriter {
 public:
  enum class Layout : std::uint8_t {
    /// No whitespace.
    Compact,
    /// An object or array that fits on a line stays on one. Any other has one indented line per element.
    FitLines,
  };

  explicit JsonWriter(Layout layout = Layout::Compact) : layout_(layout) {}

  void begin_object() { begin_container('{'); }
  void end_object() { end_container('}'); }
  void begin_array() { begin_container('['); }
  void end_array() { end_container(']'); }
  JsonWriter& write_key(std::string_view key);

  void write_null() { write_raw("null"); }
  void write_value(std::string_view text);
  template <std::integral Integer>
  void write_value(Integer value) {
    if constexpr (std::same_as<Integer, bool>) {
      write_raw(value ? "true" : "false");
    } else if constexpr (std::signed_integral<Integer>) {
      write_signed(value);
    } else {
      write_unsigned(value);
    }
  }
  template <class Value>
  void write_value(const std::optional<Value>& value) {
    value ? write_value(*value) : write_null();
  }
  /// Writes null for an empty string.
  void write_string_or_null(std::string_view text) { text.empty() ? write_null() : write_value(text); }
  /// Writes a value that is already serialized.
  void write_raw(std::string_view json);

  template <class Value>
  void write_member(std::string_view key, const Value& value) {
    write_key(key).write_value(value);
  }

  /// Calls `write_item(item)` for each of `items`.
  template <class Items, class WriteItem>
  void write_array(const Items& items, WriteItem write_item) {
    begin_array();
    for (const auto& item : items) write_item(item);
    end_array();
  }
  template <class Items>
  void write_array(const Items& values) {
    write_array(values, [this](const auto& value) { this->write_value(value); });
  }

  /// Moves the output out of the writer.
  std::string take_text() { return std::move(text_); }

 private:
  void write_signed(std::int64_t value);
  void write_unsigned(std::uint64_t value);
  /// Writes the separator before an item of an array or a member of an object. Does nothing after a key.
  void begin_element();
  void begin_container(char bracket);
  void end_container(char bracket);
  void break_lines(std::size_t first_element);

  Layout layout_;
  std::string text_;
  bool is_first_element_ = true;
  bool is_after_key_ = false;
  /// FitLines only: where each element of the open containers starts in `text_`, and each container's first index here.
  std::vector<std::size_t> element_offsets_;
  std::vector<std::size_t> first_elements_;
};

}  // namespace symshape
