// Python's int, bool and float as formulas, with Python's operators and functions on them.
#pragma once

#include <optional>
#include <span>
#include <stdexcept>
#include <string_view>
#include <variant>

#include "expr/expr.h"
#include "expr/real.h"
#include "syntax/syntax.h"

namespace symshape {

using Number = std::variant<Expr, Cond, Real>;

/// The operation is invalid for these operand types, or has no symbolic representation.
class UnsupportedOperationError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws UnsupportedOperationError for a float.
Expr as_integer(const Number& number);
Real as_real(const Number& number);
Cond as_condition(const Number& number);

Number negate(const Number& number);
/// `a op b`, comparisons included. The caller must ensure that a divisor is nonzero.
Number apply_operator(const Number& a, Operator op, const Number& b);
Number select_number(Cond condition, const Number& if_true, const Number& if_false);

/// Whether printed formulas may call a function of this name: `min`, `broadcast`, `f32`, ...
bool is_formula_function(std::string_view name);
Number call_formula_function(std::string_view name, std::span<const Number> arguments);

}  // namespace symshape
