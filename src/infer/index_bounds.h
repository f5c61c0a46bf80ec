#pragma once

#include "infer/inference.h"

namespace symshape {

/// Removes the `unchecked` entries of the Gather nodes whose indices are provably in bounds. Unlike the value ranges of
/// types, this evaluates the indices backwards through the graph, so it can follow float arithmetic and restrict an
/// operand of `Where` by its condition. Relative position buckets, as in T5, need both.
void prove_indices_in_bounds(Inference& inference);

}  // namespace symshape
