// Reductions and cumulative operators.
#include <cmath>

#include "operators/aten/conventions.h"
#include "operators/aten/promotion.h"
#include "operators/aten/table.h"
#include "shapes/arithmetic.h"
#include "shapes/indexing.h"
#include "shapes/reduce.h"

namespace symshape::aten {
namespace {

constexpr DTypeRule kAccumulatorDType = infer_requested_dtype_or<infer_accumulator_dtype>;

/// An absent or empty `dim` means all axes.
AxisList read_reduction_axes(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("self");
  const Elements dims = args.get_ints("dim");
  return dims.empty() ? make_all_axes(x.rank()) : wrap_axes(c, dims, x);
}

Outputs infer_statistic(const Arguments& args, Constraints& c) {
  return Outputs(2,
                 compute_reduced_shape(args.get_shape("self"), read_reduction_axes(args, c), args.get_bool("keepdim")));
}

template <Reduction Kind>
Outputs infer_sum_or_prod(const Arguments& args, Constraints& c) {
  const Type x = convert_to_dtype(c, args.get_tensor("self"), kAccumulatorDType(args.operands(), 0));
  return reduce_tensor(c, is_integer(x.dtype) ? Kind : Reduction::Other, x, read_reduction_axes(args, c),
                       args.get_bool("keepdim"));
}

/// For `any` and `all`, an empty `dim` means no axes.
Outputs infer_any_or_all(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("self");
  const AxisList axes = args.has("dim") ? wrap_axes(c, args.get_ints("dim"), x) : make_all_axes(x.rank());
  return compute_reduced_shape(x, axes, args.get_bool("keepdim"));
}

Outputs infer_full_reduction(const Arguments& /*args*/, Constraints& /*c*/) { return Shape{}; }

DType infer_any_or_all_dtype(const Operands& in, std::size_t /*output*/) {
  const DType dtype = in.get_dtype(0);
  return dtype == DType::UInt8 || dtype == DType::Unknown ? dtype : DType::Bool;
}

/// A reduction without an identity element. Returns the values and their indices.
template <Reduction Kind>
Outputs infer_extremum(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("self");
  const AxisList axes = read_reduction_axes(args, c);
  Shape compared;
  for (const std::size_t axis : axes) compared.push_back(x[axis]);
  require_nonempty(c, "self", compared);
  const Type values = reduce_tensor(c, Kind, args.get_tensor("self"), axes, args.get_bool("keepdim"));
  return {values, make_index_tensor(compared.count_elements(), Operands::get_ranked_shape(values))};
}

template <Reduction Kind>
Outputs infer_max_or_min(const Arguments& args, Constraints& c) {
  if (!args.has("other")) return infer_extremum<Kind>(args, c);
  const DType dtype = infer_promoted_dtype(args.operands(), 0);
  return apply_elementwise(c, Kind == Reduction::Max ? BinaryOp::Max : BinaryOp::Min,
                           convert_to_dtype(c, args.get_tensor("self"), dtype),
                           convert_to_dtype(c, args.get_tensor("other"), dtype));
}

Outputs infer_aminmax(const Arguments& args, Constraints& c) {
  return {infer_extremum<Reduction::Min>(args, c)[0], infer_extremum<Reduction::Max>(args, c)[0]};
}

Outputs infer_arg_extremum(const Arguments& args, Constraints& c) {
  return infer_extremum<Reduction::Other>(args, c)[1];
}

Outputs infer_median(const Arguments& args, Constraints& c) {
  return args.has("dim") ? infer_extremum<Reduction::Other>(args, c) : Shape{};
}

/// `kthvalue` and `mode`, whose `dim` defaults to the last axis.
Outputs infer_kthvalue(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("self");
  const Elements dim{args.get_int("dim", -1)};
  const Dim size = get_axis_size(x, wrap_axis(c, dim[0], x));
  const Expr k = args.get_int("k", 1);
  c.require(k >= 1 && k <= size, {"k ({}) must be between 1 and the size of dim ({})", k, size});
  const Shape shape = compute_reduced_shape(x, wrap_axes(c, dim, x), args.get_bool("keepdim"));
  return {propagate_value_range(args.get_tensor("self"), shape), make_index_tensor(size, shape)};
}

/// A norm of negative or infinite order has no identity element.
Outputs infer_norm(const Arguments& args, Constraints& c) {
  const char* name = args.has("ord") ? "ord" : "p";
  const bool is_named = args.get_kind(name) == Attribute::Kind::Text;
  if (get_operator_name(args) == "linalg_norm" && args.has(name) && !args.has("dim")) {
    require_argument_min_rank(c, "self", args.get_shape("self"), is_named ? 2 : 1);
  }
  if (is_named || !args.has(name)) return infer_statistic(args, c);
  const std::optional<double> order = args.get_float(name).constant();
  if (!order || *order < 0 || std::isinf(*order)) assume_nonempty_or_throw(c, args.get_shape("self"));
  return infer_statistic(args, c);
}

Outputs infer_along_axis(const Arguments& args, Constraints& c) {
  const Type& x = args.get_tensor("self");
  if (x.shape) wrap_axis(c, args.get_int("dim"), *x.shape);
  return Outputs(2, copy_shape(x));
}

DType infer_softmax_dtype(const Operands& in, std::size_t output) {
  return Arguments(in).get_bool("half_to_float") ? DType::Float32
                                                 : infer_requested_dtype_or<same_dtype_as_input<0>>(in, output);
}

Outputs infer_cumsum(const Arguments& args, Constraints& c) {
  const DType dtype = is_in_place_call(args) ? args.get_tensor("self").dtype : kAccumulatorDType(args.operands(), 0);
  const Type x = convert_to_dtype(c, args.get_tensor("self"), dtype);
  const Shape& shape = Operands::get_ranked_shape(x);
  if (shape.empty() || !is_integer(dtype)) return infer_along_axis(args, c);
  return compute_cumulative_sum(c, x, wrap_axis(c, args.get_int("dim"), shape));
}

constexpr std::array kReductionRows{
    make_rule_row<infer_sum_or_prod<Reduction::Sum>, kAccumulatorDType>("sum nansum"),
    make_rule_row<infer_sum_or_prod<Reduction::Product>, kAccumulatorDType>("prod"),
    make_rule_row<infer_statistic, infer_requested_dtype_or<same_dtype_as_input<0>>>("mean nanmean"),
    make_rule_row<infer_statistic, per_output_dtype<infer_real_dtype, same_dtype_as_input<0>>>(
        "std var std_mean var_mean"),
    make_rule_row<infer_statistic, infer_promoted_float_dtype>("logsumexp special_logsumexp"),
    make_rule_row<infer_statistic, kInt>("count_nonzero"),
    make_rule_row<infer_norm, infer_requested_dtype_or<infer_real_dtype>>(
        "norm linalg_vector_norm linalg_norm frobenius_norm"),
    make_rule_row<infer_any_or_all, infer_any_or_all_dtype>("any all"),
    make_rule_row<infer_full_reduction, kBool>("_is_all_true _is_any_true"),
    make_rule_row<infer_extremum<Reduction::Max>>("amax"),
    make_rule_row<infer_extremum<Reduction::Min>>("amin"),
    make_rule_row<infer_max_or_min<Reduction::Max>, per_output_dtype<infer_promoted_dtype, kInt>>("max"),
    make_rule_row<infer_max_or_min<Reduction::Min>, per_output_dtype<infer_promoted_dtype, kInt>>("min"),
    make_rule_row<infer_aminmax>("aminmax"),
    make_rule_row<infer_arg_extremum, kInt>("argmax argmin"),
    make_rule_row<infer_median, per_output_dtype<same_dtype_as_input<0>, kInt>>("median nanmedian"),
    make_rule_row<infer_kthvalue, per_output_dtype<same_dtype_as_input<0>, kInt>>("kthvalue mode"),
    make_rule_row<infer_along_axis, infer_softmax_dtype>(
        "softmax _softmax _safe_softmax log_softmax _log_softmax logcumsumexp"),
    make_rule_row<infer_along_axis, per_output_dtype<same_dtype_as_input<0>, kInt>>("cummax cummin"),
    make_rule_row<infer_along_axis, kAccumulatorDType>("cumprod_"),
    make_rule_row<infer_cumsum, kAccumulatorDType>("cumsum_"),
};

}  // namespace

std::span<const BuiltinRule> get_reduction_rules() { return build_rule_table<kReductionRows>(); }

}  // namespace symshape::aten
