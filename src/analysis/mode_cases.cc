#include "analysis/mode_cases.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "expr/substitute.h"
#include "solver/solver.h"

namespace symshape {
namespace {

constexpr std::size_t kMaxModeCases = 4;
constexpr std::size_t kMaxModeComparisons = 16;

class ModeComparisonCollector {
 public:
  ModeComparisonCollector(const ExprPool& pool, const Signature& signature) : signature_(signature) {
    for (SymbolId id = 0; id < signature.origins.size(); ++id) {
      if (is_element(id)) element_bits_ |= pool.symbol(id).node()->symbol_bits;
    }
  }

  void add_formula(Expr e) {
    const ExprNode* node = e.node();
    if (node == nullptr || (node->symbol_bits & element_bits_) == 0 || !visited_.insert(node).second) return;
    if (is_element(node->single_symbol) && is_condition(node->op)) {
      comparisons_.push_back(Cond::from_integer({node, 0}));
    } else if (node->op == ExprOp::Symbol) {
      arithmetic_symbols_.insert(node->single_symbol);
    } else {
      for (const Expr operand : node->operands) add_formula(operand);
    }
  }

  std::vector<Cond> take_comparisons() && {
    std::erase_if(comparisons_, [&](Cond c) { return arithmetic_symbols_.contains(c.node()->single_symbol); });
    return std::move(comparisons_);
  }

 private:
  bool is_element(SymbolId id) const {
    return id != kMultipleSymbols && signature_.origins[id].kind == SymbolOrigin::Kind::Element;
  }

  const Signature& signature_;
  std::uint64_t element_bits_ = 0;
  boost::unordered_flat_set<const ExprNode*> visited_;
  boost::unordered_flat_set<SymbolId> arithmetic_symbols_;
  std::vector<Cond> comparisons_;
};

/// `mode` as one condition for each of its symbols: `flag != 0` is `flag == 1` for a bool.
Cond normalize_mode_case(ExprPool& pool, Cond mode) {
  Solver solver(pool);
  solver.add_constraint(mode);
  Cond result = true;
  for (const SymbolId id : collect_symbols(mode.as_integer()))
    result = result && make_membership_condition(pool.symbol(id), solver.get_sizes(id), get_range(pool.symbol(id)));
  return solver.can_prove(mode) && !result.is_true() ? result : mode;
}

}  // namespace

std::vector<Cond> find_mode_cases(ExprPool& pool, const Signature& signature, std::span<const Expr> formulas) {
  ModeComparisonCollector collector(pool, signature);
  for (const Expr formula : formulas) collector.add_formula(formula);
  std::vector<Cond> comparisons = std::move(collector).take_comparisons();
  if (comparisons.size() > kMaxModeComparisons)
    comparisons.erase(comparisons.begin() + kMaxModeComparisons, comparisons.end());

  std::vector<Cond> cases{true};
  for (const Cond comparison : comparisons) {
    std::vector<Cond> refined;
    for (const Cond mode : cases) {
      Solver solver(pool);
      solver.add_constraint(mode);
      const std::optional<SizeSet> if_true = solver.solve(comparison);
      const std::optional<SizeSet> if_false = solver.solve(!comparison);
      if (!if_true || !if_false || if_true->empty() || if_false->empty()) {
        refined.push_back(mode);
        continue;
      }
      // A single value comes before the remaining ones, and otherwise the lower values come first.
      const auto get_order = [](const SizeSet& sizes) { return std::pair(!sizes.hull().is_point(), sizes.hull().low); };
      const Cond first = get_order(*if_true) < get_order(*if_false) ? comparison : !comparison;
      refined.push_back(normalize_mode_case(pool, mode && first));
      refined.push_back(normalize_mode_case(pool, mode && !first));
    }
    if (refined.size() <= kMaxModeCases) cases = std::move(refined);
  }
  return cases;
}

}  // namespace symshape
