#include "infer/merge_guards.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <iterator>
#include <utility>

#include "expr/tree_size.h"

namespace symshape {
namespace {

// A merged condition may be this much longer than its parts together, since it is easier to read.
constexpr int kLengthAllowance = 12;

void merge_into_guard(Guard& guard, Guard& later, Cond merged) {
  guard.condition = merged;
  std::ranges::move(later.sources, std::back_inserter(guard.sources));
}

class GuardMerger {
 public:
  explicit GuardMerger(const ExprPool& pool) : pool_(pool) {}

  void add_declared(PendingGuard& pending) {
    if (pending.sizes) narrow_known_bounds(pending.symbol, pending.sizes->hull());
    guards_.push_back(std::move(pending.guard));
  }

  void add_bound(PendingGuard& pending) {
    const Expr symbol = pool_.symbol(pending.symbol);
    // The sizes also reflect requirements, so only the ends that the assumption itself states are taken.
    Interval stated;
    const ExprNode& node = *pending.guard.condition.node();
    for (const Expr part : node.op == ExprOp::All ? node.operands : std::span<const Expr>())
      apply_comparison_bound(stated, *part.node(), *pending.assumed_bounds);
    if (node.op != ExprOp::All) apply_comparison_bound(stated, node, *pending.assumed_bounds);
    narrow_known_bounds(pending.symbol, stated);

    const auto [entry, is_first] = bounds_.try_emplace(pending.symbol, guards_.size(), stated);
    if (is_first) {
      guards_.push_back(std::move(pending.guard));
      return;
    }
    auto& [index, bounds] = entry->second;
    bounds = intersect(bounds, stated);
    Guard& guard = guards_[index];
    // Of several bounds with the same reason, only the tightest is kept.
    std::erase_if(guard.sources,
                  [&](const GuardSource& source) { return source.reason == pending.guard.sources.back().reason; });
    merge_into_guard(guard, pending.guard, make_membership_condition(symbol, SizeSet(bounds)));
  }

  void add_guard(PendingGuard& pending) {
    if (pending.guard.kind == GuardKind::Assumed) merge_targets_.clear();
    if (pending.guard.kind == GuardKind::Assumed || !pending.sizes) {
      guards_.push_back(std::move(pending.guard));
      return;
    }
    const Cond merged =
        make_membership_condition(pool_.symbol(pending.symbol), *pending.sizes, get_known_bounds(pending.symbol));
    const auto entry = merge_targets_.find(pending.symbol);
    const int separate_length =
        compute_tree_size(pending.guard.condition) +
        (entry == merge_targets_.end() ? 0 : compute_tree_size(guards_[entry->second].condition));
    const bool is_short = compute_tree_size(merged) <= separate_length + kLengthAllowance;
    if (is_short && entry != merge_targets_.end()) {
      // The merged condition also implies the guards in between that were too long to merge.
      for (const std::size_t index : std::exchange(unmerged_[pending.symbol], {})) {
        if (index <= entry->second) continue;
        merge_into_guard(guards_[entry->second], guards_[index], merged);
        guards_[index].condition = true;
      }
      return merge_into_guard(guards_[entry->second], pending.guard, merged);
    }
    if (!is_short) unmerged_[pending.symbol].push_back(guards_.size());
    if (is_short) pending.guard.condition = merged;
    merge_targets_.try_emplace(pending.symbol, guards_.size());
    guards_.push_back(std::move(pending.guard));
  }

  /// Prevents later required guards from merging with those added so far.
  void start_new_segment() { merge_targets_.clear(); }

  std::vector<Guard> finish() && {
    std::erase_if(guards_, [](const Guard& guard) { return guard.condition.is_true(); });
    return std::move(guards_);
  }

 private:
  static void apply_comparison_bound(Interval& stated, const ExprNode& comparison, Interval hull) {
    const bool is_equation = comparison.op == ExprOp::IsZero;
    const bool is_lower = Terms(comparison.operands[0]).back().offset() > 0;
    if (is_equation || is_lower) stated.low = hull.low;
    if (is_equation || !is_lower) stated.high = hull.high;
  }

  Interval get_known_bounds(SymbolId symbol) const {
    const auto found = known_bounds_.find(symbol);
    return found == known_bounds_.end() ? pool_.symbol(symbol).node()->range : found->second;
  }

  void narrow_known_bounds(SymbolId symbol, Interval bounds) {
    known_bounds_.insert_or_assign(symbol, intersect(get_known_bounds(symbol), bounds));
  }

  const ExprPool& pool_;
  std::vector<Guard> guards_;
  // The bounds that the declarations and the hoisted assumed guards already imply.
  boost::unordered_flat_map<SymbolId, Interval> known_bounds_;
  boost::unordered_flat_map<SymbolId, std::pair<std::size_t, Interval>> bounds_;
  boost::unordered_flat_map<SymbolId, std::vector<std::size_t>> unmerged_;
  // By symbol: the index of the guard into which later required guards may merge.
  boost::unordered_flat_map<SymbolId, std::size_t> merge_targets_;
};

// Marks the required guards that rely on no assumption and that a hoisted assumed lower bound would mask.
std::vector<bool> find_unconditional_lower_bounds(const ExprPool& pool, const std::vector<PendingGuard>& pending) {
  boost::unordered_flat_set<SymbolId> assumed;
  for (const PendingGuard& entry : pending) {
    if (entry.assumed_bounds && entry.guard.condition.is(pool.symbol(entry.symbol) >= entry.assumed_bounds->low))
      assumed.insert(entry.symbol);
  }
  std::vector<bool> is_unconditional(pending.size());
  for (std::size_t i = 0; i < pending.size() && pending[i].guard.kind != GuardKind::Assumed; ++i) {
    const PendingGuard& entry = pending[i];
    is_unconditional[i] = entry.guard.kind == GuardKind::Required && entry.sizes && entry.sizes->hull().low > 1 &&
                          assumed.contains(entry.symbol);
  }
  return is_unconditional;
}

}  // namespace

std::vector<Guard> merge_guards(const ExprPool& pool, std::vector<PendingGuard> pending) {
  GuardMerger merger(pool);
  for (PendingGuard& entry : pending) {
    if (entry.guard.kind == GuardKind::Declared) merger.add_declared(entry);
  }
  const std::vector<bool> is_hoisted = find_unconditional_lower_bounds(pool, pending);
  for (std::size_t i = 0; i < pending.size(); ++i) {
    if (is_hoisted[i]) merger.add_guard(pending[i]);
  }
  merger.start_new_segment();
  for (PendingGuard& entry : pending) {
    if (entry.assumed_bounds) merger.add_bound(entry);
  }
  for (std::size_t i = 0; i < pending.size(); ++i) {
    if (pending[i].guard.kind != GuardKind::Declared && !pending[i].assumed_bounds && !is_hoisted[i])
      merger.add_guard(pending[i]);
  }
  return std::move(merger).finish();
}

}  // namespace symshape
