// The tensors that a model stores.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "graph/program.h"

namespace symshape {

/// An initializer, the value of a Constant node, or a table in the attributes of a traditional ML operator.
struct Weight {
  DType dtype;
  std::int64_t element_count;
  bool is_scalar;
  /// The first node that reads it, other than a Reshape or Transpose if possible, and the index of that input. Null if
  /// it is only a graph output.
  const Node* reader;
  std::size_t input_index;
};

bool is_constant_node(const Node& node);

/// The weights of all graphs and functions, once each. Omits those that nothing reads, which runtimes do not load.
std::vector<Weight> list_weights(const Program& program);
std::int64_t count_weight_bytes(const Program& program);

}  // namespace symshape
