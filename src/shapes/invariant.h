#pragma once

#include <cstdint>
#include <vector>

#include "shapes/constraints.h"

namespace symshape {

/// A candidate type for a loop-carried value after any number of iterations. It only widens: each formula starts as
/// constant, then becomes affine in the iteration count, then unknown.
class LoopInvariant {
 public:
  LoopInvariant(Constraints& c, const Type& start);

  Type get_type_after(Constraints& c, Expr iteration_count) const;
  /// Checks the candidate against the `result` of an iteration whose input was the type after `iteration_count`, a
  /// symbol. Returns whether it holds, and widens it otherwise.
  bool check_and_widen(Constraints& c, Expr iteration_count, const Type& result);
  void widen_to_unknown();
  /// Whether widening lost a dim, a rank or the uniformity of a sequence's items.
  bool has_lost_shape() const { return has_lost_shape_; }
  bool has_lost_elements() const { return has_lost_elements_; }

 private:
  struct AffineIncrement {
    Expr step = 0;
    bool is_known = true;
    /// If the increment is not known, the formula that an iteration produced.
    Expr cause = 0;
  };

  void reset_start_type(Type start);
  void drop_elements();
  bool check_and_widen_structure(Constraints& c, const Type& result);

  Type start_;
  /// One for each formula of `start_` that may change: a tensor's dims and then its elements, or a length.
  std::vector<AffineIncrement> increments_;
  bool has_lost_shape_ = false;
  bool has_lost_elements_ = false;
};

}  // namespace symshape
