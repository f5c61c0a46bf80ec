#include "shapes/rounding.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "expr/node.h"
#include "expr/pool.h"
#include "expr/substitute.h"
#include "shapes/affine_float.h"
#include "solver/solver.h"

namespace symshape {
namespace {

constexpr std::int64_t kMaxDenominator = 1 << 12;
constexpr int kMaxInexactSteps = 3;
constexpr int kMaxVisits = 128;
// No precision limit is assumed that excludes an input whose sizes are all at most this.
constexpr std::int64_t kMaxOrdinarySize = 1 << 14;

bool excludes_ordinary_sizes(Constraints& c, Cond limit) {
  ExprPool& pool = *limit.node()->pool;
  Substitution evaluate([&](SymbolId id) {
    const Interval bounds = c.get_bounds(pool.symbol(id));
    return std::optional<Expr>(std::max(bounds.low, std::min(bounds.high, kMaxOrdinarySize)));
  });
  try {
    return evaluate(limit).is_false();
  } catch (const ArithmeticError&) {
    return false;
  }
}

// `n*n <= 2^24` is `n <= 4096`.
Cond solve_single_symbol_limit(Cond limit) {
  ExprPool& pool = *limit.node()->pool;
  const std::optional<SizeSet> sizes = Solver(pool).solve(limit);
  if (!sizes) return limit;
  const Expr symbol = pool.symbol(limit.node()->single_symbol);
  return make_membership_condition(symbol, *sizes, get_range(symbol));
}

// The conditions under which an integer formula equals a float formula.
class PrecisionLimits {
 public:
  explicit PrecisionLimits(Constraints& c) : c_(c) {}

  // Assumes `limit`, unless it excludes ordinary sizes, as `n*n <= 2^24` does. Returns false if the integer formula
  // cannot be used.
  bool add_limit(Cond limit) {
    if (c_.can_prove(limit)) return true;
    if (limit.node() == nullptr || depends_on_data(limit) || !excludes_ordinary_sizes(c_, limit))
      return c_.assume(limit, kFloat32PrecisionReason);
    unassumed_ = unassumed_ && solve_single_symbol_limit(limit);
    return !unassumed_.is_false();
  }

  bool add_magnitude_limit(Expr n, std::int64_t limit) {
    return add_limit(c_.can_prove(n >= -limit) ? n <= limit : n <= limit && n >= -limit);
  }

  // `integer` within the limits that were not assumed, and the result of `make_float_formula` beyond them.
  template <class MakeFormula>
  Expr select_formula(Expr integer, MakeFormula make_float_formula) const {
    return unassumed_.is_true() ? integer : select(unassumed_, integer, make_float_formula());
  }

 private:
  Constraints& c_;
  Cond unassumed_ = true;
};

// `numerator / denominator`. If it is not exact, the float is still exact where that is an integer, and otherwise
// lies between the same two integers.
struct Ratio {
  Expr numerator;
  std::int64_t denominator = 1;
  bool is_exact = true;

  bool is_integer() const { return is_exact && denominator == 1; }
};

// Reads a float formula as a ratio, and records the numerators that must stay small for float32 to agree.
class RatioReader {
 public:
  std::optional<Ratio> read(Real value) {
    if (const std::optional<double> constant = value.constant()) return from_constant(*constant);
    const ExprNode& node = *value.node();
    if (node.op == ExprOp::ToReal) return Ratio{node.operands[0]};
    if (node.op == ExprOp::Sqrt || ++visits_ > kMaxVisits) return std::nullopt;
    const std::optional<Ratio> a = read(Real::from_stored(node.operands.front()));
    if (!a) return std::nullopt;
    if (node.op == ExprOp::F32) {
      (a->is_exact ? exact_ : inexact_).push_back(a->numerator);
      return a;
    }
    const std::optional<Ratio> b = read(Real::from_stored(node.operands.back()));
    const std::optional<Ratio> result = b ? combine(node.op, *a, *b) : std::nullopt;
    return result && result->denominator <= kMaxDenominator * kMaxDenominator ? result : std::nullopt;
  }

  // One rounding changes n/d by less than n/(d * 2^24), and n/d is at least 1/d from any other integer. Up to three
  // roundings share that margin.
  bool add_precision_limits(PrecisionLimits& limits) const {
    if (std::ssize(inexact_) > kMaxInexactSteps) return false;
    const auto add_limits = [&](const auto& numerators, std::int64_t limit) {
      return std::ranges::all_of(numerators, [&](Expr n) { return limits.add_magnitude_limit(n, limit); });
    };
    return add_limits(exact_, kMaxExactFloat32Integer) &&
           add_limits(inexact_, inexact_.size() > 1 ? kMaxExactFloat32Integer / 4 : kMaxExactFloat32Integer);
  }

 private:
  static std::optional<Ratio> from_constant(double value) {
    for (std::int64_t denominator = 1; denominator <= kMaxDenominator; denominator *= 2, value *= 2) {
      if (value == std::floor(value) && std::abs(value) <= static_cast<double>(kMaxExactFloat32Integer))
        return Ratio{static_cast<std::int64_t>(value), denominator};
    }
    return std::nullopt;
  }

