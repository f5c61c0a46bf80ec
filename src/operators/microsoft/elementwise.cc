// Activations and other elementwise operators.
#include <algorithm>

#include "operators/microsoft/common.h"
#include "operators/onnx/common.h"
#include "operators/onnx/quantization.h"
#include "shapes/axes.h"
#include "shapes/broadcast.h"
#include "shapes/layout.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"

namespace symshape {
namespace {

Outputs infer_biased_activation(const Operands& in, Constraints& c) {
  require_shape(in, c, 1, {get_last_dim(c, in.get_shape(0))});
  return in.get_shape(0);
}

/// Only float32 has a kernel. For other dtypes the runtime adds the bias with Add.
Outputs infer_fast_gelu(const Operands& in, Constraints& c) {
  if (in.get_dtype(0) == DType::Float32) return infer_biased_activation(in, c);
  return in.has(1) ? broadcast(c, in.get_shape(0), in.get_shape(1)) : copy_shape_of_input(in);
}

Outputs infer_bias_split_gelu(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const Shape x = require_rank(c, in[0], 3);
  require_shape(in, c, 1, {x[2]});
  return x.replace_dim(2, floor_div(x[2], 2));
}

template <std::size_t SecondInput>
Outputs infer_broadcast_without_kernel(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  return broadcast(c, in.get_shape(0), in.get_shape(SecondInput));
}

/// The mask packs 32 elements into each uint32.
Outputs infer_bitmask_dropout(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  return {in.get_shape(0), Shape{ceil_div(in.get_shape(0).count_elements(), 32)}};
}

/// The outputs are the packed data, whose size depends on `bfp_type`, and the shape and strides of the input.
Outputs infer_quantize_bfp(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const Shape& x = in.get_shape(0);
  return {Shape{c.create_unknown_dim()}, make_integer_list(Elements(x.begin(), x.end())), Shape{Dim(x.rank())}};
}

Outputs infer_dequantize_bfp(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  return make_checked_shape(c, in.get_int_list(1));
}

DType get_dequantize_bfp_dtype(const Operands& in, std::size_t /*output*/) {
  return get_dtype_by_number(in.get_int("dtype", 1));
}

Outputs infer_is_all_finite(const Operands& /*in*/, Constraints& c) {
  report_missing_kernel(c);
  return Shape{};
}

DType get_hash_dtype(const Operands& in, std::size_t /*output*/) {
  return is_attribute_one(in, "positive", 1) ? DType::UInt32 : DType::Int32;
}

DType get_target_dtype(const Operands& in, std::size_t /*output*/) { return get_dtype_by_number(in.get_int("to", 0)); }

Outputs infer_qlinear_unary(const Operands& in, Constraints& c) {
  require_scalar_like(in, c, {1, 2, 3, 4});
  if (in.size() < 5) report_unsupported(c, "an absent Y_zero_point without an empty input name");
  return copy_shape_of_input(in);
}

Outputs infer_qlinear_softmax(const Operands& in, Constraints& c) {
  resolve_axis(c, in.get_int("axis", in.get_int("opset") < 13 ? 1 : -1), in.get_shape(0).rank());
  assume_scalar_like(in, c, {1, 2, 3, 4});
  return in.get_shape(0);
}

Outputs infer_qlinear_binary(const Operands& in, Constraints& c) {
  require_scalar_like(in, c, {1, 2, 4, 5, 6, 7});
  return broadcast(c, in.get_shape(0), in.get_shape(3));
}

Outputs infer_qlinear_where(const Operands& in, Constraints& c) {
  const auto is_constant_input = [&](std::size_t input) {
    return in[input].elements && std::ranges::all_of(*in[input].elements, &Expr::is_constant);
  };
  if (is_constant_input(7) && is_constant_input(8) && !(is_constant_input(3) && is_constant_input(6))) {
    report_unsupported(c, "non-constant input zero points with a constant z_scale and z_zero_point");
  }
  assume_scalar_like(in, c, {2, 3, 5, 6, 7, 8});
  return broadcast(c, in.get_shape(0), broadcast(c, in.get_shape(1), in.get_shape(4)));
}

Outputs infer_image_scaler(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  require_min_rank(c, x, 4);
  c.unify_dims(x[1], in.get_floats("bias").size(), "input has {} channels, but attribute bias has {} values");
  assume_nonempty_shape(c, x.drop_front(4));
  return x.take_front(4);
}

constexpr BuiltinRule kElementwiseRules[] = {
    {"BiasAdd", infer_same_shape_without_kernel},
    {"BiasDropout", infer_same_shape_without_kernel,
     per_output_dtype<same_dtype_as_input<0>, fixed_dtype<DType::Bool>>},
    {"BiasGelu", infer_biased_activation},
    {"BiasSoftmax", infer_same_shape_without_kernel},
    {"BiasSplitGelu", infer_bias_split_gelu},
    {"BitmaskBiasDropout", infer_bitmask_dropout, per_output_dtype<same_dtype_as_input<0>, fixed_dtype<DType::UInt32>>},
    {"BitmaskDropout", infer_bitmask_dropout, per_output_dtype<same_dtype_as_input<0>, fixed_dtype<DType::UInt32>>},
    {"ComplexMul", infer_broadcast_without_kernel<1>},
    {"ComplexMulConj", infer_broadcast_without_kernel<1>},
    {"DequantizeBFP", infer_dequantize_bfp, get_dequantize_bfp_dtype},
    {"DequantizeLinear", infer_linear_quantization, same_dtype_as_input<1>},
    {"DequantizeWithOrder", infer_same_shape_without_kernel, get_target_dtype},
    {"FastGelu", infer_fast_gelu},
    {"Gelu", infer_same_shape},
    {"IsAllFinite", infer_is_all_finite, fixed_dtype<DType::Bool>},
    {"MulInteger", infer_broadcast_without_kernel<2>, fixed_dtype<DType::Int32>},
    {"MurmurHash3", infer_same_shape, get_hash_dtype},
    {"QLinearAdd", infer_qlinear_binary},
    {"QLinearLeakyRelu", infer_qlinear_unary},
    {"QLinearMul", infer_qlinear_binary},
    {"QLinearSigmoid", infer_qlinear_unary},
    {"QLinearSoftmax", infer_qlinear_softmax},
    {"QLinearWhere", infer_qlinear_where, same_dtype_as_input<1>},
    {"QOrderedGelu", infer_same_shape_without_kernel},
    {"QuantizeBFP", infer_quantize_bfp, per_output_dtype<fixed_dtype<DType::UInt8>, fixed_dtype<DType::Int64>>},
    {"QuantizeLinear", infer_linear_quantization, infer_quantized_dtype},
    {"QuantizeWithOrder", infer_same_shape_without_kernel, fixed_dtype<DType::Int8>},
    {"QuickGelu", infer_same_shape},
    {"SampleOp", infer_same_shape},
};

// ONNX removed these operators, but the runtime still registers them in the default domain.
constexpr BuiltinRule kElementwiseDefaultDomainRules[] = {
    {"Affine", infer_same_shape}, {"ImageScaler", infer_image_scaler}, {"ParametricSoftplus", infer_same_shape},
    {"Scale", infer_same_shape},  {"ScaledTanh", infer_same_shape},
};

}  // namespace

std::span<const BuiltinRule> get_microsoft_elementwise_rules() { return kElementwiseRules; }
std::span<const BuiltinRule> get_runtime_elementwise_rules() { return kElementwiseDefaultDomainRules; }

}  // namespace symshape
