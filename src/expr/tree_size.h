#pragma once

#include "expr/node.h"

namespace symshape {

/// The node count of `e` as a tree, saturating at `max_size`: shared nodes count once per use, which can be
/// exponential.
inline int compute_tree_size(Expr e, int max_size = 400) {
  if (e.is_constant()) return 0;
  int size = 1;
  for (const Expr operand : e.node()->operands) {
    if (size >= max_size) break;
    size += compute_tree_size(operand, max_size - size);
  }
  return size;
}

inline int compute_tree_size(Cond condition) { return compute_tree_size(condition.as_integer()); }

}  // namespace symshape
