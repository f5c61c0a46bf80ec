#pragma once

#include <cstdint>
#include <string>

#include "analysis/values.h"
#include "expr/print.h"

namespace symshape {

/// `float32[batch, 3]`, with `?` for an unknown dtype or dim. If `printer` is null, long formulas are truncated.
std::string format_type(const Type& type, DetailLevel detail, Printer* printer = nullptr,
                        std::uint64_t ragged_axes = 0);

}  // namespace symshape
