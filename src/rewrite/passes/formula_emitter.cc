#include "rewrite/passes/formula_emitter.h"

#include <algorithm>

#include "expr/real.h"

namespace symshape {
namespace {

/// Less and Where take integers from this opset on.
constexpr int kMinIntegerWhereOpset = 9;

template <class First, class Combine>
ValueId fold_operands(std::span<const Expr> operands, First emit_operand, Combine combine) {
  ValueId result = emit_operand(operands.front());
  for (const Expr operand : operands.subspan(1)) result = combine(result, emit_operand(operand));
  return result;
}

}  // namespace

ValueId FormulaEmitter::emit_node(std::string_view op_type, const onnx::ValueList& inputs,
                                  const std::vector<onnx::NewAttribute>& attributes) {
  std::vector<std::int64_t> operands(inputs.begin(), inputs.end());
  for (const onnx::NewAttribute& attribute : attributes) operands.push_back(std::get<std::int64_t>(attribute.value));
  const auto [entry, is_new] = results_.try_emplace({op_type, std::move(operands)});
  if (is_new) entry->second = model_.add_node(point_, op_type, inputs, attributes);
  return entry->second;
}

ValueId FormulaEmitter::emit_named_node(std::string_view op_type, const onnx::ValueList& inputs,
                                        std::string_view name) {
  const ValueId output = model_.add_node(point_, op_type, inputs);
  model_.set_node_name(*model_.value(output).producer, name);
  return output;
}

ValueId FormulaEmitter::emit_cast(ValueId value, DType dtype) {
  return emit_node("Cast", {value}, {{"to", static_cast<std::int64_t>(dtype)}});
}

ValueId FormulaEmitter::emit_integer_constant(const std::vector<std::int64_t>& values) {
  return model_.add_constant(*point_.graph, {.dtype = DType::Int64, .dims = {std::ssize(values)}, .integers = values});
}

ValueId FormulaEmitter::emit_scalar(std::int64_t value) {
  return model_.add_constant(*point_.graph, {.dtype = DType::Int64, .integers = {value}});
}

ValueId FormulaEmitter::emit_real_constant(const std::vector<double>& values) {
  return model_.add_constant(*point_.graph, {.dtype = DType::Float64, .dims = {std::ssize(values)}, .reals = values});
}

ValueId FormulaEmitter::emit_integer(Expr e) {
  if (e.is_constant()) return emit_integer_constant({e.offset()});
  const ValueId found = find_value_(e);
  return found == kNoValue ? emit_arithmetic(e) : found;
}

ValueId FormulaEmitter::emit_arithmetic(Expr e) {
  if (e.offset() != 0) return emit_node("Add", {emit_integer(Expr(e.node(), 0)), emit_integer(e.offset())});
  return is_condition(e.node()->op) ? emit_bool_as_integer(emit_cached(*e.node())) : emit_cached(*e.node());
}

ValueId FormulaEmitter::emit_condition(Cond condition) {
  return condition.node() == nullptr ? emit_cast(emit_integer(condition.as_integer()), DType::Bool)
                                     : emit_cached(*condition.node());
}

ValueId FormulaEmitter::emit_real(Expr stored) {
  return stored.is_constant() ? emit_real_constant({*Real::from_stored(stored).constant()})
                              : emit_cached(*stored.node());
}

ValueId FormulaEmitter::emit_cached(const ExprNode& node) {
  if (const auto cached = values_.find(&node); cached != values_.end()) return cached->second;
  const ValueId value = emit_expression(node);
  return values_[&node] = value;
}

ValueId FormulaEmitter::emit_less(ValueId a, ValueId b) {
  if (get_opset() >= kMinIntegerWhereOpset) return emit_node("Less", {a, b});
  const ValueId difference = emit_node("Sub", {a, b});
  return emit_node("Not", {emit_node("Equal", {emit_node("Abs", {difference}), difference})});
}

ValueId FormulaEmitter::emit_select(ValueId condition, ValueId if_true, ValueId if_false) {
  if (get_opset() >= kMinIntegerWhereOpset) return emit_node("Where", {condition, if_true, if_false});
  return emit_node(
      "Add", {if_false, emit_node("Mul", {emit_bool_as_integer(condition), emit_node("Sub", {if_true, if_false})})});
}

ValueId FormulaEmitter::emit_sum(std::span<const Expr> terms) {
  // Positive terms come first, so that the others can be subtracted.
  SmallVector<Expr, 8> sorted_terms(terms.begin(), terms.end());
  std::ranges::stable_partition(sorted_terms, [](Expr term) { return term.offset() > 0; });
  ValueId sum = kNoValue;
  for (const Expr term : sorted_terms) {
    const ValueId factor = emit_integer(Expr(term.node(), 0));
    if (term.offset() == -1 && sum != kNoValue) {
      sum = emit_node("Sub", {sum, factor});
      continue;
    }
    const ValueId value = term.offset() == 1 ? factor : emit_node("Mul", {factor, emit_integer(term.offset())});
    sum = sum == kNoValue ? value : emit_node("Add", {sum, value});
  }
  return sum == kNoValue ? emit_integer(0) : sum;
}

ValueId FormulaEmitter::emit_floor_div(Expr numerator, Expr divisor) {
  ValueId a = emit_integer(numerator);
  ValueId b = emit_integer(divisor);
  if (!divisor.is_constant()) {
    const ValueId zero = emit_integer(0);
    // Div traps on a divisor of 0, and on INT64_MIN / -1. Where the divisor is 0 the result is unused.
    const ValueId negative = emit_less(b, zero);
    a = emit_select(negative, emit_node("Sub", {zero, a}), a);
    b = emit_select(emit_node("Equal", {b, zero}), emit_integer(1), emit_node("Abs", {b}));
  }
  const ValueId truncated = emit_node("Div", {a, b});
  if (divisor.is_constant() && get_range(numerator).low >= 0) return truncated;
  return emit_node("Sub", {truncated, emit_bool_as_integer(emit_less(a, emit_node("Mul", {truncated, b})))});
}

/// Floor and Round do not take doubles in every opset, so all roundings start from Cast, which truncates.
ValueId FormulaEmitter::emit_rounding(ValueId value, std::int64_t rounding) {
  const auto mode = static_cast<Rounding>(rounding);
  const ValueId truncated = emit_cast(value, DType::Int64);
  if (mode == Rounding::Truncate) return truncated;
  const ValueId integer_part = emit_cast(truncated, DType::Float64);
  if (mode == Rounding::Ceil)
    return emit_node("Add", {truncated, emit_bool_as_integer(emit_node("Less", {integer_part, value}))});
  const ValueId floor = emit_node("Sub", {truncated, emit_bool_as_integer(emit_node("Less", {value, integer_part}))});
  if (mode == Rounding::Floor) return floor;
  const ValueId fraction = emit_node("Sub", {value, emit_cast(floor, DType::Float64)});
  const ValueId even =
      emit_node("Equal", {emit_node("Mul", {emit_node("Div", {floor, emit_integer(2)}), emit_integer(2)}), floor});
  const ValueId above_half = emit_bool_as_integer(emit_node("Less", {emit_real_constant({0.5}), fraction}));
  const ValueId from_half =
      emit_bool_as_integer(emit_node("Not", {emit_node("Less", {fraction, emit_real_constant({0.5})})}));
  return emit_node("Add", {floor, emit_select(even, above_half, from_half)});
}

ValueId FormulaEmitter::emit_expression(const ExprNode& e) {
  if (is_condition(e.op)) return emit_condition_expression(e);
  if (is_real(e.op)) return emit_real_expression(e);
  const auto fold_all = [&](auto combine) {
    return fold_operands(e.operands, [&](Expr x) { return emit_integer(x); }, combine);
  };
  switch (e.op) {
    case ExprOp::Symbol:
      return find_value_(Expr(&e, 0));
    case ExprOp::Sum:
      return emit_sum(e.operands);
    case ExprOp::Product:
      return fold_all([&](ValueId a, ValueId b) { return emit_node("Mul", {a, b}); });
    case ExprOp::FloorDiv:
      return emit_floor_div(e.operands[0], e.operands[1]);
    case ExprOp::Max:
      return fold_all([&](ValueId a, ValueId b) { return emit_select(emit_less(a, b), b, a); });
    case ExprOp::Min:
      return fold_all([&](ValueId a, ValueId b) { return emit_select(emit_less(a, b), a, b); });
    case ExprOp::Broadcast:
      return fold_all(
          [&](ValueId a, ValueId b) { return emit_select(emit_node("Equal", {a, emit_integer(1)}), b, a); });
    case ExprOp::Select: {
      const ValueId condition = emit_condition(Cond::from_integer(e.operands[0]));
      const ValueId if_true = emit_integer(e.operands[1]);
      return emit_select(condition, if_true, emit_integer(e.operands[2]));
    }
    default:
      return emit_rounding(emit_real(e.operands[0]), e.payload);
  }
}

ValueId FormulaEmitter::emit_condition_expression(const ExprNode& e) {
  if (e.op == ExprOp::All || e.op == ExprOp::Any) {
    return fold_operands(
        e.operands, [&](Expr x) { return emit_condition(Cond::from_integer(x)); },
        [&](ValueId a, ValueId b) { return emit_node(e.op == ExprOp::All ? "And" : "Or", {a, b}); });
  }
  // Two sides rather than a difference, which would overflow for an input that holds a sentinel such as INT64_MAX.
  std::vector<Expr> positive_terms;
  std::vector<Expr> negative_terms;
  for (const Expr term : Terms(e.operands[0]))
    (term.offset() > 0 ? positive_terms : negative_terms).emplace_back(term.node(), checked_abs(term.offset()));
  ValueId left = emit_sum(positive_terms);
  ValueId right = emit_sum(negative_terms);
  if (const std::int64_t offset = e.operands[0].offset(); offset != 0) {
    if (positive_terms.empty()) {
      left = emit_integer(offset);
    } else {
      const ValueId bound = emit_integer(checked_sub(0, offset));
      right = negative_terms.empty() ? bound : emit_node("Add", {right, bound});
    }
  }
  if (e.op == ExprOp::IsZero) return emit_node("Equal", {left, right});
  return emit_node("Not", {e.op == ExprOp::NotZero ? emit_node("Equal", {left, right}) : emit_less(left, right)});
}

ValueId FormulaEmitter::emit_real_expression(const ExprNode& e) {
  const auto fold_all = [&](const char* op_type) {
    return fold_operands(
        e.operands, [&](Expr x) { return emit_real(x); },
        [&](ValueId a, ValueId b) { return emit_node(op_type, {a, b}); });
  };
  switch (e.op) {
    case ExprOp::ToReal:
      return emit_cast(emit_integer(e.operands[0]), DType::Float64);
    case ExprOp::RealAdd:
      return fold_all("Add");
    case ExprOp::RealSub:
      return fold_all("Sub");
    case ExprOp::RealMul:
      return fold_all("Mul");
    case ExprOp::RealDiv:
      return fold_all("Div");
    case ExprOp::RealMax:
      return fold_all("Max");
    case ExprOp::RealMin:
      return fold_all("Min");
    case ExprOp::Sqrt:
      return emit_node("Sqrt", {emit_real(e.operands[0])});
    default:
      return emit_cast(emit_cast(emit_real(e.operands[0]), DType::Float32), DType::Float64);
  }
}

}  // namespace symshape
