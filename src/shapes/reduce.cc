#include "shapes/reduce.h"

#include <algorithm>

#include "shapes/coordinates.h"
#include "shapes/empty.h"
#include "shapes/indexing.h"
#include "shapes/operands.h"
#include "shapes/scalar.h"

namespace symshape {
namespace {

bool contains_axis(const AxisList& axes, std::size_t axis) { return std::ranges::find(axes, axis) != axes.end(); }

/// The dims of `shape` at `axes`.
Shape get_reduced_dims(const Shape& shape, const AxisList& axes) {
  Shape dims;
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
    if (contains_axis(axes, axis)) dims.push_back(shape[axis]);
  }
  return dims;
}

BinaryOp get_binary_op(Reduction reduction) {
  switch (reduction) {
    case Reduction::Sum:
      return BinaryOp::Add;
    case Reduction::Product:
      return BinaryOp::Multiply;
    case Reduction::Max:
      return BinaryOp::Max;
    default:
      return BinaryOp::Min;
  }
}

bool is_min_or_max(Reduction reduction) { return reduction == Reduction::Max || reduction == Reduction::Min; }

std::optional<Elements> reduce_elements(Constraints& c, Reduction reduction, const Type& tensor, const AxisList& axes) {
  const Shape kept = compute_reduced_shape(*tensor.shape, axes, true);
  const std::optional<std::size_t> count = kept.count_elements_up_to(kMaxElements);
  if (!count) return std::nullopt;
  const Elements& elements = *tensor.elements;
  const bool integers = is_integer_or_bool(tensor.dtype);
  if (elements.empty()) {
    if (!integers || is_min_or_max(reduction)) return std::nullopt;
    return Elements(*count, Expr(reduction == Reduction::Sum ? 0 : 1));
  }
  // With more than two floats, the result depends on the order in which a kernel happens to combine them.
  if (!integers && !is_min_or_max(reduction) && elements.size() > 2 * *count) return std::nullopt;

  Elements totals;
  for (std::size_t position = 0; position < elements.size(); ++position) {
    Coordinates coordinates = unravel_index(position, *tensor.shape);
    for (const std::size_t axis : axes) coordinates[axis] = 0;
    const std::size_t target = ravel_index(coordinates, kept);
    if (target == totals.size()) {
      totals.push_back(elements[position]);
      continue;
    }
    const auto total = apply_to_elements(c, get_binary_op(reduction), tensor.dtype, totals[target], elements[position]);
    if (!total) return std::nullopt;
    totals[target] = *total;
  }
  return totals;
}

/// The range of a tensor whose sums cannot wrap around.
std::optional<ElementRange> get_summable_range(Constraints& c, const Type& tensor) {
  if (tensor.dtype != DType::Int64 && tensor.dtype != DType::Int32) return std::nullopt;
  const std::optional<ElementRange> range = get_element_range(tensor);
  const std::int64_t limit = tensor.dtype == DType::Int64 ? std::int64_t{1} << 24 : 1;
  if (!range || c.get_bounds(range->low).low < -limit || c.get_bounds(range->high).high > limit) return std::nullopt;
  return range;
}

void set_sum_bounds(Constraints& c, const Type& tensor, Dim terms, Type& sums) {
  const std::optional<ElementRange> range = get_summable_range(c, tensor);
  if (!range) return;
  const bool uniform = range->low.is(range->high);
  sums.ranges = {{range->low * terms, range->high * terms, uniform}};
  if (!uniform) return;
  if (const auto count = sums.shape->count_elements_up_to(kMaxElements))
    sums.elements = Elements(*count, range->low * terms);
}

void set_min_max_bounds(Constraints& c, Reduction reduction, const Type& tensor, const Shape& candidates,
                        Type& result) {
  const std::optional<ElementRange> range = get_element_range(tensor);
  // Reducing an empty axis gives the minimum or maximum of the dtype.
  if (!range || !get_empty_condition(c, candidates).is_false()) return;
  if (range->is_tight && result.shape->count_elements().is(1)) {
    result.elements = Elements{reduction == Reduction::Max ? range->high : range->low};
  } else {
    result.ranges = {{range->low, range->high}};
  }
}

std::optional<Elements> compute_prefix_sums(Constraints& c, const Type& tensor, std::size_t axis, bool exclusive,
                                            bool reverse) {
  const Elements& elements = *tensor.elements;
  Elements sums(elements.size(), Expr(0));
  for (std::size_t i = 0; i < elements.size(); ++i) {
    const std::size_t position = reverse ? elements.size() - 1 - i : i;
    Coordinates before = unravel_index(position, *tensor.shape);
    before[axis] += reverse ? 1 : -1;
    if (!is_in_bounds(before, *tensor.shape)) {
      if (!exclusive) sums[position] = elements[position];
      continue;
    }
    const std::size_t previous = ravel_index(before, *tensor.shape);
    const Expr term = elements[exclusive ? previous : position];
    const std::optional<Expr> sum = apply_to_elements(c, BinaryOp::Add, tensor.dtype, sums[previous], term);
    if (!sum) return std::nullopt;
    sums[position] = *sum;
  }
  return sums;
}

}  // namespace

Shape compute_reduced_shape(const Shape& shape, const AxisList& axes, bool keep_axes) {
  Shape result;
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
    if (!contains_axis(axes, axis)) {
      result.push_back(shape[axis]);
    } else if (keep_axes) {
      result.push_back(1);
    }
  }
  return result;
}

Type reduce_tensor(Constraints& c, Reduction reduction, const Type& tensor, const AxisList& axes, bool keep_axes) {
  const Shape& shape = Operands::get_ranked_shape(tensor);
  Type result(tensor.dtype, compute_reduced_shape(shape, axes, keep_axes));
  if (reduction == Reduction::Other) return result;
  if (tensor.elements) {
    result.elements = reduce_elements(c, reduction, tensor, axes);
  } else if (reduction == Reduction::Sum && is_integer(tensor.dtype)) {
    set_sum_bounds(c, tensor, get_reduced_dims(shape, axes).count_elements(), result);
  } else if (is_min_or_max(reduction) && is_integer(tensor.dtype)) {
    set_min_max_bounds(c, reduction, tensor, get_reduced_dims(shape, axes), result);
  }
  return result;
}

Type make_index_tensor(Dim size, Shape shape) {
  Type positions(DType::Int64, std::move(shape));
  positions.ranges = {{0, size - 1}};
  return positions;
}

Type compute_cumulative_sum(Constraints& c, const Type& tensor, std::size_t axis, bool exclusive, bool reverse) {
  const Shape& shape = Operands::get_ranked_shape(tensor);
  Type result(tensor.dtype, shape);
  if (tensor.elements) {
    result.elements = compute_prefix_sums(c, tensor, axis, exclusive, reverse);
  } else if (const auto range = get_summable_range(c, tensor); range && c.can_prove(range->low >= 0)) {
    const int skipped = exclusive ? 1 : 0;
    const bool uniform = range->low.is(range->high);
    const bool is_consecutive =
        uniform && range->low.is(1) && !reverse && shape.remove_axis(axis).count_elements().is(1);
    result.ranges = {{range->low * (1 - skipped), range->high * (shape[axis] - skipped), uniform, is_consecutive}};
  }
  return result;
}

}  // namespace symshape
