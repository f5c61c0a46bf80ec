#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/pinned_sizes.h"

namespace symshape {

/// Describes the constant indices and pads along opened axes that look as if they were computed for the traced sizes:
/// an index of the last element, a slice up to a fixed end, and end padding that differs from the start padding. No
/// guard shows whether they were.
std::vector<std::string> list_suspected_traced_constants(const Inference& inference,
                                                         const SymbolAssignment& traced_values,
                                                         const std::function<bool(Dim)>& is_opened);

}  // namespace symshape
