#include "solver/simplifier.h"

#include <algorithm>
#include <iterator>
#include <numeric>

#include "expr/min_max_select.h"
#include "expr/substitute.h"

namespace symshape {
namespace {

constexpr int kMaxRecursion = 4 * kMaxExprDepth;
constexpr std::size_t kMaxComparedQuotients = 12;
constexpr std::size_t kMaxComparedOperands = 4;

std::uint64_t get_symbol_bits(Expr e) { return e.is_constant() ? 0 : e.node()->symbol_bits; }

// n - n // 2 is (n + 1) // 2. Slices that take every other element give both.
std::optional<Expr> match_complementary_half(const ExprNode& sum) {
  const Expr last = sum.operands.back();
  if (sum.single_symbol == kMultipleSymbols || checked_abs(last.offset()) != 1 ||
      !is_quotient_by_constant(*last.node()))
    return std::nullopt;
  const std::int64_t sign = -last.offset();
  const Expr whole = Expr(&sum, 0) * sign + Expr(last.node(), 0);
  for (const std::int64_t shift : {0, 1}) {
    const Expr half = floor_div(whole + shift, 2);
    if (half.node() == last.node()) return (floor_div(whole + 1 - shift, 2) + half.offset()) * sign;
  }
  return std::nullopt;
}

}  // namespace

Expr Simplifier::simplify(Expr e) {
  if (e.is_constant()) return e;
  const ExprNode& node = *e.node();
  if (node.id >= cache_.size()) cache_.resize(std::size_t{2} * node.pool->node_count());
  if (!store_.is_unchanged_since(cache_[node.id].version, node.symbol_bits | get_symbol_bits(cache_[node.id].result))) {
    if (recursion_depth_ > kMaxRecursion || !store_.budget().consume_steps()) return e;
    const ScopedOverride depth_override(recursion_depth_, recursion_depth_ + 1);
    // Cache the node as its own result first, which terminates cyclic rewrites.
    cache_[node.id] = {Expr(&node, 0), store_.version()};
    try {
      const Expr result = simplify_node(node);
      cache_[node.id] = {result, store_.version()};
    } catch (const ArithmeticError&) {
      return e;
    }
  }
  const Expr result = cache_[node.id].result;
  std::int64_t offset = 0;
  return __builtin_add_overflow(result.offset(), e.offset(), &offset) ? e : Expr(result.node(), offset);
}

Expr Simplifier::simplify_node(const ExprNode& node) {
  const Expr self(&node, 0);
  if (const std::optional<Expr> replacement = store_.get_replacement(node)) return simplify(*replacement);
  if (!is_real(node.op)) {
    if (const Interval bounds = store_.get_bounds(self); bounds.is_point()) return bounds.low;
  }
  if (exceeds_symbol_limit(node) && node.op != ExprOp::Any && node.op != ExprOp::All) return self;
  Expr result = simplify_operands(node);
  if (result.is(self)) result = refine_node(node);
  return result.is(self) ? self : simplify(result);
}

Expr Simplifier::simplify_operands(const ExprNode& node) {
  ExprList operands;
  bool changed = false;
  for (const Expr stored : node.operands) {
    const Expr operand = node.op == ExprOp::Sum ? Expr(stored.node(), 0) : stored;
    const Expr simplified = simplify(operand);
    if (node.op == ExprOp::Select && operands.empty() && simplified.is_constant())
      return node.operands[simplified.is(1) ? 1 : 2];
    if ((node.op == ExprOp::All && simplified.is(0)) || (node.op == ExprOp::Any && simplified.is(1))) return simplified;
    changed = changed || !simplified.is(operand);
    operands.push_back(simplified);
  }
  return changed ? rebuild_node(node, operands) : Expr(&node, 0);
}

Expr Simplifier::refine_node(const ExprNode& node) {
  switch (node.op) {
    case ExprOp::Sum:
      return refine_sum(node);
    case ExprOp::FloorDiv:
      return refine_quotient(node);
    case ExprOp::Max:
    case ExprOp::Min:
      return refine_extremum(node);
    case ExprOp::Broadcast:
      return refine_broadcast(node);
    case ExprOp::Select:
      return refine_selection(node);
    default:
      const std::optional<bool> answer = is_condition(node.op) ? decide_condition(node) : std::nullopt;
      return answer ? Cond(*answer).as_integer() : Expr(&node, 0);
  }
}

// Where the remainder is known, a multiple cancels against the divisor: 4*(h // 16) is h // 4 if h % 16 == 0.
Expr Simplifier::refine_sum(const ExprNode& sum) {
  const Expr self(&sum, 0);
  if (const std::optional<Expr> half = match_complementary_half(sum)) return *half;
  if (!store_.has_gaps(sum.symbol_bits)) return self;
  // The areas of a feature pyramid's levels sum to a multiple of the smallest area.
  if (sum.single_symbol == kMultipleSymbols && sum.operands.size() > 2) {
    if (const Expr coarse = coarsen_quotients(self); Terms(coarse).size() == 1) return coarse;
  }
  for (const Expr term : sum.operands) {
    if (!is_quotient_by_constant(*term.node())) continue;
    const Expr numerator = term.node()->operands[0];
    const std::int64_t divisor = term.node()->operands[1].offset();
    const std::int64_t shared = std::gcd(checked_abs(term.offset()), divisor);
    const Congruence known = shared == 1 ? Congruence{} : store_.compute_congruence(numerator);
    if (known.modulus % divisor != 0) continue;
    const Expr finer = floor_div(numerator - floor_remainder(known.residue, divisor), divisor / shared);
    return self - Expr(term.node(), 0) * term.offset() + finer * (term.offset() / shared);
  }
  return self;
}

Expr Simplifier::refine_quotient(const ExprNode& quotient) {
  const Expr self(&quotient, 0);
  const Expr a = quotient.operands[0];
  const Expr b = quotient.operands[1];
  if (!b.is_constant()) {
    if (store_.has_gaps(quotient.symbol_bits)) {
      if (const std::optional<Expr> exact = exact_div(coarsen_quotients(a, b), coarsen_quotients(b, a))) return *exact;
    }
    return is_nonnegative(a) && is_nonnegative(b - a - 1) ? 0 : self;
  }
  if (a.offset() == 0 || !store_.has_gaps(quotient.symbol_bits)) return self;
  // (h + 15) // 16 is h // 16 if h % 16 == 0: the constant can be rounded down to a multiple of the modulus.
  const Expr variable(a.node(), 0);
  const Congruence known = store_.compute_congruence(variable);
  const std::int64_t step = std::gcd(known.modulus, b.offset());
  if (step == 1) return self;
  return floor_div(variable + checked_add(floor_remainder(known.residue, step), a.offset()) / step * step, b);
}

Expr Simplifier::refine_extremum(const ExprNode& extremum) {
  ExprList kept(extremum.operands.begin(), extremum.operands.end());
  for (std::size_t i = kept.size(); i-- > 0;) {
    const auto dominates = [&](const Expr& other) {
      return &other != &kept[i] && can_prove(extremum.op == ExprOp::Max ? other >= kept[i] : other <= kept[i]);
    };
    if (std::ranges::any_of(kept, dominates)) kept.erase(kept.begin() + static_cast<std::ptrdiff_t>(i));
  }
  return kept.size() == extremum.operands.size() ? Expr(&extremum, 0) : make_min_max_broadcast(extremum.op, kept);
}

Expr Simplifier::refine_broadcast(const ExprNode& atom) {
  ExprList kept(atom.operands.begin(), atom.operands.end());
  std::ranges::sort(kept, is_preferred_representative);
  for (const Expr operand : kept) {
    if (can_prove(operand != 1)) return operand;
  }
  if (kept.size() > kMaxComparedOperands) return {&atom, 0};
  const auto holds = [&](Cond disjunction) {
    return can_prove(disjunction) || (case_split_depth_ == 0 && propagation_depth_ == 0 &&
                                      !ScopedConstraint(*this, !disjunction).is_consistent());
  };
  // An operand is redundant if it is 1 wherever another operand is 1.
  for (std::size_t i = kept.size(); i-- > 0;) {
    const auto subsumes = [&](const Expr& other) {
      return &other != &kept[i] && (can_prove(other == kept[i]) || can_prove(other != 1 || kept[i] == 1) ||
                                    holds(other == kept[i] || kept[i] == 1));
    };
    if (std::ranges::any_of(kept, subsumes)) kept.erase(kept.begin() + static_cast<std::ptrdiff_t>(i));
  }
  return kept.size() == atom.operands.size() ? Expr(&atom, 0) : make_min_max_broadcast(ExprOp::Broadcast, kept);
}

// Rewrites a quotient as a multiple of one with a larger divisor and the same symbol, where the symbol's size set
// allows. That proves H*W == 4*(H//2)*(W//2) once H and W are known to be even. The other quotient may be in `context`.
Expr Simplifier::coarsen_quotients(Expr e, Expr context) {
  ExprList quotients;
  const auto is_candidate = [&](Expr factor) {
    const ExprNode& atom = *factor.node();
    return atom.single_symbol != kMultipleSymbols && store_.has_gaps(atom.symbol_bits) &&
           (atom.op == ExprOp::Symbol || is_quotient_by_constant(atom));
  };
  for (const Expr term : Terms(e))
    std::ranges::copy_if(Factors(term.node()), std::back_inserter(quotients), is_candidate);
  const ExprList own_quotients = quotients;
  for (const Expr term : Terms(context))
    std::ranges::copy_if(Factors(term.node()), std::back_inserter(quotients), is_candidate);
  if (quotients.size() > kMaxComparedQuotients) return e;
  const auto divisor = [](Expr quotient) { return is_symbol(quotient) ? 1 : quotient.node()->operands[1].offset(); };
  for (const Expr fine : own_quotients) {
    for (const Expr coarse : quotients) {
      if (fine.is(coarse) || fine.node()->single_symbol != coarse.node()->single_symbol ||
          divisor(coarse) % divisor(fine) != 0)
        continue;
      if (divisor(coarse) == divisor(fine) && !is_preferred_representative(coarse, fine)) continue;
      const Expr multiple = coarse * (divisor(coarse) / divisor(fine));
      if (!can_prove(fine == multiple)) continue;
      const auto [cofactor, rest] = factor_out_atom(e, fine.node());
      return coarsen_quotients(cofactor * multiple + rest, context);
    }
  }
  return e;
}

}  // namespace symshape
