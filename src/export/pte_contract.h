// The contract of an ExecuTorch program.
#pragma once

#include <span>

#include "formats/pte/reader.h"
#include "symshape/contract.h"

namespace symshape {

/// Returns the contract stored in the program's `get_model_schema` method. A method that it omits is described by its
/// dtypes, ranks and upper bounds. Throws Error (BadFile) with a list of the mismatches between contract and program.
contract::Contract build_pte_contract(std::span<const pte::Method> methods);

}  // namespace symshape