  static std::optional<Ratio> combine(ExprOp op, const Ratio& a, const Ratio& b) {
    const bool is_exact = a.is_exact && b.is_exact;
    if (op == ExprOp::RealMul)
      return is_exact ? std::optional(make_product_ratio(a.numerator, b.numerator, a.denominator * b.denominator))
                      : std::nullopt;
    if (op == ExprOp::RealDiv) {
      if (!is_exact || !b.numerator.is_constant() || b.numerator.offset() <= 0) return std::nullopt;
      Ratio quotient = make_product_ratio(a.numerator, b.denominator, a.denominator * b.numerator.offset());
      quotient.is_exact = std::has_single_bit(static_cast<std::uint64_t>(quotient.denominator));
      return quotient;
    }
    if (!is_exact && !a.is_integer() && !b.is_integer()) return std::nullopt;
    const std::int64_t denominator = std::lcm(a.denominator, b.denominator);
    const Expr x = a.numerator * (denominator / a.denominator);
    const Expr y = b.numerator * (denominator / b.denominator);
    switch (op) {
      case ExprOp::RealAdd:
        return Ratio{x + y, denominator, is_exact};
      case ExprOp::RealSub:
        return Ratio{x - y, denominator, is_exact};
      default:
        return Ratio{op == ExprOp::RealMax ? max(x, y) : min(x, y), denominator, is_exact};
    }
  }

  static Ratio make_product_ratio(Expr a, Expr b, std::int64_t denominator) {
    Expr numerator = a * b;
    while (denominator % 2 == 0) {
      const std::optional<Expr> half = exact_div(numerator, 2);
      if (!half) break;
      numerator = *half;
      denominator /= 2;
    }
    return {numerator, denominator};
  }

  SmallVector<Expr, 8> exact_;
  SmallVector<Expr, 8> inexact_;
  int visits_ = 0;
};

const ExprNode* strip_f32(Expr stored) {
  return has_op(stored, ExprOp::F32) ? stored.node()->operands[0].node() : stored.node();
}

// The root of n is at least 1/(2*sqrt(n) + 1) from any other integer, which exceeds the float32 error for small n.
std::optional<Expr> try_floor_sqrt(Constraints& /*c*/, PrecisionLimits& limits, Real value, Rounding rounding) {
  if (rounding != Rounding::Floor && rounding != Rounding::Truncate) return std::nullopt;
  const ExprNode* root = strip_f32(value.stored());
  const ExprNode* radicand = root != nullptr && root->op == ExprOp::Sqrt ? strip_f32(root->operands[0]) : nullptr;
  if (radicand == nullptr || radicand->op != ExprOp::ToReal) return std::nullopt;
  const Expr n = radicand->operands[0];
  if (!limits.add_limit(n <= kMaxExactFloat32Integer / 4)) return std::nullopt;
  for (const Expr factor : Factors(Terms(n).back().node())) {
    if (n.is(factor * factor)) return abs(factor);
  }
  return round_to_integer(sqrt(to_real(n)), Rounding::Floor);
}

std::optional<Expr> try_round_ratio(Constraints& c, PrecisionLimits& limits, Real value, Rounding rounding) {
  RatioReader reader;
  const std::optional<Ratio> ratio = reader.read(value);
  const bool has_ties = ratio && rounding == Rounding::NearestEven && ratio->denominator != 1;
  if (!ratio || (has_ties && (ratio->denominator != 2 || !ratio->is_exact)) || !reader.add_precision_limits(limits))
    return std::nullopt;
  const Expr numerator = c.simplify(ratio->numerator);
  if (has_ties) return floor_div(numerator + floor_div(numerator, 2) % 2, 2);
  if (rounding == Rounding::Ceil) return ceil_div(numerator, ratio->denominator);
  if (rounding == Rounding::Truncate && !c.can_prove(numerator >= 0))
    return truncating_div(numerator, ratio->denominator);
  return floor_div(numerator, ratio->denominator);
}

std::optional<Expr> try_round_affine(Constraints& c, PrecisionLimits& limits, Real value, Rounding rounding) {
  const std::optional<AffineRounding> affine = round_affine_float(value, rounding);
  if (!affine) return std::nullopt;
  // Truncation is the floor only for a value that is not negative.
  if (rounding == Rounding::Truncate && !c.can_prove(affine->result >= 0)) return std::nullopt;
  return limits.add_magnitude_limit(affine->variable, affine->max_magnitude) ? std::optional(affine->result)
                                                                             : std::nullopt;
}

}  // namespace

Expr to_integer(Constraints& c, Real value, Rounding rounding) {
  const auto make_float_formula = [&] { return round_to_integer(value, rounding); };
  if (value.constant()) return make_float_formula();
  for (const auto try_round : {try_floor_sqrt, try_round_ratio, try_round_affine}) {
    PrecisionLimits limits(c);
    if (const std::optional<Expr> integer = try_round(c, limits, value, rounding))
      return limits.select_formula(*integer, make_float_formula);
  }
  return make_float_formula();
}

std::optional<Expr> compare_reals(Constraints& c, Real a, Real b) {
  const std::optional<double> x = a.constant();
  const std::optional<double> y = b.constant();
  if (x && y)
    return std::isunordered(*x, *y) ? std::nullopt
                                    : std::optional<Expr>(static_cast<int>(*x > *y) - static_cast<int>(*x < *y));
  const auto make_float_formula = [&] {
    return round_to_integer(a - b, Rounding::Floor) + round_to_integer(a - b, Rounding::Ceil);
  };
  RatioReader reader;
  const std::optional<Ratio> difference = reader.read(a - b);
  PrecisionLimits limits(c);
  if (!difference) {
    const std::optional<AffineRounding> sign = compute_affine_float_sign(a - b);
    if (!sign || !limits.add_magnitude_limit(sign->variable, sign->max_magnitude)) return std::nullopt;
    return limits.select_formula(sign->result, make_float_formula);
  }
  if (!reader.add_precision_limits(limits)) return std::nullopt;
  return limits.select_formula(difference->numerator, make_float_formula);
}

}  // namespace symshape
