#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

namespace symshape {

/// `shape` with one axis moved so that `fits` accepts it, as from NHWC to NCHW. Prefers to keep the leading axes.
template <class Size, class Fits>
std::optional<std::vector<Size>> find_fitting_axis_move(const std::vector<Size>& shape, Fits fits) {
  constexpr std::size_t kMaxMovedRank = 8;
  for (std::size_t first = shape.size() > kMaxMovedRank ? 0 : shape.size(); first-- > 0;) {
    for (std::size_t last = shape.size() - 1; last > first; --last) {
      for (const std::size_t middle : {last, first + 1}) {
        std::vector<Size> moved = shape;
        std::rotate(moved.begin() + first, moved.begin() + middle, moved.begin() + last + 1);
        if (fits(moved)) return moved;
      }
    }
  }
  return std::nullopt;
}

}  // namespace symshape
