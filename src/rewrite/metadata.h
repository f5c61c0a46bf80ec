#pragma once

#include "expr/print.h"
#include "formats/onnx/edit.h"
#include "infer/inference.h"

namespace symshape {

/// Stores what a reader needs to evaluate the stored dims: the guards, the symbols and the definitions. `printer` is
/// the one that wrote those dims.
void write_metadata(onnx::Edit& edit, const Inference& inference, Printer& printer);

/// Removes what `write_metadata` stores.
void remove_metadata(onnx::Edit& edit);

}  // namespace symshape
