#pragma once

#include <vector>

#include "language/compiler.h"

namespace symshape::language {

/// Lowers a function's statements to IR. Unsupported syntax and unknown names become diagnostics.
void lower_function(Compiler& compiler, const FunctionDefinition& definition, CompiledFunction& function,
                    std::vector<Diagnostic>& diagnostics);

}  // namespace symshape::language
