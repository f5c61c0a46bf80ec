#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstddef>
#include <functional>
#include <vector>

namespace symshape {

/// A map for a traversal of nested graphs. What a subgraph adds is removed when it is left.
template <class Key, class Value, class Hash = boost::hash<Key>, class Equal = std::equal_to<Key>>
class ScopedMap {
 public:
  /// Returns the value of `key`, which is `value` unless it had one.
  Value try_insert(const Key& key, const Value& value) {
    const auto [entry, is_new] = entries_.try_emplace(key, value);
    if (is_new && !scope_starts_.empty()) scoped_keys_.push_back(key);
    return entry->second;
  }

  /// Valid until the map changes. Null if `key` is absent.
  const Value* find(const Key& key) const {
    const auto found = entries_.find(key);
    return found == entries_.end() ? nullptr : &found->second;
  }

  void enter_scope() { scope_starts_.push_back(scoped_keys_.size()); }

  void leave_scope() {
    for (; scoped_keys_.size() > scope_starts_.back(); scoped_keys_.pop_back()) entries_.erase(scoped_keys_.back());
    scope_starts_.pop_back();
  }

 private:
  boost::unordered_flat_map<Key, Value, Hash, Equal> entries_;
  std::vector<Key> scoped_keys_;
  std::vector<std::size_t> scope_starts_;
};

}  // namespace symshape
