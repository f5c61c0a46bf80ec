#pragma once

#include <span>

#include "expr/node.h"

namespace symshape {

/// The Max, Min or Broadcast of one or more operands.
Expr make_min_max_broadcast(ExprOp op, std::span<const Expr> operands);

}  // namespace symshape
