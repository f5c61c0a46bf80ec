#pragma once

#include <string>

#include "analysis/values.h"

namespace symshape {

/// The document that `infer --json` prints.
std::string format_inference_json(const Inference& inference, DetailLevel detail);

}  // namespace symshape
