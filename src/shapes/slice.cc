#include "shapes/slice.h"

#include <algorithm>

#include "expr/node.h"
#include "shapes/operands.h"
#include "shapes/value_propagation.h"

namespace symshape {
namespace {

// No axis is this long, so a constant beyond it means "to the end" and takes no part in arithmetic.
constexpr std::int64_t kSliceEndSentinel = std::int64_t{1} << 62;

// Converts a negative index to an offset from the start of the axis. The result may be out of bounds.
Expr normalize_slice_index(Constraints& c, Dim size, Expr position) {
  if (position.is_constant()) {
    const std::int64_t value = position.offset();
    if (value >= kSliceEndSentinel) return size;
    if (value <= -kSliceEndSentinel) return -1;
    const bool is_sentinel = value >= kMaxInt32 || value <= -kMaxInt32;
    if (is_sentinel &&
        c.assume_int32_size(size < kMaxInt32, "2^31-1 means the end of the axis only for a shorter axis"))
      return value > 0 ? size : -1;
  }
  const Cond is_negative = position < 0;
  if (c.can_prove(!is_negative)) return position;
  return c.can_prove(is_negative) ? position + size : select(is_negative, position + size, position);
}

Dim count_steps(Constraints& c, Expr length, Expr step) {
  if (step.is_constant() && step.offset() >= kSliceEndSentinel) return clamp(length, 0, 1);
  return c.simplify(max(ceil_div(length, step), 0));
}

SliceRange compute_forward_slice(Constraints& c, Dim size, Expr start, Expr end, Expr step) {
  const Expr first = c.simplify(max(start, 0));
  const Expr stop = c.simplify(min(end, size));
  // Subtracting before clamping gives `min(n, 3)` as the length of `x[-3:]`.
  const bool is_clamped = !first.is(start) && !first.is(0);
  return {first, count_steps(c, is_clamped ? c.simplify(min(stop - start, stop)) : stop - first, step), step};
}

// For a `start` of unknown sign, one length formula per sign is simpler than a combined formula.
SliceRange compute_forward_slice_by_sign(Constraints& c, Dim size, Expr start, Expr end, Expr step) {
  const SliceRange nonnegative_case = compute_forward_slice(c, size, start, end, step);
  const SliceRange negative_case = compute_forward_slice(c, size, start + size, end, step);
  const Cond is_negative = start < 0;
  return {select(is_negative, negative_case.first, start),
          c.simplify(select(is_negative, negative_case.count, nonnegative_case.count)), step};
}

SliceRange compute_backward_slice(Constraints& c, Dim size, Expr start, Expr end, Expr step) {
  const Expr first = c.simplify(min(max(start, 0), size - 1));
  return {first, count_steps(c, first - c.simplify(max(end, -1)), -max(step, -kSliceEndSentinel)), step};
}

std::optional<Elements> slice_elements(const Type& tensor, std::size_t axis, const SliceRange& slice,
                                       const Shape& shape) {
  if (!tensor.elements || !slice.count.is_constant()) return std::nullopt;
  if (shape.count_elements_up_to(0)) return Elements();
  if (!slice.first.is_constant() || !slice.step.is_constant()) return std::nullopt;
  Strides strides = compute_strides(*tensor.shape);
  const std::int64_t start = slice.first.offset() * strides[axis];
  strides[axis] *= slice.count.is(1) ? 0 : slice.step.offset();
  return read_strided(*tensor.elements, shape, strides, start);
}

std::vector<ElementRange> slice_value_ranges(Constraints& c, const Type& tensor, std::size_t axis,
                                             const SliceRange& slice) {
  const Shape& source = *tensor.shape;
  const bool is_last_axis = axis + 1 == source.rank();
  if (slice.count.is(source[axis])) return propagate_rearranged_ranges(tensor, !is_last_axis, false);
  if (axis == 0 && tensor.has_row_ranges() && slice.count.is(1) && slice.first.is_constant())
    return {get_row_range(tensor, slice.first.offset())};
  if (is_last_axis && tensor.has_column_ranges() && slice.count.is(1) && slice.first.is_constant()) {
    return {tensor.ranges.at(static_cast<std::size_t>(slice.first.offset()))};
  }
  const std::optional<ElementRange> range = get_element_range(tensor);
  if (!range) return {};
  const bool is_one_dimensional =
      range->is_consecutive && std::ranges::all_of(source.remove_axis(axis), [](Dim dim) { return dim.is(1); });
  if (!is_one_dimensional || c.get_bounds(slice.step).low <= 0 || c.get_bounds(slice.step).high >= kSliceEndSentinel) {
    return {{range->low, range->high, range->low.is(range->high)}};
  }
  const Expr low = range->low + slice.first;
  return {{low, low + (slice.count - 1) * slice.step, true, slice.step.is(1)}};
}

}  // namespace

SliceRange compute_slice_range(Constraints& c, Dim size, Expr start, Expr end, Expr step) {
  c.require(step != 0, {"the step of the slice must not be {}", step});
  const Expr first = normalize_slice_index(c, size, start);
  end = normalize_slice_index(c, size, end);
  if (!c.branch(step > 0)) return compute_backward_slice(c, size, first, end, step);
  const bool has_unknown_sign = has_op(first, ExprOp::Select) && !first.is(start) && !has_op(end, ExprOp::Select);
  return has_unknown_sign ? compute_forward_slice_by_sign(c, size, start, end, step)
                          : compute_forward_slice(c, size, first, end, step);
}

Type slice_tensor(Constraints& c, const Type& tensor, std::size_t axis, const SliceRange& slice) {
  const Shape& source = Operands::get_ranked_shape(tensor);
  if (slice.count.is(source[axis]) && slice.step.is(1)) return tensor;
  Type result(tensor.dtype, source.replace_dim(axis, slice.count));
  result.elements = slice_elements(tensor, axis, slice, *result.shape);
  if (!result.elements) result.ranges = slice_value_ranges(c, tensor, axis, slice);
  return result;
}

}  // namespace symshape
