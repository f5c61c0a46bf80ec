#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "formats/pt2/json.h"
#include "syntax/syntax.h"

namespace symshape::pt2 {

/// The pytree of the arguments of `forward`. Guards refer to inputs by their path in it, such as `L['cache'][0]`.
class ArgumentTree {
 public:
  explicit ArgumentTree(const Json& graph_module);

  /// The index among the flattened arguments of the leaf at `path`.
  std::optional<std::size_t> find_leaf_index(const AstNode& path) const;

 private:
  /// The index of the root node, whose children are the arguments of `forward`.
  static constexpr std::size_t kRoot = 0;

  void read_children(std::size_t parent, const Json& spec, std::span<const std::string> keys, int depth);
  std::vector<std::string> read_child_keys(const Json& spec) const;
  std::optional<std::size_t> find_child(std::size_t parent, const std::string& key) const;

  JsonIndex named_tuples_;
  /// Maps a parent's index and a key or position to the child's index.
  std::map<std::pair<std::size_t, std::string>, std::size_t> children_;
  /// For each node that is a leaf, its index among the flattened arguments.
  std::vector<std::optional<std::size_t>> leaves_{std::nullopt};
  std::size_t leaf_count_ = 0;
};

}  // namespace symshape::pt2
