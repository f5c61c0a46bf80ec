// Quotients and remainders. Only floor division is an atom; the rest derive from it.
#include <array>
#include <numeric>

#include "expr/expr.h"
#include "expr/polynomial.h"
#include "expr/pool.h"

namespace symshape {
namespace {

Expr make_quotient_atom(Expr numerator, Expr divisor) {
  const Interval range = floor_div(get_range(numerator), get_range(divisor));
  if (range.is_point()) return range.low;
  ExprPool* pool = (numerator.is_constant() ? divisor : numerator).node()->pool;
  return {pool->intern(ExprOp::FloorDiv, std::array{numerator, divisor}), 0};
}

Expr divide_by_constant(Expr a, std::int64_t c);

// `a // c`, where every coefficient is smaller than c in magnitude and the constant is in [0, c).
Expr divide_reduced(Expr a, std::int64_t c) {
  if (a.is_constant()) return 0;
  const Terms terms(a);
  // (3 - x) // 7 is -((x + 3) // 7), which keeps padding formulas in the form of a ceiling.
  if (terms.back().offset() < 0) return -divide_by_constant(c - 1 - a, c);
  // (4*x + 3) // 6 is (2*x + 1) // 3.
  if (const std::int64_t gcd = std::gcd(compute_coefficient_gcd(a), c); gcd > 1)
    return divide_by_constant(divide_coefficients(a, gcd), c / gcd);
  // (x // d + r) // c is (x + d*r) // (c*d).
  for (const Expr term : terms) {
    if (term.offset() != 1 || term.node()->op != ExprOp::FloorDiv) continue;
    const Expr inner = term.node()->operands[0];
    const Expr d = term.node()->operands[1];
    std::int64_t combined = 0;
    if (!d.is_constant() || __builtin_mul_overflow(c, d.offset(), &combined)) continue;
    return divide_by_constant(inner + d * (a - Expr(term.node(), 0)), combined);
  }
  return make_quotient_atom(a, c);
}

Expr divide_by_constant(Expr a, std::int64_t c) {
  if (c == 1) return a;
  SumBuilder quotient;
  SumBuilder rest;
  quotient.add(floor_quotient(a.offset(), c));
  rest.add(floor_remainder(a.offset(), c));
  for (const Expr term : Terms(a)) {
    quotient.add_term(term.node(), term.offset() / c);
    rest.add_term(term.node(), term.offset() % c);
  }
  quotient.add(divide_reduced(rest.build(), c));
  return quotient.build();
}

// The divisor is nonzero, so a factor that it shares with the numerator is nonzero too and cancels.
Expr divide_by_formula(Expr a, Expr b) {
  if (const std::optional<Expr> exact = exact_div(a, b)) return *exact;
  if (const Expr shared = find_common_factor(b); !shared.is_constant()) {
    for (const Expr factor : Factors(shared.node())) {
      const std::optional<Expr> numerator = exact_div(a, factor);
      const std::optional<Expr> divisor = numerator ? exact_div(b, factor) : std::nullopt;
      if (divisor) return floor_div(*numerator, *divisor);
    }
  }
  const auto compute_content = [](Expr e) { return std::gcd(compute_coefficient_gcd(e), checked_abs(e.offset())); };
  const std::int64_t gcd = std::gcd(compute_content(a), compute_content(b));
  a = divide_coefficients(a, gcd);
  b = divide_coefficients(b, gcd);
  // (x*y + x) // (2*y + 2) is x // 2.
  if (const std::int64_t scale = compute_content(b); scale > 1) {
    if (const std::optional<Expr> exact = exact_div(a, divide_coefficients(b, scale))) return floor_div(*exact, scale);
  }
  return make_quotient_atom(a, b);
}

}  // namespace

Expr floor_div(Expr a, Expr b) {
  if (!b.is_constant()) return divide_by_formula(a, b);
  if (a.is_constant() || b.is(0)) return floor_quotient(a.offset(), b.offset());
  return b.offset() < 0 ? divide_by_constant(-a, checked_abs(b.offset())) : divide_by_constant(a, b.offset());
}

Expr ceil_div(Expr a, Expr b) {
  const bool is_symbolic = !a.is_constant() || !b.is_constant();
  return is_symbolic && get_range(b).low >= 0 ? floor_div(a + (b - 1), b) : -floor_div(-a, b);
}

Expr truncating_div(Expr a, Expr b) {
  const Cond same_sign = (b >= 0 && a >= 0) || (b < 0 && a <= 0);
  if (same_sign.is_true()) return floor_div(a, b);
  return select(same_sign, floor_div(a, b), ceil_div(a, b));
}

Expr operator%(Expr a, Expr b) {
  if (a.is_constant() && b.is_constant()) return floor_remainder(a.offset(), b.offset());
  return a - b * floor_div(a, b);
}

}  // namespace symshape
