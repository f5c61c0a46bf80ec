#include "expr/print_grouping.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <optional>
#include <utility>

namespace symshape {
namespace {

using Atoms = Polynomial::Atoms;
using Term = Polynomial::Term;
using Form = Grouping::Form;
using Groupings = std::vector<Grouping>;

constexpr std::size_t kMaxGroupedTerms = 16;

bool has_lower_id(const ExprNode* a, const ExprNode* b) { return a->id < b->id; }
bool is_divisor_of(std::int64_t divisor, std::int64_t number) { return floor_remainder(number, divisor) == 0; }
Term make_constant_term(std::int64_t value) { return {{}, value}; }

Atoms multiply_atoms(const Atoms& a, const Atoms& b) {
  Atoms product;
  std::ranges::merge(a, b, std::back_inserter(product), has_lower_id);
  return product;
}

std::optional<Term> divide_terms(const Term& a, const Term& b) {
  if (!is_divisor_of(b.coefficient, a.coefficient) || !std::ranges::includes(a.atoms, b.atoms, has_lower_id))
    return std::nullopt;
  Term quotient = make_constant_term(floor_quotient(a.coefficient, b.coefficient));
  std::ranges::set_difference(a.atoms, b.atoms, std::back_inserter(quotient.atoms), has_lower_id);
  return quotient;
}

/// `scale * p + offset`.
Polynomial apply_affine_map(const Polynomial& p, std::int64_t scale, std::int64_t offset = 0) {
  Polynomial result;
  result.add(p, make_constant_term(scale));
  result.add(Atoms{}, offset);
  return result;
}

Polynomial subtract_term(Polynomial sum, const Term& term) {
  sum.add(term.atoms, checked_sub(0, term.coefficient));
  return sum;
}

/// Subtracts from `budget` an upper bound on the operations that `node` prints with. Returns false if it runs out.
bool fits_operation_budget(const ExprNode& node, std::int64_t& budget) {
  return std::ranges::all_of(node.operands, [&](Expr operand) {
    budget -= operand.offset() == 0 || operand.is_constant() ? 1 : 2;
    return budget >= 0 && (operand.is_constant() || fits_operation_budget(*operand.node(), budget));
  });
}

bool is_small_atom(const ExprNode& node, ExprOp op) {
  std::int64_t budget = kMaxInlineOperations;
  return node.op == op && fits_operation_budget(node, budget);
}

bool has_common_term(const Polynomial& a, const Polynomial& b) {
  return std::ranges::any_of(a.terms,
                             [&](const Term& t) { return !t.atoms.empty() && b.get_coefficient(t.atoms) != 0; });
}

/// `p` with coefficients of minimal magnitude modulo `modulus`: `3*n + 3` is `-n - 1` modulo 4.
Polynomial reduce_to_symmetric_residues(const Polynomial& p, std::int64_t modulus) {
  Polynomial result;
  for (const Term& term : p.terms) {
    const std::int64_t residue = floor_remainder(term.coefficient, modulus);
    result.add(term.atoms, residue > modulus / 2 ? residue - modulus : residue);
  }
  return result;
}

/// `n - c*(n // c)` is `n % c`, where `term` holds the quotient. That in turn is `c - 1 - (-n - 1) % c`.
void add_remainders(const Polynomial& sum, const Term& term, const Polynomial& n, std::int64_t c, Groupings& found) {
  if (!is_divisor_of(c, term.coefficient) || !has_common_term(n, sum)) return;
  const std::int64_t multiple = -(term.coefficient / c);
  Polynomial rest = subtract_term(sum, term);
  rest.add(n, make_constant_term(-multiple));
  found.push_back({Form::Remainder, multiple, {reduce_to_symmetric_residues(n, c), Polynomial(c)}, rest});
  rest.add(Atoms{}, checked_mul(multiple, c - 1));
  found.push_back({Form::Remainder,
                   -multiple,
                   {reduce_to_symmetric_residues(apply_affine_map(n, -1, -1), c), Polynomial(c)},
                   std::move(rest)});
}

/// `n // 2 - 4*(n // 8)` is `(n // 2) % 4`: the second quotient is a flattened quotient of the first.
void add_nested_remainders(const Polynomial& sum, const Term& term, Groupings& found) {
  const std::int64_t divisor = term.atoms[0]->operands[1].offset();
  for (const Term& other : sum.terms) {
    if (other.atoms.size() != 1 || !is_small_atom(*other.atoms[0], ExprOp::FloorDiv)) continue;
    const std::optional<std::int64_t> inner = other.atoms[0]->operands[1].constant();
    if (!inner || *inner >= divisor || !is_divisor_of(*inner, divisor)) continue;
    Polynomial difference(term.atoms[0]->operands[0]);
    difference.add(Polynomial(other.atoms[0]->operands[0]), make_constant_term(-1));
    if (!std::ranges::all_of(difference.terms, [&](const Term& t) { return is_divisor_of(*inner, t.coefficient); }))
      continue;
    for (Term& t : difference.terms) t.coefficient /= *inner;
    difference.add(other.atoms, 1);
    add_remainders(sum, term, difference, divisor / *inner, found);
  }
}

/// `a - b*(a // b)` is `a % b`, where `term` holds the quotient times the first term of `b`.
void add_symbolic_remainder(const Polynomial& sum, const Term& term, const ExprNode& quotient, Groupings& found) {
  const Polynomial a(quotient.operands[0]);
  const Polynomial b(quotient.operands[1]);
  if (term.atoms != multiply_atoms(b.terms[0].atoms, {&quotient})) return;
  const std::int64_t multiple = checked_sub(0, floor_quotient(term.coefficient, b.terms[0].coefficient));
  Polynomial rest = sum;
  rest.add(b, {{&quotient}, multiple});
  rest.add(a, make_constant_term(checked_sub(0, multiple)));
  found.push_back({Form::Remainder, multiple, {a, b}, std::move(rest)});
}

/// Moves the constant of `grouping.rest`, and its terms that the operands also have, into the first `target_count`
/// operands, multiplied by `scale`.
void absorb_rest(Grouping grouping, std::size_t target_count, std::int64_t scale, Groupings& found) {
  const std::span operands(grouping.operands.data(), target_count);
  Polynomial moved;
  for (const Term& term : grouping.rest.terms) {
    const auto has_term = [&](const Polynomial& operand) { return operand.get_coefficient(term.atoms) != 0; };
    if (is_divisor_of(grouping.coefficient, term.coefficient) &&
        (term.atoms.empty() || std::ranges::any_of(operands, has_term))) {
      moved.add(term.atoms, floor_quotient(term.coefficient, grouping.coefficient));
    }
  }
  if (moved.terms.empty()) return;
  for (Polynomial& operand : operands) operand.add(moved, make_constant_term(scale));
  grouping.rest.add(moved, make_constant_term(checked_sub(0, grouping.coefficient)));
  found.push_back(std::move(grouping));
}

/// `(n + 2) // 3 - 1` is `(n - 1) // 3`, and `-(n // c)` is `(c - 1 - n) // c`.
void add_quotients(const Polynomial& sum, const Term& term, Groupings& found) {
  const Polynomial n(term.atoms[0]->operands[0]);
  const std::int64_t c = term.atoms[0]->operands[1].offset();
  add_remainders(sum, term, n, c, found);
  add_nested_remainders(sum, term, found);
  const Polynomial rest = subtract_term(sum, term);
  absorb_rest({Form::Quotient, term.coefficient, {n, Polynomial(c)}, rest}, 1, c, found);
  if (term.coefficient < 0) {
    absorb_rest({Form::Quotient, -term.coefficient, {apply_affine_map(n, -1, c - 1), Polynomial(c)}, rest}, 1, c,
                found);
  }
}

/// `max(n, 3) - 3` is `max(n - 3, 0)`, and so is `n - min(n, 3)`.
void add_extremum(const Polynomial& sum, const Term& term, Groupings& found) {
  const ExprNode& node = *term.atoms[0];
  const bool negative = term.coefficient < 0;
  const Form form = (node.op == ExprOp::Max) != negative ? Form::Max : Form::Min;
  Grouping grouping{form, checked_abs(term.coefficient), {}, subtract_term(sum, term)};
  for (const Expr operand : node.operands)
    grouping.operands.push_back(apply_affine_map(Polynomial(operand), negative ? -1 : 1));
  absorb_rest(std::move(grouping), node.operands.size(), 1, found);
}

/// Divides `p` by the gcd of its terms and returns that gcd, with a sign that leaves some term of `p` positive.
Term extract_content(Polynomial& p) {
  Term content{p.terms[0].atoms, 0};
  for (const Term& term : p.terms) {
    Atoms common;
    std::ranges::set_intersection(content.atoms, term.atoms, std::back_inserter(common), has_lower_id);
    content = {std::move(common), std::gcd(content.coefficient, checked_abs(term.coefficient))};
  }
  if (std::ranges::none_of(p.terms, [](const Term& t) { return t.coefficient > 0 && !t.atoms.empty(); })) {
    content.coefficient = -content.coefficient;
  }
  for (Term& term : p.terms) term = divide_terms(term, content).value_or(term);
  return content;
}

/// `a*b - a - b + 2` is `(a - 1)*(b - 1) + 1`: the cofactor of `atom` may divide other terms as well.
void add_products(const Polynomial& sum, const Atoms& atom, Groupings& found) {
  Polynomial factor;
  Polynomial rest;
  for (const Term& term : sum.terms) {
    (std::ranges::includes(term.atoms, atom, has_lower_id) ? factor : rest).terms.push_back(term);
  }
  if (factor.terms.size() < 2) return;
  const Term content = extract_content(factor);
  if (content.atoms.empty() && checked_abs(content.coefficient) == 1) return;
  Polynomial cofactor;
  cofactor.add(content.atoms, 1);
  found.push_back({Form::Product, content.coefficient, {factor}, rest});
  if (content.atoms.empty()) return;
  found.back().operands.push_back(cofactor);

  cofactor.terms[0].coefficient = content.coefficient;
  const Term leading = *std::ranges::max_element(factor.terms, {}, [](const Term& t) { return t.atoms.size(); });
  const Polynomial others = rest;
  for (const Term& term : others.terms) {
    if (const std::optional<Term> part = divide_terms({term.atoms, rest.get_coefficient(term.atoms)}, leading)) {
      cofactor.add(part->atoms, part->coefficient);
      rest.add(factor, {part->atoms, checked_sub(0, part->coefficient)});
    }
  }
  if (cofactor.terms.size() < 2) return;
  const Term outer = extract_content(cofactor);
  found.push_back({Form::Product, outer.coefficient, {std::move(cofactor), std::move(factor)}, std::move(rest)});
  if (!outer.atoms.empty()) found.back().operands.emplace_back().add(outer.atoms, 1);
}

void add_factorings(const Polynomial& sum, Groupings& found) {
  const ExprNode* candidate_atom = nullptr;
  std::ptrdiff_t max_count = 1;
  for (const Term& term : sum.terms) {
    for (const ExprNode* atom : term.atoms) {
      const auto has_atom = [&](const Term& t) { return std::ranges::count(t.atoms, atom) != 0; };
      const std::ptrdiff_t count = std::ranges::count_if(sum.terms, has_atom);
      if (count > max_count ||
          (count == max_count && candidate_atom != nullptr && atom->depth > candidate_atom->depth)) {
        candidate_atom = atom;
        max_count = count;
      }
    }
  }
  if (candidate_atom != nullptr) add_products(sum, {candidate_atom}, found);
  const auto is_scaled = [](const Term& t) { return !t.atoms.empty() && checked_abs(t.coefficient) > 1; };
  if (std::ranges::count_if(sum.terms, is_scaled) >= 2) add_products(sum, {}, found);
}

void add_term_groupings(const Polynomial& sum, const Term& term, Groupings& found) {
  for (const ExprNode* atom : term.atoms) {
    const bool is_single_atom = term.atoms.size() == 1;
    if (is_small_atom(*atom, ExprOp::FloorDiv)) {
      if (!atom->operands[1].is_constant()) {
        add_symbolic_remainder(sum, term, *atom, found);
      } else if (is_single_atom) {
        add_quotients(sum, term, found);
      }
    } else if (is_single_atom && (is_small_atom(*atom, ExprOp::Max) || is_small_atom(*atom, ExprOp::Min))) {
      add_extremum(sum, term, found);
    }
  }
}

}  // namespace

Polynomial::Polynomial(Expr e) {
  for (const Expr term : Terms(e)) {
    Term& added = terms.emplace_back(make_constant_term(term.offset()));
    for (const Expr factor : Factors(term.node())) added.atoms.push_back(factor.node());
  }
  if (e.offset() != 0) terms.push_back(make_constant_term(e.offset()));
}

std::int64_t Polynomial::get_coefficient(const Atoms& atoms) const {
  const auto found = std::ranges::find(terms, atoms, &Term::atoms);
  return found == terms.end() ? 0 : found->coefficient;
}

void Polynomial::add(const Atoms& atoms, std::int64_t coefficient) {
  auto found = std::ranges::find(terms, atoms, &Term::atoms);
  if (found == terms.end()) found = terms.insert(found, {atoms, 0});
  found->coefficient = checked_add(found->coefficient, coefficient);
  if (found->coefficient == 0) terms.erase(found);
}

void Polynomial::add(const Polynomial& other, const Term& factor) {
  for (const Term& term : other.terms) {
    add(multiply_atoms(term.atoms, factor.atoms), checked_mul(term.coefficient, factor.coefficient));
  }
}

std::vector<Grouping> find_groupings(const Polynomial& sum) {
  Groupings found;
  if (sum.terms.size() < 2 || sum.terms.size() > kMaxGroupedTerms) return found;
  try {
    for (const Term& term : sum.terms) add_term_groupings(sum, term, found);
    add_factorings(sum, found);
  } catch (const ArithmeticError&) {
    return {};
  }
  std::erase_if(found, [&](const Grouping& grouping) { return grouping.rest.terms.size() >= sum.terms.size(); });
  return found;
}

bool are_opposite(const Polynomial& a, const Polynomial& b) {
  return a.terms.size() == b.terms.size() && std::ranges::all_of(a.terms, [&](const Term& term) {
           return term.coefficient >= -kInfinity && b.get_coefficient(term.atoms) == -term.coefficient;
         });
}

}  // namespace symshape
