#pragma once

#include <string>
#include <vector>

#include "infer/inference.h"

namespace symshape {

/// One line for each value range: `input_ids: every element in -99..98, for Gather "embedding"`.
std::vector<std::string> format_value_ranges(const Inference& inference);

}  // namespace symshape
