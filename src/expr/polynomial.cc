#include "expr/polynomial.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "expr/pool.h"

namespace symshape {
namespace {

// A product of sums with more terms than this is not expanded.
constexpr std::size_t kMaxExpandedTerms = 64;
constexpr std::size_t kMaxFactors = 64;

bool compare_expr_ids(Expr a, Expr b) { return a.node()->id < b.node()->id; }

ExprList get_factors(const ExprNode* monomial) {
  if (monomial == nullptr) return {};
  const Factors factors(monomial);
  return {factors.begin(), factors.end()};
}

const ExprNode* multiply_monomials(const ExprNode* a, const ExprNode* b) {
  ExprList factors = get_factors(a);
  for (const Expr factor : Factors(b)) factors.push_back(factor);
  return make_monomial(std::move(factors)).node();
}

// Removes the factors of `divisor` from `factors`. Returns false if one is missing.
bool cancel_factors(ExprList& factors, const ExprNode* divisor) {
  for (const Expr factor : Factors(divisor)) {
    const auto found = std::ranges::find(factors, factor.node(), &Expr::node);
    if (found == factors.end()) return false;
    factors.erase(found);
  }
  return true;
}

// The greatest term in graded lexicographic order. Unlike the order of ids, multiplication preserves it.
Expr find_leading_term(Expr e) {
  const Terms terms(e);
  return *std::ranges::max_element(terms, [](Expr a, Expr b) {
    const ExprList x = get_factors(a.node());
    const ExprList y = get_factors(b.node());
    if (x.size() != y.size()) return x.size() < y.size();
    return std::lexicographical_compare(x.rbegin(), x.rend(), y.rbegin(), y.rend(), compare_expr_ids);
  });
}

std::optional<Expr> divide_term(Expr term, Expr divisor) {
  ExprList factors = get_factors(term.node());
  if (floor_remainder(term.offset(), divisor.offset()) != 0 || !cancel_factors(factors, divisor.node()))
    return std::nullopt;
  return make_monomial(std::move(factors)) * floor_quotient(term.offset(), divisor.offset());
}

}  // namespace

void SumBuilder::add(Expr e, std::int64_t multiplier) {
  constant_ = checked_add(constant_, checked_mul(e.offset(), multiplier));
  for (const Expr term : Terms(e)) add_term(term.node(), checked_mul(term.offset(), multiplier));
}

void SumBuilder::add_term(const ExprNode* monomial, std::int64_t coefficient) {
  if (coefficient == 0) return;
  const auto position = std::lower_bound(terms_.begin(), terms_.end(), Expr(monomial, 0), compare_expr_ids);
  if (position == terms_.end() || position->node() != monomial) {
    terms_.insert(position, Expr(monomial, coefficient));
  } else if (const std::int64_t total = checked_add(position->offset(), coefficient); total != 0) {
    *position = Expr(monomial, total);
  } else {
    terms_.erase(position);
  }
}

Expr SumBuilder::build() const {
  if (terms_.empty()) return constant_;
  const ExprNode* first = terms_.front().node();
  if (terms_.size() == 1 && terms_.front().offset() == 1) return {first, constant_};
  return {first->pool->intern(ExprOp::Sum, terms_), constant_};
}

Expr make_monomial(ExprList factors) {
  if (factors.empty()) return 1;
  if (factors.size() == 1) return factors.front();
  if (factors.size() > kMaxFactors) throw ArithmeticError("a formula has too many factors");
  std::ranges::sort(factors, compare_expr_ids);
  return {factors.front().node()->pool->intern(ExprOp::Product, factors), 0};
}

Expr formulas::add(Expr a, Expr b, std::int64_t multiplier) {
  SumBuilder sum;
  sum.add(a);
  sum.add(b, multiplier);
  return sum.build();
}

Expr formulas::multiply(Expr a, Expr b) {
  if (a.is_constant()) std::swap(a, b);

  SumBuilder product;
  product.add(a, b.offset());
  const Terms left(a);
  const Terms right(b);
  for (const Expr term : right) product.add_term(term.node(), checked_mul(term.offset(), a.offset()));
  if (left.size() > 1 && right.size() > 1 && left.size() * right.size() > kMaxExpandedTerms) {
    product.add(make_monomial({Expr(a.node(), 0), Expr(b.node(), 0)}));
    return product.build();
  }
  for (const Expr x : left) {
    for (const Expr y : right)
      product.add_term(multiply_monomials(x.node(), y.node()), checked_mul(x.offset(), y.offset()));
  }
  return product.build();
}

std::int64_t compute_coefficient_gcd(Expr e) {
  std::int64_t gcd = 0;
  for (const Expr term : Terms(e)) gcd = std::gcd(gcd, checked_abs(term.offset()));
  return gcd;
}

Expr divide_coefficients(Expr e, std::int64_t divisor) {
  if (divisor == 1) return e;
  SumBuilder quotient;
  quotient.add(floor_quotient(e.offset(), divisor));
  for (const Expr term : Terms(e)) quotient.add_term(term.node(), floor_quotient(term.offset(), divisor));
  return quotient.build();
}

Expr find_common_factor(Expr e) {
  if (e.is_constant() || e.offset() != 0) return 1;
  const Terms terms(e);
  ExprList common = get_factors(terms.back().node());
  for (const Expr term : terms) {
    ExprList shared;
    std::ranges::set_intersection(common, Factors(term.node()), std::back_inserter(shared), compare_expr_ids);
    if (shared.empty()) return 1;
    common = std::move(shared);
  }
  return make_monomial(std::move(common));
}

AtomDecomposition factor_out_atom(Expr e, const ExprNode* atom) {
  SumBuilder cofactor;
  SumBuilder rest;
  rest.add(e.offset());
  for (const Expr term : Terms(e)) {
    const Factors factors(term.node());
    const auto* found = std::ranges::find(factors, atom, &Expr::node);
    if (found == factors.end()) {
      rest.add_term(term.node(), term.offset());
      continue;
    }
    ExprList others(factors.begin(), found);
    others.insert(others.end(), found + 1, factors.end());
    cofactor.add(make_monomial(std::move(others)), term.offset());
  }
  return {cofactor.build(), rest.build()};
}

std::optional<Expr> exact_div(Expr a, Expr b) {
  if (b.is(0)) return std::nullopt;
  if (b.is_constant()) {
    if (floor_remainder(a.offset(), b.offset()) != 0 || floor_remainder(compute_coefficient_gcd(a), b.offset()) != 0)
      return std::nullopt;
    return divide_coefficients(a, b.offset());
  }
  if (a.is(b)) return 1;

  const Expr divisor_lead = find_leading_term(b);
  Expr quotient = 0;
  for (std::size_t step = 0; step < kMaxExpandedTerms && !a.is_constant(); ++step) {
    const std::optional<Expr> part = divide_term(find_leading_term(a), divisor_lead);
    if (!part) return std::nullopt;
    quotient += *part;
    a -= *part * b;
  }
  return a.is(0) ? std::optional(quotient) : std::nullopt;
}

bool is_preferred_representative(Expr a, Expr b) {
  if (a.is_constant() || b.is_constant()) return !b.is_constant();
  const auto make_sort_key = [](Expr e) {
    return std::tuple(e.node()->depends_on_data, e.node()->depth, e.offset() != 0, e.node()->id);
  };
  return make_sort_key(a) < make_sort_key(b);
}

}  // namespace symshape
