#include "formats/onnx/node_order.h"

#include <cstdint>
#include <utility>

#include "base/format.h"
#include "base/text.h"
#include "formats/onnx/parse_error.h"

namespace symshape::onnx {
namespace {

bool is_constant_node(const Node& node) {
  return node.operation->name == "Constant" && node.operation->domain.empty() && node.outputs.size() == 1;
}

class TopologicalSorter {
 public:
  TopologicalSorter(const Graph& graph, const GraphLayout& layout, std::vector<Value>& values)
      : graph_(graph),
        layout_(layout),
        values_(values),
        producers_(layout.end_value - layout.first_value),
        states_(graph.nodes.size(), VisitState::Unvisited) {}

  std::vector<Node> sort_nodes() && {
    find_producers();
    for (const Node& node : graph_.nodes) visit_node(node);
    return std::move(sorted_);
  }

 private:
  enum class VisitState : std::uint8_t { Unvisited, InProgress, Done };

  struct DfsFrame {
    const Node* node;
    /// Whether the node's producers have been emitted.
    bool is_ready;
  };

  void find_producers() {
    std::vector<bool> is_input(producers_.size());
    for (const ValueId input : graph_.inputs) is_input[input - layout_.first_value] = true;
    for (const Node& node : graph_.nodes) {
      for (const ValueId output : node.outputs) {
        if (output == kNoValue) continue;
        const Node* const previous_producer = std::exchange(producers_[output - layout_.first_value], &node);
        const bool was_initializer = std::exchange(values_[output].constant, nullptr) != nullptr;
        const bool was_constant = previous_producer != nullptr && is_constant_node(*previous_producer);
        const bool may_replace = is_constant_node(node) && (was_initializer || was_constant);
        if (is_input[output - layout_.first_value] ||
            ((previous_producer != nullptr || was_initializer) && !may_replace)) {
          throw make_node_parse_error(
              node, format_text("defines {}, which is already defined", quote_name(values_[output].name)));
        }
        if (was_constant) states_[previous_producer->position] = VisitState::Done;
      }
    }
  }

  /// An iterative depth-first search, because a chain may be a million nodes long.
  void visit_node(const Node& root) {
    stack_.push_back({&root, false});
    while (!stack_.empty()) {
      const auto [node, is_ready] = stack_.back();
      stack_.pop_back();
      VisitState& state = states_[node->position];
      if (is_ready) {
        state = VisitState::Done;
        sorted_.push_back(*node);
      } else if (state == VisitState::Unvisited) {
        state = VisitState::InProgress;
        stack_.push_back({node, true});
        visit_producers(*node, node->inputs);
        for (const Attribute& attribute : node->operation->attributes) {
          if (attribute.graph != nullptr) visit_producers(*node, attribute.graph->captures);
        }
      }
    }
  }

  void visit_producers(const Node& consumer, std::span<const ValueId> inputs) {
    for (std::size_t index = inputs.size(); index-- > 0;) {
      const ValueId value = inputs[index];
      const Node* const producer = layout_.defines_value(value) ? producers_[value - layout_.first_value] : nullptr;
      if (producer == nullptr) continue;
      if (states_[producer->position] == VisitState::InProgress) {
        throw make_node_parse_error(consumer,
                                    format_text("is part of a cycle: it reads {}, which depends on its own result",
                                                quote_name(values_[value].name)));
      }
      stack_.push_back({producer, false});
    }
  }

  const Graph& graph_;
  const GraphLayout& layout_;
  std::vector<Value>& values_;
  std::vector<const Node*> producers_;
  /// Indexed by Node::position.
  std::vector<VisitState> states_;
  std::vector<DfsFrame> stack_;
  std::vector<Node> sorted_;
};

}  // namespace

std::vector<Node> sort_topologically(const Graph& graph, const GraphLayout& layout, std::vector<Value>& values) {
  return TopologicalSorter(graph, layout, values).sort_nodes();
}

}  // namespace symshape::onnx
