#pragma once

#include <span>
#include <string>
#include <vector>

#include "infer/inference.h"

namespace symshape {

/// The node, the reason and the condition, if any, on one line.
std::string format_diagnostic(const NodeDiagnostic& diagnostic);

/// One line for all the nodes that have the same operator and reason. Long formulas are abbreviated.
std::vector<std::string> format_diagnostic_groups(std::span<const NodeDiagnostic> diagnostics);

}  // namespace symshape
