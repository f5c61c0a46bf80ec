// A method's input axes as exporters need them: each is free, constant, or an affine function of one free axis.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "contract/document.h"

namespace symshape {

using contract::kEffectivelyUnboundedSize;

[[noreturn]] void throw_export_error(const std::string& message);
[[noreturn]] void throw_missing_bound_error(const std::string& dim_name);

/// `scale*size + shift`, where `size` is that of the free axis with index `root`. The constant `shift` if `root` is
/// absent.
struct AffineDim {
  std::optional<std::size_t> root;
  std::int64_t scale = 0;
  std::int64_t shift = 0;

  auto operator<=>(const AffineDim&) const = default;
};

struct FreeAxis {
  /// Its symbol, or else `input.axis`.
  std::string name;
  contract::Domain domain;
};

using Shapes = contract::Bindings<std::vector<std::int64_t>>;

class ExportAxes {
 public:
  /// Throws Error (Usage) if a tensor has no unique rank, or if a check depends on an element value that is not fixed.
  explicit ExportAxes(contract::Method method);

  const contract::Method& method() const { return method_; }
  const std::vector<FreeAxis>& free_axes() const { return free_axes_; }
  /// Indexed by input, then by axis.
  const std::vector<std::vector<AffineDim>>& inputs() const { return inputs_; }
  /// Indexed by input: the element values that the method fixes.
  const std::vector<std::vector<std::int64_t>>& values() const { return values_; }

  /// The input shapes when the free axes have `sizes`.
  Shapes compute_shapes(const std::vector<std::int64_t>& sizes) const;
  /// `shapes` must contain every input, in order.
  contract::Result validate_call(const Shapes& shapes) const;
  contract::Result validate_call(const std::vector<std::int64_t>& sizes) const {
    return validate_call(compute_shapes(sizes));
  }

  /// `height keeps only 32..960:32 of 1..4 or 29..960:32 in runs of 4`.
  std::string format_narrowing_note(std::size_t root, const contract::Range& kept) const;

 private:
  contract::Method method_;
  std::vector<FreeAxis> free_axes_;
  std::vector<std::vector<AffineDim>> inputs_;
  std::vector<std::vector<std::int64_t>> values_;
};

}  // namespace symshape
