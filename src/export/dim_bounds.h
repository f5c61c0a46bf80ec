// The least and greatest size of each dim over all valid calls.
#pragma once

#include <cstdint>

#include "base/interval.h"
#include "calls/call_space.h"

namespace symshape {

struct DimBounds {
  /// Both ends occur in valid calls, except that one is infinite if an undeclared size reaches
  /// `kEffectivelyUnboundedSize`.
  Interval attained;
  /// Whether no valid call is outside `attained`.
  bool is_proved;
};

/// Throws Error (Usage) if none is found.
Assignment find_valid_call(CallSpace& space, const Conditions& premises);

/// `call` satisfies `premises`.
DimBounds compute_dim_bounds(CallSpace& space, const Conditions& premises, const CallDim& dim, Assignment call);

/// Throws Error (Usage) if a tensor among the inputs of `method` has no unique rank.
void require_unique_ranks(const contract::Method& method);

}  // namespace symshape
