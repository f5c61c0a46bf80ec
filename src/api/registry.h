#pragma once

#include <vector>

#include "shapes/registry.h"
#include "symshape/rules.h"

namespace symshape {

/// The built-in rules, overridden by `rules` in order.
Registry build_registry(const std::vector<Rules>& rules);

}  // namespace symshape
