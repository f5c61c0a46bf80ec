#pragma once

#include <span>

#include "graph/type.h"

namespace symshape {

struct ConditionalType {
  Cond when;
  const Type* type;
};

/// The type of a value that is exactly one of the alternatives: conditional dims where ranks agree, else cases.
Type join_types(std::span<const ConditionalType> alternatives);

}  // namespace symshape
