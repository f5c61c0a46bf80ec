#include "shapes/broadcast.h"

#include <algorithm>
#include <utility>

#include "expr/node.h"
#include "expr/polynomial.h"
#include "shapes/value_propagation.h"

namespace symshape {
namespace {

// Deeper formulas may contain enough thresholds to exceed the branch limit.
constexpr std::uint32_t kMaxSplitDepth = 5;

// Branching on the condition of such a size gives a guard on the threshold instead of one on the whole formula.
bool has_threshold(Dim size) {
  return has_op(size, ExprOp::Select) && !depends_on_data(size) && size.node()->depth <= kMaxSplitDepth &&
         has_op(size.node()->operands[0], ExprOp::AtLeastZero);
}

Dim branch_on_threshold(Constraints& c, Dim size) {
  const std::span<const Expr> parts = size.node()->operands;
  return parts[c.branch(Cond::from_integer(parts[0])) ? 1 : 2] + size.offset();
}

}  // namespace

Dim broadcast(Constraints& c, Dim a, Dim b) {
  if (a.is(b) || b.is(1)) return a;
  if (a.is(1)) return b;
  if (has_threshold(a)) return broadcast(c, branch_on_threshold(c, a), b);
  if (has_threshold(b)) return broadcast(c, a, branch_on_threshold(c, b));
  const GuardMessage reason("would have to broadcast {} against {}", a, b);
  if (is_preferred_representative(b, a)) std::swap(a, b);
  // In a residual connection, one operand is already a broadcast that includes the other, and its guard exists.
  const Dim result = broadcast(a, b);
  if (has_op(result, ExprOp::Broadcast) && result.offset() == 0 && (result.is(a) || result.is(b))) return result;
  const Cond equal = a == b;
  if (c.can_prove(equal)) return a;
  // A deep formula is usually 1 whenever the simple one is. Branching keeps it out of the result.
  const bool is_deep = !a.is_constant() && b.node()->depth > kMaxSplitDepth && !depends_on_data(result) &&
                       a.node()->depth <= kMaxSplitDepth && !has_op(b, ExprOp::Broadcast);
  if (is_deep && c.branch(a == 1)) return c.simplify(b);
  c.require(a.is_constant() ? b == 1 || equal : equal || a == 1 || b == 1, reason);
  return is_deep ? a : c.simplify(result);
}

Cond make_dim_equality(Constraints& c, Dim a, Dim b) {
  Cond equal = a == b;
  // Products are equal where a shared factor is 0, which the solver can usually exclude.
  if (has_op(equal.as_integer(), ExprOp::Any)) equal = Cond::from_integer(c.simplify(equal.as_integer()));
  if (!has_op(equal.as_integer(), ExprOp::IsZero)) return equal;
  const Expr difference = equal.node()->operands[0];
  const Expr last = Terms(difference).back();
  if (last.offset() != 1 || last.node()->op != ExprOp::Broadcast) return equal;
  const std::span<const Expr> operands = last.node()->operands;
  const Dim size = Expr(last.node(), 0) - difference;
  if (std::ranges::none_of(operands, [&](Dim operand) { return operand.is(size); })) return equal;
  Cond is_broadcastable = true;
  for (const Dim operand : operands) is_broadcastable = is_broadcastable && (operand == size || operand == 1);
  return is_broadcastable;
}

Shape broadcast(Constraints& c, const Shape& a, const Shape& b) {
  Shape shape = a.rank() >= b.rank() ? a : b;
  for (std::size_t reverse_axis = std::min(a.rank(), b.rank()); reverse_axis > 0; --reverse_axis) {
    shape[shape.rank() - reverse_axis] = broadcast(c, a[a.rank() - reverse_axis], b[b.rank() - reverse_axis]);
  }
  return shape;
}

void require_broadcasts_to(Constraints& c, const Shape& shape, const Shape& target) {
  if (shape.rank() > target.rank()) c.fail({"would have to broadcast rank {} to rank {}", shape.rank(), target.rank()});
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
    const Dim from = shape[axis];
    const Dim to = target[target.rank() - shape.rank() + axis];
    if (!from.is(to) && !from.is(1)) c.require(from == to || from == 1, {"would have to broadcast {} to {}", from, to});
  }
}

Type expand_to_shape(const Type& tensor, Shape shape) {
  if (tensor.shape && tensor.shape->is(shape)) return tensor;
  Type result(tensor.dtype, std::move(shape));
  result.copy_source(tensor);
  const Shape& target = *result.shape;
  if (!tensor.shape || (!tensor.elements && tensor.ranges.empty())) return result;

  const Shape& source = *tensor.shape;
  if (tensor.elements && !tensor.elements->empty() && target.count_elements_up_to(kMaxElements)) {
    Strides steps = compute_strides(source);
    for (std::size_t axis = 0; axis < source.rank(); ++axis) steps[axis] = source[axis].is(1) ? 0 : steps[axis];
    steps.insert(steps.begin(), target.rank() - source.rank(), 0);
    result.elements = read_strided(*tensor.elements, target, steps);
    return result;
  }
  const auto is_stretched = [](Dim dim) { return !dim.is(1); };
  const std::size_t added = target.rank() - source.rank();
  const bool keeps_order =
      target.drop_front(added).is(source) && std::ranges::none_of(target.take_front(added), is_stretched);
  result.ranges = propagate_rearranged_ranges(tensor, true, keeps_order);
  return result;
}

}  // namespace symshape
