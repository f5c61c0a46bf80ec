#pragma once

#include <span>

#include "infer/context.h"

namespace symshape {

/// Intersects the `pending` ranges of each input into `inference.value_ranges`. A range that only some accepted inputs
/// need is listed under `unchecked` instead, unless the intersection implies it.
void merge_value_ranges(Inference& inference, std::span<const PendingValueRange> pending);

}  // namespace symshape
