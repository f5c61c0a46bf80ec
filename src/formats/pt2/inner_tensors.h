#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/dtype.h"
#include "formats/pt2/json.h"

namespace symshape::pt2 {

/// The layout that `torchao::dequantize_affine` implies for one of its operands.
struct InnerTensorUse {
  /// The operand has one element for each block of this size in the quantized weight.
  std::vector<std::int64_t> block_size;
  /// Absent for the weight's own dtype.
  std::optional<DType> dtype;
};

/// Finds the `qdata`, `scale` and `zero_point` of quantized weights, for an archive that records no type for them.
class InnerTensorIndex {
 public:
  explicit InnerTensorIndex(const Json& graph);

  /// Returns null if the tensor is not such an operand.
  const InnerTensorUse* find_use(std::string_view tensor) const;

 private:
  boost::unordered_flat_map<std::string_view, InnerTensorUse> uses_;
};

}  // namespace symshape::pt2
