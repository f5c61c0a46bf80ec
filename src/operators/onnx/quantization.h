// Shape functions that the standard quantized operators share with their variants in other domains.
#pragma once

#include <cstddef>
#include <initializer_list>

#include "shapes/constraints.h"
#include "shapes/operands.h"

namespace symshape {

/// QuantizeLinear and DequantizeLinear, with inputs `x, scale, zero_point`.
Outputs infer_linear_quantization(const Operands& in, Constraints& c);
DType infer_quantized_dtype(const Operands& in, std::size_t output);

/// Requires that a scale or zero point, if it is given, has one element or one for each channel.
void require_per_channel_parameter(const Operands& in, Constraints& c, std::size_t input, Dim channels);
/// QLinearConv on `x`, which is the shape of the first input in channels-first layout.
Shape compute_quantized_conv_shape(const Operands& in, Constraints& c, const Shape& x);

/// Whether a scale or zero point has one element for all of the matrices `b`, or one for each of their columns.
Cond is_per_column_parameter(const Shape& parameter, const Shape& b);
/// The product of the first input and `b`, whose scale and zero point are among the inputs `parameters`, if given.
Shape compute_quantized_matmul_shape(const Operands& in, Constraints& c, const Shape& b,
                                     std::initializer_list<std::size_t> parameters);

}  // namespace symshape
