#include "shapes/empty.h"

namespace symshape {

Cond get_empty_condition(Constraints& c, const Shape& shape) {
  for (const Dim dim : shape) {
    if (dim.is(0)) return true;
  }
  Cond empty = false;
  for (const Dim dim : shape) {
    if (!dim.is_constant() && !c.assume_nonzero(dim)) empty = empty || dim == 0;
  }
  return empty;
}

void require_unless_empty(Constraints& c, const Shape& shape, Cond condition, const GuardMessage& reason) {
  if (condition.is_true() || c.can_prove(condition)) return;
  c.require(get_empty_condition(c, shape) || condition, reason);
}

}  // namespace symshape
