// Generalizes the constant target of a Reshape from the sizes that it was traced at.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "analysis/pinned_sizes.h"
#include "graph/type.h"
#include "shapes/constraints.h"

namespace symshape {

/// Which part of a dynamic axis grows with it, if a Reshape splits it: `[n // 4, 4]` or `[4, n // 4]`.
enum class GrowingPart : std::uint8_t { Outer, Inner };

struct ReshapeMatch {
  Shape shape;
  /// Whether `shape` depends on the GrowingPart.
  bool splits_dynamic_axis = false;
};

/// Assigns each factor of the input's dims to the output axis that covers the same elements at the traced sizes. It
/// remembers the order in which dims were merged, so that `[h*w]` splits into `[h, w]` even if both were equal.
class ReshapeMatcher {
 public:
  explicit ReshapeMatcher(const SymbolAssignment& traced_values) : traced_values_(traced_values) {}

  /// The output's shape in terms of `input`, given its `traced_sizes`. Nullopt unless there is exactly one.
  std::optional<ReshapeMatch> match_shape(Constraints& c, const Shape& input,
                                          std::span<const std::int64_t> traced_sizes, GrowingPart growing_part);
  /// Must be called before the expressions of another inference are matched.
  void clear_merged_dims() { merged_dims_.clear(); }

 private:
  /// The factors of each output axis, most significant first.
  struct Assignment {
    std::vector<Shape> factors;
    bool splits_dynamic_axis = false;
  };

  std::vector<Shape> list_factorizations(Dim dim) const;
  std::optional<Assignment> assign_factors(const Shape& factors, std::span<const std::int64_t> traced_sizes,
                                           GrowingPart growing_part) const;

  const SymbolAssignment& traced_values_;
  std::map<std::pair<const ExprNode*, std::int64_t>, std::vector<Shape>> merged_dims_;
};

}  // namespace symshape
