#include "operators/onnx/quantization.h"

#include <algorithm>
#include <bit>

#include "base/format.h"
#include "operators/onnx/common.h"
#include "operators/onnx/kernels.h"
#include "shapes/axes.h"
#include "shapes/layout.h"
#include "shapes/matmul.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"

namespace symshape {

Outputs infer_linear_quantization(const Operands& in, Constraints& c) {
  const Shape& scale = in.get_shape(1);
  const std::int64_t block = in.get_int("block_size", 0);
  if (block <= 0 && c.branch(is_scalar_like(scale))) {
    require_scalar_like(in, c, {2});
    return copy_input_shape(in);
  }
  const Shape& x = in.get_shape(0);
  const std::size_t axis = resolve_axis(c, in.get_int("axis", 1), x.rank());
  c.require(!is_scalar_like(scale), {"a scale with 1 element is invalid for block_size={}", block});
  const Shape expected = block > 0 ? x.replace_dim(axis, ceil_div(x[axis], block)) : Shape{x[axis]};
  require_shape(in, c, 1, expected);
  require_shape(in, c, 2, expected);
  return x;
}

DType infer_quantized_dtype(const Operands& in, std::size_t /*output*/) {
  if (in.get_int("output_dtype", 0) != 0) return get_dtype_by_number(in.get_int("output_dtype"));
  return in.has(2) ? in.get_dtype(2) : DType::UInt8;
}

void require_per_channel_parameter(const Operands& in, Constraints& c, std::size_t input, Dim channels) {
  if (const Shape* shape = get_optional_shape(in, c, input)) {
    c.require(
        is_scalar_like(*shape) || make_shape_equality(*shape, {channels}),
        {"input {} must have 1 element or one per channel ({}); got {}", input, channels, shape->count_elements()});
  }
}

Shape compute_quantized_conv_shape(const Operands& in, Constraints& c, const Shape& x) {
  const Shape y = compute_onnx_conv_shape(in, c, x, in.get_shape(3));
  require_scalar_like(in, c, {1, 2, 6, 7});
  require_per_channel_parameter(in, c, 4, y[1]);
  require_per_channel_parameter(in, c, 5, y[1]);
  require_shape(in, c, 8, {y[1]});
  return y;
}

Cond is_per_column_parameter(const Shape& parameter, const Shape& b) {
  if (b.rank() < 2) return is_scalar_like(parameter);
  return is_scalar_like(parameter) || make_shape_equality(parameter, b.replace_dim(b.rank() - 2, 1)) ||
         (Cond(b.rank() == 2) && make_shape_equality(parameter, {b[1]}));
}

Shape compute_quantized_matmul_shape(const Operands& in, Constraints& c, const Shape& b,
                                     std::initializer_list<std::size_t> parameters) {
  const Shape y = compute_matmul_shape(c, in.get_shape(0), b);
  // To find the parameters of each matrix, the kernel divides by the inner dim.
  const auto is_for_each_matrix = [&](std::size_t input) {
    return in.has(input) && in.is_ranked(input) && in.get_shape(input).rank() > 1;
  };
  if (std::ranges::any_of(parameters, is_for_each_matrix)) assume_nonempty_shape(c, {in.get_shape(0).back()});
  return y;
}

namespace {

void require_per_column_parameter(const Operands& in, Constraints& c, std::size_t input, const Shape& b) {
  if (const Shape* shape = get_optional_shape(in, c, input)) {
    c.require(is_per_column_parameter(*shape, b),
              {"input {} must have 1 element or one per column of B; got {}", input, shape->count_elements()});
  }
}

DType infer_dequantized_dtype(const Operands& in, std::size_t /*output*/) {
  return in.get_int("output_dtype", 0) != 0 ? get_dtype_by_number(in.get_int("output_dtype")) : in.get_dtype(1);
}

Outputs infer_dynamic_quantize(const Operands& in, Constraints& /*c*/) {
  return {copy_input_shape(in), Shape{}, Shape{}};
}

Outputs infer_qlinear_conv(const Operands& in, Constraints& c) {
  return compute_quantized_conv_shape(in, c, in.get_shape(0));
}

Outputs infer_conv_integer(const Operands& in, Constraints& c) {
  const Shape y = compute_onnx_conv_shape(in, c, in.get_shape(0), in.get_shape(1));
  require_scalar_like(in, c, {2});
  require_per_channel_parameter(in, c, 3, y[1]);
  if (in.has(3) && !c.can_prove(is_scalar_like(in.get_shape(3))))
    c.report_unchecked("ONNX Runtime requires that w_zero_point has 1 element");
  return y;
}

Outputs infer_qlinear_matmul(const Operands& in, Constraints& c) {
  require_scalar_like(in, c, {1, 2, 6, 7});
  require_per_column_parameter(in, c, 4, in.get_shape(3));
  require_per_column_parameter(in, c, 5, in.get_shape(3));
  return compute_quantized_matmul_shape(in, c, in.get_shape(3), {4, 5});
}

Outputs infer_matmul_integer(const Operands& in, Constraints& c) {
  require_scalar_like(in, c, {2});
  require_per_column_parameter(in, c, 3, in.get_shape(1));
  return compute_quantized_matmul_shape(in, c, in.get_shape(1), {3});
}

/// The number of words that Pack fills with `codes` codes.
Dim count_packed_words(const Operands& in, Dim codes, DType word) {
  if (word != DType::UInt8 && word != DType::UInt32)
    throw InsufficientInfoError{format_text("the packed dtype is {}; expected uint8 or uint32", dtype_name(word))};
  if (in.has("bits")) return ceil_div(codes * get_positive_attribute(in, "bits"), bits_per_element(word));
  const std::int64_t radix = in.get_int("radix");
  const std::int64_t group = get_positive_attribute(in, "group_size");
  if (radix < 2) throw MalformedNodeError{format_text("attribute radix must be at least 2; got {}", radix)};
  Expr indices = 1;
  for (std::int64_t digit = 0; digit < group; ++digit) indices *= radix;  // Overflow ends this within 63 steps.
  const auto bits = std::bit_width(static_cast<std::uint64_t>(indices.offset() - 1));
  return ceil_div(ceil_div(codes, group) * bits, bits_per_element(word));
}

DType infer_packed_dtype(const Operands& in, std::size_t /*output*/) {
  return in.has("output_type") ? get_dtype_by_number(in.get_int("output_type")) : DType::UInt8;
}

Outputs infer_pack(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const Shape& x = in.get_shape(0);
  const std::size_t axis = resolve_axis(c, in.get_int("axis", -1), x.rank());
  return x.replace_dim(axis, count_packed_words(in, x[axis], infer_packed_dtype(in, 0)));
}

Outputs infer_unpack(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const Shape& x = in.get_shape(0);
  const std::size_t axis = resolve_axis(c, in.get_int("axis", -1), x.rank());
  const Expr count = require_single_element(in, c, 1);
  c.require(count >= 0, {"the code count (input 1) must not be negative; got {}", count});
  c.unify_dims(x[axis], count_packed_words(in, count, in.get_dtype(0)), "the packed axis has {} words; expected {}");
  return x.replace_dim(axis, count);
}

Outputs infer_dequantize_packed(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const std::span<const std::int64_t> sizes = in.get_ints("shape");
  return make_checked_shape(c, Elements(sizes.begin(), sizes.end()));
}

DType infer_dequantize_packed_dtype(const Operands& in, std::size_t /*output*/) {
  return in.has("output_dtype") ? get_dtype_by_number(in.get_int("output_dtype")) : DType::Float32;
}

constexpr BuiltinRule kQuantizationRules[] = {
    {"ConvInteger", infer_conv_integer, fixed_dtype<DType::Int32>},
    {"DequantizeLinear", infer_linear_quantization, infer_dequantized_dtype},
    {"DequantizePacked", infer_dequantize_packed, infer_dequantize_packed_dtype},
    {"DynamicQuantizeLinear", infer_dynamic_quantize,
     per_output_dtype<fixed_dtype<DType::UInt8>, fixed_dtype<DType::Float32>, fixed_dtype<DType::UInt8>>},
    {"MatMulInteger", infer_matmul_integer, fixed_dtype<DType::Int32>},
    {"Pack", infer_pack, infer_packed_dtype},
    {"QLinearConv", infer_qlinear_conv, same_dtype_as_input<7>},
    {"QLinearMatMul", infer_qlinear_matmul, same_dtype_as_input<7>},
    {"QuantizeLinear", infer_linear_quantization, infer_quantized_dtype},
    {"Unpack", infer_unpack, fixed_dtype<DType::UInt8>},
};

}  // namespace

std::span<const BuiltinRule> get_onnx_quantization_rules() { return kQuantizationRules; }

}  // namespace symshape
