#pragma once

#include <string>
#include <vector>

#include "infer/inference.h"

namespace symshape {

/// One line for each named input dim that has one accepted size, and for each output that a constant Resize target
/// keeps fixed while the inputs vary. Both usually come from tracing.
std::vector<std::string> list_fixed_size_hints(Inference& inference);

}  // namespace symshape
