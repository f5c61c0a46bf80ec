#pragma once

#include "infer/inference.h"

namespace symshape {

/// Whether `result` provably accepts the same sizes as `source`, with the same output types, within the declared and
/// assumed guards of both. The rewrite must have kept the ValueIds of the inputs and the order of the outputs.
bool is_verified_rewrite(Inference& source, Inference& result);

}  // namespace symshape
