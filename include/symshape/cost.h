#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "symshape/formula.h"

namespace symshape {

/// A model's parameters, and the multiply-accumulates of the convolutions, matrix products, attention and recurrent
/// layers of one call.
struct Cost {
  struct Operator {
    std::string name;
    /// A stored tensor that several operators read counts for one of them.
    std::int64_t parameters = 0;
    Formula macs;
  };

  std::int64_t parameters = 0;
  /// Empty if `uncounted` is not.
  std::optional<Formula> macs;
  /// The sum over `operators`.
  Formula counted_macs;
  /// An upper bound on `macs` over all accepted sizes, if there is one.
  std::optional<std::int64_t> max_macs;
  /// The operators that have parameters or multiply-accumulates, by name.
  std::vector<Operator> operators;
  /// The nodes that may have multiply-accumulates, but no known count.
  std::vector<std::string> uncounted;

  /// The text that `symshape cost` prints.
  std::string summary() const;
  std::string json() const;
};

}  // namespace symshape
