// Operators that combine elements along axes.
#include <algorithm>

#include "operators/onnx/common.h"
#include "shapes/empty.h"
#include "shapes/operand_checks.h"
#include "shapes/reduce.h"
#include "shapes/registry.h"

namespace symshape {
namespace {

/// ONNX Runtime does not validate the axes of a scalar.
AxisList resolve_reduced_axes(Constraints& c, const Shape& x, std::span<const Expr> axes) {
  return x.empty() ? AxisList() : resolve_axes(c, axes, x.rank());
}

Outputs infer_reduction_with_unknown_axes(const Operands& in, Constraints& c) {
  c.report_unchecked("the values of axes depend on data");
  Shape shape = in.get_shape(0);
  for (Dim& dim : shape) dim = dim.is(1) ? dim : c.create_data_dependent_dim(min(dim, 1), max(dim, 1));
  return shape;
}

template <Reduction Kind>
Outputs infer_reduction(const Operands& in, Constraints& c) {
  require_vector(in, c, 1);

  const bool keep_axes = is_attribute_one(in, "keepdims", 1);
  if (in.has(1) && !in[1].elements && keep_axes) return infer_reduction_with_unknown_axes(in, c);
  const Elements listed = in.find_int_list(1, "axes").value_or(Elements{});
  if (!listed.empty())
    return reduce_tensor(c, Kind, in[0], resolve_reduced_axes(c, in.get_shape(0), listed), keep_axes);

  if (is_attribute_one(in, "noop_with_empty_axes")) return reduce_tensor(c, Kind, in[0], {}, keep_axes);
  if (!in.is_ranked(0) && !keep_axes) return Shape{};
  return reduce_tensor(c, Kind, in[0], make_all_axes(in.get_shape(0).rank()), keep_axes);
}

/// ReduceMax and ReduceMin, which are "any" and "all" for bool.
template <Reduction Kind>
Outputs infer_reduce_min_max(const Operands& in, Constraints& c) {
  Outputs outputs = infer_reduction<Kind>(in, c);
  if (in.get_dtype(0) != DType::Bool) return outputs;
  if (const Shape* x = get_optional_shape(in, c, 0)) {
    c.require(!x->is_empty() || outputs[0].shape->is_empty(),
              {"the reduced axes of a bool input must not be empty; got {} elements", x->count_elements()});
  }
  return outputs;
}

Outputs infer_arg_min_max(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  const AxisList axes = resolve_reduced_axes(c, x, Elements{in.get_int("axis", 0)});
  const Shape result = compute_reduced_shape(x, axes, is_attribute_one(in, "keepdims", 1));
  if (axes.empty()) return result;
  require_unless_empty(c, result, x[axes[0]] >= 1, {"axis {} must not be empty; got size {}", axes[0], x[axes[0]]});
  return make_index_tensor(x[axes[0]], result);
}

/// The axis of a cumulative sum or product, if it is known.
std::optional<std::size_t> resolve_cumulative_axis(const Operands& in, Constraints& c) {
  c.require(in.get_bool("exclusive") == is_attribute_one(in, "exclusive") &&
                in.get_bool("reverse") == is_attribute_one(in, "reverse"),
            {"exclusive ({}) and reverse ({}) must be 0 or 1", in.get_int("exclusive", 0), in.get_int("reverse", 0)});
  const Shape* x = get_optional_shape(in, c, 0);
  if (in.is_ranked(1) && !in.get_shape(1).count_elements().is_constant()) {
    // The kernel does not read `axis` if the input is empty.
    if (x != nullptr)
      require_unless_empty(c, *x, is_scalar_like(in.get_shape(1)),
                           {"axis must have 1 element; got {}", in.get_shape(1).count_elements()});
    c.report_unchecked("the value of axis must be in range");
    return std::nullopt;
  }
  const std::optional<Elements> axis = require_integer_elements(in, c, 1, 1);
  if (in.is_ranked(1))
    c.require(in.get_shape(1).rank() <= 1, {"axis must be a scalar or a vector; got rank {}", in.get_shape(1).rank()});
  if (x == nullptr) return std::nullopt;
  require_min_rank(c, *x, 1);
  if (!axis) return std::nullopt;
  const Expr rank = x->rank();
  const Cond valid = -rank <= axis->front() && axis->front() < rank;
  require_unless_empty(c, *x, valid, {"axis {} is out of range for rank {}", axis->front(), rank});
  return valid.is_true() && axis->front().is_constant() ? std::optional(resolve_axis(c, axis->front(), x->rank()))
                                                        : std::nullopt;
}

Outputs infer_cum_sum(const Operands& in, Constraints& c) {
  const std::optional<std::size_t> axis = resolve_cumulative_axis(in, c);
  return axis ? compute_cumulative_sum(c, in[0], *axis, is_attribute_one(in, "exclusive"),
                                       is_attribute_one(in, "reverse"))
              : copy_input_shape(in);
}

Outputs infer_cum_prod(const Operands& in, Constraints& c) {
  resolve_cumulative_axis(in, c);
  return copy_input_shape(in);
}

Outputs infer_log_cum_sum_exp(const Operands& in, Constraints& c) {
  resolve_axis_attribute(in, c, in.get_shape(0).rank(), 0);
  return in.get_shape(0);
}

constexpr BuiltinRule kReductionRules[] = {
    {"ArgMax", infer_arg_min_max, fixed_dtype<DType::Int64>},
    {"ArgMin", infer_arg_min_max, fixed_dtype<DType::Int64>},
    {"CumProd", infer_cum_prod},
    {"CumSum", infer_cum_sum},
    {"LogCumSumExp", infer_log_cum_sum_exp},
    {"ReduceL1", infer_reduction<Reduction::Other>},
    {"ReduceL2", infer_reduction<Reduction::Other>},
    {"ReduceLogSum", infer_reduction<Reduction::Other>},
    {"ReduceLogSumExp", infer_reduction<Reduction::Other>},
    {"ReduceMax", infer_reduce_min_max<Reduction::Max>},
    {"ReduceMean", infer_reduction<Reduction::Other>},
    {"ReduceMin", infer_reduce_min_max<Reduction::Min>},
    {"ReduceProd", infer_reduction<Reduction::Product>},
    {"ReduceSum", infer_reduction<Reduction::Sum>},
    {"ReduceSumSquare", infer_reduction<Reduction::Other>},
};

}  // namespace

std::span<const BuiltinRule> get_onnx_reduction_rules() { return kReductionRules; }

}  // namespace symshape
