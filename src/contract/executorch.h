// The `get_model_schema` JSON of react-native-executorch.
#pragma once

#include <string>

#include "contract/document.h"
#include "contract/json_node.h"

namespace symshape::contract {

/// The format has no names, so parameters are named `input0`, `output0`, ... and their axes `input0_2`, ...
MethodSpec read_executorch_method(const std::string& name, const JsonNode& node);

}  // namespace symshape::contract
