#pragma once

#include <optional>

#include "infer/inference.h"

namespace symshape {

/// An upper bound of `size` that depends only on input symbols, not on tensor data.
std::optional<Expr> compute_symbolic_upper_bound(Inference& inference, Expr size);

}  // namespace symshape
