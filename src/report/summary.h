#pragma once

#include <string>

#include "analysis/values.h"

namespace symshape {

/// The text that `infer` prints: inputs, outputs, guards, counts by precision, and the first cause of imprecision. It
/// describes the regular domain. With `all`, it covers every accepted size, elides nothing and lists every tensor.
std::string format_summary(Inference& inference, DetailLevel detail, bool all);

}  // namespace symshape
