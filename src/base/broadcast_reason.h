#pragma once

#include <string_view>

namespace symshape {

/// Whether `reason` belongs to the guard of a broadcast, whose first two sizes are the operands' dims. Contracts store
/// the reasons, so this text is part of their format.
inline bool is_broadcast_reason(std::string_view reason) {
  return reason == "would have to broadcast {} against {}" || reason == "would have to broadcast {} to {}";
}

}  // namespace symshape
