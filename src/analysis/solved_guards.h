// The guards solved for each symbol, and the conditions that a set of sizes for one symbol cannot express.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "infer/inference.h"
#include "solver/size_set.h"

namespace symshape {

/// Accumulates the guards that constrain a single symbol into one set of sizes for each symbol.
class PerSymbolSolver {
 public:
  explicit PerSymbolSolver(ExprPool& pool) : solver_(pool) {}

  /// Returns the symbol that `guard` constrains. Skips a guard on several symbols, one that cannot be solved, and a
  /// limit on huge sizes.
  std::optional<SymbolId> add_guard(const Guard& guard);
  const SizeSet& sizes(SymbolId symbol) { return solver_.get_sizes(symbol); }

 private:
  Solver solver_;
};

struct SolvedGuards {
  /// For each symbol that has a `required` guard on it alone: the values that pass all its single-symbol guards.
  std::map<SymbolId, SizeSet> required;
  /// The same for the symbols whose single-symbol guards are all `declared` or `assumed`.
  std::map<SymbolId, SizeSet> non_required;
  /// The remaining `required` guards.
  std::vector<Cond> relations;
};

/// Omits the limits on huge sizes, which would make the sets harder to read.
SolvedGuards solve_guards(Inference& inference);

/// A relation of the form "`when` implies that `symbol` is in `sizes`".
struct ConditionalSizes {
  SymbolId symbol;
  SizeSet sizes;
  Cond when;
};

/// Empty unless `relation` has that form, as a guard inside a branch on another symbol does.
std::optional<ConditionalSizes> match_conditional_sizes(ExprPool& pool, Cond relation);

using SymbolSizes = std::map<SymbolId, std::int64_t>;

/// Assigns the symbols in order: each gets its preferred size, or else a nearby one that is feasible with the earlier
/// ones. The choice is greedy, so the result may still fail a guard.
SymbolSizes choose_feasible_sizes(Inference& inference,
                                  std::span<const std::pair<SymbolId, std::int64_t>> preferred_sizes);

/// Whether `guard` is an `assumed` upper bound of at least `kEffectivelyUnboundedSize`.
bool is_huge_size_limit(const Guard& guard);

}  // namespace symshape
