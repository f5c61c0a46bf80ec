// Operators that create a tensor from attributes, or from the shape of another tensor.
#include <algorithm>
#include <array>

#include "operators/onnx/common.h"
#include "shapes/arithmetic.h"
#include "shapes/axes.h"
#include "shapes/indexing.h"
#include "shapes/layout.h"
#include "shapes/operand_checks.h"
#include "shapes/reduce.h"
#include "shapes/registry.h"
#include "shapes/rounding.h"
#include "shapes/scalar.h"

namespace symshape {
namespace {

Type make_constant_type(DType dtype, bool is_list, std::span<const std::int64_t> integers,
                        std::span<const double> reals) {
  const std::array length{std::ssize(integers) + std::ssize(reals)};
  const std::span<const std::int64_t> dims(length.data(), is_list ? 1 : 0);
  return get_constant_type({dtype, reals.size() <= kMaxDecodedReals, dims, integers, reals});
}

Outputs infer_constant(const Operands& in, Constraints& /*c*/) {
  for (const Attribute& value : in.operation().attributes) {
    switch (value.kind) {
      case Attribute::Kind::Tensor:
        return get_constant_type(*value.tensor);
      case Attribute::Kind::Integer:
      case Attribute::Kind::Integers:
        return make_constant_type(DType::Int64, value.kind == Attribute::Kind::Integers, value.integers, {});
      case Attribute::Kind::Real:
      case Attribute::Kind::Reals:
        return make_constant_type(DType::Float32, value.kind == Attribute::Kind::Reals, {}, value.reals);
      case Attribute::Kind::Text:
        return Type(DType::String, Shape{});
      case Attribute::Kind::Texts:
        return Type(DType::String, Shape{value.texts.size()});
      default:
        break;
    }
  }
  throw MalformedNodeError{"attribute value is missing"};
}

DType infer_fill_dtype(const Operands& in, std::size_t /*output*/) {
  const Constant* value = in.get_tensor("value");
  return value != nullptr ? value->dtype : DType::Float32;
}

Outputs infer_constant_of_shape(const Operands& in, Constraints& c) {
  c.require(!in.get_shape(0).empty(), "the shape input must have rank 1; got 0");
  const Constant* value = in.get_tensor("value");
  return make_filled_tensor(
      make_checked_shape(c, in.get_int_list(0)),
      value != nullptr ? get_constant_type(*value) : Type(DType::Float32, Shape{}, {Real(0).stored()}));
}

Outputs infer_shape(const Operands& in, Constraints& c) {
  if (!in.is_ranked(0)) return Shape{c.create_data_dependent_dim(0, kMaxRank)};
  const Shape& dims = in.get_shape(0);
  const auto rank = std::ssize(dims);
  const auto clamp_axis = [&](std::int64_t axis) {
    return std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const std::int64_t start = clamp_axis(in.get_int("start", 0));
  const std::int64_t end = std::max(start, clamp_axis(in.get_int("end", rank)));
  return make_integer_list(Elements(dims.begin() + start, dims.begin() + end));
}

Outputs infer_size(const Operands& in, Constraints& c) {
  return Type(DType::Int64, Shape{}, {in.is_ranked(0) ? in.get_shape(0).count_elements() : c.create_unknown_dim()});
}

/// ONNX Runtime has no kernel for half precision. It runs the function body, which computes in `stash_type`.
Dim compute_half_precision_length(const Operands& in, Constraints& c) {
  const DType dtype =
      get_dtype_by_number(in.get_int("stash_type", 1)) == DType::Float64 ? DType::Float64 : DType::Float32;
  const Type span =
      apply_elementwise(c, BinaryOp::Subtract, cast_tensor(c, in[1], dtype), cast_tensor(c, in[0], dtype));
  const Type quotient = apply_elementwise(c, BinaryOp::Divide, span, cast_tensor(c, in[2], dtype));
  const Type length = cast_tensor(c, apply_elementwise(c, UnaryOp::Ceil, quotient), DType::Int64);
  if (length.elements) return max(length.elements->front(), 0);
  c.report_unchecked("delta may be 0");
  return c.create_unknown_dim();
}

/// ONNX's inference rounds `limit - start` to float32 before it divides, and ONNX Runtime does not.
Dim report_float32_span(const Operands& in, Constraints& c, Dim length) {
  if (!in[0].elements || !in[1].elements || !in[2].elements) return length;
  const Real start = Real::from_stored(in[0].elements->front());
  const Real limit = Real::from_stored(in[1].elements->front());
  if (start.constant() == 0.0) return length;
  const std::optional<Expr> rounding_error = compare_reals(c, f32(limit - start), limit - start);
  if (rounding_error && rounding_error->is(0)) return length;
  const std::optional<Expr> steps =
      apply_to_elements(c, BinaryOp::Divide, DType::Float64, f32(limit - start).stored(), in[2].elements->front());
  if (!steps || !in[2].elements->front().is_constant()) return length;
  const Dim inferred = max(to_integer(c, Real::from_stored(*steps), Rounding::Ceil), 0);
  return c.report_nonportable_size(
      length, length == inferred,
      {"the length is {} in ONNX Runtime and {} in ONNX's inference, which subtracts in float32", length, inferred});
}

Outputs infer_range(const Operands& in, Constraints& c) {
  require_scalar_like(in, c, {0, 1, 2});
  for (const std::size_t input : {0, 1, 2}) report_nonscalar_input(in, c, input);
  const DType dtype = in.get_dtype(0);
  if (dtype == DType::Float16 || dtype == DType::BFloat16) return Shape{compute_half_precision_length(in, c)};
  Type result = make_range_tensor(c, in[0], in[1], in[2]);
  if (dtype != DType::Float32 || in.get_dtype(1) != dtype || in.get_dtype(2) != dtype) return result;
  const Dim length = report_float32_span(in, c, result.shape->front());
  return length.is(result.shape->front()) ? std::move(result) : Type(Shape{length});
}

Outputs infer_one_hot(const Operands& in, Constraints& c) {
  require_scalar_like(in, c, {1});
  require_shape(in, c, 2, {2});
  const Type depth = cast_tensor(c, in[1], DType::Int64);
  if (!depth.elements) c.report_unchecked("the value of depth depends on data");
  const Dim classes = depth.elements ? depth.elements->front() : c.create_data_dependent_dim(1, std::nullopt);
  c.require(classes >= 1, {"depth must be positive; got {}", classes});
  const Shape& indices = in.get_shape(0);
  const std::size_t axis = resolve_axis_attribute(in, c, indices.rank() + 1, -1);
  require_min_rank(c, indices, 1);
  return propagate_value_range(in[2], join_shapes({indices.take_front(axis), {classes}, indices.drop_front(axis)}));
}

Outputs infer_eye_like(const Operands& in, Constraints& c) { return require_rank(c, in[0], 2); }

Outputs infer_random(const Operands& in, Constraints& c) {
  const std::span<const std::int64_t> sizes = in.get_ints("shape");
  return make_checked_shape(c, Elements(sizes.begin(), sizes.end()));
}

/// Removed from ONNX in opset 10. The output has the `shape` attribute, or is derived from the optional input.
Outputs infer_given_tensor_fill(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  if (in.has("shape")) return infer_random(in, c);
  if (in.get_bool("input_as_shape"))
    throw InsufficientInfoError{"with input_as_shape=1, the shape depends on the input values"};
  const std::span<const std::int64_t> extra_dims = in.get_ints("extra_shape");
  return join_shapes({in.get_shape(0), make_checked_shape(c, Elements(extra_dims.begin(), extra_dims.end()))});
}

Outputs infer_random_like(const Operands& in, Constraints& /*c*/) { return copy_input_shape(in); }

Outputs infer_multinomial(const Operands& in, Constraints& c) {
  const Shape weights = require_rank(c, in[0], 2);
  c.require(!weights.is_empty(),
            {"the batch size ({}) and class count ({}) of the input must be positive", weights[0], weights[1]});
  Type samples = make_index_tensor(weights[1], {weights[0], get_positive_attribute(in, "sample_size", 1)});
  samples.dtype = get_dtype_attribute(in, DType::Int32);
  return samples;
}

template <DType Default>
DType dtype_attribute_or(const Operands& in, std::size_t /*output*/) {
  return get_dtype_attribute(in, Default);
}

DType infer_attribute_or_input_dtype(const Operands& in, std::size_t /*output*/) {
  return get_dtype_attribute(in, in.get_dtype(0));
}

constexpr BuiltinRule kGeneratorsRules[] = {
    {"Bernoulli", infer_random_like, infer_attribute_or_input_dtype},
    {"Constant", infer_constant},
    {"ConstantOfShape", infer_constant_of_shape, infer_fill_dtype},
    {"EyeLike", infer_eye_like, infer_attribute_or_input_dtype},
    {"GivenTensorFill", infer_given_tensor_fill},
    {"Multinomial", infer_multinomial, dtype_attribute_or<DType::Int32>},
    {"OneHot", infer_one_hot, same_dtype_as_input<2>},
    {"RandomNormal", infer_random, dtype_attribute_or<DType::Float32>},
    {"RandomNormalLike", infer_random_like, infer_attribute_or_input_dtype},
    {"RandomUniform", infer_random, dtype_attribute_or<DType::Float32>},
    {"RandomUniformLike", infer_random_like, infer_attribute_or_input_dtype},
    {"Range", infer_range},
    {"Shape", infer_shape, fixed_dtype<DType::Int64>},
    {"Size", infer_size, fixed_dtype<DType::Int64>},
};

}  // namespace

std::span<const BuiltinRule> get_onnx_generator_rules() { return kGeneratorsRules; }

}  // namespace symshape
