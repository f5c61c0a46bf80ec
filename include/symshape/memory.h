#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace symshape {

/// The memory of one call, when nodes run in order and never in place, and the caller holds the inputs throughout.
/// Each figure is exact for fixed sizes, an upper bound over ranges, and empty if there is no bound.
struct MemoryUse {
  struct Capacity {
    std::string tensor;
    std::optional<std::int64_t> bytes;
    /// Whether the tensor is live at the peak.
    bool at_peak = false;
  };
  /// The largest accepted value of the only open dim at which `total_bytes` is within the budget.
  struct Fit {
    std::string dim;
    /// Absent if every value fits.
    std::optional<std::int64_t> largest;
  };

  /// The peak of the live inputs and activations.
  std::optional<std::int64_t> peak_bytes;
  /// The stored tensors that the model uses.
  std::int64_t weight_bytes = 0;
  std::optional<std::int64_t> total_bytes;
  /// Whether no size is open or depends on data.
  bool is_exact = false;
  /// Whether the bounds exclude the inputs that fail an `assumed` guard.
  bool has_assumptions = false;
  std::string peak_node;
  /// The reason why `peak_bytes` is empty.
  std::string why_unbounded;
  std::vector<Capacity> tensors;
  /// The nodes whose subgraphs could not be analysed. If there are any, the peak has no bound.
  std::vector<std::string> uncounted;
  /// With a budget, the other figures are for this size.
  std::optional<Fit> fit;

  /// The text that `symshape memory` prints. With `all`, lists every tensor.
  std::string summary(bool all = false) const;
  std::string json() const;
};

/// `512MiB`, `1.5 GB`, `4096`. Throws Error (Usage).
std::int64_t parse_bytes(std::string_view text);

}  // namespace symshape
