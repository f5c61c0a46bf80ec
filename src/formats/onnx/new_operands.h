// The tensors and attributes that a rewrite adds to a model.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "base/dtype.h"

namespace symshape::onnx {

/// Holds `integers` for an integer or bool dtype of whole bytes, and `reals` for float32 and float64.
struct NewTensor {
  DType dtype = DType::Int64;
  std::vector<std::int64_t> dims;
  std::vector<std::int64_t> integers;
  std::vector<double> reals;
};

struct NewAttribute {
  std::string name;
  std::variant<std::int64_t, std::vector<std::int64_t>, float, std::string, NewTensor> value;
};

}  // namespace symshape::onnx
