#include "shapes/window.h"

#include "shapes/axes.h"

namespace symshape {
namespace {

void require_kernel_rank(Constraints& c, const Shape& x, const Shape& weights, Expr groups) {
  require_min_rank(c, x, 2);
  c.require(x.rank() == weights.rank(),
            {"the input has rank {}, but the weights have rank {}", x.rank(), weights.rank()});
  c.require(groups >= 1, {"the group count must be positive; got {}", groups});
}

void require_window_count(Constraints& c, std::size_t axes, std::size_t windows) {
  c.require(axes == windows, {"there are {} spatial axes but the window has {}", axes, windows});
}

}  // namespace

Dim compute_window_output_size(Dim size, const Window& window) {
  return floor_div(size + window.padding - window.extent(), window.stride) + 1;
}

Dim compute_window_output_size_ceil_mode(Dim size, const Window& window) {
  // A window counts if it exceeds the padded input by less than a stride and starts before the end padding.
  const Expr end_slack = window.padding - window.padding_before - window.extent() + window.stride;
  return ceil_div(size + window.padding_before + min(end_slack, 0), window.stride);
}

Dim compute_transposed_output_size(Dim size, const Window& window) {
  return (size - 1) * window.stride + window.extent() - window.padding;
}

Expr compute_same_padding(Dim size, const Window& window) {
  return (ceil_div(size, window.stride) - 1) * window.stride + window.kernel - size;
}

Shape compute_window_output_size(Constraints& c, const Shape& sizes, std::span<const Window> windows, bool ceil_mode) {
  require_window_count(c, sizes.rank(), windows.size());
  Shape output_sizes;
  for (std::size_t axis = 0; axis < sizes.rank(); ++axis) {
    const Window& window = windows[axis];
    const Dim padded = sizes[axis] + window.padding;
    output_sizes.push_back(ceil_mode ? compute_window_output_size_ceil_mode(sizes[axis], window)
                                     : compute_window_output_size(sizes[axis], window));
    c.require(ceil_mode ? output_sizes.back() >= 1 : padded >= window.extent(),
              {"a window of {} does not fit a padded size of {}", window.extent(), padded});
  }
  return output_sizes;
}

Shape compute_conv_channels(Constraints& c, const Shape& x, const Shape& weights, Expr groups) {
  require_kernel_rank(c, x, weights, groups);
  c.unify_dims(x[1], weights[1] * groups, "the input has {} channels but the kernel takes {}");
  c.require(weights[0] % groups == 0, {"cannot divide {} features into {} groups", weights[0], groups});
  return {x[0], weights[0]};
}

Shape compute_transposed_conv_channels(Constraints& c, const Shape& x, const Shape& weights, Expr groups) {
  require_kernel_rank(c, x, weights, groups);
  const Dim channels = c.unify_dims(x[1], weights[0], "the input has {} channels but the kernel takes {}");
  c.require(channels % groups == 0, {"cannot divide {} channels into {} groups", channels, groups});
  return {x[0], weights[1] * groups};
}

Shape compute_conv_shape(Constraints& c, const Shape& x, const Shape& weights, std::span<const Window> windows,
                         Expr groups) {
  return join_shapes(
      {compute_conv_channels(c, x, weights, groups), compute_window_output_size(c, x.drop_front(2), windows)});
}

Shape compute_transposed_conv_shape(Constraints& c, const Shape& x, const Shape& weights,
                                    std::span<const Window> windows, std::span<const Expr> output_padding,
                                    Expr groups) {
  Shape result = compute_transposed_conv_channels(c, x, weights, groups);
  require_window_count(c, x.rank() - 2, windows.size());
  require_window_count(c, x.rank() - 2, output_padding.size());
  for (std::size_t axis = 0; axis < windows.size(); ++axis) {
    const Dim size = compute_transposed_output_size(x[axis + 2], windows[axis]) + output_padding[axis];
    c.require(size >= 1, {"a size of {} would become {}", x[axis + 2], size});
    result.push_back(size);
  }
  return result;
}

Shape compute_pool_shape(Constraints& c, const Shape& x, std::span<const Window> windows, bool ceil_mode) {
  require_min_rank(c, x, windows.size());
  const std::size_t first = x.rank() - windows.size();
  return join_shapes({x.take_front(first), compute_window_output_size(c, x.drop_front(first), windows, ceil_mode)});
}

}  // namespace symshape
