#pragma once

#include <span>
#include <string_view>

#include "formats/onnx/operation_reader.h"

namespace symshape::onnx {

/// Records the external data of the TrainingInfoProtos in `messages` and the values of the top graph that they name.
/// An initializer that training assigns to is a variable, so its contents become unknown. The training graphs are not
/// inferred. Call this after the top graph has been read.
void read_training_info(ReaderContext& context, std::span<const std::string_view> messages);

}  // namespace symshape::onnx
