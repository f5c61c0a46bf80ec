// Windows that slide over the spatial axes: convolution, its transpose, and pooling.
#pragma once

#include <cstdint>
#include <span>

#include "shapes/constraints.h"

namespace symshape {

/// A window along one axis. The caller requires that its stride and dilation are positive.
struct Window {
  Expr kernel = 1;
  Expr stride = 1;
  Expr dilation = 1;
  /// The sum of both ends.
  Expr padding = 0;
  /// The part of `padding` at the start. Only `compute_window_output_size_ceil_mode` reads it.
  Expr padding_before = 0;

  /// The dilated kernel size.
  Expr extent() const { return dilation * (kernel - 1) + 1; }
};

using Windows = SmallVector<Window, 3>;

/// The output size of a convolution or pool. It is 0 or negative if `window` is larger than the padded input.
Dim compute_window_output_size(Dim size, const Window& window);
/// Pooling's `ceil_mode`: also counts a last partial window, unless it would start in the padding.
Dim compute_window_output_size_ceil_mode(Dim size, const Window& window);
/// The output size of a transposed convolution, before any output padding.
Dim compute_transposed_output_size(Dim size, const Window& window);
/// The padding with which an undilated window gives the output size `ceil(size / stride)`.
Expr compute_same_padding(Dim size, const Window& window);

/// The output size along each axis. Requires one window per axis, and output sizes of at least 1.
Shape compute_window_output_size(Constraints& c, const Shape& sizes, std::span<const Window> windows,
                                 bool ceil_mode = false);

/// `x` is [batch, channels, spatial...] and `weights` is [features, channels / groups, kernel...].
/// Returns [batch, features], and requires that ranks and channels agree.
Shape compute_conv_channels(Constraints& c, const Shape& x, const Shape& weights, Expr groups);
/// The same for transposed weights: [channels, features / groups, kernel...].
Shape compute_transposed_conv_channels(Constraints& c, const Shape& x, const Shape& weights, Expr groups);

/// The windows' kernels are those of `weights`.
Shape compute_conv_shape(Constraints& c, const Shape& x, const Shape& weights, std::span<const Window> windows,
                         Expr groups);
/// Requires one window and one output padding for each spatial axis, and output sizes of at least 1.
Shape compute_transposed_conv_shape(Constraints& c, const Shape& x, const Shape& weights,
                                    std::span<const Window> windows, std::span<const Expr> output_padding, Expr groups);
/// Pools the last `windows.size()` axes of `x`.
Shape compute_pool_shape(Constraints& c, const Shape& x, std::span<const Window> windows, bool ceil_mode);

}  // namespace symshape
