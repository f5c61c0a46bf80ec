#pragma once

#include <span>

#include "shapes/registry.h"

namespace symshape {

/// The domains that have built-in rules.
std::span<const OperatorDomain> get_builtin_domains();

}  // namespace symshape
