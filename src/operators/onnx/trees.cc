#include "operators/onnx/trees.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <span>

#include <utility>
#include <vector>

#include "base/format.h"

namespace symshape {
namespace {

/// An attribute with an entry for each node.
class NodeAttributeColumn {
 public:
  NodeAttributeColumn(const Operands& in, std::string_view attribute)
      : name_(attribute), entries_(in.get_ints(attribute)) {}

  std::int64_t size() const { return std::ssize(entries_); }
  std::int64_t operator[](std::int64_t node) const {
    if (node < 0 || node >= size())
      throw MalformedNodeError{format_text("attribute {} has no element at index {}", name_, node)};
    return entries_[static_cast<std::size_t>(node)];
  }

 private:
  std::string_view name_;
  std::span<const std::int64_t> entries_;
};

/// Visits each node once, although trees may share nodes. `add_children(node, pending)` appends the children of
/// `node`, and returns false if it is a leaf, whose feature is never read.
template <class AddChildren>
std::int64_t find_max_reachable_feature(const Operands& in, std::vector<std::int64_t> pending,
                                        AddChildren add_children) {
  const NodeAttributeColumn features(in, "nodes_featureids");
  std::vector<bool> seen(static_cast<std::size_t>(features.size()));
  std::int64_t last = 0;
  while (!pending.empty()) {
    const std::int64_t node = pending.back();
    pending.pop_back();
    const std::int64_t feature = features[node];
    if (seen[static_cast<std::size_t>(node)]) continue;
    seen[static_cast<std::size_t>(node)] = true;
    if (add_children(node, pending)) last = std::max(last, feature);
  }
  return last;
}

/// TreeEnsemble lists its roots, stores its leaves separately, and refers to a node by its index.
std::int64_t find_max_feature_by_index(const Operands& in) {
  const NodeAttributeColumn if_true(in, "nodes_truenodeids");
  const NodeAttributeColumn if_false(in, "nodes_falsenodeids");
  const NodeAttributeColumn true_is_leaf(in, "nodes_trueleafs");
  const NodeAttributeColumn false_is_leaf(in, "nodes_falseleafs");
  std::vector<std::int64_t> roots;
  for (const std::int64_t root : in.get_ints("tree_roots")) {
    // ONNX Runtime replaces a root by a leaf if it has no other child.
    const bool is_leaf = true_is_leaf[root] != 0 && false_is_leaf[root] != 0 && if_true[root] == if_false[root];
    if (!is_leaf) roots.push_back(root);
  }
  return find_max_reachable_feature(in, std::move(roots), [&](std::int64_t node, std::vector<std::int64_t>& pending) {
    if (true_is_leaf[node] == 0) pending.push_back(if_true[node]);
    if (false_is_leaf[node] == 0) pending.push_back(if_false[node]);
    return true;
  });
}

/// The older operators refer to a node by an id within its tree. Their leaves are nodes too.
std::int64_t find_max_feature_by_id(const Operands& in) {
  const NodeAttributeColumn trees(in, "nodes_treeids");
  const NodeAttributeColumn ids(in, "nodes_nodeids");
  const NodeAttributeColumn if_true(in, "nodes_truenodeids");
  const NodeAttributeColumn if_false(in, "nodes_falsenodeids");
  const std::span<const std::string_view> modes = in.get_strings("nodes_modes");
  if (std::ssize(modes) != trees.size())
    throw MalformedNodeError{
        format_text("nodes_modes has {} elements, but nodes_treeids has {}", modes.size(), trees.size())};

  boost::unordered_flat_map<std::pair<std::int64_t, std::int64_t>, std::int64_t> positions;
  positions.reserve(modes.size());
  std::vector<std::int64_t> roots;
  for (std::int64_t node = 0; node < trees.size(); ++node) {
    positions.emplace(std::pair(trees[node], ids[node]), node);
    // A node is a root if its tree id differs from the previous one. ONNX Runtime uses -1 for "no previous tree".
    if (node == 0 || trees[node] != trees[node - 1] || trees[node] == -1) roots.push_back(node);
  }
  return find_max_reachable_feature(in, std::move(roots), [&](std::int64_t node, std::vector<std::int64_t>& pending) {
    if (modes[static_cast<std::size_t>(node)] == "LEAF") return false;
    for (const std::int64_t child : {if_true[node], if_false[node]}) {
      const auto found = positions.find({trees[node], child});
      if (found == positions.end())
        throw MalformedNodeError{format_text("child node id {} does not exist in tree {}", child, trees[node])};
      pending.push_back(found->second);
    }
    return true;
  });
}

}  // namespace

std::int64_t find_max_feature_index(const Operands& in) {
  return in.operation().name == "TreeEnsemble" ? find_max_feature_by_index(in) : find_max_feature_by_id(in);
}

}  // namespace symshape
