#pragma once

#include "formats/onnx/edit.h"
#include "infer/inference.h"

namespace symshape {

/// Removes the shape arithmetic that formulas make redundant, and the nodes that shapes prove to do nothing.
void simplify(onnx::Edit& edit, Inference& inference);

/// Specializes the inputs to what was declared, simplifies the model, and stores every shape.
void freeze(onnx::Edit& edit, Inference& inference);

}  // namespace symshape
