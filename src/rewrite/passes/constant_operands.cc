#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "rewrite/passes/kernel_support.h"
#include "rewrite/passes/passes.h"
#include "rewrite/passes/reshape_nodes.h"

namespace symshape {
namespace {

/// Relies on the guards of later nodes too. That is sound where a size of 0 makes the rewritten node fail.
bool is_nonzero_on_success(const PassContext& context, Expr size) {
  return !get_range(size).contains(0) || (!size.is_constant() && context.inference().solver.can_prove(size != 0));
}

bool can_infer_size(const PassContext& context, std::span<const Expr> sizes, std::size_t inferred_axis) {
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (axis != inferred_axis && !is_nonzero_on_success(context, sizes[axis])) return false;
  }
  return true;
}

/// The target of the Reshape `node` with 0 for each size that it copies from its input. It fails on the same inputs.
std::optional<Elements> find_equivalent_target(const PassContext& context, const onnx::MutableNode& node) {
  const Shape* const from = context.get_shape(node.inputs[0]);
  const Elements* const old_target = context.get_elements(node.get_input(1));
  if (from == nullptr || old_target == nullptr) return std::nullopt;
  const bool allows_zero = may_allow_zero(node);
  Elements target;
  for (const Expr size : *old_target) {
    const std::size_t axis = target.size();
    const bool is_literal = size.is_constant() && !(allows_zero && size.is(0));
    if (!is_literal && (axis >= from->rank() || !(*from)[axis].is(size))) return std::nullopt;
    // Only with `allowzero` can a -1 be inferred beside a size of 0.
    if (allows_zero && size.is(-1) && !can_infer_size(context, *old_target, axis)) return std::nullopt;
    target.push_back(is_literal ? size : 0);
  }
  return target;
}

/// A target of sizes, 0 and -1 that reshapes `from` to `to`, which have the same number of elements.
std::optional<Elements> derive_constant_target(const PassContext& context, const Shape& from, const Shape& to) {
  Elements target;
  std::optional<std::size_t> inferred_axis;
  for (std::size_t axis = 0; axis < to.rank(); ++axis) {
    if (to[axis].is_constant() && !to[axis].is(0)) {
      target.push_back(to[axis]);
    } else if (axis < from.rank() && from[axis].is(to[axis])) {
      target.push_back(0);
    } else if (!std::exchange(inferred_axis, axis)) {
      target.push_back(-1);
    } else {
      return std::nullopt;
    }
  }
  return !inferred_axis || can_infer_size(context, to, *inferred_axis) ? std::optional(target) : std::nullopt;
}

/// Makes `node` a Reshape of `input` to `target`, if there is one.
bool try_set_target(PassContext& context, onnx::MutableNode& node, ValueId input, std::optional<Elements> target) {
  if (!target) return false;
  const ValueId constant = context.get_integer_constant(*node.graph, std::move(*target));
  if (node.is("Reshape") && !may_allow_zero(node)) {
    context.model().set_input(node, 0, input);
    context.model().set_input(node, 1, constant);
  } else {
    context.model().replace_operator(node, "Reshape", {input, constant});
  }
  return true;
}

/// Whether a few reshapes are all that needs `value`, so that its node is dead once they bypass it.
bool is_only_reshaped(const onnx::MutableModel& model, ValueId value) {
  constexpr int kMaxUses = 4;
  int use_count = 0;
  const auto is_reshaping_use = [&](const onnx::Use& use) {
    return ++use_count <= kMaxUses && use.input_index == 0 && is_reshape(*use.consumer);
  };
  return !model.is_exposed(value) && std::ranges::all_of(model.uses(value), is_reshaping_use);
}

void simplify_reshape(PassContext& context, onnx::MutableNode& node) {
  onnx::MutableModel& model = context.model();
  const ValueId input = node.inputs[0];
  const Type& result = *context.get_type(node.outputs[0]);
  if (!can_reshape(result.dtype, node.graph->opset)) return;
  const auto try_reshape_from = [&](ValueId source) {
    const Shape* const from = context.get_shape(source);
    return from != nullptr && !context.can_fail(node) &&
           try_set_target(context, node, source, derive_constant_target(context, *from, *result.shape));
  };
  const onnx::MutableNode* const inner = model.value(input).producer;
  const bool joins_inner =
      inner != nullptr && is_reshape(*inner) && !context.can_fail(*inner) && is_only_reshaped(model, input);
  if ((joins_inner && try_reshape_from(inner->inputs[0])) || !node.is("Reshape")) return;
  const Elements* const target = context.get_elements(node.get_input(1));
  if (target == nullptr || !are_all_constant(*target)) {
    if (try_set_target(context, node, input, find_equivalent_target(context, node)) || try_reshape_from(input) ||
        std::ranges::any_of(find_reshape_chain(context, input), try_reshape_from))
      return;
  }
  // Without a 0 that copies a size, the target does not depend on the input's shape.
  const auto is_nonzero = [&](Expr size) { return !context.get_declared_solver().get_bounds(size).contains(0); };
  if (joins_inner && target != nullptr && std::ranges::all_of(*target, is_nonzero))
    model.set_input(node, 0, inner->inputs[0]);
}

/// Puts 1 for each size that the input already has.
void simplify_expand(PassContext& context, onnx::MutableNode& node) {
  const Shape* const from = context.get_shape(node.inputs[0]);
  const Elements* const old_target = context.get_elements(node.get_input(1));
  if (from == nullptr || old_target == nullptr || are_all_constant(*old_target)) return;
  Elements target;
  for (const Expr size : *old_target) {
    const std::size_t offset = old_target->size() - target.size();
    if (!size.is_constant() && (offset > from->rank() || !(*from)[from->rank() - offset].is(size))) return;
    target.push_back(size.is_constant() ? size : 1);
  }
  context.model().set_input(node, 1, context.get_integer_constant(*node.graph, std::move(target)));
}

/// A constant that selects the same position as `bound` on an axis of `size`, for a positive step.
std::optional<std::int64_t> find_constant_bound(const PassContext& context, Expr bound, Dim size, DType dtype) {
  if (bound.is_constant()) return bound.offset();
  Solver& solver = context.get_declared_solver();
  if (bound.node() == size.node() && bound.offset() < size.offset())
    return solver.can_prove(bound >= 0) ? (bound - size).constant() : std::nullopt;
  return solver.can_prove(bound >= size) ? std::optional(get_value_range(dtype).high) : std::nullopt;
}

void simplify_slice_bounds(PassContext& context, onnx::MutableNode& node, std::size_t operand) {
  const Shape* const shape = context.get_shape(node.inputs[0]);
  const Elements* const bounds = context.get_elements(node.get_input(operand));
  if (shape == nullptr || bounds == nullptr || are_all_constant(*bounds)) return;
  const auto get_constant = [&](std::size_t input, std::size_t index, Expr fallback) {
    const Elements* const elements = context.get_elements(node.get_input(input));
    if (node.get_input(input) == kNoValue) return fallback.constant();
    return elements != nullptr && index < elements->size() ? (*elements)[index].constant() : std::nullopt;
  };
  const DType dtype = context.get_type(node.inputs[operand])->dtype;
  const auto rank = std::ssize(*shape);
  Elements constants;
  for (std::size_t index = 0; index < bounds->size(); ++index) {
    const std::optional<std::int64_t> axis = get_constant(3, index, index);
    if (!axis || *axis < -rank || *axis >= rank || get_constant(4, index, 1).value_or(0) <= 0) return;
    const Dim size = (*shape)[static_cast<std::size_t>((*axis + rank) % rank)];
    const std::optional<std::int64_t> bound = find_constant_bound(context, (*bounds)[index], size, dtype);
    if (!bound) return;
    constants.push_back(*bound);
  }
  context.model().set_input(node, operand, context.get_integer_constant(*node.graph, std::move(constants), dtype));
}

}  // namespace

void make_operands_constant(PassContext& context) {
  context.visit_nodes([&](onnx::MutableNode& node) {
    if (node.outputs.size() != 1 || node.get_input(0) == kNoValue || node.graph->opset < kMinCheckedOpset ||
        context.get_shape(node.outputs[0]) == nullptr || !context.model().is_used(node.outputs[0]))
      return;
    if (is_reshape(node)) {
      simplify_reshape(context, node);
    } else if (node.is("Expand")) {
      simplify_expand(context, node);
    } else if (node.is("Slice")) {
      simplify_slice_bounds(context, node, 1);
      simplify_slice_bounds(context, node, 2);
    }
  });
}

}  // namespace symshape
