// Liveness analysis: the activations that are live at each node, and their sizes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/symbols.h"

namespace symshape {

/// An array of `bits`-bit elements whose count is the product of `factors`: dims, lengths, and conditions (0 or 1).
struct ArraySize {
  int bits = 0;
  Shape factors;
};

/// The memory that a value occupies. Empty if its type does not determine that, as for strings or an unknown rank.
using Footprint = std::optional<std::vector<ArraySize>>;

void collect_footprint_symbols(const Footprint& footprint, SymbolCollector& collector);

struct Activation {
  ValueId value;
  /// The innermost call of the function that defines `value`, if any.
  const Node* call;
  /// An index into the footprints.
  std::size_t footprint;
  /// The first and last step at which it is live, inclusive.
  std::size_t first_step;
  std::size_t last_step;
};

/// Nodes run in order and never in place. A node output is live until its last consumer has run, and the inputs and
/// outputs of a graph until its end. The steps of a subgraph or a function precede that of its node, whose inputs stay
/// live meanwhile. Alternative branches follow each other, with their condition as a factor of each footprint.
/// Initializers and the outputs of Constant nodes are not activations.
struct Liveness {
  explicit Liveness(Inference& inference);

  /// At least 1, so that the inputs of a model without nodes are counted.
  std::size_t step_count() const { return std::max<std::size_t>(steps.size(), 1); }

  /// Excludes Constant nodes.
  std::vector<const Node*> steps;
  std::vector<Activation> activations;
  /// One for each distinct type and path condition.
  std::vector<Footprint> footprints;
  /// The nodes that run a subgraph or a function whose activations are not counted.
  std::vector<const Node*> uncounted_nodes;
  /// Whether a subgraph is counted that runs only for some data, or a tensor that `vmap` may not batch.
  bool is_upper_bound = false;
};

}  // namespace symshape
