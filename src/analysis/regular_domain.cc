#include "analysis/regular_domain.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "analysis/guard_solver.h"
#include "base/broadcast_reason.h"
#include "expr/polynomial.h"
#include "expr/substitute.h"

namespace symshape {
namespace {

// Each candidate is tried against all guards, so these limits bound the cost.
constexpr std::size_t kMaxRegularGuards = 96;
constexpr int kMaxRegularCandidates = 48;
constexpr std::size_t kMaxRegularVisits = 4096;
constexpr int kMaxNestedClamps = 4;
constexpr std::size_t kMaxWitnessSymbols = 64;
/// The least limit up to which `to_integer` selects an integer formula: the fourth root of 2^24.
constexpr std::int64_t kMinPrecisionLimit = 64;

bool contains_rounding(Expr e) {
  const auto is_rounding = [](Expr term) { return term.node()->op == ExprOp::Round; };
  return std::ranges::any_of(Terms(e), is_rounding);
}

bool is_precision_limit(Cond c) {
  return has_op(c.as_integer(), ExprOp::AtLeastZero) && c.node()->operands[0].offset() >= kMinPrecisionLimit;
}

/// The outermost Min or Max among the terms of `e`, or null.
const ExprNode* find_clamp(Expr e) {
  for (const Expr term : Terms(e)) {
    for (const Expr factor : Factors(term.node())) {
      if (has_op(factor, ExprOp::Min) || has_op(factor, ExprOp::Max)) return factor.node();
    }
  }
  return nullptr;
}

/// The condition that a Select or a Broadcast takes its regular value.
std::optional<RegularCondition> match_irregular_atom(const ExprNode& atom) {
  const std::span<const Expr> operands = atom.operands;
  if (atom.op == ExprOp::Broadcast) return RegularCondition{operands[0] == operands[1], Irregularity::Broadcast};
  if (atom.op == ExprOp::Max && operands.size() == 2 && is_symbol(operands[0]) && operands[1].is(0))
    return RegularCondition{operands[0] >= 0, Irregularity::NegativeValue};
  if (atom.op != ExprOp::Select) return std::nullopt;
  for (const std::size_t branch : {1, 2}) {
    const Cond test = Cond::from_integer(operands[0]);
    const Cond when = branch == 1 ? test : !test;
    const ExprNode& comparison = *when.node();
    if (when.is(operands[branch] != 0)) return RegularCondition{when, Irregularity::CopiedZero};
    if (comparison.op == ExprOp::AtLeastZero && is_symbol(comparison.operands[0]))
      return RegularCondition{when, Irregularity::NegativeValue};
    if (std::ranges::all_of(split_conjunction(when), is_precision_limit) && !contains_rounding(operands[branch]) &&
        contains_rounding(operands[3 - branch]))
      return RegularCondition{when, Irregularity::Float32Rounding};
  }
  return std::nullopt;
}

class RegularDomainSearch {
 public:
  RegularDomainSearch(ExprPool& pool, std::span<const Guard> guards) : pool_(pool), solver_(pool), guards_(guards) {}

  std::vector<RegularCondition> find_conditions(std::span<const Expr> dims) && {
    for (; next_guard_ < guards_.size(); ++next_guard_) {
      const Guard& guard = guards_[next_guard_];
      if (guard.kind == GuardKind::Required) restrict_for_guard(guard);
      if (!solver_.add_constraint(guard.condition)) return {};
    }
    for (const Expr dim : dims) restrict_atoms(solver_.simplify(dim));
    return conditions_.empty() || has_witness() ? std::move(conditions_) : std::vector<RegularCondition>();
  }

