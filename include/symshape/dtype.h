#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace symshape {

/// An element type, numbered as in ONNX.
enum class DType : std::uint8_t {
  Unknown,
  Float32,
  UInt8,
  Int8,
  UInt16,
  Int16,
  Int32,
  Int64,
  String,
  Bool,
  Float16,
  Float64,
  UInt32,
  UInt64,
  Complex64,
  Complex128,
  BFloat16,
  Float8E4M3FN,
  Float8E4M3FNUZ,
  Float8E5M2,
  Float8E5M2FNUZ,
  UInt4,
  Int4,
  Float4E2M1,
  Float8E8M0,
  UInt2,
  Int2,
  Float6E2M3,
  Float6E3M2,
};

/// ONNX's name in lower case, with `float32` and `float64` for FLOAT and DOUBLE.
std::string_view dtype_name(DType dtype);
std::optional<DType> dtype_named(std::string_view name);

/// 0 for strings and for `Unknown`.
int bits_per_element(DType dtype);

}  // namespace symshape
