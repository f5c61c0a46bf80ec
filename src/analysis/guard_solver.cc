#include "analysis/guard_solver.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <utility>

#include "expr/substitute.h"
#include "expr/tree_size.h"

namespace symshape {
namespace {

constexpr int kMaxSolvingRounds = 4;
/// Each relation is compared with all others only in a list this short.
constexpr std::size_t kMaxComparedRelations = 12;
constexpr std::int64_t kMaxIsolatedSizes = 8;

struct Relation {
  Cond condition;
  bool is_required;
};

/// Every step keeps the conjunction of the sets and the relations equivalent.
class ConjunctionSolver {
 public:
  explicit ConjunctionSolver(ExprPool& pool) : pool_(pool), sets_(pool) {}

  std::optional<SolvedGuards> solve_guards(std::span<const Guard> guards) && {
    for (const Guard& guard : guards) {
      for (const Cond part : split_conjunction(guard.condition)) {
        if (!is_huge_size_limit({part, guard.kind})) add_condition({part, guard.kind == GuardKind::Required});
      }
    }
    for (int round = 0; round < kMaxSolvingRounds && is_feasible_ && !relations_.empty(); ++round) {
      const std::uint32_t version = sets_.version();
      simplify_relations();
      if (relations_.size() <= kMaxComparedRelations) remove_isolated_sizes();
      if (sets_.version() == version) break;
    }
    if (!is_feasible_) return std::nullopt;
    if (relations_.size() <= kMaxComparedRelations) drop_implied_relations();

    SolvedGuards solved;
    for (const auto [symbol, is_required] : is_required_)
      (is_required ? solved.required : solved.non_required).emplace(symbol, sets_.get_sizes(symbol));
    for (const Relation& relation : relations_) {
      if (relation.is_required) solved.relations.push_back(relation.condition);
    }
    return solved;
  }

 private:
  void add_condition(const Relation& relation) {
    for (const Cond part : split_conjunction(relation.condition)) {
      if (part.node() == nullptr) {
        is_feasible_ &= part.is_true();
      } else if (const std::optional<SizeSet> sizes = sets_.solve(part)) {
        restrict_symbol(part.node()->single_symbol, *sizes, relation.is_required);
      } else {
        relations_.push_back({part, relation.is_required});
      }
    }
  }

  void restrict_symbol(SymbolId symbol, const SizeSet& sizes, bool is_required) {
    is_required_[symbol] |= is_required;
    is_feasible_ = is_feasible_ && sets_.add_constraint(pool_.symbol(symbol), sizes);
  }

  /// Simplifies each relation under the sets and the earlier relations.
  void simplify_relations() {
    std::vector<Relation> relations = std::exchange(relations_, {});
    {
      const Solver::Scope scope(sets_);
      for (Relation& relation : relations) {
        const Cond simplified = sets_.simplify_by_cases(relation.condition);
        if (compute_tree_size(simplified) < compute_tree_size(relation.condition)) relation.condition = simplified;
        is_feasible_ = is_feasible_ && sets_.add_constraint(relation.condition);
      }
    }
    for (const Relation& relation : relations) add_condition(relation);
  }

  /// Tries each size of a short range that precedes the rest of its set, as in `1..3, or multiples of 4`.
  void remove_isolated_sizes() {
    std::set<SymbolId> symbols;
    for (const Relation& relation : relations_) symbols.insert_range(collect_symbols(relation.condition.as_integer()));
    for (const SymbolId symbol : symbols) {
      const std::span<const SizeSet::Piece> pieces = sets_.get_sizes(symbol).pieces();
      if (pieces.size() < 2 || !pieces[0].span.has_low() || pieces[0].span.low > kInfinity / 2) continue;
      const Interval span = pieces[0].span;
      if (span.high >= span.low + kMaxIsolatedSizes) continue;
      for (std::int64_t size = span.low; size <= span.high && is_feasible_; ++size) {
        if (!sets_.get_sizes(symbol).contains(size) || may_satisfy_relations(symbol, size)) continue;
        if (const std::optional<SizeSet> rest = sets_.solve(pool_.symbol(symbol) != size))
          restrict_symbol(symbol, *rest, true);
      }
    }
  }

  bool may_satisfy_relations(SymbolId symbol, std::int64_t size) {
    const Solver::Scope scope(sets_);
    return sets_.add_constraint(pool_.symbol(symbol) == size) &&
           std::ranges::all_of(relations_, [&](const Relation& r) { return sets_.add_constraint(r.condition); });
  }

  void drop_implied_relations() {
    for (std::size_t i = 0; relations_.size() > 1 && i < relations_.size();) {
      if (is_implied_by_others(i)) {
        relations_.erase(relations_.begin() + static_cast<std::ptrdiff_t>(i));
      } else {
        ++i;
      }
    }
  }

  bool is_implied_by_others(std::size_t index) {
    const Solver::Scope scope(sets_);
    for (std::size_t i = 0; i < relations_.size(); ++i) {
      // A later relation with a broadcast or a variable divisor may be defined only where this one holds.
      const ExprNode& other = *relations_[i].condition.node();
      if (i < index || (i > index && !other.has_broadcast && !other.has_variable_divisor))
        sets_.add_constraint(relations_[i].condition);
    }
    return sets_.simplify_by_cases(relations_[index].condition).is_true();
  }

  ExprPool& pool_;
  /// Outside a scope, holds only the constraints on single symbols.
  Solver sets_;
  /// For each constrained symbol, whether a required guard constrains it.
  std::map<SymbolId, bool> is_required_;
  std::vector<Relation> relations_;
  bool is_feasible_ = true;
};

}  // namespace

std::vector<Cond> split_conjunction(Cond condition) {
  if (!has_op(condition.as_integer(), ExprOp::All)) return {condition};
  std::vector<Cond> parts;
  for (const Expr operand : condition.node()->operands) parts.push_back(Cond::from_integer(operand));
  return parts;
}

std::optional<SolvedGuards> solve_guard_conjunction(ExprPool& pool, std::span<const Guard> guards) {
  return ConjunctionSolver(pool).solve_guards(guards);
}

}  // namespace symshape
