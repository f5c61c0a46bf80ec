#pragma once

#include "analysis/values.h"
#include "formats/onnx/edit.h"
#include "infer/inference.h"

namespace symshape {

/// Stores every value's inferred type with formulas as `dim_param`, and the guards and symbols as metadata. An input
/// dim becomes static if `input_sizes` simplifies it to a constant. Stored shapes that inference does not confirm are
/// removed, because runtimes rely on them. Call it after all other edits.
/// `unassumed` is `inference` itself unless that excludes edge cases, and else its `infer_dim_equalities`.
void store_types(onnx::Edit& edit, Inference& inference, Inference& unassumed, DetailLevel detail, Solver& input_sizes);

}  // namespace symshape
