// The trees that an ensemble of ai.onnx.ml stores in its attributes.
#pragma once

#include <cstdint>

#include "shapes/operands.h"

namespace symshape {

/// The maximum feature index that a branch node reachable from a root tests, or 0 if there is none.
std::int64_t find_max_feature_index(const Operands& in);

}  // namespace symshape
