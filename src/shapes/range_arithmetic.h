// The elementwise operators on the ranges of integer and bool tensors.
#pragma once

#include <optional>

#include "shapes/arithmetic.h"

namespace symshape {

std::optional<ElementRange> apply_to_range(UnaryOp op, DType dtype, const ElementRange& x);

/// The caller must clear `is_tight` unless broadcasting pairs the operands' extreme values, and `consecutive` if it
/// repeats the non-uniform operand.
std::optional<ElementRange> apply_to_ranges(Constraints& c, BinaryOp op, const std::optional<ElementRange>& a,
                                            const std::optional<ElementRange>& b);

}  // namespace symshape
