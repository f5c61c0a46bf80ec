#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "base/small_vector.h"
#include "expr/pool.h"
#include "solver/size_set.h"
#include "solver/step_budget.h"

namespace symshape {

/// The values `modulus * k + residue`. Modulus 1 is any integer, and modulus 0 is a constant.
struct Congruence {
  std::int64_t modulus = 1;
  std::int64_t residue = 0;
};

/// Whether a node has so many symbols that nearly every new constraint affects it. The solver treats such a node as
/// opaque, since simplifying it again after each constraint would take quadratic time.
inline bool exceeds_symbol_limit(const ExprNode& node) {
  return node.single_symbol == kMultipleSymbols && std::popcount(node.symbol_bits) > 20;
}

/// The known constraints, indexed by node, with an undo trail. It derives nothing but interval bounds.
class ConstraintStore {
 public:
  ConstraintStore(ExprPool& pool, StepBudget budget) : pool_(pool), budget_(budget) {}

  /// Starts a new version, in which the constraints on the symbols in `symbol_bits` may differ.
  void advance_version(std::uint64_t symbol_bits);
  std::uint32_t version() const { return version_; }
  /// Whether all constraints of `version` still hold, and none on the symbols in `symbol_bits` was added since.
  bool is_unchanged_since(std::uint32_t version, std::uint64_t symbol_bits) const {
    return version == version_ || (is_live_[version] != 0 && get_last_change(symbol_bits) <= version);
  }

  StepBudget& budget() { return budget_; }

  void push_scope();
  void pop_scope();

  Interval get_bounds(Expr e) {
    return e.is_constant() ? get_range(e) : get_bounds(*e.node()) + Interval::point(e.offset());
  }
  void restrict_bounds(const ExprNode& node, Interval bounds);

  const SizeSet& get_sizes(SymbolId symbol);
  /// `sizes` must not be empty.
  void set_sizes(SymbolId symbol, SizeSet sizes);
  /// Whether the size set of a symbol in `symbol_bits` may be non-contiguous.
  bool has_gaps(std::uint64_t symbol_bits) const { return (gapped_bits_ & symbol_bits) != 0; }
  Congruence compute_congruence(Expr e);

  std::optional<Expr> get_replacement(const ExprNode& node) const { return get_node_facts(node).replacement; }
  void set_replacement(const ExprNode& atom, Expr value);

  /// Only the most recent entries of a list are returned, so a query's cost is independent of the constraint count.
  using RecentEntries = SmallVector<Expr, 12>;
  /// Expressions known to be nonnegative that have the term `monomial`.
  RecentEntries get_inequalities_with(const ExprNode& monomial) const {
    return get_recent_entries(get_node_facts(monomial).inequalities);
  }
  void add_inequality(Expr nonnegative);
  /// The watch list of `symbol`: multi-symbol constraints to propagate again when its constraints change.
  RecentEntries get_watched_constraints(SymbolId symbol) const {
    return get_recent_entries(get_node_facts(*pool_.symbol(symbol).node()).watchers);
  }
  void watch_constraint(Cond constraint);

 private:
  static constexpr std::int32_t kNoIndex = -1;

  struct NodeFacts {
    Interval bounds;
    std::optional<Expr> replacement;
    std::int32_t sizes = kNoIndex;
    std::int32_t inequalities = kNoIndex;
    std::int32_t watchers = kNoIndex;
  };
  struct ListLink {
    Expr entry;
    std::int32_t next;
  };
  struct SymbolDomain {
    SizeSet set;
    Congruence congruence;
  };
  struct CachedBounds {
    Interval bounds;
    std::uint32_t version = 0;
  };
  struct ScopeMark {
    std::size_t trail;
    std::size_t links;
    std::size_t sizes;
    std::size_t versions;
    std::uint64_t gapped_bits;
    std::array<std::uint32_t, 64> last_change;
  };

  const NodeFacts& get_node_facts(const ExprNode& node) const {
    static constexpr NodeFacts kEmptyFacts{
        .bounds = {}, .sizes = kNoIndex, .inequalities = kNoIndex, .watchers = kNoIndex};
    return node.id < node_facts_.size() ? node_facts_[node.id] : kEmptyFacts;
  }
  NodeFacts& edit_node_facts(const ExprNode& node);
  Interval get_bounds(const ExprNode& node);
  std::uint32_t get_last_change(std::uint64_t symbol_bits) const;
  RecentEntries get_recent_entries(std::int32_t link) const;
  void prepend_entry(std::int32_t& list, Expr entry);

  ExprPool& pool_;
  StepBudget budget_;
  std::vector<NodeFacts> node_facts_;
  std::vector<CachedBounds> cache_;
  std::vector<ListLink> links_;
  std::deque<SymbolDomain> domains_;
  std::uint64_t gapped_bits_ = 0;

  // Versions form a stack. Version 0 is never live, so that a zero-initialized cache entry is stale.
  std::uint32_t version_ = 1;
  std::vector<std::uint32_t> versions_{1};
  std::vector<std::uint8_t> is_live_{0, 1};
  std::array<std::uint32_t, 64> last_change_{};

  std::vector<std::pair<std::uint32_t, NodeFacts>> trail_;
  std::vector<ScopeMark> scope_marks_;
};

}  // namespace symshape
