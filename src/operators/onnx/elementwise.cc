// Elementwise operators, with broadcasting.
#include <algorithm>
#include <cctype>
#include <string>

#include "operators/onnx/common.h"
#include "shapes/arithmetic.h"
#include "shapes/axes.h"
#include "shapes/broadcast.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"
#include "shapes/reshape.h"
#include "shapes/rounding.h"

namespace symshape {
namespace {

constexpr int kFirstBroadcastingOpset = 7;
constexpr int kFirstVariadicBroadcastingOpset = 8;

Outputs infer_identity(const Operands& in, Constraints& /*c*/) { return in[0]; }

Outputs infer_same_shape(const Operands& in, Constraints& /*c*/) { return copy_input_shape(in); }

template <UnaryOp Op>
Outputs infer_unary(const Operands& in, Constraints& c) {
  return apply_elementwise(c, Op, in[0]);
}

/// Before opset 7, only B is broadcast, if `broadcast` is set, and `axis` aligns its first axis with A.
Type align_legacy_operand(const Operands& in, Constraints& c) {
  const Shape& a = in.get_shape(0);
  Shape b = in.get_shape(1);
  if (!in.get_bool("broadcast")) return reshape_unchecked(in[1], unify_shapes(c, a, b));
  if (in.has("axis") && !b.empty()) {
    const std::size_t axis = resolve_axis_attribute(in, c, a.rank(), 0);
    b.resize(std::max(b.rank(), a.rank() - axis), 1);
    c.require(axis + b.rank() == a.rank(),
              {"B (rank {}) at axis {} exceeds the rank of A ({})", b.rank(), axis, a.rank()});
  }
  require_broadcasts_to(c, b, a);
  return reshape_unchecked(in[1], b);
}

template <BinaryOp Op>
Outputs infer_binary(const Operands& in, Constraints& c) {
  if (in.version() < kFirstBroadcastingOpset) return apply_elementwise(c, Op, in[0], align_legacy_operand(in, c));
  return apply_elementwise(c, Op, in[0], in[1]);
}

Outputs infer_mod(const Operands& in, Constraints& c) {
  if (!in.get_bool("fmod")) return apply_elementwise(c, BinaryOp::Modulo, in[0], in[1]);
  Type result = apply_elementwise(c, BinaryOp::Remainder, in[0], in[1]);
  return exceeds_float64(in[0]) || exceeds_float64(in[1]) ? Type(result.dtype, result.shape) : std::move(result);
}

/// ONNX Runtime raises integers to a power in float64.
Outputs infer_pow(const Operands& in, Constraints& c) {
  Type result = infer_binary<BinaryOp::Power>(in, c).front();
  if (exceeds_float64(result)) return Type(result.dtype, result.shape);
  if (!is_integer(result.dtype) || !result.elements) return result;
  for (const Expr value : *result.elements) {
    const Cond is_exact = abs(value) <= kMaxExactFloat64Integer;
    if (!c.assume(is_exact, "float64 cannot hold larger powers exactly")) c.report_trusted("a power is at most 2^53");
  }
  return result;
}

Outputs infer_equal_shapes(const Operands& in, Constraints& c) {
  Shape shape = in.get_shape(0);
  for (std::size_t i = 1; i < in.size(); ++i) shape = unify_shapes(c, shape, in.get_shape(i));
  return shape;
}

Outputs infer_broadcast_shape(const Operands& in, Constraints& c) {
  Shape shape = in.get_shape(0);
  for (std::size_t i = 1; i < in.size(); ++i) shape = broadcast(c, shape, in.get_shape(i));
  return shape;
}

template <BinaryOp Op>
Outputs infer_variadic(const Operands& in, Constraints& c) {
  if (in.version() < kFirstVariadicBroadcastingOpset) return infer_equal_shapes(in, c);
  Type result = in[0];
  for (std::size_t i = 1; i < in.size(); ++i) result = apply_elementwise(c, Op, result, in[i]);
  return result;
}

Outputs infer_mean(const Operands& in, Constraints& c) {
  return in.version() < kFirstVariadicBroadcastingOpset ? infer_equal_shapes(in, c) : infer_broadcast_shape(in, c);
}

/// ONNX Runtime broadcasts in both directions, and the specification only `slope`.
Outputs infer_prelu(const Operands& in, Constraints& c) {
  if (in.version() < kFirstBroadcastingOpset) return infer_same_shape(in, c);
  const Shape& x = in.get_shape(0);
  Shape result = broadcast(c, x, in.get_shape(1));
  c.report_nonportable_shape(
      result.rank() == x.rank(),
      {"only ONNX Runtime broadcasts X from rank {} to the rank of slope ({})", x.rank(), result.rank()});
  for (std::size_t axis = 0; result.rank() == x.rank() && axis < x.rank(); ++axis) {
    result[axis] = c.report_nonportable_size(
        result[axis], make_dim_equality(c, result[axis], x[axis]),
        {"only ONNX Runtime broadcasts axis {} of X from {} to {}", axis, x[axis], result[axis]});
  }
  return result;
}

Outputs infer_where(const Operands& in, Constraints& c) { return apply_where(c, in[0], in[1], in[2]); }

std::optional<Type> get_clip_limit(const Operands& in, std::size_t input, std::string_view attribute) {
  if (in.has(attribute)) return Type(in.get_dtype(0), Shape{}, {Real(in.get_float(attribute, 0)).stored()});
  if (!in.has(input)) return std::nullopt;
  return in[input].elements ? reshape_unchecked(in[input], {}) : Type(in.get_dtype(0), Shape{});
}

Outputs infer_clip(const Operands& in, Constraints& c) {
  require_scalar_like(in, c, {1, 2});
  if (!in.is_ranked(0) || (!in[0].elements && !is_integer(in.get_dtype(0)))) return copy_input_shape(in);
  const std::optional<Type> low = get_clip_limit(in, 1, "min");
  const std::optional<Type> high = get_clip_limit(in, 2, "max");
  Type result = low ? apply_elementwise(c, BinaryOp::Max, in[0], *low) : in[0];
  if (high) result = apply_elementwise(c, BinaryOp::Min, result, *high);
  const auto is_listed = [](const std::optional<Type>& limit) {
    return limit && limit->elements && is_integer(limit->dtype);
  };
  if (!result.elements && result.ranges.empty() && is_integer(result.dtype) && is_listed(low) && is_listed(high)) {
    result.ranges = {{min(low->elements->front(), high->elements->front()), high->elements->front()}};
  }
  return result;
}

/// `to` is a dtype name in opset 1 and an enum value from opset 6.
DType infer_cast_dtype(const Operands& in, std::size_t /*output*/) {
  if (in.version() >= 6) return get_dtype_by_number(in.get_int("to"));
  std::string name(in.get_string("to"));
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  if (name == "float") return DType::Float32;
  return name == "double" ? DType::Float64 : dtype_named(name).value_or(DType::Unknown);
}

Outputs infer_cast(const Operands& in, Constraints& c) { return cast_tensor(c, in[0], infer_cast_dtype(in, 0)); }

Outputs infer_cast_like(const Operands& in, Constraints& c) {
  return in.get_dtype(1) == DType::Unknown ? copy_input_shape(in) : cast_tensor(c, in[0], in.get_dtype(1));
}

Outputs infer_dropout(const Operands& in, Constraints& c) {
  if (const Shape* ratio = get_optional_shape(in, c, 1))
    c.require(ratio->count_elements() == 1, {"ratio must have 1 element; got {}", ratio->count_elements()});
  if (const Shape* mode = get_optional_shape(in, c, 2))
    assume_precondition(c, !mode->is_empty(), "training_mode is not empty");
  for (const std::size_t input : {1, 2}) report_nonscalar_input(in, c, input);
  return {copy_input_shape(in), copy_input_shape(in)};
}

DType infer_dropout_dtype(const Operands& in, std::size_t output) {
  return output == 1 && in.version() >= 10 ? DType::Bool : in.get_dtype(0);
}

constexpr DTypeRule kBool = fixed_dtype<DType::Bool>;

constexpr BuiltinRule kElementwiseRules[] = {
    {"Abs", infer_unary<UnaryOp::Abs>},
    {"Acos", infer_same_shape},
    {"Acosh", infer_same_shape},
    {"Add", infer_binary<BinaryOp::Add>},
    {"And", infer_binary<BinaryOp::And>, kBool},
    {"Asin", infer_same_shape},
    {"Asinh", infer_same_shape},
    {"Atan", infer_same_shape},
    {"Atanh", infer_same_shape},
    {"BitCast", infer_same_shape, infer_cast_dtype},
    {"BitShift", infer_broadcast_shape},
    {"BitwiseAnd", infer_broadcast_shape},
    {"BitwiseNot", infer_same_shape},
    {"BitwiseOr", infer_broadcast_shape},
    {"BitwiseXor", infer_broadcast_shape},
    {"Cast", infer_cast, infer_cast_dtype},
    {"CastLike", infer_cast_like, same_dtype_as_input<1>},
    {"Ceil", infer_unary<UnaryOp::Ceil>},
    {"Celu", infer_same_shape},
    {"Clip", infer_clip},
    {"Cos", infer_same_shape},
    {"Cosh", infer_same_shape},
    {"Div", infer_binary<BinaryOp::Divide>},
    {"Dropout", infer_dropout, infer_dropout_dtype},
    {"Elu", infer_same_shape},
    {"Equal", infer_binary<BinaryOp::Equal>, kBool},
    {"Erf", infer_same_shape},
    {"Exp", infer_same_shape},
    {"Expm1", infer_same_shape},
    {"Floor", infer_unary<UnaryOp::Floor>},
    {"GeGLU", infer_equal_shapes},
    {"Gelu", infer_same_shape},
    {"Greater", infer_binary<BinaryOp::Greater>, kBool},
    {"GreaterOrEqual", infer_binary<BinaryOp::GreaterOrEqual>, kBool},
    {"HardSigmoid", infer_same_shape},
    {"HardSwish", infer_same_shape},
    {"Identity", infer_identity},
    {"IsInf", infer_same_shape, kBool},
    {"IsNaN", infer_same_shape, kBool},
    {"LeakyRelu", infer_same_shape},
    {"Less", infer_binary<BinaryOp::Less>, kBool},
    {"LessOrEqual", infer_binary<BinaryOp::LessOrEqual>, kBool},
    {"Log", infer_same_shape},
    {"Log1p", infer_same_shape},
    {"Max", infer_variadic<BinaryOp::Max>},
    {"Mean", infer_mean},
    {"Min", infer_variadic<BinaryOp::Min>},
    {"Mish", infer_same_shape},
    {"Mod", infer_mod},
    {"Mul", infer_binary<BinaryOp::Multiply>},
    {"Neg", infer_unary<UnaryOp::Negate>},
    {"Not", infer_unary<UnaryOp::Not>, kBool},
    {"Or", infer_binary<BinaryOp::Or>, kBool},
    {"PRelu", infer_prelu},
    {"Pow", infer_pow},
    {"Reciprocal", infer_unary<UnaryOp::Reciprocal>},
    {"Relu", infer_unary<UnaryOp::Relu>},
    {"Round", infer_unary<UnaryOp::Round>},
    {"Selu", infer_same_shape},
    {"Shrink", infer_same_shape},
    {"Sigmoid", infer_same_shape},
    {"Sign", infer_unary<UnaryOp::Sign>},
    {"Sin", infer_same_shape},
    {"Sinh", infer_same_shape},
    {"Softplus", infer_same_shape},
    {"Softsign", infer_same_shape},
    {"Sqrt", infer_unary<UnaryOp::Sqrt>},
    {"Sub", infer_binary<BinaryOp::Subtract>},
    {"Sum", infer_variadic<BinaryOp::Add>},
    {"SwiGLU", infer_equal_shapes},
    {"Swish", infer_same_shape},
    {"Tan", infer_same_shape},
    {"Tanh", infer_same_shape},
    {"ThresholdedRelu", infer_same_shape},
    {"Where", infer_where, same_dtype_as_input<1>},
    {"Xor", infer_binary<BinaryOp::Xor>, kBool},
};

}  // namespace

std::span<const BuiltinRule> get_onnx_elementwise_rules() { return kElementwiseRules; }

}  // namespace symshape
