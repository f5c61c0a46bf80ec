#include "shapes/arithmetic.h"

#include <algorithm>
#include <utility>

#include "expr/node.h"
#include "shapes/broadcast.h"
#include "shapes/operands.h"
#include "shapes/range_arithmetic.h"
#include "shapes/rounding.h"
#include "shapes/scalar.h"
#include "shapes/value_propagation.h"

namespace symshape {
namespace {

// Sets the elements to `element(i)`, unless one of them has no formula.
template <class Element>
bool try_fill_elements(Type& tensor, std::size_t count, Element element) {
  Elements& elements = tensor.elements.emplace();
  for (std::size_t i = 0; i < count; ++i) {
    const std::optional<Expr> value = element(i);
    if (!value) {
      tensor.elements.reset();
      return false;
    }
    elements.push_back(*value);
  }
  return true;
}

// The elements of an operand, broadcast to the result shape.
class BroadcastElements {
 public:
  BroadcastElements(const Type& operand, const Shape& shape) : elements_(*operand.elements) {
    if (elements_.size() <= 1 || operand.shape->is(shape)) return;
    copy_ = expand_to_shape(operand, shape).elements.value_or(Elements());
    elements_ = copy_;
  }

  Expr operator[](std::size_t i) const { return elements_[elements_.size() == 1 ? 0 : i]; }

