#pragma once

#include <cstdint>

#include "base/interval.h"
#include "symshape/dtype.h"

namespace symshape {

/// `Unknown` for a number that ONNX has not assigned.
DType get_dtype_by_number(std::int64_t number);

/// False for bool.
bool is_integer(DType dtype);
bool is_float(DType dtype);
inline bool is_integer_or_bool(DType dtype) { return dtype == DType::Bool || is_integer(dtype); }

/// The value range of an integer or bool dtype. The int64 limits count as infinite.
Interval get_value_range(DType dtype);

}  // namespace symshape
