// Formulas as ONNX nodes. Every value is a tensor of one element, and no node can fail, whatever the sizes.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "expr/node.h"
#include "formats/onnx/mutable_model.h"

namespace symshape {

/// Methods return the value that holds their result. What was computed once is reused.
class FormulaEmitter {
 public:
  /// `find_value` gives an int64 vector whose one element is a formula, or kNoValue to have it computed from its
  /// operands. It must find every symbol.
  FormulaEmitter(onnx::MutableModel& model, onnx::InsertionPoint point, std::function<ValueId(Expr)> find_value)
      : model_(model), point_(point), find_value_(std::move(find_value)) {}

  /// `point` must be later in the same graph, because new nodes may read earlier results.
  void move_to(onnx::InsertionPoint point) { point_ = point; }

  /// An int64 vector.
  ValueId emit_integer(Expr e);
  /// Like `emit_integer`, but computes the non-constant `e` from its operands even if `find_value` has it.
  ValueId emit_arithmetic(Expr e);
  /// A bool vector.
  ValueId emit_condition(Cond condition);

  /// `op_type` must outlive the emitter, and each attribute must be an integer.
  ValueId emit_node(std::string_view op_type, const onnx::ValueList& inputs,
                    const std::vector<onnx::NewAttribute>& attributes = {});
  /// A node that is never shared, with a name for the runtime's messages.
  ValueId emit_named_node(std::string_view op_type, const onnx::ValueList& inputs, std::string_view name);
  ValueId emit_cast(ValueId value, DType dtype);
  ValueId emit_integer_constant(const std::vector<std::int64_t>& values);
  /// An int64 tensor of rank 0.
  ValueId emit_scalar(std::int64_t value);
  ValueId emit_real_constant(const std::vector<double>& values);

 private:
  int get_opset() const { return point_.graph->get_opset_for_new_nodes(); }
  ValueId emit_cached(const ExprNode& node);
  ValueId emit_expression(const ExprNode& node);
  ValueId emit_condition_expression(const ExprNode& node);
  ValueId emit_real_expression(const ExprNode& node);
  ValueId emit_real(Expr stored);
  ValueId emit_sum(std::span<const Expr> terms);
  ValueId emit_less(ValueId a, ValueId b);
  ValueId emit_bool_as_integer(ValueId condition) { return emit_cast(condition, DType::Int64); }
  ValueId emit_select(ValueId condition, ValueId if_true, ValueId if_false);
  ValueId emit_floor_div(Expr numerator, Expr divisor);
  ValueId emit_rounding(ValueId value, std::int64_t rounding);

  onnx::MutableModel& model_;
  onnx::InsertionPoint point_;
  std::function<ValueId(Expr)> find_value_;
  boost::unordered_flat_map<const ExprNode*, ValueId> values_;
  /// By operator, inputs and attributes.
  boost::unordered_flat_map<std::pair<std::string_view, std::vector<std::int64_t>>, ValueId> results_;
};

}  // namespace symshape
