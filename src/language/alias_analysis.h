#pragma once

#include <span>
#include <vector>

#include "language/ir.h"
#include "language/signature.h"

namespace symshape::language {

/// Warns where a registered function, or one that it calls, may mutate or return an input list. Under plain Python
/// either would expose the caller's list to modification.
void check_aliasing(const Module& module, std::span<const RuleSignature> rules, std::vector<Diagnostic>& diagnostics);

}  // namespace symshape::language
