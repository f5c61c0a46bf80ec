#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/interval.h"
#include "export/region.h"

namespace symshape {

/// The sizes of an axis when each free axis is restricted to its StridedRange.
struct AxisRelation {
  /// The size as a function of one free axis's index. Absent if no such relation is proved.
  std::optional<AffineDim> affine_relation;
  Interval bounds;
};

/// Indexed by parameter, then by axis.
struct AxisRelations {
  std::vector<std::vector<AxisRelation>> inputs;
  std::vector<std::vector<AxisRelation>> outputs;
};

/// Throws Error (Usage) if an output has no unique rank.
AxisRelations compute_axis_relations(const ExportAxes& axes, const std::vector<StridedRange>& ranges);

}  // namespace symshape
