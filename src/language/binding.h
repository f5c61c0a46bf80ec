// Binds a node's operands to a function's parameters.
#pragma once

#include <cstddef>

#include "language/signature.h"
#include "language/symbolic_executor.h"
#include "shapes/operands.h"

namespace symshape::language {

/// Throws MalformedNodeError if an operand without a default is missing, or an attribute has the wrong type.
Objects bind_arguments(SymbolicExecutor& executor, const EntryPoint& entry, const Operands& in);

/// The dtype of the parameter's tensor, or the dtype that its integer encodes. If it is absent, that of the first
/// input.
DType get_parameter_dtype(const EntryPoint& entry, std::size_t parameter_index, const Operands& in);

}  // namespace symshape::language
