#include "rewrite/unfreeze/batch_layout.h"

#include <iterator>

#include "base/format.h"
#include "rewrite/unfreeze/refusal.h"

namespace symshape {

Shape compute_batched_shape(const Shape& shape, const BatchLayout& layout, const BatchSize& batch) {
  if (layout.is_new_axis()) return join_shapes({Shape{batch.symbol}, shape});
  const std::optional<Dim> row_size = exact_div(shape[layout.axis], batch.source_size);
  if (!row_size) {
    throw RewriteRefusal{format_text("axis {} of the shape {} does not hold the source's {} rows", layout.axis,
                                     to_string(shape), batch.source_size)};
  }
  return shape.replace_dim(layout.axis, *row_size * batch.symbol);
}

Dim count_outer_elements(const Shape& shape, const BatchLayout& layout) {
  return layout.is_new_axis() ? Dim(1) : shape.take_front(layout.axis).count_elements() * layout.outer;
}

std::optional<BatchLayout> find_layout(const Shape& shape, Dim outer_count, const BatchSize& batch,
                                       std::int64_t preferred_axis) {
  std::optional<BatchLayout> whole_axis;
  std::optional<BatchLayout> merged;
  std::optional<Dim> outer = outer_count;
  for (std::int64_t axis = 0; outer && axis < std::ssize(shape); outer = exact_div(*outer, shape[axis++])) {
    if (!exact_div(shape[axis], *outer * batch.source_size)) continue;
    if (shape[axis].is(batch.source_size)) {
      if (!whole_axis || axis == preferred_axis) whole_axis = BatchLayout{axis, *outer};
    } else if (!merged || axis + 1 < std::ssize(shape)) {  // Most operators act on the last axis.
      merged = BatchLayout{axis, *outer};
    }
  }
  if (whole_axis || merged) return whole_axis ? whole_axis : merged;
  return outer_count.is(1) && batch.source_size == 1 ? std::optional(BatchLayout()) : std::nullopt;
}

}  // namespace symshape