 private:
  Elements copy_;
  std::span<const Expr> elements_;
};

// Whether broadcasting pairs every element of `a` with every element of `b`, including their minima and maxima.
bool vary_on_different_axes(const Shape& a, const Shape& b) {
  for (std::size_t reverse_axis = std::min(a.rank(), b.rank()); reverse_axis > 0; --reverse_axis) {
    if (!a[a.rank() - reverse_axis].is(1) && !b[b.rank() - reverse_axis].is(1)) return false;
  }
  return true;
}

void add_range_if_representable(Constraints& c, Type& tensor, const std::optional<ElementRange>& range) {
  if (range && try_narrow_to_dtype(c, range->low, tensor.dtype) && try_narrow_to_dtype(c, range->high, tensor.dtype))
    tensor.ranges.push_back(*range);
}

// Whether a float tensor represents the integers that it was cast from exactly. May add an assumed guard for that.
bool assume_range_is_exact(Constraints& c, const Type& tensor) {
  const std::optional<ElementRange> range = get_element_range(tensor);
  const std::int64_t limit = tensor.dtype == DType::Float32 ? kMaxExactFloat32Integer : kMaxExactFloat64Integer;
  return range && c.assume(range->low >= -limit && range->high <= limit, kFloat32PrecisionReason);
}

// Gives `sum`, which is `tensor` plus `sign` times `addend`, the source of `tensor` if `addend` is a small constant.
void propagate_source(const Type& tensor, const Type& addend, std::int64_t sign, Type& sum) {
  // A narrower sum can wrap around for an ordinary value.
  if (tensor.source_input == kNoValue || (tensor.dtype != DType::Int64 && tensor.dtype != DType::Int32)) return;
  const std::optional<ElementRange> range = get_element_range(addend);
  if (!range || !range->low.is(range->high) || !range->low.is_constant() ||
      !std::in_range<std::int16_t>(range->low.offset()))
    return;
  const std::int64_t offset = tensor.source_offset + sign * range->low.offset();
  if (!std::in_range<std::int16_t>(offset)) return;
  sum.source_input = tensor.source_input;
  sum.source_offset = static_cast<std::int16_t>(offset);
}

// ReduceMax of an empty tensor returns the minimum int64, whose absolute value is negative.
bool may_contain_min_int64(Constraints& c, const Type& tensor) {
  const auto is_unbounded = [&](Expr element) {
    return depends_on_data(element) && c.get_bounds(element).low <= -kInfinity;
  };
  return tensor.dtype == DType::Int64 && tensor.elements && std::ranges::any_of(*tensor.elements, is_unbounded);
}

}  // namespace

Type apply_elementwise(Constraints& c, UnaryOp op, const Type& x) {
  Type result(x.dtype, Operands::get_ranked_shape(x));
  if (op == UnaryOp::Abs && may_contain_min_int64(c, x)) return result;
  if (x.elements && try_fill_elements(result, x.elements->size(), [&](std::size_t i) {
        return apply_to_element(c, op, x.dtype, (*x.elements)[i]);
      }))
    return result;
  if (const std::optional<ElementRange> range = is_float(x.dtype) ? std::nullopt : get_element_range(x))
    add_range_if_representable(c, result, apply_to_range(op, x.dtype, *range));
  return result;
}

Type apply_elementwise(Constraints& c, BinaryOp op, const Type& a, const Type& b) {
  if (op == BinaryOp::Power && a.elements && b.elements && is_tracked_float(a.dtype) != is_tracked_float(b.dtype))
    return cast_tensor(
        c, apply_elementwise(c, op, cast_tensor(c, a, DType::Float64), cast_tensor(c, b, DType::Float64)), a.dtype);
  Type result(returns_bool(op) ? DType::Bool : a.dtype,
              broadcast(c, Operands::get_ranked_shape(a), Operands::get_ranked_shape(b)));
  const Shape& shape = *result.shape;
  const bool has_integers = is_integer_or_bool(a.dtype) && is_integer_or_bool(b.dtype);
  if (has_integers && (op == BinaryOp::Add || op == BinaryOp::Subtract)) {
    propagate_source(a, b, op == BinaryOp::Add ? 1 : -1, result);
    if (op == BinaryOp::Add) propagate_source(b, a, 1, result);
  }
  const std::optional<std::size_t> count =
      a.elements && b.elements ? shape.count_elements_up_to(kMaxElements) : std::nullopt;
  if (count && (has_integers || (is_tracked_float(a.dtype) && is_tracked_float(b.dtype)))) {
    const BroadcastElements x(a, shape);
    const BroadcastElements y(b, shape);
    if (try_fill_elements(result, *count, [&](std::size_t i) { return apply_to_elements(c, op, a.dtype, x[i], y[i]); }))
      return result;
  }
  if (!has_integers) return result;

  const std::optional<ElementRange> x = get_element_range(a);
  const std::optional<ElementRange> y = get_element_range(b);
  std::optional<ElementRange> range = apply_to_ranges(c, op, x, y);
  if (range && x && y) {
    const bool one_is_uniform = x->low.is(x->high) || y->low.is(y->high);
    range->is_tight = range->is_tight && (one_is_uniform || vary_on_different_axes(*a.shape, *b.shape));
    range->is_consecutive =
        range->is_consecutive && (x->low.is(x->high) ? b : a).shape->count_elements().is(shape.count_elements());
  }
  add_range_if_representable(c, result, range);
  return result;
}

Type apply_where(Constraints& c, const Type& condition, const Type& if_true, const Type& if_false) {
  Type result(if_true.dtype,
              broadcast(c, broadcast(c, Operands::get_ranked_shape(condition), Operands::get_ranked_shape(if_true)),
                        Operands::get_ranked_shape(if_false)));
  const Shape& shape = *result.shape;
  const std::optional<std::size_t> count = shape.count_elements_up_to(kMaxElements);
  if (condition.dtype != DType::Bool || if_true.dtype != if_false.dtype) return result;
  if (count && condition.elements && if_true.elements && if_false.elements) {
    const BroadcastElements conditions(condition, shape);
    const BroadcastElements x(if_true, shape);
    const BroadcastElements y(if_false, shape);
    const auto select_element = [&](std::size_t i) {
      if (conditions[i].is_constant()) return std::optional(conditions[i].is(0) ? y[i] : x[i]);
      return is_float(result.dtype) ? std::nullopt : std::optional(select(conditions[i] != 0, x[i], y[i]));
    };
    if (try_fill_elements(result, *count, select_element)) return result;
  }
  if (const std::optional<ElementRange> conditions = get_element_range(condition);
      conditions && conditions->low.is(conditions->high) && conditions->low.is_constant()) {
    return expand_to_shape(conditions->low.is(0) ? if_false : if_true, shape);
  }
  const std::optional<ElementRange> x = get_element_range(if_true);
  const std::optional<ElementRange> y = x ? get_element_range(if_false) : std::nullopt;
  if (x && y) result.ranges.push_back({min(x->low, y->low), max(x->high, y->high)});
  return result;
}

Type cast_tensor(Constraints& c, const Type& x, DType dtype) {
  if (x.dtype == dtype) return x;
  Type result(dtype, x.shape);
  if (dtype == DType::Int64 || dtype == DType::Int32) result.copy_source(x);
  if (x.elements && try_fill_elements(result, x.elements->size(),
                                      [&](std::size_t i) { return cast_element(c, (*x.elements)[i], x.dtype, dtype); }))
    return result;
  if (dtype == DType::Bool && !x.ranges.empty())
    add_range_if_representable(c, result,
                               apply_to_ranges(c, BinaryOp::NotEqual, get_element_range(x), ElementRange{0, 0, true}));
  if (is_integer(x.dtype) && is_tracked_float(dtype) && x.ranges.size() == 1) result.ranges = x.ranges;
  if (!is_integer(dtype) || (is_float(x.dtype) && !assume_range_is_exact(c, x))) return result;
  if (x.ranges.size() > 1 && dtype == DType::Int64 && x.dtype != DType::UInt64) {
    result.ranges = x.ranges;
  } else {
    add_range_if_representable(
        c, result, x.dtype == DType::Bool ? get_element_range(x).value_or(ElementRange{0, 1}) : get_element_range(x));
  }
  return result;
}

}  // namespace symshape
