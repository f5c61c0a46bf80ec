#pragma once

#include "shapes/constraints.h"
#include "shapes/operands.h"

namespace symshape {

/// The outputs of Attention where ONNX Runtime runs its function body. Input Q has rank 3 or 4.
Outputs infer_attention_function(const Operands& in, Constraints& c);

}  // namespace symshape
