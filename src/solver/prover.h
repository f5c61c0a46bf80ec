#pragma once

#include "solver/constraint_store.h"

namespace symshape {

/// Whether `e >= 0` follows from the constraints. False means only that no proof was found within `max_steps`.
///
/// Each step replaces the goal by a simpler lower bound of it: it substitutes a bound for the newest atom, or subtracts
/// a multiple of a known inequality so that one term cancels, as in Fourier-Motzkin elimination.
bool prove_nonnegative(ConstraintStore& store, Expr e, int max_steps);

}  // namespace symshape
