#include "expr/pool.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>
#include <utility>

#include "base/arena.h"
#include "base/hash.h"
#include "expr/range.h"

namespace symshape {

struct NodeKey {
  NodeKey(ExprOp op, std::span<const Expr> operands, std::int64_t payload)
      : op(op), operands(operands), payload(payload) {}
  NodeKey(const ExprNode* node) : NodeKey(node->op, node->operands, node->payload) {}

  ExprOp op;
  std::span<const Expr> operands;
  std::int64_t payload;
};

struct NodeKeyHash {
  using is_transparent = void;

  std::size_t operator()(const NodeKey& key) const {
    auto hash = static_cast<std::uint64_t>(key.op);
    for (const Expr operand : key.operands)
      hash = combine_hash(hash + static_cast<std::uint64_t>(operand.offset()), operand.node());
    return hash;
  }
};

struct NodeKeyEqual {
  using is_transparent = void;

  bool operator()(const NodeKey& a, const NodeKey& b) const {
    return a.op == b.op && a.payload == b.payload &&
           std::ranges::equal(a.operands, b.operands, [](Expr x, Expr y) { return x.is(y); });
  }
};

struct ExprPool::Storage {
  Arena arena{16384};
  boost::unordered_flat_set<const ExprNode*, NodeKeyHash, NodeKeyEqual> nodes{200};
};

ExprPool::ExprPool() : storage_(std::make_unique<Storage>()) {}
ExprPool::~ExprPool() = default;

Expr ExprPool::add_symbol(std::string name, Interval range, bool depends_on_data) {
  const auto id = static_cast<SymbolId>(symbols_.size());
  ExprNode* node = allocate_node(ExprOp::Symbol, {}, id);
  node->range = range;
  node->symbol_bits = std::uint64_t{1} << (id % 64);
  node->single_symbol = id;
  node->depends_on_data = depends_on_data;
  symbols_.push_back({std::move(name), node});
  return {node, 0};
}

const ExprNode* ExprPool::intern(ExprOp op, std::span<const Expr> operands, std::int64_t payload) {
  if (const auto found = storage_->nodes.find(NodeKey(op, operands, payload)); found != storage_->nodes.end())
    return *found;

  ExprNode* node = allocate_node(op, operands, payload);
  for (const Expr operand : operands) {
    const ExprNode* child = operand.node();
    if (child == nullptr) continue;
    const bool is_first = node->symbol_bits == 0;
    node->single_symbol =
        is_first || node->single_symbol == child->single_symbol ? child->single_symbol : kMultipleSymbols;
    node->symbol_bits |= child->symbol_bits;
    node->depth = std::max(node->depth, child->depth + 1);
    node->depends_on_data = node->depends_on_data || child->depends_on_data;
    node->has_variable_divisor = node->has_variable_divisor || child->has_variable_divisor;
    node->has_broadcast = node->has_broadcast || child->has_broadcast;
  }
  if (op == ExprOp::Broadcast) node->has_broadcast = true;
  if ((op == ExprOp::FloorDiv || op == ExprOp::RealDiv) && !operands[1].is_constant())
    node->has_variable_divisor = true;
  if (node->depth > kMaxExprDepth) throw ArithmeticError("a formula is nested too deeply");
  node->range = compute_range_from_operands(*node, get_range);
  storage_->nodes.insert(node);
  return node;
}

ExprNode* ExprPool::allocate_node(ExprOp op, std::span<const Expr> operands, std::int64_t payload) {
  Arena& arena = storage_->arena;
  return arena.make(
      ExprNode{.pool = this, .operands = arena.copy(operands), .payload = payload, .id = node_count_++, .op = op});
}

}  // namespace symshape
