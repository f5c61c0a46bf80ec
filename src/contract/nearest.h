#pragma once

#include <optional>
#include <span>

#include "contract/compiled_method.h"

namespace symshape::contract {

struct NearestShapeResult {
  /// Null if the check depends on no input register.
  const InputRegister* input_register = nullptr;
  std::optional<Suggestion> below;
  std::optional<Suggestion> above;
};

/// Among the input registers that `failed` depends on, finds the one that makes the call valid with the fewest changes.
/// The search has a step budget, so a suggestion may be missing; one that is returned is always valid.
NearestShapeResult find_nearest_shapes(const CompiledMethod& compiled, std::span<const double> registers,
                                       const CompiledCheck& failed);

}  // namespace symshape::contract
