#include "base/json_reader.h"

// Boost.JSON's out-of-line functions are compiled here, so no Boost library is linked. Its namespace is renamed so that
// these definitions do not collide with those of an application that also uses it.
#define json symshape_json
#define BOOST_JSON_SOURCE
// The parser is recursive, and may hold one such buffer in each stack frame.
#define BOOST_JSON_STACK_BUFFER_SIZE 256
#include <boost/json/basic_parser_impl.hpp>
#include <boost/version.hpp>
#if BOOST_VERSION / 100 == 1081
// Only what basic_parser calls: src.hpp would also compile the DOM and the serializer.
#include <boost/json/detail/impl/default_resource.ipp>
#include <boost/json/detail/impl/shared_resource.ipp>
#include <boost/json/detail/impl/stack.ipp>
#include <boost/json/impl/error.ipp>
#else
#include <boost/json/src.hpp>
#endif
namespace boost_json = boost::json;
#undef json

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>
#include <vector>

#include "base/format.h"
#include "base/text.h"
#include "symshape/error.h"

namespace symshape {
namespace {

[[noreturn]] void throw_json_error(const std::string& message) { throw Error(Error::Kind::BadFile, message); }

}  // namespace

/// The event handler of basic_parser, which fixes the public names. Values stay on a stack until their parent closes.
class JsonTreeBuilder {
 public:
  using Text = boost_json::string_view;
  using ErrorCode = boost::system::error_code;

  static constexpr std::size_t max_string_size = std::numeric_limits<std::uint32_t>::max();
  static constexpr std::size_t max_key_size = max_string_size;
  static constexpr std::size_t max_array_size = max_string_size;
  static constexpr std::size_t max_object_size = max_string_size;

  /// `text` is parsed. Floats are read from the same offsets of `original_text`.
  JsonTreeBuilder(std::string_view text, std::string_view original_text, const JsonOptions& options, Arena& arena)
      : text_(text), original_text_(original_text), options_(options), arena_(arena) {}

  bool on_null(ErrorCode&) {
    return push(Json::Kind::Null, [](Json&) {});
  }
  bool on_bool(bool value, ErrorCode&) {
    return push(Json::Kind::Bool, [&](Json& node) { node.integer_ = value ? 1 : 0; });
  }
  bool on_int64(std::int64_t value, Text, ErrorCode&) {
    return push(Json::Kind::Integer, [&](Json& node) { node.integer_ = value; });
  }
  /// Called only for values above INT64_MAX.
  bool on_uint64(std::uint64_t value, Text token, ErrorCode& error) {
    return on_double(static_cast<double>(value), token, error);
  }
  /// `approximation` is not correctly rounded. It is kept only on overflow and underflow, where from_chars fails.
  bool on_double(double approximation, Text token, ErrorCode&) {
    return push(Json::Kind::Real, [&](Json& node) {
      const char* const first = original_text_.data() + (token.data() - text_.data());
      node.real_ = approximation;
      std::from_chars(first, first + token.size(), node.real_);
    });
  }

  bool on_string_part(Text part, std::size_t, ErrorCode&) {
    if (!is_skipping()) string_parts_.append(part.data(), part.size());
    return true;
  }
  bool on_string(Text last_part, std::size_t, ErrorCode&) {
    return push(Json::Kind::String, [&](Json& node) {
      const std::string_view text = finish_string(last_part);
      node.text_ = text.data();
      node.size_ = static_cast<std::uint32_t>(text.size());
    });
  }
  bool on_key_part(Text part, std::size_t size, ErrorCode& error) { return on_string_part(part, size, error); }
  bool on_key(Text last_part, std::size_t, ErrorCode&) {
    if (is_skipping()) return true;
    key_ = finish_string(last_part);
    if (options_.should_skip != nullptr && options_.should_skip(parent_keys_, key_)) skip_depth_ = 1;
    return true;
  }

  bool on_object_begin(ErrorCode&) { return begin_container(); }
  bool on_array_begin(ErrorCode&) { return begin_container(); }
  bool on_object_end(std::size_t, ErrorCode&) { return end_container(Json::Kind::Object); }
  bool on_array_end(std::size_t, ErrorCode&) { return end_container(Json::Kind::Array); }

