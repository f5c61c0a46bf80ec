#pragma once

#include <span>

#include "expr/node.h"

namespace symshape {

/// The All or Any of conditions given as integers.
Cond make_connective(ExprOp op, std::span<const Expr> conditions);

}  // namespace symshape
