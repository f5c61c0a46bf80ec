#pragma once

#include <boost/unordered/unordered_flat_map.hpp>

#include "expr/node.h"
#include "graph/type.h"

namespace symshape {

/// Removes the `f32(...)` around every step of a float formula. The result is for reading, not for evaluation.
class Float32Omission {
 public:
  Expr remove_rounding(Expr e);
  Cond remove_rounding(Cond condition) { return Cond::from_integer(remove_rounding(condition.as_integer())); }
  Type remove_rounding(Type type);

  bool has_removed_any() const { return has_removed_any_; }

 private:
  Expr remove_node_rounding(const ExprNode& node);

  boost::unordered_flat_map<const ExprNode*, Expr> cache_;
  bool has_removed_any_ = false;
};

}  // namespace symshape
