#pragma once

#include <vector>

#include "solver/size_set.h"
#include "symshape/contract.h"

namespace symshape {

/// Converts `sizes` to the ranges of a contract. Empty if they would be too many or inexact.
std::vector<contract::Range> convert_to_ranges(const SizeSet& sizes);

}  // namespace symshape
