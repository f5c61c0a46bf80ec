#include "rewrite/unfreeze/traced_constants.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <string_view>

#include "analysis/labels.h"
#include "base/format.h"

namespace symshape {
namespace {

/// The constant integers of `attribute`, or else of the input. Empty if there are none.
std::vector<std::int64_t> read_constant_list(const Inference& inference, const Node& node, std::size_t input,
                                             std::string_view attribute = {}) {
  if (const Attribute* found = node.operation->find_attribute(attribute))
    return {found->integers.begin(), found->integers.end()};
  const Type* type =
      input < node.inputs.size() && node.inputs[input] != kNoValue ? inference.types[node.inputs[input]] : nullptr;
  if (type == nullptr || !type->elements || !std::ranges::all_of(*type->elements, &Expr::is_constant)) return {};
  std::vector<std::int64_t> list;
  for (const Expr element : *type->elements) list.push_back(element.offset());
  return list;
}

/// The index of `axis` in the node's list of axes, which defaults to all in order.
std::size_t find_axis_index(std::span<const std::int64_t> axes, std::int64_t axis, std::int64_t rank) {
  if (axes.empty()) return axis;
  const auto found =
      std::ranges::find_if(axes, [&](std::int64_t listed) { return listed == axis || listed == axis - rank; });
  return found == axes.end() ? kMaxRank : found - axes.begin();
}

/// Empty if the node has no suspicious constant for `axis` of its input 0.
std::string describe_axis_constant(const Inference& inference, const Node& node, std::int64_t axis, std::int64_t rank,
                                   std::int64_t traced_size) {
  if (node.operation->name == "Gather") {
    const std::vector<std::int64_t> axes = read_constant_list(inference, node, node.inputs.size(), "axis");
    const bool reads_last = find_axis_index(axes, axis, rank) == 0 && traced_size > 1 &&
                            std::ranges::contains(read_constant_list(inference, node, 1), traced_size - 1);
    return reads_last ? format_text("the index {}", traced_size - 1) : std::string();
  }
  const std::size_t index = find_axis_index(read_constant_list(inference, node, 3, "axes"), axis, rank);
  if (node.operation->name == "Slice") {
    const std::vector<std::int64_t> ends = read_constant_list(inference, node, 2, "ends");
    const bool is_near_end = index < ends.size() && ends[index] > traced_size / 2 && ends[index] <= traced_size;
    return is_near_end ? format_text("the end {}", ends[index]) : std::string();
  }
  const std::vector<std::int64_t> pads = read_constant_list(inference, node, 1, "pads");
  const std::size_t count = pads.size() / 2;
  return index < count && pads[count + index] > 0 && pads[count + index] != pads[index]
             ? format_text("the end padding {}", pads[count + index])
             : std::string();
}

}  // namespace

std::vector<std::string> list_suspected_traced_constants(const Inference& inference,
                                                         const SymbolAssignment& traced_values,
                                                         const std::function<bool(Dim)>& is_opened) {
  std::vector<std::string> descriptions;
  for (const Node& node : inference.program.graph.nodes) {
    const std::string_view name = node.operation->name;
    if (!node.operation->domain.empty() || (name != "Gather" && name != "Slice" && name != "Pad") ||
        node.inputs.empty() || node.inputs[0] == kNoValue)
      continue;
    const Shape shape = inference.types[node.inputs[0]]->shape.value_or(Shape());
    for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      if (!is_opened(shape[axis])) continue;
      const std::string constant = describe_axis_constant(inference, node, axis, std::ssize(shape),
                                                          evaluate_at(shape[axis], traced_values).value_or(0));
      if (!constant.empty())
        descriptions.push_back(format_text("{}: {} on axis {} may have been computed for the traced size",
                                           format_node_label(node), constant, axis));
    }
  }
  return descriptions;
}

}  // namespace symshape
