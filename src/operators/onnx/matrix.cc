// Products and other functions of matrices.
#include <algorithm>
#include <vector>

#include "base/format.h"
#include "operators/onnx/common.h"
#include "operators/onnx/kernels.h"
#include "shapes/axes.h"
#include "shapes/broadcast.h"
#include "shapes/einsum.h"
#include "shapes/indexing.h"
#include "shapes/matmul.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"

namespace symshape {
namespace {

Outputs infer_matmul(const Operands& in, Constraints& c) {
  return compute_matmul_shape(c, in.get_shape(0), in.get_shape(1));
}

/// From opset 29 on, the first operand may have any rank except 0.
Outputs infer_batched_gemm(const Operands& in, Constraints& c) {
  Shape a = in.get_shape(0);
  Shape b = require_rank(c, in[1], 2);
  if (in.get_bool("transA") && a.rank() >= 2) std::swap(a[a.rank() - 2], a.back());
  if (in.get_bool("transB")) std::swap(b[0], b[1]);
  const Shape product = compute_matmul_shape(c, a, b);
  if (const Shape* bias = get_optional_shape(in, c, 2)) require_broadcasts_to(c, *bias, product);
  return product;
}

Outputs infer_gemm(const Operands& in, Constraints& c) {
  if (in.version() >= 29) return infer_batched_gemm(in, c);
  return compute_onnx_gemm_shape(in, c, in[0], in[1], in.has(2) ? &in[2] : nullptr);
}

Outputs infer_grouped_matmul(const Operands& in, Constraints& c) {
  const Shape weights = require_rank(c, in[1], 3);
  const Shape product =
      compute_gemm_shape(c, require_rank(c, in[0], 2), weights.drop_front(1), false, in.get_bool("transB"));
  const Shape groups = require_rank(c, in[2], 2);
  const Dim rows = c.unify_dims(product[0], groups[0], "input 0 has {} rows, but the group indices have {}");
  require_indices(c, in[2], 0, weights[0]);
  require_shape(in, c, 3, {weights[0], product[1]});
  return Shape{rows, groups[1], product[1]};
}

/// ONNX's inference does not broadcast a label whose first occurrence has size 1.
void report_broadcast_labels(Constraints& c, std::string_view equation, std::span<const Shape> operands,
                             Shape& result) {
  const auto has_unit_dim = [](const Shape& shape) {
    return std::ranges::any_of(shape, [](Dim dim) { return dim.is(1); });
  };
  if (std::ranges::none_of(operands, has_unit_dim)) return;
  const Shape inferred = compute_einsum_shape_from_first_sizes(c, equation, operands);
  for (std::size_t axis = 0; axis < result.rank(); ++axis) {
    if (!inferred[axis].is(1)) continue;
    result[axis] = c.report_nonportable_size(
        result[axis], result[axis] == 1,
        {"axis {} has size {} in ONNX Runtime and 1 in ONNX's inference", axis, result[axis]});
  }
}

Outputs infer_einsum(const Operands& in, Constraints& c) {
  std::vector<Shape> operands;
  operands.reserve(in.size());
  for (std::size_t i = 0; i < in.size(); ++i) operands.push_back(in.get_shape(i));
  const std::string_view equation = in.get_string("equation");
  Shape result = compute_einsum_shape(c, equation, operands);
  report_broadcast_labels(c, equation, operands, result);
  for (const Shape& operand : operands) assume_nonempty_shape(c, operand);
  if (!is_strict_einsum(c, equation, operands))
    report_unsupported(c, format_text("the form of equation \"{}\"", equation));
  return result;
}

Outputs infer_determinant(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  require_min_rank(c, x, 2);
  c.unify_dims(x[x.rank() - 2], x.back(), "the last two dims of X must be equal; got {} and {}");
  return x.take_front(x.rank() - 2);
}

Outputs infer_trilu(const Operands& in, Constraints& c) {
  require_min_rank(c, in.get_shape(0), 2);
  require_scalar_like(in, c, {1});
  Type result = copy_input_shape(in);
  if (const auto range = is_integer(in.get_dtype(0)) ? get_element_range(in[0]) : std::nullopt) {
    result.ranges = {{min(range->low, 0), max(range->high, 0)}};
  }
  return result;
}

constexpr BuiltinRule kMatrixRules[] = {
    {"Det", infer_determinant}, {"Einsum", infer_einsum}, {"Gemm", infer_gemm}, {"GroupedMatMul", infer_grouped_matmul},
    {"MatMul", infer_matmul},   {"Trilu", infer_trilu},
};

}  // namespace

Shape compute_onnx_gemm_shape(const Operands& in, Constraints& c, const Type& a, const Type& b, const Type* bias) {
  // The kernel treats a vector as a matrix of one row.
  const bool is_vector = a.shape && a.shape->rank() == 1;
  if (is_vector) c.report_unchecked("ONNX Runtime does not load the model if it infers that input A has rank 1");
  const Shape left = is_vector ? Shape{1, a.shape->front()} : require_rank(c, a, 2);
  Shape product = compute_gemm_shape(c, left, require_rank(c, b, 2), in.get_bool("transA"), in.get_bool("transB"));
  if (bias != nullptr && bias->shape) require_broadcasts_to(c, *bias->shape, product);
  if (bias != nullptr && !bias->shape) c.report_unchecked("the rank of input C is not known");
  return product;
}

std::span<const BuiltinRule> get_onnx_matrix_rules() { return kMatrixRules; }

}  // namespace symshape
