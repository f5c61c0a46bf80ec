// Elementwise operators and dtype conversions.
#include "operators/aten/conventions.h"
#include "operators/aten/promotion.h"
#include "operators/aten/table.h"
#include "shapes/arithmetic.h"
#include "shapes/broadcast.h"

namespace symshape::aten {
namespace {

/// The result of an in-place operator is `self`, so the other operands must broadcast to its shape.
Type apply_in_place_result(const Arguments& args, Constraints& c, const Type& result) {
  if (!is_in_place_call(args)) return result;
  const Type& self = args.get_tensor("self");
  if (!result.shape || !self.shape) throw InsufficientInfoError{"the rank of an input is not known"};
  return convert_to_dtype(c, expand_to_shape(result, unify_argument_shape(c, "self", *self.shape, *result.shape)),
                          self.dtype);
}

Outputs infer_identity(const Arguments& args, Constraints& /*c*/) {
  return args.get_tensor(args.is_given("self") ? "self" : "input");
}

Outputs infer_elementwise(const Arguments& args, Constraints& /*c*/) { return copy_shape(args.operands()[0]); }

/// Broadcasts all tensor arguments except `out`, which is last.
Outputs infer_broadcast(const Arguments& args, Constraints& c) {
  const Operands& in = args.operands();
  Shape shape = in.get_shape(0);
  const std::size_t count = in.size() - (args.has("out") ? 1 : 0);
  for (std::size_t input = 1; input < count; ++input) {
    if (is_in_place_call(args)) {
      require_broadcasts_to(c, in.get_shape(input), shape);
    } else {
      shape = broadcast(c, shape, in.get_shape(input));
    }
  }
  return shape;
}

template <UnaryOp Op>
Outputs infer_unary(const Arguments& args, Constraints& c) {
  const Type& x = args.get_tensor("self");
  return is_complex(x.dtype) ? copy_shape(x) : apply_elementwise(c, Op, x);
}

template <UnaryOp Op>
Outputs infer_float_unary(const Arguments& args, Constraints& c) {
  return apply_elementwise(
      c, Op, convert_to_dtype(c, args.get_tensor("self"), infer_promoted_float_dtype(args.operands(), 0)));
}

Outputs infer_round(const Arguments& args, Constraints& c) {
  return args.has("decimals") ? infer_elementwise(args, c) : infer_unary<UnaryOp::Round>(args, c);
}

Outputs infer_logical_not(const Arguments& args, Constraints& c) {
  return apply_in_place_result(
      args, c, apply_elementwise(c, UnaryOp::Not, convert_to_dtype(c, args.get_tensor("self"), DType::Bool)));
}

Outputs infer_bitwise_not(const Arguments& args, Constraints& c) {
  return args.get_tensor("self").dtype == DType::Bool ? infer_logical_not(args, c) : infer_elementwise(args, c);
}

/// `self op other`, computed in `dtype`.
Outputs infer_binary_in_dtype(const Arguments& args, Constraints& c, BinaryOp op, DType dtype,
                              std::string_view other = "other") {
  const bool is_arithmetic = op < BinaryOp::Equal;
  if (dtype == DType::Unknown || (dtype == DType::Bool && is_arithmetic)) return infer_broadcast(args, c);
  return apply_in_place_result(args, c,
                               apply_elementwise(c, op, convert_to_dtype(c, args.get_operand("self"), dtype),
                                                 convert_to_dtype(c, args.get_operand(other), dtype)));
}

template <BinaryOp Op>
Outputs infer_binary(const Arguments& args, Constraints& c) {
  if (args.has("alpha")) return infer_broadcast(args, c);
  return infer_binary_in_dtype(args, c, Op, infer_promoted_dtype(args.operands(), 0));
}

/// For floats, these operators round in ways that have no formula.
template <BinaryOp Op>
Outputs infer_integer_binary(const Arguments& args, Constraints& c) {
  return is_integer(infer_promoted_dtype(args.operands(), 0)) ? infer_binary<Op>(args, c) : infer_broadcast(args, c);
}

template <BinaryOp Op>
Outputs infer_logical(const Arguments& args, Constraints& c) {
  return infer_binary_in_dtype(args, c, Op, DType::Bool);
}

template <BinaryOp Op>
Outputs infer_bitwise(const Arguments& args, Constraints& c) {
  return infer_promoted_dtype(args.operands(), 0) == DType::Bool ? infer_logical<Op>(args, c)
                                                                 : infer_broadcast(args, c);
}

Outputs infer_rsub(const Arguments& args, Constraints& c) {
  const DType dtype = infer_promoted_dtype(args.operands(), 0);
  if (args.has("alpha") || !is_integer(dtype)) return infer_broadcast(args, c);
  return apply_elementwise(c, BinaryOp::Subtract, convert_to_dtype(c, args.get_operand("other"), dtype),
                           convert_to_dtype(c, args.get_operand("self"), dtype));
}

Outputs infer_div(const Arguments& args, Constraints& c) {
  if (!args.has("rounding_mode"))
    return infer_binary_in_dtype(args, c, BinaryOp::Divide, infer_promoted_float_dtype(args.operands(), 0));
  return args.get_string("rounding_mode") == "floor" ? infer_integer_binary<BinaryOp::FloorDivide>(args, c)
                                                     : infer_integer_binary<BinaryOp::Divide>(args, c);
}

DType infer_div_dtype(const Operands& in, std::size_t output) {
  return Arguments(in).has("rounding_mode") ? infer_promoted_dtype(in, output) : infer_promoted_float_dtype(in, output);
}

Outputs infer_pow(const Arguments& args, Constraints& c) {
  const DType dtype = infer_promoted_dtype(args.operands(), 0);
  return is_integer(dtype) ? infer_binary_in_dtype(args, c, BinaryOp::Power, dtype, "exponent")
                           : infer_broadcast(args, c);
}

Outputs infer_clamp(const Arguments& args, Constraints& c) {
  const DType dtype = infer_promoted_dtype(args.operands(), 0);
  if (dtype == DType::Unknown || dtype == DType::Bool) return infer_broadcast(args, c);
  Type result = convert_to_dtype(c, args.get_tensor("self"), dtype);
  if (args.has("min"))
    result = apply_elementwise(c, BinaryOp::Max, result, convert_to_dtype(c, args.get_operand("min"), dtype));
  if (args.has("max"))
    result = apply_elementwise(c, BinaryOp::Min, result, convert_to_dtype(c, args.get_operand("max"), dtype));
  return apply_in_place_result(args, c, result);
}

Outputs infer_masked_fill(const Arguments& args, Constraints& c) {
  const Type& self = args.get_tensor("self");
  return apply_in_place_result(
      args, c,
      apply_where(c, args.get_tensor("mask"), convert_to_dtype(c, args.get_operand("value"), self.dtype), self));
}

Outputs infer_copy(const Arguments& args, Constraints& c) {
  const Type source =
      convert_to_dtype(c, args.get_operand(args.has("src") ? "src" : "value"), args.get_tensor("self").dtype);
  require_broadcasts_to(c, Operands::get_ranked_shape(source), args.get_shape("self"));
  return expand_to_shape(source, args.get_shape("self"));
}

DType infer_conversion_dtype(const Operands& in, std::size_t output) {
  const Arguments args(in);
  return args.has("other") ? args.get_tensor("other").dtype
                           : infer_requested_dtype_or<same_dtype_as_input<0>>(in, output);
}

Outputs infer_conversion(const Arguments& args, Constraints& c) {
  return convert_to_dtype(c, args.get_tensor("self"), infer_conversion_dtype(args.operands(), 0));
}

Outputs infer_dropout(const Arguments& args, Constraints& c) {
  return args.get_bool("train", true) ? infer_elementwise(args, c) : infer_identity(args, c);
}

Outputs infer_feature_dropout(const Arguments& args, Constraints& c) {
  const Shape& x = args.operands().get_shape(0);
  if (x.rank() < 2 && args.get_bool("train", true)) {
    const std::optional<double> probability = args.get_float("p").constant();
    if (probability != 0.0 && probability != 1.0)
      c.require(x.is_empty(), {"a non-empty input must have rank >= 2; got rank {}", x.rank()});
  }
  return infer_dropout(args, c);
}

Outputs infer_bernoulli(const Arguments& args, Constraints& c) {
  if (args.is_tensor("p")) {
    assume_nonempty_or_throw(c, args.get_shape("self"));
    require_broadcasts_to(c, args.get_shape("p"), args.get_shape("self"));
  }
  return infer_elementwise(args, c);
}

Outputs infer_isclose(const Arguments& args, Constraints& c) {
  Outputs outputs = infer_broadcast(args, c);
  if (args.get_bool("equal_nan") && !is_integer_or_bool(args.get_tensor("self").dtype)) {
    report_unchecked_unless(c, are_shapes_equal(Operands::get_ranked_shape(outputs.front()), args.get_shape("self")),
                            "with equal_nan=True, the kernel may fail to broadcast self");
  }
  return outputs;
}

Outputs infer_elementwise_pair(const Arguments& args, Constraints& c) {
  if (get_operator_name(args) == "native_dropout")
    assume_nonempty_or_throw(c, args.get_shape("input"));  // the mask of an empty input is not bool
  return Outputs(2, copy_shape(args.operands()[0]));
}

Outputs infer_prelu(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("self");
  const Dim slopes = args.get_shape("weight").count_elements();
  const Dim channels = x.rank() >= 2 ? x[1] : 1;
  c.require(slopes == 1 || slopes == channels,
            {"weight has {} elements; expected 1 or the channel count of self ({})", slopes, channels});
  return x;
}

Outputs infer_glu(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("self");
  const std::size_t axis = resolve_dim(c, args.get_int("dim", -1), x.rank());
  c.require(x[axis] % 2 == 0, {"self must have an even size in dim {}; got {}", axis, x[axis]});
  return x.replace_dim(axis, floor_div(x[axis], 2));
}

DType infer_angle_dtype(const Operands& in, std::size_t /*output*/) { return to_real_dtype(in.get_dtype(0)); }

DType infer_square_dtype(const Operands& in, std::size_t /*output*/) {
  return in.get_dtype(0) == DType::Bool ? DType::Int64 : in.get_dtype(0);
}

constexpr std::array kPointwiseRows{
    make_rule_row<infer_identity>(
        "alias alias_copy clone contiguous detach_ detach_copy lift_fresh lift_fresh_copy positive "
        "requires_grad_ resolve_conj resolve_neg conj _conj conj_physical_"),
    make_rule_row<infer_conversion, infer_conversion_dtype>("to _to_copy type_as"),
    make_rule_row<infer_copy>("copy_ fill_"),
    make_rule_row<infer_dropout>("dropout_ alpha_dropout_"),
    make_rule_row<infer_feature_dropout>("feature_dropout_ feature_alpha_dropout_"),
    make_rule_row<infer_elementwise_pair, per_output_dtype<same_dtype_as_input<0>, kBool>>("native_dropout"),
    make_rule_row<infer_elementwise_pair, per_output_dtype<same_dtype_as_input<0>, fixed_dtype<DType::Int32>>>("frexp"),
    make_rule_row<infer_elementwise>(
        "celu_ elu_ gelu_ hardshrink hardsigmoid_ hardswish_ hardtanh_ leaky_relu_ log_sigmoid mish_ "
        "relu6_ rrelu_ selu_ silu_ softplus softshrink threshold_ frac_ trunc_ fix_ sgn_ nan_to_num_ "
        "uniform_ normal_functional exponential_ cauchy_ geometric_ log_normal_ random_ poisson"),
    make_rule_row<infer_elementwise, infer_promoted_float_dtype>(
        "acos_ acosh_ asin_ asinh_ atan_ atanh_ arccos_ arccosh_ arcsin_ arcsinh_ arctan_ arctanh_ cos_ cosh_ sin_ "
        "sinc_ sinh_ tan_ tanh_ deg2rad_ rad2deg_ digamma_ lgamma_ erf_ erfc_ erfinv_ exp_ exp2_ expm1_ i0_ log_ "
        "log10_ log1p_ log2_ logit_ rsqrt_ sigmoid_ special_erf special_erfc special_expit special_expm1 "
        "special_log1p special_logit special_ndtr special_ndtri special_log_ndtr special_entr special_erfcx "
        "special_i0e special_i1 special_i1e polygamma_"),
    make_rule_row<infer_elementwise, infer_square_dtype>("square_"),
    make_rule_row<infer_elementwise, infer_real_dtype>("real imag"),
    make_rule_row<infer_elementwise, infer_angle_dtype>("angle"),
    make_rule_row<infer_elementwise, kBool>("isfinite isinf isnan isneginf isposinf isreal signbit"),
    make_rule_row<infer_unary<UnaryOp::Abs>, infer_real_dtype>("abs_ absolute_"),
    make_rule_row<infer_unary<UnaryOp::Negate>>("neg_ negative_"),
    make_rule_row<infer_unary<UnaryOp::Sign>>("sign_"),
    make_rule_row<infer_unary<UnaryOp::Relu>>("relu_"),
    make_rule_row<infer_unary<UnaryOp::Floor>>("floor_"),
    make_rule_row<infer_unary<UnaryOp::Ceil>>("ceil_"),
    make_rule_row<infer_round>("round_"),
    make_rule_row<infer_float_unary<UnaryOp::Sqrt>, infer_promoted_float_dtype>("sqrt_"),
    make_rule_row<infer_float_unary<UnaryOp::Reciprocal>, infer_promoted_float_dtype>("reciprocal_"),
    make_rule_row<infer_logical_not, kBool>("logical_not_"),
    make_rule_row<infer_bitwise_not>("bitwise_not_"),
    make_rule_row<infer_broadcast>("_prelu_kernel"),
    make_rule_row<infer_prelu>("prelu"),
    make_rule_row<infer_glu>("glu"),

    make_rule_row<infer_binary<BinaryOp::Add>, infer_promoted_dtype>("add_"),
    make_rule_row<infer_binary<BinaryOp::Subtract>, infer_promoted_dtype>("sub_ subtract_"),
    make_rule_row<infer_rsub, infer_promoted_dtype>("rsub"),
    make_rule_row<infer_binary<BinaryOp::Multiply>, infer_promoted_dtype>("mul_ multiply_"),
    make_rule_row<infer_div, infer_div_dtype>("div_ divide_ true_divide_"),
    make_rule_row<infer_integer_binary<BinaryOp::FloorDivide>, infer_promoted_dtype>("floor_divide_"),
    make_rule_row<infer_integer_binary<BinaryOp::Modulo>, infer_promoted_dtype>("remainder_"),
    make_rule_row<infer_integer_binary<BinaryOp::Remainder>, infer_promoted_dtype>("fmod_"),
    make_rule_row<infer_pow, infer_promoted_dtype>("pow_"),
    make_rule_row<infer_binary<BinaryOp::Max>, infer_promoted_dtype>("maximum"),
    make_rule_row<infer_binary<BinaryOp::Min>, infer_promoted_dtype>("minimum"),
    make_rule_row<infer_clamp, infer_promoted_dtype>("clamp_ clamp_max_ clamp_min_ clip_"),
    make_rule_row<infer_binary<BinaryOp::Equal>, kBool>("eq_"),
    make_rule_row<infer_binary<BinaryOp::NotEqual>, kBool>("ne_ not_equal_"),
    make_rule_row<infer_binary<BinaryOp::Less>, kBool>("lt_ less_"),
    make_rule_row<infer_binary<BinaryOp::LessOrEqual>, kBool>("le_ less_equal_"),
    make_rule_row<infer_binary<BinaryOp::Greater>, kBool>("gt_ greater_"),
    make_rule_row<infer_binary<BinaryOp::GreaterOrEqual>, kBool>("ge_ greater_equal_"),
    make_rule_row<infer_logical<BinaryOp::And>, kBool>("logical_and_"),
    make_rule_row<infer_logical<BinaryOp::Or>, kBool>("logical_or_"),
    make_rule_row<infer_logical<BinaryOp::Xor>, kBool>("logical_xor_"),
    make_rule_row<infer_bitwise<BinaryOp::And>, infer_promoted_dtype>("bitwise_and_ __and__ __iand__"),
    make_rule_row<infer_bitwise<BinaryOp::Or>, infer_promoted_dtype>("bitwise_or_ __or__ __ior__"),
    make_rule_row<infer_bitwise<BinaryOp::Xor>, infer_promoted_dtype>("bitwise_xor_ __xor__ __ixor__"),
    make_rule_row<infer_masked_fill>("masked_fill_"),
    make_rule_row<infer_broadcast, infer_promoted_dtype>(
        "addcmul_ fmax fmin gcd_ lcm_ heaviside_ lerp_ nextafter_ logaddexp logaddexp2 "
        "bitwise_left_shift_ bitwise_right_shift_ __lshift__ __rshift__ __ilshift__ __irshift__"),
    make_rule_row<infer_broadcast, infer_promoted_float_dtype>(
        "addcdiv_ atan2_ arctan2_ copysign_ hypot_ igamma_ igammac_ xlogy_ special_xlog1py"),
    make_rule_row<infer_isclose, kBool>("isclose"),
    make_rule_row<infer_broadcast, infer_complex_dtype>("complex polar"),
    make_rule_row<infer_bernoulli>("bernoulli_"),
};

}  // namespace

std::span<const BuiltinRule> get_pointwise_rules() { return build_rule_table<kPointwiseRows>(); }

}  // namespace symshape::aten
