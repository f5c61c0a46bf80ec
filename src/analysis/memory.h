#pragma once

#include <cstdint>
#include <optional>

#include "infer/inference.h"
#include "symshape/memory.h"

namespace symshape {

/// With a `budget` in bytes for weights and activations, throws Error: Usage unless exactly one dim is open, Rejected
/// if no size fits.
MemoryUse analyze_memory(Inference& inference, std::optional<std::int64_t> budget);

}  // namespace symshape
