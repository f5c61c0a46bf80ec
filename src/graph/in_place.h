#pragma once

#include <string_view>

namespace symshape {

/// Whether an ATen operator of this name writes to its first argument, as `add_` and `__iand__` do.
inline bool is_in_place(std::string_view name) {
  return name.starts_with("__") ? name.starts_with("__i") : name.ends_with('_');
}

}  // namespace symshape