  static bool on_document_begin(ErrorCode&) { return true; }
  static bool on_document_end(ErrorCode&) { return true; }
  /// With the whole text in one buffer, this precedes only an error. Comments are not enabled.
  static bool on_number_part(Text, ErrorCode&) { return true; }
  static bool on_comment_part(Text, ErrorCode&) { return true; }
  static bool on_comment(Text, ErrorCode&) { return true; }

  const Json& root() const { return stack_.back(); }

 private:
  bool is_skipping() const { return skip_depth_ > 0; }

  template <class SetValue>
  bool push(Json::Kind kind, SetValue set_value) {
    if (is_skipping()) {
      if (skip_depth_ == 1) skip_depth_ = 0;
      return true;
    }
    if (++value_count_ > options_.max_value_count) throw_too_many_values();
    Json& node = stack_.emplace_back();
    node.key_ = key_.data();
    node.key_size_ = static_cast<std::uint32_t>(key_.size());
    node.kind_ = kind;
    set_value(node);
    return true;
  }

  [[noreturn]] void throw_too_many_values() const {
    throw_json_error(format_text("{} is past the limit of {} values", options_.name, options_.max_value_count));
  }

  /// A string without escapes is a view of the text. Any other arrives in temporary buffers, and is copied.
  std::string_view finish_string(Text last_part) {
    const std::less<> is_before;
    const bool is_in_text =
        !is_before(last_part.data(), text_.data()) && is_before(last_part.data(), text_.data() + text_.size());
    return is_in_text && string_parts_.empty() ? std::string_view(last_part.data(), last_part.size())
                                               : copy_string(last_part);
  }

  [[gnu::noinline]] std::string_view copy_string(Text last_part) {
    const std::string_view text = arena_.copy_string(string_parts_.append(last_part.data(), last_part.size()));
    string_parts_.clear();
    return text;
  }

  bool begin_container() {
    if (is_skipping()) {
      ++skip_depth_;
    } else {
      parent_keys_.push_back(key_);
      first_child_indices_.push_back(std::ssize(stack_));
    }
    return true;
  }

  bool end_container(Json::Kind kind) {
    if (is_skipping()) {
      if (--skip_depth_ == 1) skip_depth_ = 0;
      return true;
    }
    const auto first_child = stack_.begin() + first_child_indices_.back();
    const std::span<const Json> children = arena_.copy(std::span(first_child, stack_.end()));
    stack_.erase(first_child, stack_.end());
    first_child_indices_.pop_back();
    key_ = parent_keys_.back();
    parent_keys_.pop_back();
    return push(kind, [&](Json& node) {
      node.children_ = children.data();
      node.size_ = static_cast<std::uint32_t>(children.size());
    });
  }

