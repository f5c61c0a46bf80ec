#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "base/hash.h"
#include "base/scoped_override.h"
#include "rewrite/passes/demand.h"
#include "rewrite/passes/formula_emitter.h"
#include "rewrite/passes/kernel_support.h"
#include "rewrite/passes/passes.h"
#include "rewrite/passes/scoped_map.h"

namespace symshape {
namespace {

/// A longer formula is not computed from its operands, because reading it from a tensor's shape takes two nodes.
constexpr int kMaxArithmeticNodes = 8;
/// From this opset on, Shape has `start` and `end`.
constexpr int kMinShapeSliceOpset = 15;

struct FormulasHash {
  std::size_t operator()(std::span<const Expr> formulas) const {
    std::uint64_t hash = 0;
    for (const Expr formula : formulas)
      hash = combine_hash(combine_hash(hash, formula.node()), static_cast<std::uint64_t>(formula.offset()));
    return hash;
  }
  std::size_t operator()(Expr formula) const { return (*this)({&formula, 1}); }
};

struct FormulasEqual {
  bool operator()(std::span<const Expr> a, std::span<const Expr> b) const {
    return std::ranges::equal(a, b, &Expr::is);
  }
  bool operator()(Expr a, Expr b) const { return a.is(b); }
};

template <class Key, class Value>
using FormulaMap = ScopedMap<Key, Value, FormulasHash, FormulasEqual>;

/// Emits several candidates for each value and keeps the cheapest. The others are left as dead code.
class ShapeValueEmitter {
 public:
  explicit ShapeValueEmitter(PassContext& context) : context_(context), model_(context.model()), demand_(context) {}

  void emit_graph(onnx::MutableGraph& graph) {
    if (graph.opset < kMinCheckedOpset) return;
    FormulaEmitter emitter(model_, onnx::InsertionPoint::at_start(graph), [this](Expr e) { return get_element(e); });
    const ScopedOverride emitter_override(emitter_, &emitter);
    apply_to_tables([](auto& table) { table.enter_scope(); });
    for (const onnx::GraphLayout::Entry& input : graph.inputs) add_source(input.value, /*has_readable_shape=*/true);
    for (onnx::MutableNode& node : graph.nodes()) {
      for (onnx::MutableGraph* const subgraph : PassContext::get_rewritable_subgraphs(node)) emit_graph(*subgraph);
      emitter.move_to(onnx::InsertionPoint::before(node));
      for (const ValueId output : node.outputs) {
        if (demand_.is_requested(output)) select_computation(output);
      }
      for (const ValueId output : node.outputs) {
        if (model_.is_used(output)) add_source(output, demand_.is_needed(output));
      }
    }
    apply_to_tables([](auto& table) { table.leave_scope(); });
  }

 private:
  struct Axis {
    ValueId tensor;
    std::size_t index;
  };

  template <class Function>
  void apply_to_tables(Function function) {
    function(axes_);
    function(tensors_);
    function(scalars_);
    function(vectors_);
    function(elements_);
    function(shape_values_);
  }

  /// Records the formulas that can be read from `value`. The earliest source wins, so inputs are preferred.
  void add_source(ValueId value, bool has_readable_shape) {
    const Type* const type = context_.get_type(value);
    if (type == nullptr || !type->shape) return;
    const Shape& shape = *type->shape;
    if (type->elements && type->elements->size() == 1 && type->dtype == DType::Int64 && shape.rank() <= 1)
      (shape.empty() ? scalars_ : vectors_).try_insert(type->elements->front(), value);
    if (!has_readable_shape || are_all_constant(shape) || !can_reshape(type->dtype, kMinCheckedOpset) ||
        std::ranges::contains(sparse_inputs_, value) || tensors_.try_insert(shape, value) != value)
      return;
    for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
      if (!shape[axis].is_constant()) axes_.try_insert(shape[axis], {value, axis});
    }
  }

  void select_computation(ValueId value) {
    const Type& type = *context_.get_type(value);
    const ValueId emitted = type.shape->empty() ? emit_scalar(type.elements->front()) : emit_vector(*type.elements);
    const ValueId best = select_cheaper(emitted, value);
    if (best != value) context_.replace_value(value, best);
    demand_.mark_needed(best);
  }

  /// Either may be kNoValue. A tie goes to `preferred`.
  ValueId select_cheaper(ValueId preferred, ValueId other) const {
    if (preferred == kNoValue || other == kNoValue) return std::min(preferred, other);
    return demand_.count_added_nodes(other) < demand_.count_added_nodes(preferred) ? other : preferred;
  }

  template <class Table>
  static ValueId find_value(const Table& table, Expr formula) {
    const ValueId* const value = table.find(formula);
    return value == nullptr ? kNoValue : *value;
  }

  ValueId emit_shape(ValueId tensor) {
    const ValueId* const shape = shape_values_.find(tensor);
    return shape != nullptr ? *shape : shape_values_.try_insert(tensor, emitter_->emit_node("Shape", {tensor}));
  }

