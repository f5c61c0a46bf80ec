#include "analysis/weights.h"

#include <cstddef>
#include <optional>
#include <utility>

#include "base/interval.h"

namespace symshape {
namespace {

Weight make_tensor_weight(const Constant& constant) {
  Interval count = Interval::point(1);
  for (const std::int64_t size : constant.dims) count = count * Interval::point(size);
  return {constant.dtype, count.high, constant.dims.empty()};
}

std::optional<Weight> make_attribute_weight(const Attribute& attribute) {
  using Kind = Attribute::Kind;
  if (attribute.tensor != nullptr) return make_tensor_weight(*attribute.tensor);
  if (attribute.kind == Kind::Real || attribute.kind == Kind::Reals)
    return Weight{DType::Float32, std::ssize(attribute.reals), attribute.kind == Kind::Real};
  if (attribute.kind == Kind::Integer || attribute.kind == Kind::Integers)
    return Weight{DType::Int64, std::ssize(attribute.integers), attribute.kind == Kind::Integer};
  return std::nullopt;
}

bool is_layout_node(const Node& node) {
  return node.operation->name == "Reshape" || node.operation->name == "Transpose";
}

class WeightCollector {
 public:
  explicit WeightCollector(const Program& program)
      : program_(program), unread_(program.values.size()), weight_indices_(program.values.size()) {}

  std::vector<Weight> collect_weights() && {
    add_graph(program_.graph);
    for (const Function& function : program_.functions) add_graph(*function.body);
    return std::move(weights_);
  }

 private:
  void add_graph(const Graph& graph) {
    for (const ValueId value : graph.initializers)
      unread_[value] = make_tensor_weight(*program_.values[value].constant);
    for (const Node& node : graph.nodes) {
      for (std::size_t i = 0; i < node.inputs.size(); ++i) mark_read(node.inputs[i], &node, i);
      for (const Attribute& attribute : node.operation->attributes) add_attribute(node, attribute);
    }
    for (const ValueId output : graph.outputs) mark_read(output, nullptr, 0);
  }

  void add_attribute(const Node& node, const Attribute& attribute) {
    if (attribute.graph != nullptr) return add_graph(*attribute.graph);
    if (is_constant_node(node)) {
      if (!node.outputs.empty() && node.outputs[0] != kNoValue)
        unread_[node.outputs[0]] = make_attribute_weight(attribute);
    } else if (node.operation->domain == "ai.onnx.ml") {
      const std::optional<Weight> table = make_attribute_weight(attribute);
      if (table && !table->is_scalar) weights_.emplace_back(*table).reader = &node;
    }
  }

  void mark_read(ValueId value, const Node* reader, std::size_t input_index) {
    if (value == kNoValue) return;
    if (unread_[value]) {
      weight_indices_[value] = weights_.size();
      weights_.push_back(*std::exchange(unread_[value], std::nullopt));
    }
    if (!weight_indices_[value]) return;
    Weight& weight = weights_[*weight_indices_[value]];
    if (weight.reader != nullptr && (reader == nullptr || !is_layout_node(*weight.reader))) return;
    weight.reader = reader;
    weight.input_index = input_index;
  }

  const Program& program_;
  /// By ValueId.
  std::vector<std::optional<Weight>> unread_;
  std::vector<std::optional<std::size_t>> weight_indices_;
  std::vector<Weight> weights_;
};

}  // namespace

bool is_constant_node(const Node& node) { return node.operation->name == "Constant" && node.operation->domain.empty(); }

std::vector<Weight> list_weights(const Program& program) { return WeightCollector(program).collect_weights(); }

std::int64_t count_weight_bytes(const Program& program) {
  std::int64_t bytes = 0;
  for (const Weight& weight : list_weights(program)) {
    const Interval bits = Interval::point(weight.element_count) * Interval::point(bits_per_element(weight.dtype));
    bytes = saturating_add(bytes, saturating_add(bits.high, 7) / 8);
  }
  return bytes;
}

}  // namespace symshape
