#pragma once

#include <string>

#include "contract/document.h"
#include "infer/inference.h"

namespace symshape {

/// A contract method with the guards and the output shapes of `inference`.
contract::MethodSpec build_method_spec(Inference& inference, std::string name);

}  // namespace symshape
