#include "analysis/values.h"

#include <ranges>

namespace symshape {

std::vector<ValueId> list_top_level_values(const Program& program) {
  const Graph& graph = program.graph;
  std::vector<ValueId> values;
  values.reserve(graph.inputs.size() + graph.initializers.size() + graph.nodes.size());
  std::vector<bool> listed(program.values.size());
  const auto add = [&](std::span<const ValueId> ids) {
    for (const ValueId value : ids) {
      if (value == kNoValue || listed[value]) continue;
      listed[value] = true;
      values.push_back(value);
    }
  };
  add(graph.inputs);
  add(graph.initializers);
  for (const Node& node : graph.nodes) add(node.outputs);
  return values;
}

std::vector<ValueId> list_input_values(const Inference& inference) {
  return inference.signature.inputs | std::views::transform(&Input::value) | std::ranges::to<std::vector>();
}

std::optional<Dim> get_reported_dim(const Type& tensor, std::size_t axis, DetailLevel detail,
                                    std::uint64_t ragged_axes) {
  if (detail == DetailLevel::Ranks || (axis < kMaxRank && (ragged_axes >> axis & 1) != 0)) return std::nullopt;
  return (*tensor.shape)[axis];
}

std::optional<Expr> get_reported_length(const Type& type, DetailLevel detail) {
  const bool has_length = type.kind == Type::Kind::Sequence || type.kind == Type::Kind::Optional;
  return has_length && detail == DetailLevel::Dims ? std::optional(type.parts->length) : std::nullopt;
}

}  // namespace symshape
