#include "expr/number.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <string>

namespace symshape {
namespace {

constexpr std::int64_t kMaxExponent = 63;

bool is_float(const Number& number) { return std::holds_alternative<Real>(number); }
bool is_bool(const Number& number) { return std::holds_alternative<Cond>(number); }

[[noreturn]] void throw_unsupported_operator(Operator op, const char* operands) {
  throw UnsupportedOperationError("'" + std::string(get_operator_text(op)) + "' has no formula for " + operands);
}

Expr compute_power(Expr base, Expr exponent) {
  const std::optional<std::int64_t> count = exponent.constant();
  if (!count || *count < 0 || *count > kMaxExponent)
    throw UnsupportedOperationError("an exponent must be a constant from 0 to 63");
  Expr product = 1;
  for (std::int64_t i = 0; i < *count; ++i) product *= base;
  return product;
}

/// `a & mask`, as a sum over the runs of set bits. The run from bit `low` to before `high` is `a % 2^high - a % 2^low`.
Expr apply_bit_mask(Expr a, std::int64_t mask) {
  if (mask < 0) return a - apply_bit_mask(a, ~mask);
  Expr sum = 0;
  for (auto bits = static_cast<std::uint64_t>(mask); bits != 0;) {
    const int low = std::countr_zero(bits);
    const int high = low + std::countr_one(bits >> low);
    sum += a % compute_power(2, high) - a % compute_power(2, low);
    bits = bits >> high << high;
  }
  return sum;
}

Expr apply_bitwise_operator(Expr a, Operator op, Expr b) {
  if (!a.is_constant() && !b.is_constant()) throw_unsupported_operator(op, "two integers that are not constants");
  if (!a.is_constant() || !b.is_constant()) {
    const Expr common = a.is_constant() ? apply_bit_mask(b, a.offset()) : apply_bit_mask(a, b.offset());
    return op == Operator::BitAnd ? common : a + b - (op == Operator::BitOr ? 1 : 2) * common;
  }
  if (op == Operator::BitAnd) return a.offset() & b.offset();
  return op == Operator::BitOr ? a.offset() | b.offset() : a.offset() ^ b.offset();
}

Number apply_integer_operator(Expr a, Operator op, Expr b) {
  switch (op) {
    case Operator::Add:
      return a + b;
    case Operator::Subtract:
      return a - b;
    case Operator::Multiply:
      return a * b;
    case Operator::FloorDivide:
      return floor_div(a, b);
    case Operator::Modulo:
      return a % b;
    case Operator::Power:
      return compute_power(a, b);
    case Operator::ShiftLeft:
      return a * compute_power(2, b);
    case Operator::ShiftRight:
      return floor_div(a, compute_power(2, b));
    case Operator::BitAnd:
    case Operator::BitOr:
    case Operator::BitXor:
      return apply_bitwise_operator(a, op, b);
    case Operator::Equal:
      return a == b;
    case Operator::NotEqual:
      return a != b;
    case Operator::Less:
      return a < b;
    case Operator::LessOrEqual:
      return a <= b;
    case Operator::Greater:
      return a > b;
    case Operator::GreaterOrEqual:
      return a >= b;
    default:
      throw_unsupported_operator(op, "numbers");
  }
}

Cond make_real_greater_equal(Real a, Real b) {
  if (a.constant() && b.constant()) return *a.constant() >= *b.constant();
  // Float rounding preserves the sign of a difference, and `floor` keeps a nonnegative value nonnegative.
  return round_to_integer(b.constant() == 0.0 ? a : a - b, Rounding::Floor) >= 0;
}

Number apply_float_operator(Real a, Operator op, Real b) {
  switch (op) {
    case Operator::Add:
      return a + b;
    case Operator::Subtract:
      return a - b;
    case Operator::Multiply:
      return a * b;
    case Operator::Divide:
      if (b.constant() == 0.0) throw_division_by_zero();
      return a / b;
    case Operator::Power:
      if (a.constant() && b.constant()) return Real(std::pow(*a.constant(), *b.constant()));
      if (b.constant() == 2.0) return a * a;
      throw_unsupported_operator(op, "floats");
    case Operator::Equal:
      return make_real_greater_equal(a, b) && make_real_greater_equal(b, a);
    case Operator::NotEqual:
      return !(make_real_greater_equal(a, b) && make_real_greater_equal(b, a));
    case Operator::Less:
      return !make_real_greater_equal(a, b);
    case Operator::LessOrEqual:
      return make_real_greater_equal(b, a);
    case Operator::Greater:
      return !make_real_greater_equal(b, a);
    case Operator::GreaterOrEqual:
      return make_real_greater_equal(a, b);
    default:
      throw_unsupported_operator(op, "floats");
  }
}

using Arguments = std::span<const Number>;

template <Expr (*OnIntegers)(Expr, Expr), Real (*OnFloats)(Real, Real)>
Number call_min_or_max(Arguments arguments) {
  Number result = arguments[0];
  for (const Number& next : arguments.subspan(1)) {
    if (is_float(result) || is_float(next)) {
      result = OnFloats(as_real(result), as_real(next));
    } else {
      result = OnIntegers(as_integer(result), as_integer(next));
    }
  }
  return result;
}

Number call_broadcast(Arguments arguments) {
  Expr result = 1;
  for (const Number& next : arguments) result = broadcast(result, as_integer(next));
  return result;
}

Number call_abs(Arguments arguments) {
  if (!is_float(arguments[0])) return abs(as_integer(arguments[0]));
  return max(as_real(arguments[0]), as_real(negate(arguments[0])));
}

template <Rounding Mode>
Number call_rounding(Arguments arguments) {
  return is_float(arguments[0]) ? round_to_integer(as_real(arguments[0]), Mode) : as_integer(arguments[0]);
}

struct FormulaFunction {
  std::string_view name;
  bool is_variadic;
  Number (*call)(Arguments);
};

constexpr std::array<FormulaFunction, 11> kFunctions = {{
    {"min", true, call_min_or_max<min, min>},
    {"max", true, call_min_or_max<max, max>},
    {"broadcast", true, call_broadcast},
    {"abs", false, call_abs},
    {"int", false, call_rounding<Rounding::Truncate>},
    {"floor", false, call_rounding<Rounding::Floor>},
    {"ceil", false, call_rounding<Rounding::Ceil>},
    {"round", false, call_rounding<Rounding::NearestEven>},
    {"float", false, [](Arguments x) -> Number { return as_real(x[0]); }},
    {"f32", false, [](Arguments x) -> Number { return f32(as_real(x[0])); }},
    {"sqrt", false, [](Arguments x) -> Number { return sqrt(as_real(x[0])); }},
}};

}  // namespace

Expr as_integer(const Number& number) {
  if (is_float(number)) throw UnsupportedOperationError("expected an integer, found a float");
  return is_bool(number) ? std::get<Cond>(number).as_integer() : std::get<Expr>(number);
}

Real as_real(const Number& number) { return is_float(number) ? std::get<Real>(number) : to_real(as_integer(number)); }

Cond as_condition(const Number& number) {
  return std::get<Cond>(is_bool(number) ? number : apply_operator(number, Operator::NotEqual, Expr(0)));
}

Number negate(const Number& number) {
  if (is_float(number)) return Real(-1.0) * as_real(number);
  return -as_integer(number);
}

Number apply_operator(const Number& a, Operator op, const Number& b) {
  if (is_float(a) || is_float(b) || op == Operator::Divide) return apply_float_operator(as_real(a), op, as_real(b));
  if (is_bool(a) && is_bool(b)) {
    if (op == Operator::BitAnd) return as_condition(a) && as_condition(b);
    if (op == Operator::BitOr) return as_condition(a) || as_condition(b);
    if (op == Operator::BitXor) return as_integer(a) != as_integer(b);
  }
  return apply_integer_operator(as_integer(a), op, as_integer(b));
}

Number select_number(Cond condition, const Number& if_true, const Number& if_false) {
  if (condition.node() == nullptr) return condition.is_true() ? if_true : if_false;
  if (is_bool(if_true) && is_bool(if_false)) {
    const Cond first = as_condition(if_true);
    const Cond second = as_condition(if_false);
    if (first.is_true() || first.is(condition)) return condition || second;
    if (second.is_true()) return !condition || first;
    return (condition && first) || (!condition && second);
  }
  if (is_float(if_true) || is_float(if_false))
    throw UnsupportedOperationError("a conditional expression with float operands has no formula");
  return select(condition, as_integer(if_true), as_integer(if_false));
}

bool is_formula_function(std::string_view name) {
  return std::ranges::find(kFunctions, name, &FormulaFunction::name) != kFunctions.end();
}

Number call_formula_function(std::string_view name, std::span<const Number> arguments) {
  const auto* function = std::ranges::find(kFunctions, name, &FormulaFunction::name);
  if (function == kFunctions.end()) throw UnsupportedOperationError("unknown function '" + std::string(name) + "'");
  if (function->is_variadic ? arguments.size() < 2 : arguments.size() != 1) {
    throw UnsupportedOperationError(std::string(name) +
                                    (function->is_variadic ? " takes two or more arguments" : " takes one argument"));
  }
  return function->call(arguments);
}

}  // namespace symshape
