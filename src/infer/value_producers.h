#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "graph/program.h"

namespace symshape {

/// Maps each value of the top graph and its subgraphs to the node that produces it. Function bodies are not included.
class ValueProducers {
 public:
  explicit ValueProducers(const Program& program);
  /// Null for an input, an initializer, a value in a function, and `kNoValue`.
  const Node* find_producer(ValueId value) const { return value == kNoValue ? nullptr : producers_[value]; }

 private:
  std::vector<const Node*> producers_;
};

/// Whether `node` is one of these operators of the default ONNX domain.
bool is_onnx_operator(const Node& node, std::initializer_list<std::string_view> names);
/// Whether `node` is directly in `graph`, not in one of its subgraphs.
bool is_node_of(const Graph& graph, const Node* node);

}  // namespace symshape
