// Constructors of the atoms that evaluate to one of their operands: max, min, broadcast and select.
#include "expr/min_max_select.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>

#include "expr/polynomial.h"
#include "expr/pool.h"

namespace symshape {
namespace {

// Nested operand lists are flattened only up to this length, so that a long chain takes linear time.
constexpr std::size_t kMaxMergedOperands = 8;

bool compare_constants_last(Expr a, Expr b) {
  if (a.node() == b.node()) return a.offset() < b.offset();
  return !a.is_constant() && (b.is_constant() || a.node()->id < b.node()->id);
}

ExprList flatten_operands(ExprOp op, std::span<const Expr> operands) {
  ExprList flat;
  for (const Expr operand : operands) {
    const bool should_merge =
        has_op(operand, op) &&
        (op == ExprOp::Broadcast ? operand.offset() == 0 : operand.node()->operands.size() < kMaxMergedOperands);
    if (!should_merge) {
      flat.push_back(operand);
      continue;
    }
    for (const Expr inner : operand.node()->operands) flat.push_back(inner + operand.offset());
  }
  return flat;
}

bool is_at_least(Expr a, Expr b) {
  if (a.node() == b.node()) return a.offset() >= b.offset();
  const Interval x = get_range(a);
  const Interval y = get_range(b);
  if (x.has_low() && y.has_high() && x.low >= y.high) return true;
  return !a.is_constant() && !b.is_constant() && get_range(a - b).low >= 0;
}

// The sum of the terms common to all operands, plus the first operand's constant.
Expr find_common_addend(const ExprList& operands) {
  SumBuilder shared;
  shared.add(operands.front().offset());
  for (const Expr term : Terms(operands.front())) {
    const auto has_term = [&](Expr e) { return std::ranges::any_of(Terms(e), [&](Expr t) { return t.is(term); }); };
    if (std::ranges::all_of(operands, has_term)) shared.add_term(term.node(), term.offset());
  }
  return shared.build();
}

Expr make_extremum(ExprOp op, std::span<const Expr> operands) {
  const auto dominates = [op](Expr a, Expr b) { return op == ExprOp::Max ? is_at_least(a, b) : is_at_least(b, a); };
  ExprList kept;
  for (const Expr operand : flatten_operands(op, operands)) {
    if (std::ranges::any_of(kept, [&](Expr other) { return dominates(other, operand); })) continue;
    kept.erase(std::remove_if(kept.begin(), kept.end(), [&](Expr other) { return dominates(operand, other); }),
               kept.end());
    kept.push_back(operand);
  }
  if (kept.size() == 1) return kept.front();
  std::ranges::sort(kept, compare_constants_last);

  const auto has_only_negative_terms = [](Expr e) {
    return std::ranges::all_of(Terms(e), [](Expr t) { return t.offset() < 0; });
  };
  if (std::ranges::all_of(kept, has_only_negative_terms)) {
    for (Expr& operand : kept) operand = -operand;
    return -make_extremum(op == ExprOp::Max ? ExprOp::Min : ExprOp::Max, kept);
  }
  if (const Expr shared = find_common_addend(kept); !shared.is(0)) {
    for (Expr& operand : kept) operand -= shared;
    return shared + make_extremum(op, kept);
  }
  return {kept.front().node()->pool->intern(op, kept), 0};
}

bool is_broadcast_group(Expr e) { return has_op(e, ExprOp::Broadcast) && e.offset() == 0; }

// Whether `operand` is an operand of `group`, or of a group nested in its last operand.
bool is_in_broadcast_group(Expr operand, Expr group) {
  for (; is_broadcast_group(group); group = group.node()->operands.back()) {
    if (std::ranges::any_of(group.node()->operands, [&](Expr inner) { return inner.is(operand); })) return true;
  }
  return false;
}

// Nests every `kMaxMergedOperands` operands of equal depth into one Broadcast, like a carry in positional notation. The
// depth is then logarithmic in the operand count, and an added operand changes few nodes.
void fold_into_groups(ExprList& operands) {
  while (operands.size() > kMaxMergedOperands) {
    const auto has_same_depth = [](Expr a) { return [a](Expr b) { return a.node()->depth == b.node()->depth; }; };
    const auto full_level = std::ranges::find_if(operands, [&](Expr e) {
      return std::cmp_greater_equal(std::ranges::count_if(operands, has_same_depth(e)), kMaxMergedOperands);
    });
    if (full_level == operands.end()) return;
    const auto is_folded = has_same_depth(*full_level);
    ExprList group;
    std::ranges::copy_if(operands, std::back_inserter(group), is_folded);
    if (group.size() == operands.size()) group.pop_back();
    operands.erase(std::remove_if(operands.begin(), operands.end(),
                                  [&](Expr e) { return is_folded(e) && !compare_constants_last(group.back(), e); }),
                   operands.end());
    operands.emplace_back(group.front().node()->pool->intern(ExprOp::Broadcast, group), 0);
    std::ranges::sort(operands, compare_constants_last);
  }
}

Expr make_broadcast(std::span<const Expr> operands) {
  const ExprList flat = flatten_operands(ExprOp::Broadcast, operands);
  ExprList kept;
  for (const Expr operand : flat) {
    if (operand.is(1)) continue;
    const bool is_never_one = operand.is_constant() || !get_range(operand).contains(1) ||
                              floor_remainder(checked_sub(1, operand.offset()), compute_coefficient_gcd(operand)) != 0;
    if (is_never_one) return operand;
    if (std::ranges::any_of(flat, [&](Expr other) { return is_in_broadcast_group(operand, other); })) continue;
    if (std::ranges::none_of(kept, [&](Expr other) { return other.is(operand); })) kept.push_back(operand);
  }
  std::ranges::sort(kept, compare_constants_last);
  fold_into_groups(kept);
  if (kept.size() <= 1) return kept.empty() ? 1 : kept.front();
  return {kept.front().node()->pool->intern(ExprOp::Broadcast, kept), 0};
}

}  // namespace

Expr make_min_max_broadcast(ExprOp op, std::span<const Expr> operands) {
  return op == ExprOp::Broadcast ? make_broadcast(operands) : make_extremum(op, operands);
}

Expr max(Expr a, Expr b) {
  if (a.node() == b.node()) return a.offset() >= b.offset() ? a : b;
  return make_extremum(ExprOp::Max, std::array{a, b});
}

Expr min(Expr a, Expr b) {
  if (a.node() == b.node()) return a.offset() <= b.offset() ? a : b;
  return make_extremum(ExprOp::Min, std::array{a, b});
}

Expr abs(Expr a) { return max(a, -a); }

Expr clamp(Expr value, Expr low, Expr high) { return min(max(value, low), high); }

Expr broadcast(Expr a, Expr b) {
  if (a.is(b) || b.is(1)) return a;
  if (a.is(1)) return b;
  return is_preferred_representative(b, a) && !a.is_constant() ? make_broadcast(std::array{b, a})
                                                               : make_broadcast(std::array{a, b});
}

Expr select(Cond condition, Expr if_true, Expr if_false) {
  if (condition.is_true() || if_true.is(if_false)) return if_true;
  if (condition.is_false()) return if_false;
  if (if_true.is(1) && if_false.is(0)) return condition.as_integer();
  if (if_true.is(0) && if_false.is(1)) return (!condition).as_integer();

  const ExprNode& test = *condition.node();
  if (test.op == ExprOp::NotZero) return select(!condition, if_false, if_true);
  const bool is_comparison = test.op == ExprOp::IsZero || test.op == ExprOp::AtLeastZero;
  if (is_comparison && if_true.node() != if_false.node()) {
    const Expr tested = test.operands[0];
    const Expr difference = if_true - if_false;
    if (test.op == ExprOp::IsZero) {
      if (exact_div(difference, tested)) return if_false;  // the branches are equal wherever the condition holds
    } else {
      if (difference.is(tested) || difference.is(tested + 1)) return max(if_true, if_false);
      if (difference.is(-tested) || difference.is(-1 - tested)) return min(if_true, if_false);
    }
  }
  return {test.pool->intern(ExprOp::Select, std::array{condition.as_integer(), if_true, if_false}), 0};
}

}  // namespace symshape
