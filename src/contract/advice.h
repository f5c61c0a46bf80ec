// Advice on a rejected call that its nearest accepted sizes do not convey.
#pragma once

#include <span>
#include <string>

#include "contract/compiled_method.h"
#include "contract/nearest.h"

namespace symshape::contract {

/// One sentence for each of these, with a leading space: a transposition that gives an input its expected sizes, a
/// nearest size that runs only by broadcasting a 1, and a nearest size that an output rounds. `nearest` is the result
/// of `find_nearest_shapes` for `failed`, and must name an input register.
std::string format_advice(const CompiledMethod& compiled, std::span<const double> registers,
                          const CompiledCheck& failed, const NearestShapeResult& nearest);

}  // namespace symshape::contract
