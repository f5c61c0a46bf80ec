#include "analysis/upper_bound.h"

#include "contract/document.h"

namespace symshape {
namespace {

constexpr int kMaxBoundDepth = 8;

std::optional<Expr> compute_expr_bound(Inference& inference, Expr e, int depth);

std::optional<Expr> compute_atom_bound(Inference& inference, const ExprNode& node, int depth) {
  std::optional<Expr> bound;
  if (node.op == ExprOp::Symbol) {
    const std::optional<Expr>& upper_bound = inference.signature.origins[node.payload].upper_bound;
    if (upper_bound) bound = compute_expr_bound(inference, *upper_bound, depth);
  } else if (node.op == ExprOp::Min) {
    for (const Expr operand : node.operands) {
      if (const std::optional<Expr> next = compute_expr_bound(inference, operand, depth))
        bound = bound ? min(*bound, *next) : next;
    }
  } else if (node.op == ExprOp::Product) {
    for (const Expr factor : node.operands) {
      const std::optional<Expr> next =
          get_range(factor).low >= 0 ? compute_expr_bound(inference, factor, depth) : std::nullopt;
      if (!next) return std::nullopt;
      bound = bound.value_or(1) * *next;
    }
  }
  return bound;
}

std::optional<Expr> compute_sum_bound(Inference& inference, Expr e, int depth) {
  Expr sum = e.offset();
  for (const Expr term : Terms(e)) {
    const Expr atom(term.node(), 0);
    const std::optional<Expr> bound =
        depends_on_data(atom) ? compute_atom_bound(inference, *term.node(), depth + 1) : atom;
    if (!bound || (term.offset() < 0 && depends_on_data(atom))) return std::nullopt;
    sum += *bound * term.offset();
  }
  return sum;
}

std::optional<Expr> compute_expr_bound(Inference& inference, Expr e, int depth) {
  if (!depends_on_data(e)) return e;
  if (const std::optional<Expr> bound = depth < kMaxBoundDepth ? compute_sum_bound(inference, e, depth) : std::nullopt)
    return bound;
  const std::int64_t high = inference.solver.get_bounds(e).high;
  return high <= contract::kMaxExactInteger ? std::optional<Expr>(high) : std::nullopt;
}

}  // namespace

std::optional<Expr> compute_symbolic_upper_bound(Inference& inference, Expr size) {
  return compute_expr_bound(inference, size, 0);
}

}  // namespace symshape
