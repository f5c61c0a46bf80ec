#include "formats/pt2/argument_tree.h"

namespace symshape::pt2 {
namespace {

std::vector<std::string> read_strings(const Json& list) {
  std::vector<std::string> texts;
  for (const Json& item : list.items()) {
    if (item.is_text()) texts.emplace_back(item.text());
    if (item.is_integer()) texts.push_back(std::to_string(item.integer()));
  }
  return texts;
}

/// `L['a'][0].b` has the keys a, 0 and b.
bool collect_path_keys(const AstNode& path, std::vector<std::string>& keys) {
  if (path.kind == AstNode::Kind::Name) return path.text == "L";
  if (path.kind != AstNode::Kind::Attribute && path.kind != AstNode::Kind::Subscript) return false;
  if (!collect_path_keys(path.operands[0], keys)) return false;
  const AstNode& key_node = path.kind == AstNode::Kind::Attribute ? path : path.operands[1];
  keys.push_back(key_node.kind == AstNode::Kind::Integer ? std::to_string(key_node.integer) : key_node.text);
  return true;
}

}  // namespace

ArgumentTree::ArgumentTree(const Json& graph_module) : named_tuples_(graph_module.find("treespec_namedtuple_fields")) {
  const std::span<const Json> calls = graph_module["module_call_graph"].items();
  const Json* signature = calls.empty() ? nullptr : calls[0].find("signature");
  if (signature == nullptr) return;
  const JsonDocument spec{std::string((*signature)["in_spec"].text()), get_json_options("in_spec")};
  const std::span<const Json> versioned = spec.root().items();
  const auto call = versioned.size() == 2 ? versioned[1]["children_spec"].items() : std::span<const Json>();
  if (call.size() != 2) throw_bad_file("the program's \"in_spec\" does not hold positional and keyword arguments");

  const Json* names = signature->find("forward_arg_names");
  read_children(kRoot, call[0], names == nullptr ? std::vector<std::string>() : read_strings(*names), 0);
  read_children(kRoot, call[1], read_child_keys(call[1]), 0);
}

/// A child without a key is named by its index.
void ArgumentTree::read_children(std::size_t parent, const Json& spec, std::span<const std::string> keys, int depth) {
  check_nesting(depth, "the program's arguments");
  const std::span<const Json> children = spec["children_spec"].items();
  for (std::size_t i = 0; i < children.size(); ++i) {
    const std::size_t node_index = leaves_.size();
    children_.try_emplace({parent, i < keys.size() ? keys[i] : std::to_string(i)}, node_index);
    const bool is_leaf = children[i].find("type") == nullptr;
    leaves_.push_back(is_leaf ? std::optional(leaf_count_++) : std::nullopt);
    if (!is_leaf) read_children(node_index, children[i], read_child_keys(children[i]), depth + 1);
  }
}

/// The keys of a mapping, or the fields of a dataclass or a named tuple. Empty for a sequence.
std::vector<std::string> ArgumentTree::read_child_keys(const Json& spec) const {
  const Json* context = spec.find("context");
  if (context == nullptr || !context->is_text()) return {};
  const auto read_complete_keys = [&](const Json& list) {
    const std::size_t count = spec["children_spec"].items().size();
    std::vector<std::string> keys = list.items().size() == count ? read_strings(list) : std::vector<std::string>();
    return keys.size() == count ? keys : std::vector<std::string>();
  };
  if (const Json* tuple = named_tuples_.find(context->text())) return read_complete_keys((*tuple)["field_names"]);
  if (!context->text().starts_with('[')) return {};
  const JsonDocument keys{std::string(context->text()), get_json_options("context")};
  const std::span<const Json> items = keys.root().items();
  return read_complete_keys(!items.empty() && items[0].is_list() ? items[0] : keys.root());
}

std::optional<std::size_t> ArgumentTree::find_child(std::size_t parent, const std::string& key) const {
  const auto found = children_.find({parent, key});
  return found == children_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<std::size_t> ArgumentTree::find_leaf_index(const AstNode& path) const {
  std::vector<std::string> keys;
  if (!collect_path_keys(path, keys) || keys.empty()) return std::nullopt;
  std::optional<std::size_t> node_index = find_child(kRoot, keys[0]);
  std::size_t next = 1;
  if (!node_index && keys.size() >= 2) {
    if (keys[0] == "flat_args" && path.kind == AstNode::Kind::Subscript && keys.size() == 2) {
      return static_cast<std::size_t>(path.operands[1].integer);
    }
    // The signature lists the items of `*rest` as `rest_0`, `rest_1`, ..., and those of `**options` by keyword.
    node_index = find_child(kRoot, keys[0] + '_' + keys[1]);
    if (!node_index) node_index = find_child(kRoot, keys[1]);
    next = 2;
  }
  for (; node_index && next < keys.size(); ++next) node_index = find_child(*node_index, keys[next]);
  return node_index ? leaves_[*node_index] : std::nullopt;
}

}  // namespace symshape::pt2
