// The node representation of an expression, for code that traverses one.
#pragma once

#include <cstdint>
#include <span>

#include "base/interval.h"
#include "expr/expr.h"

namespace symshape {

class ExprPool;

enum class ExprOp : std::uint8_t {
  // Integers. All but Sum and Product are atoms.
  Symbol,     // `payload` is its SymbolId
  Sum,        // terms sorted by id: each operand's node is an atom or a Product, and its offset is the coefficient
  Product,    // two or more factors sorted by id; a factor is a Sum only where expanding it would be too long
  FloorDiv,   // numerator, divisor; a constant divisor is at least 2
  Max,        // two or more, a constant last
  Min,        // likewise
  Broadcast,  // two or more, none constant
  Select,     // condition, value if true, value if false
  Round,      // a real; `payload` is the Rounding
  // Conditions, which are also atoms with the value 0 or 1.
  AtLeastZero,
  IsZero,
  NotZero,
  All,
  Any,
  // Reals, whose operands are stored Reals (ToReal's is an integer).
  ToReal,
  RealAdd,
  RealSub,
  RealMul,
  RealDiv,
  RealMax,
  RealMin,
  Sqrt,
  F32,
};

inline bool is_condition(ExprOp op) { return op >= ExprOp::AtLeastZero && op <= ExprOp::Any; }
inline bool is_real(ExprOp op) { return op >= ExprOp::ToReal; }

using SymbolId = std::uint32_t;
inline constexpr SymbolId kMultipleSymbols = ~SymbolId{0};

struct ExprNode {
  ExprPool* pool;
  std::span<const Expr> operands;
  std::int64_t payload;
  /// Valid under any constraints: it depends only on the ranges that the symbols were created with.
  Interval range;
  /// Bit `id % 64` is set for each symbol in this subtree.
  std::uint64_t symbol_bits;
  /// Caches a condition's negation.
  mutable const ExprNode* negation;
  /// Dense, and greater than that of every operand.
  std::uint32_t id;
  /// The only symbol in this subtree, or kMultipleSymbols.
  SymbolId single_symbol;
  std::uint32_t depth;
  ExprOp op;
  /// Some symbol in this subtree is not determined by the inputs' shapes and the elements of small inputs.
  bool depends_on_data;
  /// Some divisor in this subtree is symbolic, so evaluation needs a guard that it is nonzero.
  bool has_variable_divisor;
  /// This subtree contains a Broadcast, which is defined only under its guard.
  bool has_broadcast;
};

inline bool has_op(Expr e, ExprOp op) { return e.node() != nullptr && e.node()->op == op; }
inline bool is_symbol(Expr e) { return has_op(e, ExprOp::Symbol) && e.offset() == 0; }
inline bool depends_on_data(Expr e) { return e.node() != nullptr && e.node()->depends_on_data; }
inline bool depends_on_data(Cond c) { return depends_on_data(c.as_integer()); }

inline bool has_broadcast(Expr e) { return e.node() != nullptr && e.node()->has_broadcast; }

inline Interval get_range(Expr e) {
  return e.is_constant() ? Interval::point(e.offset()) : e.node()->range + Interval::point(e.offset());
}

/// The terms of an expression without its constant, each a node with its coefficient as the offset.
class Terms {
 public:
  explicit Terms(Expr e) : single_(e.node(), 1) {}

  const Expr* begin() const { return is_sum() ? single_.node()->operands.data() : &single_; }
  const Expr* end() const { return begin() + size(); }
  std::size_t size() const {
    if (is_sum()) return single_.node()->operands.size();
    return single_.is_constant() ? 0 : 1;
  }
  const Expr& back() const { return *(end() - 1); }

 private:
  bool is_sum() const { return has_op(single_, ExprOp::Sum); }

  Expr single_;
};

/// The factors of a term's node, each with offset 0.
class Factors {
 public:
  explicit Factors(const ExprNode* monomial) : single_(monomial, 0) {}

  const Expr* begin() const { return is_product() ? single_.node()->operands.data() : &single_; }
  const Expr* end() const { return begin() + (is_product() ? single_.node()->operands.size() : 1); }
  const Expr& back() const { return *(end() - 1); }

 private:
  bool is_product() const { return has_op(single_, ExprOp::Product); }

  Expr single_;
};

}  // namespace symshape
