#pragma once

#include "formats/onnx/edit.h"
#include "infer/inference.h"

namespace symshape {

/// Makes the model check its signature and its guards before it does any work, and each condition on data-dependent
/// sizes as soon as those exist. An input that is only outside an `assumed` guard passes every later check.
void add_guards(onnx::Edit& edit, Inference& inference);

}  // namespace symshape
