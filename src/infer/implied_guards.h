#pragma once

#include <vector>

#include "infer/inference.h"

namespace symshape {

/// Removes or simplifies each required guard that is implied by the others between the same two assumed guards.
void drop_implied_guards(ExprPool& pool, std::vector<Guard>& guards);

}  // namespace symshape
