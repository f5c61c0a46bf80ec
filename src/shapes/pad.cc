#include "shapes/pad.h"

#include <algorithm>

#include "shapes/coordinates.h"
#include "shapes/indexing.h"
#include "shapes/operands.h"

namespace symshape {
namespace {

std::optional<Elements> pad_elements(const Type& tensor, const Paddings& paddings, Expr value, const Shape& result) {
  const std::optional<std::size_t> count = result.count_elements_up_to(kMaxElements);
  const auto is_fixed = [](const AxisPadding& padding) { return padding.before.is_constant(); };
  if (!count || !std::ranges::all_of(paddings, is_fixed)) return std::nullopt;
  Elements elements;
  for (std::size_t position = 0; position < *count; ++position) {
    Coordinates source = unravel_index(position, result);
    for (std::size_t axis = 0; axis < source.size(); ++axis) {
      source[axis] = checked_sub(source[axis], paddings[axis].before.offset());
    }
    const bool is_copied = is_in_bounds(source, *tensor.shape);
    elements.push_back(is_copied ? (*tensor.elements)[ravel_index(source, *tensor.shape)] : value);
  }
  return elements;
}

}  // namespace

Shape compute_padded_shape(Constraints& c, const Shape& shape, const Paddings& paddings) {
  c.require(paddings.size() == shape.rank(),
            {"the padding covers {} axes, but the input has rank {}", paddings.size(), shape.rank()});
  Shape result = shape;
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
    const Expr added = paddings[axis].before + paddings[axis].after;
    if (added.is(0)) continue;
    result[axis] += added;
    c.require(result[axis] >= 0, {"cannot pad a size of {} by {}", shape[axis], added});
  }
  return result;
}

Type pad_tensor(Constraints& c, const Type& tensor, const Paddings& paddings, const Type& value) {
  Type result(tensor.dtype, compute_padded_shape(c, Operands::get_ranked_shape(tensor), paddings));
  if (tensor.elements && value.elements && value.elements->size() == 1 && value.dtype == tensor.dtype) {
    result.elements = pad_elements(tensor, paddings, value.elements->front(), *result.shape);
  }
  if (result.elements || !is_integer(tensor.dtype)) return result;
  const std::optional<ElementRange> inner = get_element_range(tensor);
  const std::optional<ElementRange> outer = get_element_range(value);
  if (inner && outer) result.ranges = {{min(inner->low, outer->low), max(inner->high, outer->high)}};
  return result;
}

}  // namespace symshape
