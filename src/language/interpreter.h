#pragma once

#include <cstdint>
#include <span>

#include "language/symbolic_executor.h"

namespace symshape::language {

/// Calls a function with one argument for each parameter. Throws UnreachablePath if every path through it fails.
Object call_function(SymbolicExecutor& executor, std::uint32_t function_index, std::span<const Object> arguments = {});

}  // namespace symshape::language
