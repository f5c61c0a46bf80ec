#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/json_reader.h"
#include "symshape/dtype.h"

namespace symshape::contract {

/// A cursor into a contract's JSON, whose value may be absent. An accessor throws Error (BadFile), with the path of the
/// cursor, if the value has another type.
class JsonNode {
 public:
  explicit JsonNode(const Json& root) : root_(&root), value_(&root) {}

  /// A null value counts as absent.
  bool is_present() const { return value_ != nullptr && value_->kind() != Json::Kind::Null; }
  bool is_number() const { return has_kind(Json::Kind::Integer) || has_kind(Json::Kind::Real); }
  bool is_string() const { return has_kind(Json::Kind::String); }
  bool is_array() const { return has_kind(Json::Kind::Array); }
  bool is_object() const { return has_kind(Json::Kind::Object); }

  std::string as_string() const;
  /// Returns an empty string if the value is absent.
  std::string as_optional_string() const { return is_present() ? as_string() : std::string(); }
  std::int64_t as_integer(std::int64_t min_value) const;
  DType as_dtype() const;

  /// If a key is repeated, its last value is used, as in JavaScript. `key` must outlive the result.
  JsonNode operator[](std::string_view key) const;
  std::vector<JsonNode> items() const;
  std::vector<std::pair<std::string, JsonNode>> members() const;
  /// Rejects any other key, because a misspelled key would silently weaken the contract. `description` and keys that
  /// start with `x-` are always allowed.
  void check_keys(std::initializer_list<std::string_view> allowed_keys) const;

  template <typename ReadItem>
  auto read_list(ReadItem read_item) const {
    const std::vector<JsonNode> nodes = items();
    std::vector<std::invoke_result_t<ReadItem, const JsonNode&>> results;
    results.reserve(nodes.size());
    for (const JsonNode& node : nodes) results.push_back(read_item(node));
    return results;
  }

  /// Reads a list with one item per axis of a tensor, and checks the rank limit.
  template <typename ReadItem>
  auto read_axes(ReadItem read_item) const {
    check_rank_limit();
    return read_list(read_item);
  }

  /// Returns an empty list if the value is absent.
  template <typename ReadItem>
  auto read_optional_list(ReadItem read_item) const {
    return is_present() ? read_list(read_item) : decltype(read_list(read_item))();
  }

  [[noreturn]] void throw_error(std::string_view message) const;

 private:
  bool has_kind(Json::Kind kind) const { return value_ != nullptr && value_->kind() == kind; }
  JsonNode make_child(const Json* value, std::string_view key = {}) const;
  void check_rank_limit() const;

  const Json* root_;
  /// Null for a missing member, whose path is that of `parent_` followed by `key_`.
  const Json* value_;
  const Json* parent_ = nullptr;
  std::string_view key_;
};

}  // namespace symshape::contract
