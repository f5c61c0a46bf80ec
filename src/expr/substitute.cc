#include "expr/substitute.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <utility>

#include "expr/condition.h"
#include "expr/min_max_select.h"
#include "expr/polynomial.h"
#include "expr/real.h"

namespace symshape {
namespace {

Real rebuild_real(ExprOp op, std::span<const Expr> operands) {
  const Real a = Real::from_stored(operands.front());
  const Real b = Real::from_stored(operands.back());
  switch (op) {
    case ExprOp::ToReal:
      return to_real(operands.front());
    case ExprOp::RealAdd:
      return a + b;
    case ExprOp::RealSub:
      return a - b;
    case ExprOp::RealMul:
      return a * b;
    case ExprOp::RealDiv:
      return a / b;
    case ExprOp::RealMax:
      return max(a, b);
    case ExprOp::RealMin:
      return min(a, b);
    case ExprOp::Sqrt:
      return sqrt(a);
    default:
      return f32(a);
  }
}

}  // namespace

Expr rebuild_node(const ExprNode& node, std::span<const Expr> operands) {
  switch (node.op) {
    case ExprOp::Symbol:
      return {&node, 0};
    case ExprOp::Sum: {
      SumBuilder sum;
      for (std::size_t i = 0; i < operands.size(); ++i) sum.add(operands[i], node.operands[i].offset());
      return sum.build();
    }
    case ExprOp::Product: {
      Expr product = 1;
      for (const Expr factor : operands) product *= factor;
      return product;
    }
    case ExprOp::FloorDiv:
      return floor_div(operands[0], operands[1]);
    case ExprOp::Max:
    case ExprOp::Min:
    case ExprOp::Broadcast:
      return make_min_max_broadcast(node.op, operands);
    case ExprOp::Select:
      return select(Cond::from_integer(operands[0]), operands[1], operands[2]);
    case ExprOp::Round:
      return round_to_integer(Real::from_stored(operands[0]), static_cast<Rounding>(node.payload));
    case ExprOp::AtLeastZero:
      return (operands[0] >= 0).as_integer();
    case ExprOp::IsZero:
      return (operands[0] == 0).as_integer();
    case ExprOp::NotZero:
      return (operands[0] != 0).as_integer();
    case ExprOp::All:
    case ExprOp::Any:
      return make_connective(node.op, operands).as_integer();
    default:
      return rebuild_real(node.op, operands).stored();
  }
}

struct Substitution::Cache : boost::unordered_flat_map<const ExprNode*, Expr> {};

Substitution::Substitution(std::function<std::optional<Expr>(SymbolId)> replacement)
    : replacement_(std::move(replacement)), cache_(std::make_unique<Cache>()) {}

Substitution::~Substitution() = default;

Expr Substitution::operator()(Expr e) {
  if (e.is_constant()) return e;
  if (const auto found = cache_->find(e.node()); found != cache_->end()) return found->second + e.offset();
  const Expr replaced = substitute_node(*e.node());
  cache_->emplace(e.node(), replaced);
  return replaced + e.offset();
}

Expr Substitution::substitute_node(const ExprNode& node) {
  if (node.op == ExprOp::Symbol) return replacement_(static_cast<SymbolId>(node.payload)).value_or(Expr(&node, 0));
  ExprList operands;
  for (const Expr operand : node.operands) {
    const Expr replaced = (*this)(node.op == ExprOp::Sum ? Expr(operand.node(), 0) : operand);
    if (node.op == ExprOp::Select && operands.empty() && replaced.is_constant())
      return (*this)(node.operands[replaced.is(1) ? 1 : 2]);
    if ((node.op == ExprOp::All && replaced.is(0)) || (node.op == ExprOp::Any && replaced.is(1))) return replaced;
    operands.push_back(replaced);
  }
  return rebuild_node(node, operands);
}

std::vector<SymbolId> collect_symbols(Expr e) {
  if (e.is_constant()) return {};
  if (e.node()->single_symbol != kMultipleSymbols) return {e.node()->single_symbol};
  std::vector<SymbolId> symbols;
  boost::unordered_flat_set<const ExprNode*> seen;
  SmallVector<const ExprNode*, 16> pending{e.node()};
  while (!pending.empty()) {
    const ExprNode* node = pending.back();
    pending.pop_back();
    if (node->single_symbol != kMultipleSymbols) {
      symbols.push_back(node->single_symbol);
    } else if (seen.insert(node).second) {
      for (const Expr operand : node->operands) {
        if (!operand.is_constant()) pending.push_back(operand.node());
      }
    }
  }
  std::ranges::sort(symbols);
  symbols.erase(std::unique(symbols.begin(), symbols.end()), symbols.end());
  return symbols;
}

}  // namespace symshape
