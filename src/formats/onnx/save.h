#pragma once

#include <string>

#include "formats/onnx/edit.h"

namespace symshape::onnx {

/// Writes the changed model to `path` atomically, with copies of the external data that it cannot reach from there.
void save_model(Edit::Changes& changes, const std::string& path);

}  // namespace symshape::onnx
