#include "contract/json_node.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "base/format.h"
#include "base/rank.h"
#include "base/text.h"
#include "contract/document.h"

namespace symshape::contract {
namespace {

std::string format_path_segment(std::string_view key) {
  constexpr std::size_t kMaxKeyLength = 100;
  return '.' + escape_for_terminal(key.substr(0, kMaxKeyLength));
}

/// Paths are not stored: only an error message needs one, so it is found by a search from the root.
std::optional<std::string> find_path(const Json* target, const Json& root) {
  if (&root == target) return "";
  for (const Json& child : root.children()) {
    const std::optional<std::string> suffix = find_path(target, child);
    if (!suffix) continue;
    return (root.is_list() ? format_text("[{}]", &child - root.children().data()) : format_path_segment(child.key())) +
           *suffix;
  }
  return std::nullopt;
}

}  // namespace

std::string JsonNode::as_string() const {
  if (!is_string()) throw_error("expected a string");
  return std::string(value_->text());
}

std::int64_t JsonNode::as_integer(std::int64_t min_value) const {
  if (!is_number() || value_->real() != std::floor(value_->real())) throw_error("expected an integer");
  const double number = value_->real();
  if (std::abs(number) > static_cast<double>(kMaxExactInteger)) throw_error("the integer is too large to be exact");
  if (number < static_cast<double>(min_value)) throw_error(format_text("expected at least {}", min_value));
  return static_cast<std::int64_t>(number);
}

DType JsonNode::as_dtype() const {
  const DType dtype = dtype_named(as_string()).value_or(DType::Unknown);
  if (dtype == DType::Unknown) throw_error("expected a dtype such as float32 or int64, not " + quote_name(as_string()));
  return dtype;
}

JsonNode JsonNode::make_child(const Json* value, std::string_view key) const {
  JsonNode node = *this;
  node.value_ = value;
  node.parent_ = value_;
  node.key_ = key;
  return node;
}

JsonNode JsonNode::operator[](std::string_view key) const {
  if (!is_object()) throw_error("expected an object");
  const Json* found = nullptr;
  for (const Json& member : value_->children()) {
    if (member.key() == key) found = &member;
  }
  return make_child(found, key);
}

std::vector<JsonNode> JsonNode::items() const {
  if (!is_array()) throw_error("expected a list");
  std::vector<JsonNode> items;
  items.reserve(value_->children().size());
  for (const Json& item : value_->children()) items.push_back(make_child(&item));
  return items;
}

void JsonNode::check_rank_limit() const {
  if (is_array() && value_->children().size() > kMaxRank) {
    throw_error(format_text("the rank is past the limit of {}", kMaxRank));
  }
}

std::vector<std::pair<std::string, JsonNode>> JsonNode::members() const {
  if (!is_object()) throw_error("expected an object");
  std::vector<std::pair<std::string, JsonNode>> members;
  std::map<std::string_view, std::size_t> indices;
  for (const Json& member : value_->children()) {
    const auto [entry, is_new] = indices.emplace(member.key(), members.size());
    if (is_new) members.emplace_back(member.key(), make_child(&member));
    members[entry->second].second.value_ = &member;
  }
  return members;
}

void JsonNode::check_keys(std::initializer_list<std::string_view> allowed_keys) const {
  if (!is_object()) throw_error("expected an object");
  for (const Json& member : value_->children()) {
    const std::string_view key = member.key();
    if (key == "description" || key.starts_with("x-") || std::ranges::contains(allowed_keys, key)) continue;
    throw_error(format_text("unknown key {}; the keys are {}", quote_name(key), join_text(allowed_keys, ", ")));
  }
}

void JsonNode::throw_error(std::string_view message) const {
  const std::string path = find_path(value_ != nullptr ? value_ : parent_, *root_).value_or("") +
                           (value_ != nullptr ? "" : format_path_segment(key_));
  throw Error(Error::Kind::BadFile, format_text("{}: {}", path.empty() ? "the contract" : path.substr(1), message));
}

}  // namespace symshape::contract