  ValueId emit_axis(Expr formula, bool is_scalar) {
    const Axis* const axis = axes_.find(formula);
    if (axis == nullptr) return kNoValue;
    const auto index = static_cast<std::int64_t>(axis->index);
    const ValueId gathered = emitter_->emit_node(
        "Gather", {emit_shape(axis->tensor), is_scalar ? emitter_->emit_scalar(index) : emitter_->emit_integer(index)});
    if (is_scalar || model_.value(axis->tensor).graph->opset < kMinShapeSliceOpset) return gathered;
    return select_cheaper(gathered,
                          emitter_->emit_node("Shape", {axis->tensor}, {{"start", index}, {"end", index + 1}}));
  }

  bool has_source(Expr formula) const {
    return axes_.find(formula) != nullptr || vectors_.find(formula) != nullptr || scalars_.find(formula) != nullptr;
  }

  /// Whether integer arithmetic on values in scope gives `formula`, within `remaining_nodes`.
  bool can_compute(Expr formula, int& remaining_nodes) const {
    const auto is_available = [&](Expr operand) {
      return operand.is_constant() || has_source(operand) || can_compute(operand, remaining_nodes);
    };
    const ExprNode& node = *formula.node();
    if (--remaining_nodes < 0) return false;
    if (formula.offset() != 0) return is_available(Expr(&node, 0));
    if (node.op != ExprOp::Sum && node.op != ExprOp::Product && node.op != ExprOp::FloorDiv) return false;
    return std::ranges::all_of(node.operands, [&](Expr operand) {
      return is_available(node.op == ExprOp::Sum ? Expr(operand.node(), 0) : operand);
    });
  }

  /// A vector whose one element is `formula`, or kNoValue.
  ValueId get_element(Expr formula) {
    if (const ValueId* const element = elements_.find(formula)) return *element;
    const Axis* const axis = axes_.find(formula);
    const bool is_input_axis = axis != nullptr && model_.value(axis->tensor).is_input;
    int remaining_nodes = kMaxArithmeticNodes;
    ValueId best =
        !is_input_axis && can_compute(formula, remaining_nodes) ? emitter_->emit_arithmetic(formula) : kNoValue;
    best = select_cheaper(select_cheaper(best, emit_axis(formula, false)), find_value(vectors_, formula));
    if (const ValueId scalar = find_value(scalars_, formula); scalar != kNoValue)
      best = select_cheaper(best, emitter_->emit_node("Reshape", {scalar, emitter_->emit_integer(1)}));
    return best == kNoValue ? best : elements_.try_insert(formula, best);
  }

  ValueId emit_scalar(Expr formula) {
    const ValueId element = get_element(formula);
    if (element == kNoValue) return kNoValue;
    return select_cheaper(select_cheaper(emit_axis(formula, true), find_value(scalars_, formula)),
                          emitter_->emit_node("Gather", {element, emitter_->emit_scalar(0)}));
  }

  ValueId emit_vector(const Elements& formulas) {
    const ValueId* const tensor = tensors_.find(formulas);
    const ValueId whole_shape = tensor == nullptr ? kNoValue : emit_shape(*tensor);
    onnx::ValueList parts;
    std::vector<std::int64_t> constants;
    const auto flush_constants = [&] {
      if (!constants.empty()) parts.push_back(emitter_->emit_integer_constant(std::exchange(constants, {})));
    };
    for (const Expr formula : formulas) {
      if (formula.is_constant()) {
        constants.push_back(formula.offset());
        continue;
      }
      flush_constants();
      parts.push_back(get_element(formula));
      if (parts.back() == kNoValue) return whole_shape;
    }
    flush_constants();
    if (parts.size() == 1) return select_cheaper(parts[0], whole_shape);
    return select_cheaper(emitter_->emit_node("Concat", parts, {{"axis", std::int64_t{0}}}), whole_shape);
  }

  PassContext& context_;
  onnx::MutableModel& model_;
  const std::vector<ValueId> sparse_inputs_ = model_.source().find_sparse_inputs();
  Demand demand_;
  FormulaEmitter* emitter_ = nullptr;
  /// The tensors that are computed in any case, by one of their dims and by their whole shape.
  FormulaMap<Expr, Axis> axes_;
  FormulaMap<std::span<const Expr>, ValueId> tensors_;
  /// The model's own values of one element, of rank 0 and of rank 1.
  FormulaMap<Expr, ValueId> scalars_;
  FormulaMap<Expr, ValueId> vectors_;
  /// The results of `get_element` and of `emit_shape`.
  FormulaMap<Expr, ValueId> elements_;
  ScopedMap<ValueId, ValueId> shape_values_;
};

}  // namespace

void emit_shape_values(PassContext& context) {
  ShapeValueEmitter emitter(context);
  for (onnx::MutableGraph* const graph : context.root_graphs()) emitter.emit_graph(*graph);
}

}  // namespace symshape
