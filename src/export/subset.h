// A set of sizes for each free axis such that every combination of them is a valid call.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "export/region.h"

namespace symshape {

/// What an export format can express for one axis.
struct FormatCapabilities {
  std::int64_t min_size = 0;
  bool has_lists = false;
};

struct ValidSubset {
  /// Indexed by free axis.
  std::vector<StridedRange> ranges;
  /// One message for each axis that loses valid sizes.
  std::vector<std::string> notes;
};

/// Throws Error (Usage) if no subset is found, or if a useful one needs an upper bound that is not declared.
ValidSubset find_valid_subset(const ExportAxes& axes, FormatCapabilities capabilities);

/// The sizes of `domain` from `min_size` to `max_size`, ascending. Empty if there are more than `kMaxListLength`.
std::vector<std::int64_t> list_domain_members(const contract::Domain& domain, std::int64_t min_size,
                                              std::int64_t max_size);

}  // namespace symshape
