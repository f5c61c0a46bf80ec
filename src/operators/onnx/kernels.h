// The shape functions of ONNX Runtime's kernels, for derived operators such as QLinearConv and
// QGemm. Each reads the attributes of the standard operator.
#pragma once

#include "shapes/constraints.h"
#include "shapes/operands.h"

namespace symshape {

/// Channels come first. The caller checks any bias.
Shape compute_onnx_conv_shape(const Operands& in, Constraints& c, const Shape& x, const Shape& weights);
/// `pads`, if given, overrides the attribute.
Shape compute_onnx_conv_transpose_shape(const Operands& in, Constraints& c, const Shape& x, const Shape& weights,
                                        const Elements* pads = nullptr);
/// MaxPool, AveragePool and LpPool. Channels come first.
Shape compute_onnx_pool_shape(const Operands& in, Constraints& c, const Shape& x);
Shape compute_onnx_global_pool_shape(Constraints& c, const Shape& x);

/// `bias` is null if there is none.
Shape compute_onnx_gemm_shape(const Operands& in, Constraints& c, const Type& a, const Type& b, const Type* bias);

}  // namespace symshape
