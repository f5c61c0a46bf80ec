// PyTorch's type promotion. The default float dtype is assumed to be float32.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "shapes/arguments.h"

namespace symshape::aten {

/// The arguments of pointwise operators that broadcast and take part in promotion.
inline constexpr std::array<std::string_view, 11> kPointwiseOperands{
    "self", "other", "exponent", "min", "max", "tensor1", "tensor2", "end", "weight", "values", "target"};

bool is_complex(DType dtype);
/// The complex dtype with parts of this precision, and the reverse. Integers count as float32.
DType to_complex_dtype(DType dtype);
DType to_real_dtype(DType dtype);
/// `torch.promote_types`.
DType promote_dtypes(DType a, DType b);
/// The dtype of a tensor created from the Python number `name`.
DType get_scalar_dtype(const Arguments& args, std::string_view name);

// Dtype rules.

/// `torch.compute_result_type` of the pointwise operands.
DType infer_promoted_dtype(const Operands& in, std::size_t output);
/// The promoted dtype of all tensor inputs, regardless of their ranks.
DType infer_common_dtype(const Operands& in, std::size_t output);
/// The first input's dtype, or that of its real part.
DType infer_real_dtype(const Operands& in, std::size_t output);
DType infer_complex_dtype(const Operands& in, std::size_t output);
/// The first input's dtype, with integers and bools promoted to int64.
DType infer_accumulator_dtype(const Operands& in, std::size_t output);

/// The result of `Rule`, with integers and bools promoted to float32.
template <DType (*Rule)(const Operands&, std::size_t)>
DType infer_float_dtype(const Operands& in, std::size_t output) {
  const DType dtype = Rule(in, output);
  return is_integer_or_bool(dtype) ? DType::Float32 : dtype;
}
inline DType infer_promoted_float_dtype(const Operands& in, std::size_t output) {
  return infer_float_dtype<infer_promoted_dtype>(in, output);
}

/// The `out_dtype` or `dtype` argument if given, else the result of `DefaultRule`.
template <DType (*DefaultRule)(const Operands&, std::size_t)>
DType infer_requested_dtype_or(const Operands& in, std::size_t output) {
  const Arguments args(in);
  if (const auto dtype = args.get_dtype(args.has("out_dtype") ? "out_dtype" : "dtype")) return *dtype;
  return DefaultRule(in, output);
}

}  // namespace symshape::aten
