#include "analysis/symbols.h"

#include <algorithm>
#include <set>

namespace symshape {

void SymbolCollector::add(Expr e) {
  if (e.is_constant()) return;
  seen_.resize(inference_.pool.node_count());
  // A worklist instead of recursion, because bounds can chain through any number of symbols.
  SmallVector<Expr, 16> pending{e};
  while (!pending.empty()) {
    const ExprNode* node = pending.back().node();
    pending.pop_back();
    if (node == nullptr || seen_[node->id]) continue;
    seen_[node->id] = true;
    pending.insert(pending.end(), node->operands.begin(), node->operands.end());
    if (node->op != ExprOp::Symbol) continue;
    const SymbolOrigin& origin = inference_.signature.origins[symbols_.emplace_back(node->payload)];
    pending.insert(pending.end(), {origin.lower_bound.value_or(0), origin.upper_bound.value_or(0)});
  }
}

void SymbolCollector::add(const Type& type, DetailLevel detail, std::uint64_t ragged_axes) {
  for (std::size_t axis = 0; type.shape && axis < type.shape->rank(); ++axis) {
    add(get_reported_dim(type, axis, detail, ragged_axes).value_or(0));
  }
  if (!type.parts) return;
  add(get_reported_length(type, detail).value_or(0));
  for (const Cond when : type.parts->conditions) add(when.as_integer());
  for (const Type& member : type.parts->members) add(member, detail, type.parts->ragged_axes);
}

std::vector<SymbolId> SymbolCollector::get_symbols() const {
  std::vector<SymbolId> sorted = symbols_;
  std::ranges::sort(sorted);
  return sorted;
}

std::vector<SymbolId> collect_used_symbols(const Inference& inference, DetailLevel detail) {
  SymbolCollector used(inference);
  for (const Input& input : inference.signature.inputs) {
    if (input.type.is_tensor()) used.add(input.type, DetailLevel::Dims);
  }
  for (const ValueId value : list_top_level_values(inference.program)) used.add(*inference.types[value], detail);
  for (const Guard& guard : inference.guards) used.add(guard.condition.as_integer());
  for (const InputValueRange& range : inference.value_ranges) {
    used.add(range.min);
    used.add(range.max.value_or(0));
  }
  for (const NodeDiagnostic& diagnostic : inference.unchecked)
    used.add(diagnostic.condition.value_or(true).as_integer());
  return used.get_symbols();
}

std::vector<SymbolId> sample_symbols(Cond condition) {
  constexpr std::size_t kMaxSampledSymbols = 8;
  constexpr std::size_t kMaxVisitedNodes = 512;
  std::set<SymbolId> symbols;
  SmallVector<Expr, 16> found{condition.as_integer()};
  for (std::size_t next = 0; next < found.size() && symbols.size() < kMaxSampledSymbols; ++next) {
    const ExprNode* const node = found[next].node();
    if (node == nullptr) continue;
    if (node->single_symbol != kMultipleSymbols) {
      symbols.insert(node->single_symbol);
    } else {
      const auto operands = node->operands.first(std::min(node->operands.size(), kMaxVisitedNodes - found.size()));
      found.insert(found.end(), operands.begin(), operands.end());
    }
  }
  return {symbols.begin(), symbols.end()};
}

}  // namespace symshape
