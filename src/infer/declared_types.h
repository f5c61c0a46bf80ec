#pragma once

#include "infer/inference.h"

namespace symshape {

/// Lists the types that the file declares in its top graph and that inference contradicts.
void verify_declared_types(Inference& inference);

}  // namespace symshape
