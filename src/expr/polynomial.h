// An expression seen as a polynomial over its atoms.
#pragma once

#include <cstdint>
#include <span>

#include "base/small_vector.h"
#include "expr/node.h"

namespace symshape {

using ExprList = SmallVector<Expr, 8>;

/// Accumulates terms in any order and interns only the final sum.
class SumBuilder {
 public:
  void add(Expr e, std::int64_t multiplier = 1);
  void add_term(const ExprNode* monomial, std::int64_t coefficient);
  Expr build() const;

 private:
  ExprList terms_;
  std::int64_t constant_ = 0;
};

/// The product of atoms, in any order.
Expr make_monomial(ExprList factors);

/// The positive gcd of the coefficients, excluding the constant term; 0 if `e` is a constant.
std::int64_t compute_coefficient_gcd(Expr e);
/// `e // divisor`, where the divisor divides every coefficient.
Expr divide_coefficients(Expr e, std::int64_t divisor);
/// The product of the atoms common to all terms; 1 if there are none or the constant term is nonzero.
Expr find_common_factor(Expr e);

/// `e` is `cofactor * atom + rest`, and no term of `rest` has the atom as a factor.
struct AtomDecomposition {
  Expr cofactor;
  Expr rest;
};
AtomDecomposition factor_out_atom(Expr e, const ExprNode* atom);

/// Whether `a` is preferred to `b` as the representative of two equal expressions.
bool is_preferred_representative(Expr a, Expr b);

}  // namespace symshape
