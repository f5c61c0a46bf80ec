#pragma once

#include "analysis/values.h"
#include "formats/onnx/edit.h"
#include "infer/inference.h"

namespace symshape {

/// Stores the shapes that hold in every runtime and for any value of an input that has a default. Nodes change only
/// where a stored size would make the runtime reject a branch that never runs, or take an incorrect step.
void annotate(onnx::Edit& edit, Inference& inference, DetailLevel detail);

/// The same for a model whose inputs a rewrite has already given their declared types.
void annotate_rewritten_model(onnx::Edit& edit, Inference& inference);

/// Adds the barriers that `annotate_rewritten_model` does, and stores no types.
void add_barriers_to_rewritten_model(onnx::Edit& edit, Inference& inference, bool has_declarations);

}  // namespace symshape
