// Splitting of a ranked tensor into consecutive parts, with value propagation.
#pragma once

#include <cstddef>
#include <span>

#include "shapes/constraints.h"
#include "shapes/operands.h"

namespace symshape {

/// Requires that no size is negative and that they add up to the axis.
Outputs split_tensor(Constraints& c, const Type& tensor, std::size_t axis, std::span<const Expr> sizes);
/// `count` parts, at least 1, of size `chunk` except the last, which has the remainder. The caller requires that
/// the remainder is not negative.
Outputs split_into_chunks(Constraints& c, const Type& tensor, std::size_t axis, Dim chunk, std::size_t count);

}  // namespace symshape
