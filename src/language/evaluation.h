// Runs compiled functions on a node's operands, or on constants.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "language/ir.h"
#include "language/signature.h"
#include "shapes/constraints.h"
#include "shapes/operands.h"

namespace symshape::language {

/// A ShapeRule. An error in the function that occurs for every input throws Error (Usage), with its line.
Outputs apply_rule(const Module& module, const RuleSignature& signature, const Operands& in, Constraints& c);

/// `str` of the result of a function without parameters. Throws Error: Rejected if an assertion fails, else Usage.
std::string evaluate_to_text(const Module& module, std::uint32_t function_index);

}  // namespace symshape::language
