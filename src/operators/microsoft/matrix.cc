// Fused and quantized matrix products.
#include <algorithm>
#include <bit>
#include <utility>

#include "base/format.h"
#include "operators/microsoft/common.h"
#include "operators/onnx/common.h"
#include "operators/onnx/kernels.h"
#include "operators/onnx/quantization.h"
#include "shapes/axes.h"
#include "shapes/empty.h"
#include "shapes/matmul.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"

namespace symshape {
namespace {

/// The shape of an operand of FusedMatMul after its transposes. `transBatch` moves axis 0 after the batch axes.
Shape transpose_operand(const Operands& in, Constraints& c, std::size_t input, bool transposes_matrix,
                        bool transposes_batch) {
  Shape shape = in.get_shape(input);
  if (transposes_batch) {
    c.require(shape.rank() > 2 && in.get_shape(0).rank() == in.get_shape(1).rank(),
              {"A and B have ranks {} and {}, but transBatchA and transBatchB need equal ranks of at least 3",
               in.get_shape(0).rank(), in.get_shape(1).rank()});
    assume_nonempty_shape(c, shape);
    std::rotate(shape.begin(), shape.begin() + 1, shape.end() - 1);
  }
  if (transposes_matrix && shape.rank() > 1) std::swap(shape.back(), shape[shape.rank() - 2]);
  return shape;
}

Outputs infer_fused_matmul(const Operands& in, Constraints& c) {
  const Shape a = transpose_operand(in, c, 0, in.get_bool("transA"), in.get_bool("transBatchA"));
  const Shape b = transpose_operand(in, c, 1, in.get_bool("transB"), in.get_bool("transBatchB"));
  return compute_matmul_shape(c, a, b);
}

Outputs infer_fused_matmul_without_kernel(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  return infer_fused_matmul(in, c);
}

Outputs infer_fused_gemm(const Operands& in, Constraints& c) {
  return compute_onnx_gemm_shape(in, c, in[0], in[1], in.has(2) ? &in[2] : nullptr);
}

Outputs infer_gemm_float8(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  return infer_fused_gemm(in, c);
}

DType get_gemm_float8_dtype(const Operands& in, std::size_t /*output*/) {
  return get_dtype_by_number(in.get_int("dtype", 1));
}

Outputs infer_quantized_gemm(const Operands& in, Constraints& c) {
  const Shape y = compute_onnx_gemm_shape(in, c, in[0], in[3], in.has(6) ? &in[6] : nullptr);
  require_scalar_like(in, c, {1, 2, 7, 8});
  require_per_channel_parameter(in, c, 4, y[1]);
  require_shape(in, c, 5, in.get_shape(4));
  return y;
}

DType get_quantized_gemm_dtype(const Operands& in, std::size_t /*output*/) {
  return in.has(8) ? in.get_dtype(8) : DType::Float32;
}

/// An integer product that is dequantized. `scale`, `zero_point` and `bias` are the indices of the inputs for `B`.
Shape infer_dequantized_product(const Operands& in, Constraints& c, std::size_t scale, std::size_t zero_point,
                                std::size_t bias) {
  const Shape& b = in.get_shape(1);
  const Shape y = compute_quantized_matmul_shape(in, c, b, {scale, zero_point});
  // The kernel applies a scale of any other shape afterwards, with broadcasting.
  assume_precondition(c, is_per_column_parameter(in.get_shape(scale), b),
                      "b_scale has one element, or one for each column of B");
  if (const Shape* shape = get_optional_shape(in, c, zero_point)) {
    require_unless_empty(
        c, y, is_per_column_parameter(*shape, b),
        {"b_zero_point has {} elements, but needs one, or one for each column of B", shape->count_elements()});
  }
  if (const Shape* shape = get_optional_shape(in, c, bias)) {
    const Dim column_count = b.rank() > 1 ? b.back() : 1;
    require_unless_empty(c, y, shape->count_elements() == column_count,
                         {"bias has {} elements, but B has {} columns", shape->count_elements(), column_count});
  }
  return y;
}

Outputs infer_dynamic_quantize_matmul(const Operands& in, Constraints& c) {
  return infer_dequantized_product(in, c, 2, 3, 4);
}

Outputs infer_matmul_integer_to_float(const Operands& in, Constraints& c) {
  require_scalar_like(in, c, {4});
  // The fusion that creates this operator cannot distinguish the two scales, so the kernel swaps them if needed.
  const bool is_swapped = !c.can_prove(is_scalar_like(in.get_shape(2))) && c.can_prove(is_scalar_like(in.get_shape(3)));
  assume_precondition(c, is_scalar_like(in.get_shape(is_swapped ? 3 : 2)), "a_scale has one element");
  return infer_dequantized_product(in, c, is_swapped ? 2 : 3, 5, 6);
}

Outputs infer_matmul_integer16(const Operands& in, Constraints& c) {
  if (in.get_dtype(0) == DType::UInt16 || in.get_dtype(1) == DType::UInt16) report_unsupported(c, "uint16 operands");
  return compute_matmul_shape(c, in.get_shape(0), in.get_shape(1));
}

DType get_matmul_integer16_dtype(const Operands& in, std::size_t /*output*/) {
  if (in.get_dtype(0) == DType::Int16 || in.get_dtype(1) == DType::Int16) return DType::Int32;
  return in.get_dtype(0) == DType::UInt16 && in.get_dtype(1) == DType::UInt16 ? DType::UInt32 : DType::Unknown;
}

/// The number of weights that share a scale. The kernels support a power of 2 from 16 to `max_size`.
Dim read_block_size(const Operands& in, Constraints& c, std::int64_t max_size) {
  const std::int64_t size = get_positive_attribute(in, "block_size");
  if (size < 16 || size > max_size || !std::has_single_bit(static_cast<std::uint64_t>(size))) {
    report_unsupported(c, format_text("block_size {}", size));
  }
  return size;
}

/// An empty `B` disables the product, as in an inactive LoRA adapter, and the kernel then ignores its parameters.
Outputs infer_matmul_nbits(const Operands& in, Constraints& c) {
  const Dim inner_size = get_positive_attribute(in, "K");
  const Dim column_count = get_count_attribute(in, "N");
  const std::int64_t bits = get_positive_attribute(in, "bits", 4);
  const Dim block = read_block_size(in, c, bits == 2 || in.has(4) ? 256 : kInfinity);
  const Dim block_count = ceil_div(inner_size, block);
  const bool has_float_zero_points = is_float(in.get_dtype(3));
  if (bits != 2 && bits != 4 && bits != 8) report_unsupported(c, format_text("bits = {}", bits));
  if (has_float_zero_points && bits == 8) report_unsupported(c, "float zero_points with bits = 8");

  const Shape weights = require_rank(c, in[1], 3);
  const Shape expected{column_count, block_count, floor_div(block * bits, 8)};
  const Cond may_be_empty(!in.get_bool("weight_prepacked"));
  for (std::size_t axis = 0; axis < 3; ++axis) {
    c.require(weights[axis] == expected[axis] || (may_be_empty && weights[axis] == 0),
              {"B has size {} on axis {}, but K, N, bits and block_size need {}", weights[axis], axis, expected[axis]});
  }
  const auto require_per_column = [&](std::size_t input, Dim count) {
    if (const Shape* shape = get_optional_shape(in, c, input)) {
      c.require(make_shape_equality(*shape, {column_count, count}) ||
                    make_shape_equality(*shape, {column_count * count}) || weights.is_empty(),
                {"input {} must have shape [{}, {}], or that flattened", input, column_count, count});
    }
  };
  require_per_column(2, block_count);
  require_per_column(3, has_float_zero_points ? block_count : ceil_div(block_count * bits, 8));
  if (in.has(4)) c.report_unchecked("g_idx must hold a valid block index for each of the K rows");
  require_shape(in, c, 5, {column_count});
  return compute_matmul_shape(c, in.get_shape(0), {inner_size, column_count});
}

Outputs infer_matmul_bnb4(const Operands& in, Constraints& c) {
  const Dim inner_size = get_positive_attribute(in, "K");
  const Dim column_count = get_positive_attribute(in, "N");
  const Dim block_count = ceil_div(inner_size * column_count, read_block_size(in, c, 256));
  c.require(in.get_shape(1).count_elements() >= ceil_div(inner_size * column_count, 2) &&
                in.get_shape(2).count_elements() >= block_count,
            {"B or absmax has too few elements for K {} and N {}", inner_size, column_count});
  return compute_matmul_shape(
      c, in.get_shape(0),
      in.get_bool("transB", true) ? Shape{inner_size, column_count} : Shape{column_count, inner_size});
}

Outputs infer_matmul_fp_q4(const Operands& in, Constraints& c) {
  c.report_unchecked("B must have the packed size for B_shape, which depends on the processor");
  const Elements b = in.get_int_list(2);
  return compute_matmul_shape(c, in.get_shape(0), Shape(b.begin(), b.end()));
}

/// `B` has one row for each column of the output.
Outputs infer_block_quantized_matmul(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  return replace_last_dim(c, in.get_shape(0), require_rank(c, in[1], 2)[0]);
}

Outputs infer_projection_to_n(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  c.unify_dims(get_last_dim(c, in.get_shape(0)), get_positive_attribute(in, "K"),
               "the last dim of input 0 is {}, but attribute K is {}");
  return replace_last_dim(c, in.get_shape(0), get_positive_attribute(in, "N"));
}

Outputs infer_matmul_nbits_mlp(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  return {replace_last_dim(c, in.get_shape(0), get_positive_attribute(in, "N")), in.get_shape(0)};
}

Outputs infer_matmul_nbits_qkv(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const Shape keys = replace_last_dim(c, in.get_shape(0), get_positive_attribute(in, "Nkv"));
  return {replace_last_dim(c, in.get_shape(0), get_positive_attribute(in, "Nq")), keys, keys, in.get_shape(0)};
}

Outputs infer_ordered_matmul(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  return compute_matmul_shape(c, in.get_shape(0), in.get_shape(2));
}

Outputs infer_sparse_to_dense_matmul(const Operands& in, Constraints& c) {
  c.report_unchecked("the indices of the sparse input A must be valid");
  return compute_gemm_shape(c, in.get_shape(0), in.get_shape(1), in.get_bool("transA"), in.get_bool("transB"));
}

Outputs infer_cdist(const Operands& in, Constraints& c) {
  const Shape points = require_rank(c, in[0], 2);
  c.require(points[1] > 0, {"A has {} columns, but needs at least 1", points[1]});
  return compute_gemm_shape(c, points, require_rank(c, in[1], 2), false, true);
}

Outputs infer_inverse(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  require_min_rank(c, x, 2);
  assume_precondition(c, x.back() == x[x.rank() - 2], "the last two dims of X are equal");
  assume_nonempty_shape(c, x);
  return x;
}

constexpr BuiltinRule kMatrixRules[] = {
    {"CDist", infer_cdist},
    {"DynamicQuantizeMatMul", infer_dynamic_quantize_matmul},
    {"FusedGemm", infer_fused_gemm},
    {"FusedMatMul", infer_fused_matmul},
    {"FusedMatMulActivation", infer_fused_matmul_without_kernel},
    {"GemmFastGelu", infer_fused_matmul_without_kernel},
    {"GemmFloat8", infer_gemm_float8, get_gemm_float8_dtype},
    {"Inverse", infer_inverse},
    {"MatMulBlockQuantizedFp4Weight", infer_block_quantized_matmul},
    {"MatMulBlockQuantizedFp8Weight", infer_block_quantized_matmul},
    {"MatMulBnb4", infer_matmul_bnb4},
    {"MatMulFpQ4", infer_matmul_fp_q4},
    {"MatMulInteger16", infer_matmul_integer16, get_matmul_integer16_dtype},
    {"MatMulIntegerToFloat", infer_matmul_integer_to_float, same_dtype_as_input<2>},
    {"MatMulNBits", infer_matmul_nbits},
    {"MatMulNBitsMlp", infer_matmul_nbits_mlp},
    {"MatMulNBitsQLoRA", infer_projection_to_n},
    {"MatMulNBitsQkv", infer_matmul_nbits_qkv},
    {"MatMulPacked", infer_projection_to_n},
    {"QGemm", infer_quantized_gemm, get_quantized_gemm_dtype},
    {"QOrderedMatMul", infer_ordered_matmul},
    {"SparseToDenseMatMul", infer_sparse_to_dense_matmul, same_dtype_as_input<1>},
    {"TransposeMatMul", infer_fused_matmul},
};

}  // namespace

std::span<const BuiltinRule> get_microsoft_matrix_rules() { return kMatrixRules; }

}  // namespace symshape
