#pragma once

#include <vector>

#include "infer/inference.h"

namespace symshape {

/// By ValueId, a type that holds whenever the value is computed, or null. `inference` must be in rewrite mode.
/// `table` owns the new types.
///
/// Where the visits of a loop's or function's body differ, each distinct combination of formulas becomes a new symbol
/// (anti-unification). Two sizes then have one formula exactly if they are equal in every visit.
std::vector<const Type*> generalize_value_types(Inference& inference, TypeTable& table);

}  // namespace symshape