  std::string_view text_;
  std::string_view original_text_;
  const JsonOptions& options_;
  Arena& arena_;
  std::vector<Json> stack_;
  /// For each open object or array: its key, and the index of its first child in `stack_`.
  std::vector<std::string_view> parent_keys_;
  std::vector<std::ptrdiff_t> first_child_indices_;
  std::string_view key_ = "the top level";
  std::string string_parts_;
  /// Within a skipped member, 1 plus the number of its open containers. Otherwise 0.
  std::size_t skip_depth_ = 0;
  std::size_t value_count_ = 0;
};

namespace {

/// Whether `text` starts with a `\uXXXX` escape in the block of 1024 surrogates that begins at `block_start`.
bool starts_with_surrogate(std::string_view text, unsigned block_start) {
  unsigned code_unit = 0;
  return text.size() >= 6 && text.starts_with("\\u") &&
         std::from_chars(text.data() + 2, text.data() + 6, code_unit, 16).ptr == text.data() + 6 &&
         (code_unit & 0xfc00) == block_start;
}

/// Overwrites the tokens that basic_parser rejects with valid ones of the same length, so that offsets are preserved.
/// A float that is not finite becomes `0.0...`, and JsonTreeBuilder reads its value from the original text.
void mask_unsupported_tokens(std::string& text, bool allow_non_finite) {
  constexpr unsigned kHighSurrogates = 0xd800;
  constexpr unsigned kLowSurrogates = 0xdc00;
  bool is_in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const std::string_view rest = std::string_view(text).substr(i);
    if (rest[0] == '"') {
      is_in_string = !is_in_string;
    } else if (rest[0] == '\\') {
      const bool is_high = starts_with_surrogate(rest, kHighSurrogates);
      if (is_high && starts_with_surrogate(rest.substr(6), kLowSurrogates)) {
        i += 6;
      } else if (is_high || starts_with_surrogate(rest, kLowSurrogates)) {
        text.replace(i, 6, "\\ufffd");
      }
      ++i;
    } else if (!is_in_string && allow_non_finite && (rest.starts_with("NaN") || rest.starts_with("Infinity"))) {
      const std::size_t length = rest[0] == 'N' ? 3 : 8;
      // A digit next to the word must not become part of a valid number.
      const bool is_whole_token = (i == 0 || !std::string_view("0123456789").contains(text[i - 1])) &&
                                  (length == rest.size() || std::string_view(",]} \t\r\n").contains(rest[length]));
      if (is_whole_token) text.replace(i, length, "0.000000", length);
    }
  }
}

struct JsonSyntaxError {
  boost::system::error_code code;
  std::size_t offset;
};

std::string format_syntax_error(std::string_view text, const JsonSyntaxError& error, const JsonOptions& options) {
  if (error.code == boost_json::error::too_deep) {
    return format_text("{} is nested deeper than the limit of {}", options.name, options.max_depth);
  }
  const std::string_view prefix = text.substr(0, error.offset);
  std::string reason = error.code.message();
  if (error.code == boost_json::error::incomplete || error.offset >= text.size()) {
    reason = "unexpected end of text";
  } else if (error.code == boost_json::error::syntax || error.code == boost_json::error::extra_data) {
    reason = "unexpected " + quote_name(text.substr(error.offset, 1));
  }
  return format_text("{} is not JSON: line {}, column {}: {}", options.name, std::ranges::count(prefix, '\n') + 1,
                     prefix.size() - (prefix.rfind('\n') + 1) + 1, reason);
}

std::optional<JsonSyntaxError> build_tree(std::string_view text, std::string_view original_text,
                                          const JsonOptions& options, Arena& arena, Json& root) {
  boost_json::parse_options parse_options;
  parse_options.max_depth = options.max_depth;
  parse_options.allow_invalid_utf8 = options.is_lenient;
  boost_json::basic_parser<JsonTreeBuilder> parser(parse_options, text, original_text, options, arena);
  boost::system::error_code code;
  const std::size_t offset = parser.write_some(false, text.data(), text.size(), code);
  if (!code && offset < text.size()) code = boost_json::error::extra_data;
  if (code) return JsonSyntaxError{code, offset};
  root = parser.handler().root();
  return std::nullopt;
}

}  // namespace

void Json::throw_type_error(std::string_view expected) const {
  throw_json_error(format_text("in the JSON, {} is not {}", quote_name(key()), expected));
}

void Json::throw_missing_member(std::string_view key) const {
  throw_json_error(format_text("in the JSON, {} has no {}", quote_name(this->key()), quote_name(key)));
}

const Json& Json::get_only_member() const {
  if (members().size() != 1) throw_type_error("an object with one member");
  return *children_;
}

std::string_view Json::text() const {
  if (!is_text()) throw_type_error("a string");
  return {text_, size_};
}

std::int64_t Json::integer() const {
  if (!is_integer()) throw_type_error("a 64-bit integer");
  return integer_;
}

double Json::real() const {
  if (kind_ == Kind::Real) return real_;
  if (is_integer()) return static_cast<double>(integer_);
  const std::string_view word = is_text() ? text() : "";
  if (word == "NaN") return std::numeric_limits<double>::quiet_NaN();
  if (word != "Infinity" && word != "-Infinity") throw_type_error("a number");
  return (word[0] == '-' ? -1 : 1) * std::numeric_limits<double>::infinity();
}

JsonDocument::JsonDocument(std::string text, const JsonOptions& options) : text_(std::move(text)) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text_.starts_with(kByteOrderMark)) text_.erase(0, kByteOrderMark.size());
  std::optional<JsonSyntaxError> error = build_tree(text_, text_, options, arena_, root_);
  if (!error) return;
  // Unsupported tokens are rare, so they are searched for only after an error.
  const std::string original_text = text_;
  mask_unsupported_tokens(text_, options.is_lenient);
  if (text_ != original_text) error = build_tree(text_, original_text, options, arena_, root_);
  if (error) throw_json_error(format_syntax_error(original_text, *error, options));
}

}  // namespace symshape
