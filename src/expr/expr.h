// Integer formulas and conditions. Every constructor returns a normal form, interned in the pool of its operands.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>

#include "base/checked.h"

namespace symshape {

struct ExprNode;

/// An integer formula: an interned node plus a constant. Constants have no node, so they need no pool.
class Expr {
 public:
  constexpr Expr() = default;
  template <std::integral Integer>
    requires(!std::same_as<Integer, bool>)
  constexpr Expr(Integer value) : offset_(static_cast<std::int64_t>(value)) {}
  constexpr Expr(const ExprNode* node, std::int64_t offset) : node_(node), offset_(offset) {}

  const ExprNode* node() const { return node_; }
  std::int64_t offset() const { return offset_; }

  bool is_constant() const { return node_ == nullptr; }
  std::optional<std::int64_t> constant() const { return is_constant() ? std::optional(offset_) : std::nullopt; }
  /// Structural equality of normal forms. `==` builds a `Cond` instead, for the solver to decide.
  bool is(Expr other) const { return node_ == other.node_ && offset_ == other.offset_; }

 private:
  const ExprNode* node_ = nullptr;
  std::int64_t offset_ = 0;
};

/// An expression that is the size of an axis.
using Dim = Expr;

/// A boolean expression, stored as 0 or 1. It does not convert to bool, because its value may be unknown.
class Cond {
 public:
  template <std::same_as<bool> Bool>
  constexpr Cond(Bool value) : value_(value ? 1 : 0) {}
  /// `value` must have come from `as_integer`.
  static Cond from_integer(Expr value) {
    Cond condition = false;
    condition.value_ = value;
    return condition;
  }

  Expr as_integer() const { return value_; }
  const ExprNode* node() const { return value_.node(); }
  bool is_true() const { return value_.is(1); }
  bool is_false() const { return value_.is(0); }
  bool is(Cond other) const { return value_.is(other.value_); }

 private:
  Expr value_;
};

// Most sizes are constants, so the operators fold those inline and call these functions for symbolic operands.
namespace formulas {
Expr add(Expr a, Expr b, std::int64_t multiplier);
Expr multiply(Expr a, Expr b);
Cond make_equal(Expr a, Expr b);
Cond make_greater_equal(Expr a, Expr b);
Cond make_greater(Expr a, Expr b);
Cond make_and(Cond a, Cond b);
Cond make_or(Cond a, Cond b);
Cond negate(Cond a);
}  // namespace formulas

// Constants that overflow, and division by the constant 0, throw ArithmeticError.
inline Expr operator+(Expr a, Expr b) {
  if (!a.is_constant() && !b.is_constant()) return formulas::add(a, b, 1);
  return {a.is_constant() ? b.node() : a.node(), checked_add(a.offset(), b.offset())};
}
inline Expr operator-(Expr a, Expr b) {
  if (!b.is_constant() && a.node() != b.node()) return formulas::add(a, b, -1);
  return {b.is_constant() ? a.node() : nullptr, checked_sub(a.offset(), b.offset())};
}
inline Expr operator-(Expr a) { return 0 - a; }
inline Expr operator*(Expr a, Expr b) {
  if (a.is_constant() && b.is_constant()) return checked_mul(a.offset(), b.offset());
  if (a.is(1) || b.is(1)) return a.is(1) ? b : a;
  return formulas::multiply(a, b);
}
inline Expr& operator+=(Expr& a, Expr b) { return a = a + b; }
inline Expr& operator-=(Expr& a, Expr b) { return a = a - b; }
inline Expr& operator*=(Expr& a, Expr b) { return a = a * b; }

// The caller must first require that the divisor is nonzero.
Expr floor_div(Expr a, Expr b);
Expr ceil_div(Expr a, Expr b);
/// C's `a / b`.
Expr truncating_div(Expr a, Expr b);
/// Python's `a % b`: the result has the sign of `b`.
Expr operator%(Expr a, Expr b);
/// `a / b` if `b` divides `a` as a polynomial.
std::optional<Expr> exact_div(Expr a, Expr b);

Expr max(Expr a, Expr b);
Expr min(Expr a, Expr b);
Expr abs(Expr a);
/// `min(max(value, low), high)`.
Expr clamp(Expr value, Expr low, Expr high);
Expr select(Cond condition, Expr if_true, Expr if_false);
/// The operand that is not 1. Defined only where the operands are equal or one of them is 1.
Expr broadcast(Expr a, Expr b);

inline Cond operator!(Cond a) { return a.node() == nullptr ? Cond(a.is_false()) : formulas::negate(a); }

inline Cond operator==(Expr a, Expr b) {
  return a.node() == b.node() ? Cond(a.offset() == b.offset()) : formulas::make_equal(a, b);
}
inline Cond operator!=(Expr a, Expr b) { return !(a == b); }
inline Cond operator>=(Expr a, Expr b) {
  return a.node() == b.node() ? Cond(a.offset() >= b.offset()) : formulas::make_greater_equal(a, b);
}
inline Cond operator<=(Expr a, Expr b) { return b >= a; }
inline Cond operator>(Expr a, Expr b) {
  return a.node() == b.node() ? Cond(a.offset() > b.offset()) : formulas::make_greater(a, b);
}
inline Cond operator<(Expr a, Expr b) { return b > a; }

// Operands keep their order, so that short-circuit evaluation can protect a later operand from division by 0.
inline Cond operator&&(Cond a, Cond b) {
  if (a.node() != nullptr && b.node() != nullptr) return formulas::make_and(a, b);
  return a.is_true() || b.is_false() ? b : a;
}
inline Cond operator||(Cond a, Cond b) {
  if (a.node() != nullptr && b.node() != nullptr) return formulas::make_or(a, b);
  return a.is_false() || b.is_true() ? b : a;
}
inline Cond implies(Cond premise, Cond conclusion) { return !premise || conclusion; }

}  // namespace symshape
