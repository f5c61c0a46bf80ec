// The number of iterations that a loop's condition allows.
#pragma once

#include <optional>

#include "shapes/constraints.h"

namespace symshape {

/// The least `index >= 0` at which `condition` is false, where `index` is a symbol that counts iterations. Returns
/// nullopt unless the condition is a conjunction of comparisons that are affine in `index`, and is certain to end.
std::optional<Expr> find_first_false_index(Constraints& c, Cond condition, Expr index);

}  // namespace symshape
