#pragma once

#include <string>
#include <vector>

#include "symshape/contract.h"

namespace symshape {

/// Removes the element values that `method` does not fix, and every guard and output size that depends on them. Adds a
/// note for each input that loses a guard.
contract::Method remove_value_dependencies(const contract::Method& method, std::vector<std::string>& notes);

}  // namespace symshape