 private:
  void restrict_for_guard(const Guard& guard) {
    for (const GuardSource& source : guard.sources) {
      if (!is_broadcast_reason(source.reason) || remaining_candidates_ <= 0) continue;
      const Expr a = source.sizes[0];
      const Expr b = source.sizes[1];
      if (depends_on_data(a) || depends_on_data(b) || solver_.can_prove(source.condition)) continue;
      restrict_atoms(solver_.simplify(a));
      restrict_atoms(solver_.simplify(b));
      if (!is_on_current_path(source)) continue;
      const Cond equal = solver_.simplify(a == b);
      const std::optional<Cond> unclamped = find_unclamped_case(equal);
      try_restriction({unclamped.value_or(equal), unclamped ? Irregularity::ClampedSlice : Irregularity::Broadcast});
    }
    restrict_target_quotients(guard);
    restrict_atoms(solver_.simplify(guard.condition).as_integer());
    if (const std::optional<Cond> unclamped = find_unclamped_case(solver_.simplify(guard.condition)))
      try_restriction({*unclamped, Irregularity::ClampedSlice});
  }

  /// Reshape branches on whether a quotient in its target shape is 0, so its guards have that test as a disjunct.
  void restrict_target_quotients(const Guard& guard) {
    const Node* node = guard.sources.empty() ? nullptr : guard.sources.back().node;
    if (node == nullptr || !has_op(guard.condition.as_integer(), ExprOp::Any) ||
        get_qualified_name(*node->operation) != "Reshape")
      return;
    for (const Expr disjunct : guard.condition.node()->operands) {
      if (!has_op(disjunct, ExprOp::IsZero) && !has_op(disjunct, ExprOp::NotZero)) continue;
      const Expr quotient = disjunct.node()->operands[0];
      if (has_op(quotient, ExprOp::FloorDiv) && quotient.offset() == 0)
        try_restriction({quotient != 0, Irregularity::CopiedZero});
    }
  }

  /// A broadcast inside an undecided branch says nothing about the inputs that take the other branch.
  bool is_on_current_path(const GuardSource& source) {
    const Solver::Scope scope(solver_);
    const Expr a = source.sizes[0];
    const Expr b = source.sizes[1];
    const Cond is_incompatible = a != b && a != 1 && b != 1;
    return solver_.simplify_by_cases(is_incompatible && source.condition).is_false() ||
           !solver_.add_constraint(is_incompatible) || !solver_.add_constraint(source.condition);
  }

  /// For an equation with a Min or Max, a condition on which operand it selects that makes the equation hold:
  /// `min(seq, 448 - past) == seq` gives `past + seq <= 448`.
  std::optional<Cond> find_unclamped_case(Cond equation, int depth = 0) {
    if (!has_op(equation.as_integer(), ExprOp::IsZero) || equation.node()->single_symbol != kMultipleSymbols ||
        depth == kMaxNestedClamps)
      return std::nullopt;
    const ExprNode* clamp = find_clamp(equation.node()->operands[0]);
    if (clamp == nullptr || clamp->operands.size() > kMaxNestedClamps) return std::nullopt;
    for (const Expr selected : clamp->operands) {
      Cond when = true;
      for (const Expr other : clamp->operands)
        when = when && (clamp->op == ExprOp::Min ? selected <= other : selected >= other);
      const auto [cofactor, rest] = factor_out_atom(equation.node()->operands[0], clamp);
      const Cond remaining = solver_.simplify(cofactor * selected + rest == 0);
      if (remaining.is_true()) return when;
      // The normal form of `min(a, b) == a` is already `a <= b`.
      const std::optional<Cond> inner =
          has_op(remaining.as_integer(), ExprOp::AtLeastZero) ? remaining : find_unclamped_case(remaining, depth + 1);
      if (!inner) continue;
      const Solver::Scope scope(solver_);
      if (solver_.add_constraint(*inner)) return *inner && solver_.simplify(when);
    }
    return std::nullopt;
  }

  /// Visits operands first, because an inner restriction often removes the outer atom.
  void restrict_atoms(Expr e) {
    const ExprNode* node = e.node();
    if (node == nullptr || visited_.size() >= kMaxRegularVisits || !visited_.insert(node).second) return;
    for (const Expr operand : node->operands) restrict_atoms(operand);
    if (node->depends_on_data) return;
    if (const std::optional<RegularCondition> candidate = match_irregular_atom(*node)) try_restriction(*candidate);
  }

