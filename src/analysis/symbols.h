// The symbols that expressions, types and whole inferences reference.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/values.h"

namespace symshape {

/// Collects the symbols of many expressions, visiting each node once.
class SymbolCollector {
 public:
  explicit SymbolCollector(const Inference& inference) : inference_(inference) {}

  /// Also adds the symbols in the bounds of each data-dependent symbol.
  void add(Expr e);
  void add(const Type& type, DetailLevel detail, std::uint64_t ragged_axes = 0);
  /// In ascending order.
  std::vector<SymbolId> get_symbols() const;

 private:
  const Inference& inference_;
  std::vector<bool> seen_;
  std::vector<SymbolId> symbols_;
};

/// The symbols of the input axes, and those that a shape, a guard or an unchecked condition references.
std::vector<SymbolId> collect_used_symbols(const Inference& inference, DetailLevel detail);

/// Up to 8 symbols of `condition` in ascending order, for messages. The cost is independent of the condition's size.
std::vector<SymbolId> sample_symbols(Cond condition);

}  // namespace symshape
