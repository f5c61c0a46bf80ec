// What runtimes support, which limits the nodes that a rewrite may add.
#pragma once

#include "base/dtype.h"

namespace symshape {

/// The first opset whose arithmetic takes integers and that runtimes still load.
inline constexpr int kMinCheckedOpset = 7;

/// Whether runtimes have Reshape and Identity kernels for `dtype`.
inline bool can_reshape(DType dtype, int opset) {
  constexpr int kMinBFloat16Opset = 13;
  if (dtype == DType::BFloat16) return opset >= kMinBFloat16Opset;
  return dtype != DType::Unknown && dtype <= DType::UInt64;
}

}  // namespace symshape
