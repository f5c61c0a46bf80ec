// Python's arithmetic on sizes, the operators that read sizes and values from tensors, and assertions.
#include "base/format.h"
#include "expr/number.h"
#include "expr/print.h"
#include "operators/aten/conventions.h"
#include "operators/aten/promotion.h"
#include "operators/aten/table.h"
#include "shapes/indexing.h"
#include "shapes/rounding.h"

namespace symshape::aten {
namespace {

/// Python's functions differ in their parameter names, so arguments are read by position.
Number read_number_argument(const Arguments& args, std::size_t position) {
  const std::span<const Attribute> arguments = args.operands().operation().attributes;
  if (position >= arguments.size()) {
    throw MalformedNodeError{format_text("expected at least {} arguments; got {}", position + 1, arguments.size())};
  }
  const std::string_view name = arguments[position].name;
  const DType dtype = args.get_operand(name).dtype;
  if (dtype == DType::Bool) return args.get_int(name) != 0;
  if (is_integer(dtype)) return args.get_int(name);
  return args.get_float(name);
}

Type make_scalar_type(const Number& number) {
  if (const auto* real = std::get_if<Real>(&number)) return {DType::Float64, Shape{}, Elements{real->stored()}};
  return {std::holds_alternative<Cond>(number) ? DType::Bool : DType::Int64, Shape{}, Elements{as_integer(number)}};
}

/// An integer with the sign of the argument at `position`, for operations that raise an exception for some signs.
Expr read_operand_sign(const Arguments& args, Constraints& c, std::size_t position) {
  try {
    const Number number = read_number_argument(args, position);
    if (!std::holds_alternative<Real>(number)) return as_integer(number);
    const Real real = as_real(number);
    if (const std::optional<double> x = real.constant()) return *x == 0 ? 0 : *x < 0 ? -1 : 1;
    return round_to_integer(real, Rounding::Floor) + round_to_integer(real, Rounding::Ceil);
  } catch (const InsufficientInfoError&) {
    c.report_unchecked("an operand may be 0 or negative");
    throw;
  }
}

/// If the operation has no formula, the result is a scalar of unknown value.
template <Number (*Compute)(const Arguments&, Constraints&)>
Outputs infer_python_operator(const Arguments& args, Constraints& c) {
  try {
    return make_scalar_type(Compute(args, c));
  } catch (const UnsupportedOperationError&) {
    return Shape{};
  } catch (const InsufficientInfoError&) {
    return Shape{};
  }
}

template <Operator Op>
Number evaluate_binary(const Arguments& args, Constraints& /*c*/) {
  return apply_operator(read_number_argument(args, 0), Op, read_number_argument(args, 1));
}

template <Operator Op>
Number evaluate_division(const Arguments& args, Constraints& c) {
  c.require(read_operand_sign(args, c, 1) != 0, "the divisor b is 0");
  return evaluate_binary<Op>(args, c);
}

template <Operator Op>
Number evaluate_shift(const Arguments& args, Constraints& c) {
  const Expr count = read_operand_sign(args, c, 1);
  c.require(count >= 0, {"the shift count b must be >= 0; got {}", count});
  return evaluate_binary<Op>(args, c);
}

Number evaluate_power(const Arguments& args, Constraints& c) {
  const Expr exponent = read_operand_sign(args, c, 1);
  if (!c.can_prove(exponent >= 0))
    c.require(exponent >= 0 || read_operand_sign(args, c, 0) != 0, "the base a is 0 and the exponent b is negative");
  if (!args.operands().operation().attributes[1].inputs.empty()) c.report_unchecked("the power may overflow");
  return evaluate_binary<Operator::Power>(args, c);
}

Number evaluate_sqrt(const Arguments& args, Constraints& c) {
  c.require(read_operand_sign(args, c, 0) >= 0, "the argument a of a square root is negative");
  return sqrt(as_real(read_number_argument(args, 0)));
}

template <Operator Op>
Number evaluate_min_or_max(const Arguments& args, Constraints& /*c*/) {
  const std::array operands{read_number_argument(args, 0), read_number_argument(args, 1)};
  return call_formula_function(Op == Operator::Greater ? "max" : "min", operands);
}

template <Rounding Mode>
Number evaluate_rounding(const Arguments& args, Constraints& c) {
  const Number number = read_number_argument(args, 0);
  return std::holds_alternative<Real>(number) ? to_integer(c, as_real(number), Mode) : as_integer(number);
}

Number evaluate_neg(const Arguments& args, Constraints& /*c*/) { return negate(read_number_argument(args, 0)); }
Number evaluate_pos(const Arguments& args, Constraints& /*c*/) { return read_number_argument(args, 0); }
Number evaluate_not(const Arguments& args, Constraints& /*c*/) { return !as_condition(read_number_argument(args, 0)); }
Number evaluate_float(const Arguments& args, Constraints& /*c*/) { return as_real(read_number_argument(args, 0)); }

Number evaluate_ite(const Arguments& args, Constraints& /*c*/) {
  return select_number(as_condition(read_number_argument(args, 0)), read_number_argument(args, 1),
                       read_number_argument(args, 2));
}

/// The widest of bool, int and float among the operands.
DType infer_python_dtype(const Operands& in, std::size_t /*output*/) {
  const Arguments args(in);
  if (const std::size_t count = in.operation().attributes.size(); count > 3) {
    throw MalformedNodeError{format_text("expected at most 3 arguments; got {}", count)};
  }
  DType dtype = DType::Bool;
  for (const Attribute& argument : in.operation().attributes)
    dtype = promote_dtypes(dtype, args.get_operand(argument.name).dtype);
  return dtype;
}

Outputs infer_size(const Arguments& args, Constraints& c) {
  const Shape& shape = args.get_shape("self");
  return make_integer_scalar(shape[resolve_dim(c, args.get_int("dim"), shape.rank())]);
}

Outputs infer_numel(const Arguments& args, Constraints& /*c*/) {
  return make_integer_scalar(args.get_shape("self").count_elements());
}

/// Strides and storage offsets are not tracked.
Outputs infer_unknown_scalar(const Arguments& /*args*/, Constraints& /*c*/) { return Shape{}; }

DType infer_item_dtype(const Operands& in, std::size_t /*output*/) {
  const DType dtype = in.get_dtype(0);
  if (is_integer(dtype)) return DType::Int64;
  if (is_float(dtype)) return DType::Float64;
  return dtype == DType::Bool ? dtype : DType::Unknown;
}

Outputs infer_item(const Arguments& args, Constraints& c) {
  const Type& tensor = args.get_tensor("self");
  const Dim count = args.get_shape("self").count_elements();
  if (get_operator_name(args) == "item") {
    c.require(count == 1, {"self must have exactly 1 element; got {}", count});
  } else {
    c.require(count >= 1, {"self must have at least 1 element; got {}", count});
  }
  const DType dtype = infer_item_dtype(args.operands(), 0);
  if (tensor.elements && !tensor.elements->empty()) return Type(dtype, Shape{}, Elements{tensor.elements->front()});
  Type value(dtype, Shape{});
  if (const auto range = get_element_range(tensor)) value.ranges = {{range->low, range->high}};
  return value;
}

Outputs infer_assert_scalar(const Arguments& args, Constraints& c) {
  const Cond holds = args.get_int("self") != 0;
  if (c.can_prove(holds)) return {};
  // The archive's own message is in PyTorch's symbols.
  const std::string message =
      "a runtime assertion fails: " + (holds.is_false() ? "self is False" : "expected " + to_string(holds));
  c.require(holds, {message});
  return {};
}

Outputs infer_assert_async(const Arguments& args, Constraints& c) {
  const Type& tensor = args.get_tensor("self");
  const Dim count = args.get_shape("self").count_elements();
  c.require(count == 1, {"self must have exactly 1 element; got {}", count});
  if (tensor.elements && tensor.elements->size() == 1 && is_integer_or_bool(tensor.dtype)) {
    c.require(tensor.elements->front() != 0, "a runtime assertion fails: self is False");
  } else {
    c.report_unchecked("the asserted value self depends on tensor data");
  }
  return {};
}

Outputs infer_constrain_range(const Arguments& args, Constraints& c) {
  const Expr value = args.get_int("size");
  if (args.has("min") || get_operator_name(args).ends_with("for_size")) {
    c.require(value >= args.get_int("min", 0), {"size ({}) must be >= min ({})", value, args.get_int("min", 0)});
  }
  if (args.has("max"))
    c.require(value <= args.get_int("max"), {"size ({}) must be <= max ({})", value, args.get_int("max")});
  return {};
}

Outputs infer_assert_metadata(const Arguments& args, Constraints& c) {
  if (args.has("size")) {
    const Elements sizes = args.get_ints("size");
    require_shape(args, c, "a", Shape(sizes.begin(), sizes.end()));
  }
  return {};
}

/// The placeholder node that the reader adds for a guard of the archive that has no formula.
Outputs infer_unparsed_guard(const Operands& in, Constraints& c) {
  c.report_unchecked("the program also checks that " + std::string(in.get_string("code")));
  return {};
}

constexpr DTypeRule kFloat = fixed_dtype<DType::Float64>;

/// Python's names are not expanded: `and_` is not an in-place operator.
template <Number (*Compute)(const Arguments&, Constraints&)>
constexpr BuiltinRule make_python_rule(std::string_view name, DTypeRule dtype = infer_python_dtype) {
  return {name, [](const Operands& in, Constraints& c) { return infer_python_operator<Compute>(Arguments(in), c); },
          dtype};
}

constexpr std::array kPythonRules{
    make_python_rule<evaluate_binary<Operator::Add>>("add"),
    make_python_rule<evaluate_binary<Operator::Subtract>>("sub"),
    make_python_rule<evaluate_binary<Operator::Multiply>>("mul"),
    make_python_rule<evaluate_power>("pow"),
    make_python_rule<evaluate_binary<Operator::BitAnd>>("and_"),
    make_python_rule<evaluate_binary<Operator::BitOr>>("or_"),
    make_python_rule<evaluate_shift<Operator::ShiftLeft>>("lshift"),
    make_python_rule<evaluate_shift<Operator::ShiftRight>>("rshift"),
    make_python_rule<evaluate_division<Operator::FloorDivide>>("floordiv"),
    make_python_rule<evaluate_division<Operator::Modulo>>("mod"),
    make_python_rule<evaluate_division<Operator::Divide>>("truediv", kFloat),
    make_python_rule<evaluate_binary<Operator::Equal>>("eq", kBool),
    make_python_rule<evaluate_binary<Operator::NotEqual>>("ne", kBool),
    make_python_rule<evaluate_binary<Operator::Less>>("lt", kBool),
    make_python_rule<evaluate_binary<Operator::LessOrEqual>>("le", kBool),
    make_python_rule<evaluate_binary<Operator::Greater>>("gt", kBool),
    make_python_rule<evaluate_binary<Operator::GreaterOrEqual>>("ge", kBool),
    make_python_rule<evaluate_neg>("neg"),
    make_python_rule<evaluate_pos>("pos"),
    make_python_rule<evaluate_not>("sym_not", kBool),
    make_python_rule<evaluate_min_or_max<Operator::Greater>>("sym_max"),
    make_python_rule<evaluate_min_or_max<Operator::Less>>("sym_min"),
    make_python_rule<evaluate_ite>("sym_ite"),
    make_python_rule<evaluate_float>("sym_float", kFloat),
    make_python_rule<evaluate_sqrt>("sym_sqrt", kFloat),
    make_python_rule<evaluate_sqrt>("_sym_sqrt", kFloat),
    make_python_rule<evaluate_rounding<Rounding::Truncate>>("sym_int", kInt),
    make_python_rule<evaluate_rounding<Rounding::Truncate>>("trunc", kInt),
    make_python_rule<evaluate_rounding<Rounding::Floor>>("floor", kInt),
    make_python_rule<evaluate_rounding<Rounding::Ceil>>("ceil", kInt),
    BuiltinRule{"guard", infer_unparsed_guard},
};

constexpr std::array kScalarsRows{
    make_rule_row<infer_size, kInt>("sym_size size"),
    make_rule_row<infer_numel, kInt>("sym_numel"),
    make_rule_row<infer_unknown_scalar, kInt>("sym_stride sym_storage_offset"),
    make_rule_row<infer_unknown_scalar, kBool>("sym_is_contiguous"),
    make_rule_row<infer_item, infer_item_dtype>("item _local_scalar_dense"),
    make_rule_row<infer_assert_scalar>("_assert_scalar"),
    make_rule_row<infer_assert_async>("_assert_async"),
    make_rule_row<infer_constrain_range>("sym_constrain_range sym_constrain_range_for_size"),
    make_rule_row<infer_assert_metadata>("_assert_tensor_metadata"),
};

}  // namespace

std::span<const BuiltinRule> get_scalar_rules() { return build_rule_table<kScalarsRows>(); }
std::span<const BuiltinRule> get_python_rules() { return kPythonRules; }

}  // namespace symshape::aten