  void try_restriction(RegularCondition candidate) {
    candidate.condition = solver_.simplify(candidate.condition);
    if (candidate.condition.node() == nullptr || --remaining_candidates_ < 0) return;
    const std::vector<SymbolId> symbols = collect_symbols(candidate.condition.as_integer());
    const std::optional<std::size_t> trivial_count = count_trivial_symbols(symbols, candidate.condition);
    // A model that runs only at a size of 0 or 1 without the broadcast relies on it by design.
    if (!trivial_count || (*trivial_count > 0 && trivial_count != count_trivial_symbols(symbols, true))) return;
    solver_.add_constraint(candidate.condition);
    conditions_.push_back(candidate);
  }

  /// How many of `symbols` are at most 1 under `condition` and all guards. Empty if those are contradictory.
  std::optional<std::size_t> count_trivial_symbols(std::span<const SymbolId> symbols, Cond condition) {
    const Solver::Scope scope(solver_);
    const auto add_guard = [&](const Guard& guard) { return solver_.add_constraint(guard.condition); };
    if (!solver_.add_constraint(condition) || !std::ranges::all_of(guards_.subspan(next_guard_), add_guard))
      return std::nullopt;
    return std::ranges::count_if(symbols, [&](SymbolId id) { return solver_.get_bounds(pool_.symbol(id)).high <= 1; });
  }

  /// The solver may miss a contradiction, so the domain counts as nonempty only if a member is found.
  bool has_witness() {
    std::vector<Cond> conditions;
    for (const Guard& guard : guards_) conditions.push_back(guard.condition);
    for (const RegularCondition& regular : conditions_) conditions.push_back(regular.condition);
    std::set<SymbolId> symbols;
    for (const Cond condition : conditions) symbols.insert_range(collect_symbols(condition.as_integer()));
    if (symbols.size() > kMaxWitnessSymbols) return false;
    for (const std::int64_t preferred : {1, 2, 64, 0, 224}) {
      if (assign_symbols_greedily(conditions, symbols, preferred)) return true;
    }
    return false;
  }

  bool assign_symbols_greedily(std::span<const Cond> conditions, const std::set<SymbolId>& symbols,
                               std::int64_t preferred) {
    const Solver::Scope scope(solver_);
    std::map<SymbolId, std::int64_t> sizes;
    const auto make_substitution = [&] {
      return Substitution(
          [&](SymbolId id) { return sizes.contains(id) ? std::optional<Expr>(sizes[id]) : std::nullopt; });
    };
    try {
      for (const SymbolId id : symbols) {
        const Interval bounds = solver_.get_bounds(pool_.symbol(id));
        const std::int64_t start = std::max(bounds.low, std::min(preferred, bounds.high));
        const SizeSet& feasible = solver_.get_sizes(id);
        const std::optional<std::int64_t> size = feasible.contains(start) ? start : feasible.find_successor(start);
        if (!size || !solver_.add_constraint(pool_.symbol(id) == *size)) return false;
        sizes[id] = *size;
        Substitution substitute = make_substitution();
        if (!std::ranges::all_of(conditions, [&](Cond c) { return solver_.add_constraint(substitute(c)); }))
          return false;
      }
      Substitution evaluate = make_substitution();
      return std::ranges::all_of(conditions, [&](Cond condition) { return evaluate(condition).is_true(); });
    } catch (const ArithmeticError&) {
      return false;
    }
  }

  ExprPool& pool_;
  /// Holds the guards before `next_guard_`, and `conditions_`.
  Solver solver_;
  std::span<const Guard> guards_;
  std::size_t next_guard_ = 0;
  int remaining_candidates_ = kMaxRegularCandidates;
  boost::unordered_flat_set<const ExprNode*> visited_;
  std::vector<RegularCondition> conditions_;
};

}  // namespace

std::vector<RegularCondition> find_regular_conditions(ExprPool& pool, std::span<const Guard> guards,
                                                      std::span<const Expr> dims) {
  if (guards.size() > kMaxRegularGuards) return {};
  try {
    return RegularDomainSearch(pool, guards).find_conditions(dims);
  } catch (const ArithmeticError&) {
    return {};
  }
}

}  // namespace symshape
