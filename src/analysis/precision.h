// Classifies inferred types as exact, data-dependent or unknown.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/values.h"
#include "symshape/symshape.h"

namespace symshape {

/// In decreasing order of precision.
enum class Precision : std::uint8_t { Exact, DataDependent, Unknown };

/// Caches its result for each expression node.
class PrecisionClassifier {
 public:
  PrecisionClassifier(const Inference& inference, DetailLevel detail);

  Precision operator()(const Type& type);
  /// `Unknown` if `e` contains a symbol that substitutes for a size which could not be inferred.
  Precision operator()(Expr e);

 private:
  bool is_unknown_size(const SymbolOrigin& origin) const;

  const Inference& inference_;
  DetailLevel detail_;
  /// The nodes of `Inference::losses`, sorted by address.
  std::vector<const Node*> lossy_nodes_;
  std::vector<std::optional<Precision>> cache_;
};

/// Counts the node outputs of the top graph by precision.
Tally count_by_precision(const Inference& inference, DetailLevel detail);

/// The first node of the top graph with an output that is not exact, or null.
const Node* find_first_inexact_node(const Inference& inference, DetailLevel detail);

}  // namespace symshape
