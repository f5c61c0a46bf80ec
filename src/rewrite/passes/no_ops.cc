#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <vector>

#include "rewrite/passes/kernel_support.h"
#include "rewrite/passes/passes.h"
#include "rewrite/passes/reshape_nodes.h"

namespace symshape {
namespace {

bool is_lossless_cast(DType from, DType to) {
  if (is_integer_or_bool(from)) {
    const Interval range = get_value_range(from);
    return is_integer(to) && intersect(range, get_value_range(to)) == range;
  }
  return from == DType::Float32 && to == DType::Float64;
}

/// Whether `operand` is omitted, or each of its elements is a constant that satisfies `predicate`.
template <class Predicate>
bool are_all_elements(const PassContext& context, ValueId operand, Predicate predicate) {
  const Elements* const elements = context.get_elements(operand);
  const auto is_match = [&](Expr element) { return element.is_constant() && predicate(element.offset()); };
  return operand == kNoValue || (elements != nullptr && std::ranges::all_of(*elements, is_match));
}

/// The operand that the integer or bool `node` returns if it keeps that operand's shape, or kNoValue.
ValueId find_operand_beside_neutral_element(const PassContext& context, const onnx::MutableNode& node) {
  const bool is_commutative = node.is("Add") || node.is("Mul") || node.is("And") || node.is("Or");
  if (node.inputs.size() != 2 || !(is_commutative || node.is("Sub") || node.is("Div"))) return kNoValue;
  const std::int64_t neutral = node.is("Mul") || node.is("Div") || node.is("And") ? 1 : 0;
  const auto is_neutral = [&](ValueId operand) {
    return operand != kNoValue && are_all_elements(context, operand, [&](std::int64_t x) { return x == neutral; });
  };
  if (is_neutral(node.inputs[1])) return node.inputs[0];
  return is_commutative && is_neutral(node.inputs[0]) ? node.inputs[1] : kNoValue;
}

/// Whether `node` returns its first input unchanged if it keeps its shape.
bool is_no_op_at_same_shape(const PassContext& context, const onnx::MutableNode& node) {
  if (is_reshape(node) || node.is("Expand") || node.is("Tile") || node.is("Split")) return true;
  if (node.is("Concat")) return node.inputs.size() == 1;
  if (node.is("Slice")) return are_all_elements(context, node.get_input(4), [](std::int64_t step) { return step > 0; });
  if (!node.is("Pad")) return false;
  // Otherwise a negative pad could cancel a positive one, which shifts the contents.
  const auto is_non_negative = [](std::int64_t pad) { return pad >= 0; };
  const Attribute* const pads = node.operation->find_attribute("pads");
  if (pads != nullptr)
    return pads->kind == Attribute::Kind::Integers && std::ranges::all_of(pads->integers, is_non_negative);
  return node.inputs.size() > 1 && are_all_elements(context, node.inputs[1], is_non_negative);
}

std::optional<std::vector<std::int64_t>> get_permutation(const PassContext& context, const onnx::MutableNode& node) {
  const Shape* const shape = context.get_shape(node.inputs[0]);
  if (shape == nullptr) return std::nullopt;
  std::vector<std::int64_t> axes(shape->rank());
  std::iota(axes.begin(), axes.end(), 0);
  const Attribute* const perm = node.operation->find_attribute("perm");
  if (perm == nullptr) return std::vector(axes.rbegin(), axes.rend());
  if (perm->kind != Attribute::Kind::Integers || !std::ranges::is_permutation(perm->integers, axes))
    return std::nullopt;
  return std::vector(perm->integers.begin(), perm->integers.end());
}

void simplify_transpose(PassContext& context, onnx::MutableNode& node) {
  onnx::MutableModel& model = context.model();
  std::optional<std::vector<std::int64_t>> permutation = get_permutation(context, node);
  if (!permutation) return;
  if (std::ranges::is_sorted(*permutation)) return context.replace_value(node.outputs[0], node.inputs[0]);
  const onnx::MutableNode* const inner = model.value(node.inputs[0]).producer;
  if (inner == nullptr || !inner->is("Transpose") || context.can_fail(*inner)) return;
  const std::optional<std::vector<std::int64_t>> first = get_permutation(context, *inner);
  if (!first || first->size() != permutation->size()) return;
  for (std::int64_t& axis : *permutation) axis = (*first)[static_cast<std::size_t>(axis)];
  if (std::ranges::is_sorted(*permutation)) return context.replace_value(node.outputs[0], inner->inputs[0]);
  if (!model.has_single_use(node.inputs[0])) return;
  model.set_input(node, 0, inner->inputs[0]);
  model.set_attribute(node, {"perm", *permutation});
}

void simplify_cast(PassContext& context, onnx::MutableNode& node, DType from, DType to) {
  onnx::MutableModel& model = context.model();
  const int opset = node.graph->opset;
  if (node.is("CastLike") && can_reshape(from, opset) && can_reshape(to, opset))
    model.replace_operator(node, "Cast", {node.inputs[0]}, {{"to", static_cast<std::int64_t>(to)}});
  const onnx::MutableNode* const inner = model.value(node.inputs[0]).producer;
  if (inner == nullptr || !inner->is("Cast")) return;
  const Type* const original = context.get_type(inner->get_input(0));
  if (original != nullptr && original->dtype == to && is_lossless_cast(to, from))
    context.replace_value(node.outputs[0], inner->inputs[0]);
}

void bypass_if_no_op(PassContext& context, onnx::MutableNode& node) {
  if (node.outputs.size() != 1 || node.outputs[0] == kNoValue || node.get_input(0) == kNoValue) return;
  const ValueId input = node.inputs[0];
  const ValueId output = node.outputs[0];
  if (node.is("Identity")) return context.replace_value(output, input);
  const Type* const from = context.get_type(input);
  const Type* const to = context.get_type(output);
  if (from == nullptr || to == nullptr || from->dtype == DType::Unknown || context.can_fail(node)) return;
  if (node.is("Transpose")) return simplify_transpose(context, node);
  if (node.is("Cast") || node.is("CastLike")) {
    return from->dtype == to->dtype ? context.replace_value(output, input)
                                    : simplify_cast(context, node, from->dtype, to->dtype);
  }
  // Not for floats, where adding 0 changes the sign of a zero.
  const ValueId operand = is_integer_or_bool(to->dtype) ? find_operand_beside_neutral_element(context, node) : kNoValue;
  if (have_same_shape(context, operand, output)) return context.replace_value(output, operand);
  if (!is_no_op_at_same_shape(context, node)) return;
  if (have_same_shape(context, input, output)) return context.replace_value(output, input);
  if (!is_reshape(node)) return;
  for (const ValueId earlier : find_reshape_chain(context, input)) {
    if (have_same_shape(context, earlier, output)) return context.replace_value(output, earlier);
  }
}

}  // namespace

void remove_no_ops(PassContext& context) {
  context.visit_nodes([&](onnx::MutableNode& node) { bypass_if_no_op(context, node); });
}

}  // namespace symshape
