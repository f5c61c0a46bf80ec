// A read-only JSON tree. An accessor throws Error (BadFile) if the value is missing or has another type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>

#include "base/arena.h"

namespace symshape {

/// A value in a JsonDocument.
class Json {
 public:
  enum class Kind : std::uint8_t { Null, Bool, Integer, Real, String, Array, Object };

  Kind kind() const { return kind_; }
  /// The key of this value, or of the array that contains it.
  std::string_view key() const { return {key_, key_size_}; }

  const Json& operator[](std::string_view key) const {
    const Json* member = find(key);
    if (member == nullptr) throw_missing_member(key);
    return *member;
  }
  /// Returns null for a member that is absent or null.
  const Json* find(std::string_view key) const {
    for (const Json& member : members()) {
      if (member.key() == key && member.kind_ != Kind::Null) return &member;
    }
    return nullptr;
  }
  std::span<const Json> members() const {
    if (kind_ != Kind::Object) throw_type_error("an object");
    return children();
  }
  std::span<const Json> items() const {
    if (!is_list()) throw_type_error("a list");
    return children();
  }
  /// The members of an object or the items of an array. Empty for a scalar.
  std::span<const Json> children() const {
    return kind_ >= Kind::Array ? std::span(children_, size_) : std::span<const Json>();
  }
  /// The only member of an object that encodes a tagged union.
  const Json& get_only_member() const;

  bool is_list() const { return kind_ == Kind::Array; }
  bool is_text() const { return kind_ == Kind::String; }
  /// As in Python, a bool is the integer 0 or 1.
  bool is_integer() const { return kind_ == Kind::Integer || kind_ == Kind::Bool; }
  std::string_view text() const;
  std::int64_t integer() const;
  /// Also accepts an integer, and the strings "NaN", "Infinity" and "-Infinity".
  double real() const;

 private:
  friend class JsonTreeBuilder;

  [[noreturn]] void throw_type_error(std::string_view expected) const;
  [[noreturn]] void throw_missing_member(std::string_view key) const;

  const char* key_ = nullptr;
  union {
    std::int64_t integer_ = 0;
    double real_;
    const char* text_;
    const Json* children_;
  };
  std::uint32_t key_size_ = 0;
  /// The length of `text_` or of `children_`.
  std::uint32_t size_ = 0;
  Kind kind_ = Kind::Null;
};

struct JsonOptions {
  /// Whether to skip a member, given the keys of the enclosing objects and arrays, the innermost last.
  using SkipPredicate = bool (*)(std::span<const std::string_view> parent_keys, std::string_view key);

  /// The subject of error messages, such as `the contract`.
  std::string name = "the text";
  std::size_t max_depth = 32;
  /// Skipped values do not count.
  std::size_t max_value_count = std::numeric_limits<std::uint32_t>::max();
  /// Accepts `NaN`, `Infinity` and `-Infinity` without quotes, which Python writes, and strings that are not UTF-8.
  bool is_lenient = false;
  SkipPredicate should_skip = nullptr;
};

/// Owns a parsed tree and the text that its strings point into. Floats are correctly rounded, a byte order mark is
/// ignored, and an unpaired surrogate escape becomes U+FFFD.
class JsonDocument {
 public:
  /// Throws Error (BadFile) for a syntax error, with its line and column, and if a limit in `options` is exceeded.
  explicit JsonDocument(std::string text, const JsonOptions& options = {});

  const Json& root() const { return root_; }

 private:
  std::string text_;
  Arena arena_;
  Json root_;
};

}  // namespace symshape
