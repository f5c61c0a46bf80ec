#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "expr/node.h"

namespace symshape {

/// Bounds the recursion depth over expressions. Building a deeper one throws ArithmeticError.
inline constexpr std::uint32_t kMaxExprDepth = 200;

/// Owns symbols and interns expression nodes. Not thread-safe: building any expression may add to it.
class ExprPool {
 public:
  ExprPool();
  ExprPool(const ExprPool&) = delete;
  ExprPool& operator=(const ExprPool&) = delete;
  ~ExprPool();

  /// Creates a symbol. The caller must keep names unique.
  Expr add_symbol(std::string name, Interval range = {0, kInfinity}, bool depends_on_data = false);
  std::size_t symbol_count() const { return symbols_.size(); }
  Expr symbol(SymbolId id) const { return {symbols_[id].node, 0}; }
  const std::string& name(SymbolId id) const { return symbols_[id].name; }
  void rename(SymbolId id, std::string name) { symbols_[id].name = std::move(name); }

  std::size_t node_count() const { return node_count_; }
  /// For the constructors in this directory only: `operands` must already be in normal form.
  const ExprNode* intern(ExprOp op, std::span<const Expr> operands, std::int64_t payload = 0);

 private:
  struct Symbol {
    std::string name;
    const ExprNode* node;
  };
  struct Storage;

  ExprNode* allocate_node(ExprOp op, std::span<const Expr> operands, std::int64_t payload);

  std::unique_ptr<Storage> storage_;
  std::vector<Symbol> symbols_;
  std::uint32_t node_count_ = 0;
};

}  // namespace symshape
