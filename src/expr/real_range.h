#pragma once

#include <functional>

#include "expr/node.h"
#include "expr/real.h"

namespace symshape {

/// The interval of `value` after rounding, given `bounds` for its integer operands. Float rounding is monotonic, so
/// applying each operation to the endpoints of its operands gives sound bounds.
Interval compute_rounded_range(Real value, Rounding rounding, const std::function<Interval(Expr)>& bounds);

}  // namespace symshape
