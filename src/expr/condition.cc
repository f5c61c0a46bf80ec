// Comparisons and logical connectives. A comparison of a single atom with a constant expands to its operands.
#include "expr/condition.h"

#include <algorithm>
#include <array>

#include "expr/polynomial.h"
#include "expr/pool.h"

namespace symshape {
namespace {

// A comparison expands only atoms up to this depth, since each level can double the size of the condition.
constexpr std::uint32_t kMaxExpandedAtomDepth = 8;
constexpr std::size_t kMaxExpandedAtomOperands = 3;
// Negation rebuilds every nested connective, so longer operand lists are nested instead of flattened.
constexpr std::size_t kMaxMergedConditions = 64;

Cond make_comparison(ExprOp op, Expr operand) {
  return Cond::from_integer({operand.node()->pool->intern(op, std::array{operand}), 0});
}

template <class Test>
Cond distribute_over_operands(ExprOp connective, const ExprNode& node, Test test) {
  ExprList conditions;
  for (const Expr operand : node.operands) conditions.push_back(test(operand).as_integer());
  return make_connective(connective, conditions);
}

bool has_nonnegative_operands(const ExprNode& node) {
  return std::ranges::all_of(node.operands, [](Expr operand) { return get_range(operand).low >= 0; });
}

// Applies `test` to both branches of a Select, if that makes at least one of them constant.
template <class Test>
std::optional<Cond> distribute_over_branches(const ExprNode& selection, Test test) {
  const Cond taken = Cond::from_integer(selection.operands[0]);
  const Cond first = test(selection.operands[1]);
  const Cond second = test(selection.operands[2]);
  if (first.node() == nullptr) return first.is_true() ? taken || second : !taken && second;
  if (second.node() == nullptr) return second.is_true() ? !taken || first : taken && first;
  return std::nullopt;
}

// `atom >= bound`, for a bound strictly inside the atom's range.
std::optional<Cond> expand_atom_inequality(const ExprNode& atom, std::int64_t bound) {
  if (is_condition(atom.op)) return Cond::from_integer({&atom, 0});
  if (atom.depth > kMaxExpandedAtomDepth) return std::nullopt;
  const auto meets_bound = [bound](Expr operand) { return operand >= bound; };
  std::int64_t scaled = 0;
  switch (atom.op) {
    case ExprOp::FloorDiv:
      if (!atom.operands[1].is_constant() || __builtin_mul_overflow(bound, atom.operands[1].offset(), &scaled)) break;
      return atom.operands[0] >= scaled;
    case ExprOp::Max:
      return distribute_over_operands(ExprOp::Any, atom, meets_bound);
    case ExprOp::Min:
      return distribute_over_operands(ExprOp::All, atom, meets_bound);
    case ExprOp::Product:
      if (bound != 1 || !has_nonnegative_operands(atom)) break;
      return distribute_over_operands(ExprOp::All, atom, meets_bound);
    case ExprOp::Select:
      return distribute_over_branches(atom, meets_bound);
    default:
      break;
  }
  return std::nullopt;
}

// `atom == value`, for a value in the atom's range.
std::optional<Cond> expand_atom_equation(const ExprNode& atom, std::int64_t value) {
  if (is_condition(atom.op)) return value == 1 ? Cond::from_integer({&atom, 0}) : !Cond::from_integer({&atom, 0});
  if (atom.depth > kMaxExpandedAtomDepth) return std::nullopt;
  const auto equals = [value](Expr operand) { return operand == value; };
  if (atom.op == ExprOp::Select) return distribute_over_branches(atom, equals);
  const bool is_short_broadcast =
      atom.op == ExprOp::Broadcast && atom.operands.size() <= kMaxExpandedAtomOperands &&
      std::ranges::none_of(atom.operands, [](Expr e) { return has_op(e, ExprOp::Broadcast); });
  if (value == 1 && (is_short_broadcast || (atom.op == ExprOp::Product && has_nonnegative_operands(atom)))) {
    return distribute_over_operands(ExprOp::All, atom, equals);
  }
  if ((atom.op == ExprOp::Max || atom.op == ExprOp::Min) && atom.operands.size() == 2 &&
      atom.operands[1].is_constant()) {
    const std::int64_t limit = atom.operands[1].offset();
    if (atom.op == ExprOp::Max ? value > limit : value < limit) return equals(atom.operands[0]);
  }
  return std::nullopt;
}

// `min(a, b) - a == 0` is `b >= a`, and likewise for max.
std::optional<Cond> expand_extremum_equation(Expr e) {
  const Expr last = Terms(e).back();
  const ExprNode& atom = *last.node();
  if (last.offset() != 1 || (atom.op != ExprOp::Max && atom.op != ExprOp::Min) || atom.depth > kMaxExpandedAtomDepth)
    return std::nullopt;
  const Expr value = Expr(&atom, 0) - e;
  if (std::ranges::none_of(atom.operands, [&](Expr operand) { return operand.is(value); })) return std::nullopt;
  return distribute_over_operands(ExprOp::All, atom,
                                  [&](Expr other) { return atom.op == ExprOp::Min ? other >= value : other <= value; });
}

Cond make_at_least_zero(Expr e) {
  if (e.is_constant()) return e.offset() >= 0;
  e = divide_coefficients(e, compute_coefficient_gcd(e));
  const Interval range = get_range(e);
  if (range.low >= 0 || range.high < 0) return range.low >= 0;
  if (const Terms terms(e); terms.size() == 1) {
    const bool is_lower_bound = terms.back().offset() > 0;
    const std::int64_t bound = is_lower_bound ? checked_sub(0, e.offset()) : checked_add(e.offset(), 1);
    if (const auto expanded = expand_atom_inequality(*terms.back().node(), bound))
      return is_lower_bound ? *expanded : !*expanded;
  }
  return make_comparison(ExprOp::AtLeastZero, e);
}

Cond make_is_zero(Expr e) {
  if (e.is_constant()) return e.offset() == 0;
  const std::int64_t gcd = compute_coefficient_gcd(e);
  if (e.offset() % gcd != 0 || !get_range(e).contains(0)) return false;
  e = divide_coefficients(e, Terms(e).back().offset() < 0 ? -gcd : gcd);

  if (Terms(e).size() == 1) {
    if (const auto expanded = expand_atom_equation(*e.node(), checked_sub(0, e.offset()))) return *expanded;
  }
  if (const auto expanded = expand_extremum_equation(e)) return *expanded;
  if (const Expr shared = find_common_factor(e); !shared.is_constant()) {
    const Expr factor = Factors(shared.node()).back();
    if (!factor.is(e)) return make_is_zero(factor) || make_is_zero(factor_out_atom(e, factor.node()).cofactor);
  }
  return make_comparison(ExprOp::IsZero, e);
}

bool are_complementary(Expr a, Expr b) {
  const auto is_equation = [](Expr e) { return has_op(e, ExprOp::IsZero) || has_op(e, ExprOp::NotZero); };
  return is_equation(a) && is_equation(b) && a.node()->op != b.node()->op &&
         a.node()->operands[0].is(b.node()->operands[0]);
}

// Decides `a >= b` by intervals alone. INT64_MAX is a common "no limit" operand, and `a - b` may then overflow.
std::optional<bool> compare_ranges(Expr a, Expr b) {
  const Interval x = get_range(a);
  const Interval y = get_range(b);
  if (x.has_low() && y.has_high() && x.low >= y.high) return true;
  if (x.has_high() && y.has_low() && x.high < y.low) return false;
  return std::nullopt;
}

}  // namespace

Cond formulas::make_greater_equal(Expr a, Expr b) {
  const std::optional<bool> decided = compare_ranges(a, b);
  return decided ? Cond(*decided) : make_at_least_zero(a - b);
}

Cond formulas::make_greater(Expr a, Expr b) {
  const std::optional<bool> decided = compare_ranges(b, a);
  return decided ? Cond(!*decided) : make_at_least_zero(a - b - 1);
}

Cond formulas::make_equal(Expr a, Expr b) {
  return intersect(get_range(a), get_range(b)).empty() ? Cond(false) : make_is_zero(a - b);
}

Cond make_connective(ExprOp op, std::span<const Expr> conditions) {
  const bool identity = op == ExprOp::All;
  ExprList kept;
  for (const Expr& condition : conditions) {
    if (condition.is_constant()) {
      if (condition.is(1) != identity) return !identity;
      continue;
    }
    const bool should_merge = condition.node()->op == op && condition.node()->operands.size() < kMaxMergedConditions;
    for (const Expr part : should_merge ? condition.node()->operands : std::span(&condition, 1)) {
      const std::span recent = std::span<const Expr>(kept).last(std::min(kept.size(), kMaxMergedConditions));
      if (std::ranges::any_of(recent, [&](Expr other) { return are_complementary(other, part); })) return !identity;
      if (std::ranges::none_of(recent, [&](Expr other) { return other.is(part); })) kept.push_back(part);
    }
  }
  if (kept.empty()) return identity;
  return Cond::from_integer(kept.size() == 1 ? kept.front() : Expr(kept.front().node()->pool->intern(op, kept), 0));
}

Cond formulas::make_and(Cond a, Cond b) {
  return make_connective(ExprOp::All, std::array{a.as_integer(), b.as_integer()});
}

Cond formulas::make_or(Cond a, Cond b) {
  return make_connective(ExprOp::Any, std::array{a.as_integer(), b.as_integer()});
}

Cond formulas::negate(Cond a) {
  const ExprNode& node = *a.node();
  if (node.negation != nullptr) return Cond::from_integer({node.negation, 0});

  const auto negated = [](Expr operand) { return !Cond::from_integer(operand); };
  Cond result = false;
  switch (node.op) {
    case ExprOp::AtLeastZero:
      result = make_comparison(ExprOp::AtLeastZero, -1 - node.operands[0]);
      break;
    case ExprOp::IsZero:
    case ExprOp::NotZero:
      result = make_comparison(node.op == ExprOp::IsZero ? ExprOp::NotZero : ExprOp::IsZero, node.operands[0]);
      break;
    default:
      result = distribute_over_operands(node.op == ExprOp::All ? ExprOp::Any : ExprOp::All, node, negated);
  }
  node.negation = result.node();
  return result;
}

}  // namespace symshape
