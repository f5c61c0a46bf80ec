// Detects the format of a model and dispatches to its reader.
#pragma once

#include <variant>

#include "formats/onnx/reader.h"
#include "formats/source.h"
#include "graph/program.h"

namespace symshape {

/// An ONNX model also keeps what its writer needs. The other formats are read-only.
using LoadedModel = std::variant<Program, onnx::Model>;

/// The contents determine the format, not the file name. Throws Error: BadFile for a malformed model, Usage for a
/// format that has no graph.
LoadedModel load_model(Source source);

}  // namespace symshape
