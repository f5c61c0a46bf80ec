#include "shapes/range_arithmetic.h"

#include "shapes/scalar.h"

namespace symshape {
namespace {

using Range = ElementRange;

bool is_uniform(const Range& x) { return x.low.is(x.high); }

Range make_uniform_range(Expr value) { return {value, value, true}; }

Range negate_range(const Range& x) { return {-x.high, -x.low, x.is_tight}; }

Range add_ranges(const Range& a, const Range& b) {
  const bool is_consecutive =
      (a.is_consecutive && is_uniform(b) && !is_uniform(a)) || (b.is_consecutive && is_uniform(a) && !is_uniform(b));
  return {a.low + b.low, a.high + b.high, a.is_tight && b.is_tight, is_consecutive};
}

std::optional<Range> multiply_ranges(Constraints& c, const Range& a, const Range& b) {
  const bool attained = a.is_tight && b.is_tight;
  if (is_uniform(a) && !is_uniform(b)) return multiply_ranges(c, b, a);
  if (is_uniform(b) && b.low.is(1) && !is_uniform(a)) return a;
  if (c.can_prove(b.low >= 0) && (is_uniform(b) || c.can_prove(a.low >= 0)))
    return Range{a.low * b.low, a.high * b.high, attained};
  if (is_uniform(b) && c.can_prove(b.low <= 0)) return Range{a.high * b.low, a.low * b.low, attained};
  return std::nullopt;
}

std::optional<Range> divide_ranges(Constraints& c, BinaryOp op, const std::optional<Range>& a, const Range& b) {
  if (!is_uniform(b) || !c.can_prove(b.low > 0)) return std::nullopt;
  const Expr divisor = b.low;
  const bool is_floor_division =
      op == BinaryOp::FloorDivide || op == BinaryOp::Modulo || (a && c.can_prove(a->low >= 0));
  if (op == BinaryOp::Modulo || op == BinaryOp::Remainder)
    return Range{is_floor_division ? 0 : 1 - divisor, divisor - 1};
  if (!a) return std::nullopt;
  const auto quotient = [&](Expr x) { return is_floor_division ? floor_div(x, divisor) : truncating_div(x, divisor); };
  return Range{quotient(a->low), quotient(a->high), a->is_tight};
}

// `a >= b`, where that is the same for all pairs.
std::optional<Range> compare_ranges_greater_equal(Constraints& c, const Range& a, const Range& b, bool negate) {
  if (c.can_prove(a.low >= b.high)) return make_uniform_range(negate ? 0 : 1);
  if (c.can_prove(a.high < b.low)) return make_uniform_range(negate ? 1 : 0);
  return std::nullopt;
}

// `a == b`, where that is the same for all pairs.
std::optional<Range> compare_ranges_equal(Constraints& c, const Range& a, const Range& b, bool negate) {
  if (!is_uniform(a) && !is_uniform(b)) return std::nullopt;
  if (a.low.is(b.high) && a.high.is(b.low)) return make_uniform_range(negate ? 0 : 1);
  if (c.can_prove(a.high < b.low) || c.can_prove(a.low > b.high)) return make_uniform_range(negate ? 1 : 0);
  return std::nullopt;
}

std::optional<Range> apply_to_known_ranges(Constraints& c, BinaryOp op, const Range& a, const Range& b) {
  const bool attained = a.is_tight && b.is_tight;
  switch (op) {
    case BinaryOp::Add:
      return add_ranges(a, b);
    case BinaryOp::Subtract:
      return add_ranges(a, negate_range(b));
    case BinaryOp::Multiply:
      return multiply_ranges(c, a, b);
    case BinaryOp::Max:
    case BinaryOp::Or:
      return Range{max(a.low, b.low), max(a.high, b.high), attained};
    case BinaryOp::Min:
    case BinaryOp::And:
      return Range{min(a.low, b.low), min(a.high, b.high), attained};
    // Models compare indices with a constant to wrap negative ones. Other comparisons build masks.
    case BinaryOp::GreaterOrEqual:
    case BinaryOp::Less:
      return is_uniform(b) ? compare_ranges_greater_equal(c, a, b, op == BinaryOp::Less) : std::nullopt;
    case BinaryOp::LessOrEqual:
    case BinaryOp::Greater:
      return is_uniform(b) ? compare_ranges_greater_equal(c, b, a, op == BinaryOp::Greater) : std::nullopt;
    case BinaryOp::Equal:
    case BinaryOp::NotEqual:
      return compare_ranges_equal(c, a, b, op == BinaryOp::NotEqual);
    default:
      return std::nullopt;
  }
}

}  // namespace

std::optional<ElementRange> apply_to_range(UnaryOp op, DType dtype, const ElementRange& x) {
  if (x.low.offset() < -kInfinity) return std::nullopt;
  switch (op) {
    case UnaryOp::Negate:
      return negate_range(x);
    case UnaryOp::Abs:
      return Range{max(max(x.low, -x.high), 0), max(x.high, -x.low)};
    case UnaryOp::Sign:
      return Range{clamp(x.low, -1, 1), clamp(x.high, -1, 1), x.is_tight};
    case UnaryOp::Not:
      return dtype == DType::Bool ? std::optional(Range{1 - x.high, 1 - x.low, x.is_tight}) : std::nullopt;
    case UnaryOp::Relu:
      return Range{max(x.low, 0), max(x.high, 0), x.is_tight};
    default:
      return std::nullopt;
  }
}

std::optional<ElementRange> apply_to_ranges(Constraints& c, BinaryOp op, const std::optional<ElementRange>& a,
                                            const std::optional<ElementRange>& b) {
  try {
    const bool is_division =
        op == BinaryOp::Divide || op == BinaryOp::FloorDivide || op == BinaryOp::Modulo || op == BinaryOp::Remainder;
    if (is_division) {
      if (!b || !c.can_prove(b->low > 0 || b->high < 0)) c.report_unchecked("an integer divisor may be 0");
      return b ? divide_ranges(c, op, a, *b) : std::nullopt;
    }
    return a && b ? apply_to_known_ranges(c, op, *a, *b) : std::nullopt;
  } catch (const ArithmeticError&) {
    return std::nullopt;
  }
}

}  // namespace symshape
