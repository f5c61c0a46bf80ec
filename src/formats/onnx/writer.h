#pragma once

#include <vector>

#include "base/gather_buffer.h"
#include "formats/onnx/edit.h"
#include "formats/onnx/splicer.h"

namespace symshape::onnx {

/// Serializes the changed model as views into the source and `changes`. Throws Error if it exceeds 2 GB.
GatherBuffer write_model(Edit::Changes& changes, std::vector<Replacement> replacements);

}  // namespace symshape::onnx
