#pragma once

#include "calls/call_space.h"
#include "symshape/compatibility.h"

namespace symshape {

/// Adds to `result` each output whose dtype or shape differs for some call that satisfies `premises`.
void compare_outputs(CallSpace& space, const InlinedMethod& old_method, const InlinedMethod& new_method,
                     const Conditions& premises, Compatibility& result);

}  // namespace symshape
