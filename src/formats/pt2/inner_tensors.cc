#include "formats/pt2/inner_tensors.h"

#include "formats/pt2/graph_reader.h"

namespace symshape::pt2 {
namespace {

/// Returns null unless the node has the argument `name` with the encoding `tag`.
const Json* find_node_argument(const Json& node, std::string_view name, std::string_view tag) {
  for (const Json& input : node["inputs"].items()) {
    if (input["name"].text() == name) return input["arg"].find(tag);
  }
  return nullptr;
}

}  // namespace

InnerTensorIndex::InnerTensorIndex(const Json& graph) {
  for (const Json& node : graph["nodes"].items()) {
    if (node["target"].text() != "torch.ops.torchao.dequantize_affine.default") continue;
    const Json* blocks = find_node_argument(node, "block_size", "as_ints");
    const Json* input_dtype = find_node_argument(node, "input_dtype", "as_scalar_type");
    if (blocks == nullptr || input_dtype == nullptr) continue;
    std::vector<std::int64_t> block_size;
    for (const Json& size : blocks->items()) block_size.push_back(size.integer());
    const auto add_use = [&](std::string_view name, const InnerTensorUse& use) {
      if (const Json* tensor = find_node_argument(node, name, "as_tensor"))
        uses_.emplace((*tensor)["name"].text(), use);
    };
    add_use("input", {std::vector<std::int64_t>(block_size.size(), 1), read_dtype(*input_dtype)});
    add_use("scale", {block_size, std::nullopt});
    add_use("zero_point", {block_size, read_dtype(*input_dtype)});
  }
}

const InnerTensorUse* InnerTensorIndex::find_use(std::string_view tensor) const {
  const auto found = uses_.find(tensor);
  return found == uses_.end() ? nullptr : &found->second;
}

}  // namespace symshape::pt2
