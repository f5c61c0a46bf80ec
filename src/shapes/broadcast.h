#pragma once

#include "shapes/constraints.h"

namespace symshape {

/// NumPy's broadcasting, with its requirement.
Dim broadcast(Constraints& c, Dim a, Dim b);
Shape broadcast(Constraints& c, const Shape& a, const Shape& b);
/// Requires that `shape` broadcasts unidirectionally to `target`.
void require_broadcasts_to(Constraints& c, const Shape& shape, const Shape& target);

/// Broadcasts `tensor` and its element values to `shape`. The caller has required that this is valid.
Type expand_to_shape(const Type& tensor, Shape shape);

/// `a == b`, with `broadcast(n, m) == n` rewritten as `m == n or m == 1`, which implies the broadcast's guard.
Cond make_dim_equality(Constraints& c, Dim a, Dim b);

}  // namespace symshape
