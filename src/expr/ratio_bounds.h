// Bounds on products and quotients of sizes in floating point, in which a size may cancel.
#pragma once

#include <functional>
#include <limits>
#include <optional>

#include "expr/node.h"
#include "expr/real.h"

namespace symshape {

struct RealInterval {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

/// Bounds on `value`, if it consists of products, quotients, `min` and `max` of positive operands. For example,
/// `h * max(256 / h, 256 / w)` is at least 256 less its rounding error, which interval arithmetic cannot show.
std::optional<RealInterval> compute_ratio_bounds(Real value, const std::function<Interval(Expr)>& bounds);

}  // namespace symshape
