#include "shapes/layout.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "expr/polynomial.h"
#include "shapes/broadcast.h"
#include "shapes/operands.h"
#include "shapes/rounding.h"
#include "shapes/scalar.h"
#include "shapes/value_propagation.h"

namespace symshape {
namespace {

constexpr std::int64_t kMaxColumns = 8;

Elements concatenate_elements(std::span<const Type* const> parts, const Shape& shape, std::size_t axis) {
  Elements elements;
  if (shape.count_elements_up_to(0)) return elements;
  const std::int64_t rows = axis == 0 ? 1 : shape.take_front(axis).count_elements().offset();
  for (std::int64_t row = 0; row < rows; ++row) {
    for (const Type* part : parts) {
      const std::int64_t length = std::ssize(*part->elements) / rows;
      elements.insert(elements.end(), part->elements->begin() + row * length,
                      part->elements->begin() + (row + 1) * length);
    }
  }
  return elements;
}

std::vector<ElementRange> concatenate_column_ranges(std::span<const Type* const> parts) {
  std::vector<ElementRange> columns;
  for (const Type* part : parts) {
    const Dim width = part->shape->back();
    for (std::int64_t column = 0; column < width.offset(); ++column) {
      const std::optional<ElementRange> range = get_column_range(*part, static_cast<std::size_t>(column));
      if (!range) return {};
      columns.push_back({range->low, range->high, range->is_tight});
    }
  }
  return columns;
}

std::vector<ElementRange> concatenate_ranges(Constraints& c, std::span<const Type* const> parts, const Shape& shape,
                                             std::size_t axis) {
  const auto has_fixed_width = [](const Type* part) { return part->shape->back().is_constant(); };
  if (axis > 0 && axis + 1 == shape.rank() && std::ranges::all_of(parts, has_fixed_width) &&
      shape[axis].offset() <= kMaxColumns)
    return concatenate_column_ranges(parts);
  if (std::ssize(parts) > kMaxColumns) return {};
  std::optional<ElementRange> merged_range;
  for (const Type* part : parts) {
    if ((*part->shape)[axis].is(0)) continue;
    std::optional<ElementRange> range = get_element_range(*part);
    if (!range) return {};
    range->is_tight = range->is_tight && c.can_prove((*part->shape)[axis] > 0);
    range->is_consecutive = false;
    merged_range = merged_range ? merge_ranges(*merged_range, *range) : *range;
  }
  if (merged_range && parts.size() == 2 && shape.rank() == 1 && parts[1]->elements && parts[1]->elements->size() == 1) {
    if (const std::optional<ElementRange> head = get_element_range(*parts[0]); head && head->low.is(head->high))
      merged_range->repeated = {head->low, parts[1]->elements->front()};
  }
  return merged_range ? std::vector{*merged_range} : std::vector<ElementRange>();
}

std::optional<Expr> get_single_element(const Type& tensor) {
  return tensor.elements && tensor.elements->size() == 1 ? std::optional(tensor.elements->front()) : std::nullopt;
}

// ONNX Runtime subtracts and divides in float64 for every float dtype.
Dim compute_float_range_length(Constraints& c, Expr start, Expr limit, Expr step) {
  const std::optional<double> stride = Real::from_stored(step).constant();
  if (stride == 0.0) c.fail("the step of the range must not be 0");
  const std::optional<Expr> length = apply_to_elements(c, BinaryOp::Subtract, DType::Float64, limit, start);
  const std::optional<Expr> step_count =
      length ? apply_to_elements(c, BinaryOp::Divide, DType::Float64, *length, step) : std::nullopt;
  if (step_count) return max(to_integer(c, Real::from_stored(*step_count), Rounding::Ceil), 0);
  c.report_unchecked("the step of the range may be 0");
  return c.create_unknown_dim();
}

// `first, first + step, ...` for `count` integers, of which `last` is the last if there are any.
Type make_progression(DType dtype, Expr first, Expr last, Expr step, Dim count) {
  Type result(dtype, Shape{count});
  if (result.shape->count_elements_up_to(kMaxElements)) {
    result.elements.emplace();
    for (std::int64_t i = 0; i < count.offset(); ++i) result.elements->push_back(first + step * i);
  } else {
    const Cond is_ascending = step > 0;
    result.ranges = {{select(is_ascending, first, last), select(is_ascending, last, first), true, step.is(1)}};
  }
  return result;
}

std::optional<std::int64_t> try_get_exact_integer(Expr stored) {
  const std::optional<double> value = Real::from_stored(stored).constant();
  if (!value || *value != std::floor(*value) || std::abs(*value) > kMaxExactFloat32Integer) return std::nullopt;
  return static_cast<std::int64_t>(*value);
}

// With an integral start and step, a float range is treated as an integer range while float32 represents it exactly.
Type make_float_range_tensor(Constraints& c, DType dtype, Expr start, Expr limit, Expr step) {
  const Dim count = compute_float_range_length(c, start, limit, step);
  const std::optional<std::int64_t> first = try_get_exact_integer(start);
  const std::optional<std::int64_t> stride = try_get_exact_integer(step);
  if (first && stride) {
    const Expr last = *first + (count - 1) * *stride;
    if (c.can_prove(last <= kMaxExactFloat32Integer && last >= -kMaxExactFloat32Integer))
      return cast_tensor(c, make_progression(DType::Int64, *first, last, *stride, count), dtype);
  }
  return {dtype, Shape{count}};
}

}  // namespace

Type concatenate(Constraints& c, std::span<const Type* const> parts, std::size_t axis) {
  if (parts.size() == 1) return *parts.front();
  Type result(parts.front()->dtype, Operands::get_ranked_shape(*parts.front()));
  Shape& shape = *result.shape;
  if (!shape[axis].is_constant()) c.mark_cache_length(shape[axis]);
  SumBuilder length;
  for (const Type* part : parts) {
    const Shape& other = Operands::get_ranked_shape(*part);
    if (other.rank() != shape.rank())
      c.fail({"cannot concatenate inputs of ranks {} and {}", shape.rank(), other.rank()});
    length.add(other[axis]);
    for (std::size_t i = 0; i < shape.rank(); ++i) {
      if (i != axis)
        shape[i] = c.unify_dims(shape[i], other[i], "cannot concatenate inputs with sizes {} and {} on another axis");
    }
  }
  shape[axis] = length.build();
  const auto has_elements = [&](const Type* part) {
    return part->elements && is_tracked_float(part->dtype) == is_tracked_float(result.dtype);
  };
  if (std::ranges::all_of(parts, has_elements) && shape.count_elements_up_to(kMaxElements)) {
    result.elements = concatenate_elements(parts, shape, axis);
  } else if (is_integer(result.dtype)) {
    result.ranges = concatenate_ranges(c, parts, shape, axis);
  }
  return result;
}

Type transpose(Constraints& c, const Type& tensor, const AxisList& permutation) {
  const Shape& source = Operands::get_ranked_shape(tensor);
  const auto is_axis = [&](std::size_t axis) { return axis < source.rank(); };
  if (permutation.size() != source.rank() || has_duplicates(permutation) ||
      !std::ranges::all_of(permutation, is_axis)) {
    c.fail({"the permutation ({} elements) must list each axis of a tensor of rank {} once", permutation.size(),
            source.rank()});
  }
  Type result(tensor.dtype, Shape());
  result.copy_source(tensor);
  for (const std::size_t axis : permutation) result.shape->push_back(source[axis]);
  if (tensor.elements) {
    const Strides source_strides = compute_strides(source);
    Strides strides;
    for (const std::size_t axis : permutation) strides.push_back(source_strides[axis]);
    result.elements = read_strided(*tensor.elements, *result.shape, strides);
  } else if (tensor.ranges.size() > 1 && source.rank() == 2 && permutation.front() == 1) {
    for (const ElementRange& range : tensor.ranges)
      result.ranges.push_back({range.low, range.high, range.is_tight, false, !range.is_row});
  } else if (!tensor.ranges.empty()) {
    const bool is_one_dimensional = std::ranges::count_if(source, [](Dim dim) { return !dim.is(1); }) <= 1;
    result.ranges = propagate_rearranged_ranges(
        tensor, !permutation.empty() && permutation.back() + 1 == permutation.size(), is_one_dimensional);
  }
  return result;
}

Type tile(Constraints& c, const Type& tensor, std::span<const Expr> repeats) {
  const Shape source = require_rank(c, tensor, repeats.size());
  const Shape counts = make_checked_shape(c, repeats);
  Type result(tensor.dtype, source);
  result.copy_source(tensor);
  for (std::size_t axis = 0; axis < source.rank(); ++axis) (*result.shape)[axis] *= counts[axis];
  if (tensor.elements && !tensor.elements->empty() && result.shape->count_elements_up_to(kMaxElements)) {
    // Each axis splits into a repeat axis with stride 0 and the original axis.
    const Strides source_strides = compute_strides(source);
    Shape split;
    Strides strides;
    for (std::size_t axis = 0; axis < source.rank(); ++axis) {
      split.insert(split.end(), {counts[axis], source[axis]});
      strides.insert(strides.end(), {0, source_strides[axis]});
    }
    result.elements = read_strided(*tensor.elements, split, strides);
  } else {
    result.ranges = propagate_rearranged_ranges(tensor, !counts.empty() && counts.back().is(1), false);
  }
  return result;
}

Shape make_checked_shape(Constraints& c, std::span<const Expr> sizes) {
  for (const Expr size : sizes) {
    if (get_range(size).low < 0) c.require(size >= 0, {"a size must not be negative; got {}", size});
  }
  return {sizes.begin(), sizes.end()};
}

Type make_filled_tensor(Shape shape, const Type& value) {
  Type result(value.dtype, std::move(shape));
  const std::optional<Expr> element = get_single_element(value);
  if (!element) return result;
  if (const auto count =
          result.shape->count_elements_up_to(is_tracked_float(value.dtype) ? kMaxDecodedReals : kMaxElements)) {
    result.elements.emplace(*count, *element);
  } else if (is_integer_or_bool(value.dtype)) {
    result.ranges = {{*element, *element, true}};
  }
  return result;
}

Type make_range_tensor(Constraints& c, const Type& start, const Type& limit, const Type& step) {
  const std::optional<Expr> first = get_single_element(start);
  const std::optional<Expr> end = get_single_element(limit);
  const std::optional<Expr> stride = get_single_element(step);
  const bool is_real = is_tracked_float(start.dtype);
  if (!first || !end || !stride || is_float(limit.dtype) != is_real || is_float(step.dtype) != is_real) {
    if (!stride || !stride->is_constant() || stride->is(0)) c.report_unchecked("the step of the range may be 0");
    return {start.dtype, Shape{c.create_unknown_dim()}};
  }
  if (is_real) return make_float_range_tensor(c, start.dtype, *first, *end, *stride);

  c.require(*stride != 0, "the step of the range must not be 0");
  const Dim count = c.simplify(max(ceil_div(*end - *first, *stride), 0));
  return make_progression(start.dtype, *first, stride->is(1) ? *end - 1 : *first + (count - 1) * *stride, *stride,
                          count);
}

}  // namespace symshape
