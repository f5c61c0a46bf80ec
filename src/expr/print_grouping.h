// The normal form expands products and moves terms out of quotients. A grouping undoes one such step, and the printer
// picks the shortest. Groupings build no expression nodes, so printing does not modify the pool.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/small_vector.h"
#include "expr/node.h"

namespace symshape {

/// An atom with more operations than this is never regrouped.
inline constexpr std::size_t kMaxInlineOperations = 24;

/// Arithmetic on it throws ArithmeticError on overflow.
struct Polynomial {
  /// Sorted by id. Empty for the constant term.
  using Atoms = SmallVector<const ExprNode*, 3>;
  struct Term {
    Atoms atoms;
    std::int64_t coefficient;
  };

  Polynomial() = default;
  explicit Polynomial(Expr e);

  std::int64_t get_coefficient(const Atoms& atoms) const;
  std::int64_t constant() const { return get_coefficient({}); }
  bool is_constant() const { return terms.empty() || (terms.size() == 1 && terms[0].atoms.empty()); }
  void add(const Atoms& atoms, std::int64_t coefficient);
  /// Adds `other * factor`.
  void add(const Polynomial& other, const Term& factor);

  /// The monomials are distinct and the coefficients nonzero.
  SmallVector<Term, 3> terms;
};

/// `coefficient * form(operands) + rest`.
struct Grouping {
  enum class Form : std::uint8_t { Remainder, Quotient, Max, Min, Product };

  Form form;
  std::int64_t coefficient;
  std::vector<Polynomial> operands;
  Polynomial rest;
};

/// Groupings that equal `sum` wherever it is defined, and whose `rest` has fewer terms than `sum`.
std::vector<Grouping> find_groupings(const Polynomial& sum);

bool are_opposite(const Polynomial& a, const Polynomial& b);

}  // namespace symshape
