#include "shapes/constraints.h"

#include <stdexcept>

#include "expr/node.h"
#include "expr/polynomial.h"
#include "shapes/broadcast.h"
#include "shapes/operands.h"

namespace symshape {

void Constraints::fail(const GuardMessage& reason) {
  require(false, reason);
  throw std::logic_error("a false requirement must not return");
}

Dim Constraints::unify_dims(Dim a, Dim b, std::string_view reason) {
  if (a.is(b)) return a;
  require(make_dim_equality(*this, a, b), {reason, a, b});
  return is_preferred_representative(b, a) ? b : a;
}

Shape Constraints::create_unknown_shape(std::size_t rank) {
  if (rank > kMaxRank) throw InsufficientInfoError{"the rank is past the limit"};
  Shape shape;
  for (std::size_t axis = 0; axis < rank; ++axis) shape.push_back(create_unknown_dim());
  return shape;
}

std::int64_t Constraints::branch_on_value(Expr value, Interval choices, const GuardMessage& reason) {
  require(value >= choices.low && value <= choices.high, reason);
  if (value.is_constant()) return value.offset();
  const Interval possible = intersect(choices, get_bounds(value));
  for (std::int64_t choice = possible.low; choice < possible.high; ++choice) {
    if (branch(value == choice)) return choice;
  }
  return possible.high;
}

}  // namespace symshape
