#include "shapes/axes.h"

#include <algorithm>
#include <numeric>

namespace symshape {

AxisList make_all_axes(std::size_t rank) {
  AxisList axes(rank, 0);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

std::size_t resolve_axis(Constraints& c, Expr axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis.is_constant() && axis.offset() >= -count && axis.offset() < count) {
    return static_cast<std::size_t>(axis.offset() < 0 ? axis.offset() + count : axis.offset());
  }
  const GuardMessage reason("axis {} is out of range for rank {}", axis, rank);
  c.require(axis >= -count && axis < count, reason);
  return static_cast<std::size_t>(c.branch_on_value(axis % count, {0, count - 1}, reason));
}

AxisList resolve_axes(Constraints& c, std::span<const Expr> axes, std::size_t rank) {
  AxisList resolved;
  for (const Expr axis : axes) resolved.push_back(resolve_axis(c, axis, rank));
  return resolved;
}

bool has_duplicates(const AxisList& axes) {
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    if (std::find(axes.begin(), axis, *axis) != axis) return true;
  }
  return false;
}

Shape require_rank(Constraints& c, const Type& tensor, std::size_t rank) {
  if (!tensor.shape) {
    c.report_unchecked("the rank of an input is not known");
    return c.create_unknown_shape(rank);
  }
  if (tensor.shape->rank() != rank) c.fail({"an input has rank {}; expected {}", tensor.shape->rank(), rank});
  return *tensor.shape;
}

void require_min_rank(Constraints& c, const Shape& shape, std::size_t rank) {
  if (shape.rank() < rank) c.fail({"an input has rank {}; expected at least {}", shape.rank(), rank});
}

Shape unify_shapes(Constraints& c, const Shape& a, const Shape& b) {
  if (a.rank() != b.rank()) c.fail({"ranks {} and {} must be equal", a.rank(), b.rank()});
  Shape shape = a;
  for (std::size_t axis = 0; axis < a.rank(); ++axis)
    shape[axis] = c.unify_dims(a[axis], b[axis], "sizes {} and {} must be equal");
  return shape;
}

}  // namespace symshape
