#include "report/float32_omission.h"

#include <charconv>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "base/format.h"
#include "expr/polynomial.h"
#include "expr/real.h"
#include "expr/substitute.h"

namespace symshape {
namespace {

/// The float32 constant 0.699999988079071 becomes 0.7.
Real shorten_float32_constant(Real value) {
  const std::optional<double> constant = value.constant();
  if (!constant || static_cast<float>(*constant) != *constant) return value;
  const std::string digits = format_text("{}", static_cast<float>(*constant));
  double shortened = *constant;
  std::from_chars(digits.data(), digits.data() + digits.size(), shortened);
  return Real(shortened);
}

}  // namespace

Expr Float32Omission::remove_rounding(Expr e) {
  if (e.is_constant()) return e;
  try {
    if (!cache_.contains(e.node())) cache_.emplace(e.node(), remove_node_rounding(*e.node()));
    return cache_.at(e.node()) + e.offset();
  } catch (const ArithmeticError&) {
    return e;
  }
}

Expr Float32Omission::remove_node_rounding(const ExprNode& node) {
  if (node.op == ExprOp::F32) {
    has_removed_any_ = true;
    return remove_rounding(node.operands[0]);
  }
  ExprList operands;
  bool is_changed = false;
  for (const Expr stored : node.operands) {
    const Expr operand = node.op == ExprOp::Sum ? Expr(stored.node(), 0) : stored;
    operands.push_back(remove_rounding(operand));
    is_changed |= !operands.back().is(operand);
  }
  if (is_changed && is_real(node.op) && node.op != ExprOp::ToReal) {
    for (Expr& operand : operands) operand = shorten_float32_constant(Real::from_stored(operand)).stored();
  }
  return is_changed ? rebuild_node(node, operands) : Expr(&node, 0);
}

Type Float32Omission::remove_rounding(Type type) {
  if (type.shape) {
    for (Dim& dim : *type.shape) dim = remove_rounding(dim);
  }
  if (type.is_tensor()) return type;
  Composite parts = *type.parts;
  parts.length = remove_rounding(parts.length);
  for (Cond& condition : parts.conditions) condition = remove_rounding(condition);
  for (Type& member : parts.members) member = remove_rounding(std::move(member));
  type.parts = std::make_shared<const Composite>(std::move(parts));
  return type;
}

}  // namespace symshape
