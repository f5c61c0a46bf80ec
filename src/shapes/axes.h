// Ranks and axes.
#pragma once

#include <cstddef>
#include <span>

#include "shapes/constraints.h"

namespace symshape {

using AxisList = SmallVector<std::size_t, 6>;

AxisList make_all_axes(std::size_t rank);
/// Requires `-rank <= axis < rank`, and counts a negative axis from the end. Branches on a symbolic `axis`.
std::size_t resolve_axis(Constraints& c, Expr axis, std::size_t rank);
/// Preserves the order of `axes`, and any duplicates.
AxisList resolve_axes(Constraints& c, std::span<const Expr> axes, std::size_t rank);
bool has_duplicates(const AxisList& axes);

/// The shape of a tensor that must have this rank. An unranked one gets unknown dims, and is unchecked.
Shape require_rank(Constraints& c, const Type& tensor, std::size_t rank);
void require_min_rank(Constraints& c, const Shape& shape, std::size_t rank);
/// Requires equal ranks and dims, and returns the preferred representative of each pair.
Shape unify_shapes(Constraints& c, const Shape& a, const Shape& b);

}  // namespace symshape
