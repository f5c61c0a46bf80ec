#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "expr/node.h"

namespace symshape {

/// `node` with other operands, in normal form. For a Sum, `operands` replace the terms without their coefficients.
Expr rebuild_node(const ExprNode& node, std::span<const Expr> operands);

/// Memoized substitution of symbols. Substituting constants for all symbols evaluates the expression; like Python, it
/// then skips the untaken branch, and throws ArithmeticError on overflow or division by zero.
class Substitution {
 public:
  /// `replacement` returns nullopt to leave a symbol unchanged.
  explicit Substitution(std::function<std::optional<Expr>(SymbolId)> replacement);
  ~Substitution();

  Expr operator()(Expr e);
  Cond operator()(Cond c) { return Cond::from_integer((*this)(c.as_integer())); }

 private:
  struct Cache;

  Expr substitute_node(const ExprNode& node);

  std::function<std::optional<Expr>(SymbolId)> replacement_;
  std::unique_ptr<Cache> cache_;
};

/// The symbols in `e`, ascending.
std::vector<SymbolId> collect_symbols(Expr e);

}  // namespace symshape
