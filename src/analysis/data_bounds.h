// Bounds that the user declares for data-dependent sizes.
#pragma once

#include <string_view>

#include "infer/inference.h"

namespace symshape {

/// Whether `name` has the form `u0`, `u1`, ..., which no symbol of an input has.
bool is_data_symbol_name(std::string_view name);

/// Constrains the data-dependent size that `declaration` names. Throws Error (Usage).
void apply_data_bound(Inference& inference, const DimDeclaration& declaration);

}  // namespace symshape
