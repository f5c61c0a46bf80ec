// Where a tensor of the result holds the batch, relative to the shape that the tensor has in the source.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "graph/type.h"

namespace symshape {

struct BatchSize {
  /// The size in the result.
  Dim symbol;
  /// The size in the source.
  std::int64_t source_size = 1;
};

/// The batch is a factor of one axis of the source's shape, or else a new leading axis. For a source batch of 1 and the
/// shape `[7, 16]`, `{0, 7}` is `[7*batch, 16]` with the rows interleaved, `{0, 1}` is `[batch*7, 16]` with the rows
/// concatenated, and the new axis is `[batch, 7, 16]`.
struct BatchLayout {
  static constexpr std::int64_t kNewAxis = -1;

  bool is_new_axis() const { return axis == kNewAxis; }
  bool is(const BatchLayout& other) const { return axis == other.axis && outer.is(other.outer); }
  /// The index in the result of an axis of the source.
  std::int64_t map_axis(std::int64_t source_axis) const { return source_axis + (is_new_axis() ? 1 : 0); }
  /// The layout after `count` axes are inserted before the batch axis, or removed if it is negative.
  BatchLayout shift_axis(std::int64_t count) const { return is_new_axis() ? *this : BatchLayout{axis + count, outer}; }

  std::int64_t axis = kNewAxis;
  /// The factor of the axis that is more significant than the batch.
  Dim outer = 1;
};

/// The shape in the result of a tensor that has `shape` in the source. Throws RewriteRefusal if the source's batch does
/// not divide the axis.
Shape compute_batched_shape(const Shape& shape, const BatchLayout& layout, const BatchSize& batch);

/// The product of the factors that are more significant than the batch. Layouts with equal counts have the same
/// row-major order, so a Reshape converts between them.
Dim count_outer_elements(const Shape& shape, const BatchLayout& layout);

/// A layout of `shape` with `outer_count` outer elements, if there is one. Prefers an axis that holds only the batch,
/// and among several `preferred_axis`.
std::optional<BatchLayout> find_layout(const Shape& shape, Dim outer_count, const BatchSize& batch,
                                       std::int64_t preferred_axis);

}  // namespace symshape
