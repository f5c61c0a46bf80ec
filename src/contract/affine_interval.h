// Abstract interpretation of a bytecode program over a box of sizes, which lets a search prune the box.
#pragma once

#include <cstdint>
#include <vector>

#include "base/small_vector.h"
#include "contract/bytecode.h"

namespace symshape::contract {

/// A register that ranges over the integers from `low` to `high`, inclusive.
struct Variable {
  Register reg;
  double low;
  double high;
};

using Box = std::vector<Variable>;

/// An affine form, `sum(coefficients[i] * variable[i]) + [low, high]`, whose range is `[min, max]`. The linear part
/// proves that `32*k % 32` is 0, or that `past + seq` equals `seq + past`. The bounds are NaN if the value may be
/// undefined.
struct AffineInterval {
  /// For the first `kMaxCoefficients` variables of the box; the others contribute to `low` and `high`. Empty if all are
  /// 0.
  SmallVector<double, 4> coefficients;
  double low = kUndefined;
  double high = kUndefined;
  double min = kUndefined;
  double max = kUndefined;
};

class AffineIntervalEvaluator {
 public:
  /// `registers` gives the value of each register that is neither computed nor in the box. It may grow between
  /// evaluations.
  explicit AffineIntervalEvaluator(const std::vector<double>& registers) : registers_(registers) {}

  /// Returns the cost in steps. One step is about one concrete instruction.
  std::int64_t evaluate(const Instructions& instructions, const Box& box);
  const AffineInterval& operator[](Register reg) const { return intervals_[reg]; }

 private:
  const std::vector<double>& registers_;
  std::vector<AffineInterval> intervals_;
};

}  // namespace symshape::contract
