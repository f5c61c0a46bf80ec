// Normalization. The `native` operators also return the statistics that they computed.
#include "base/format.h"
#include "operators/aten/conventions.h"
#include "operators/aten/table.h"
#include "shapes/empty.h"
#include "shapes/layout.h"

namespace symshape::aten {
namespace {

/// Requires one weight, bias and running statistic for each channel, and returns the number of channels.
Dim check_channel_parameters(const Arguments& args, Constraints& c) {
  const Shape& x = read_shape_of_min_rank(args, c, "input", 2);
  const bool is_native = get_operator_name(args) != "batch_norm" && get_operator_name(args) != "instance_norm";
  for (const char* name : {"weight", "bias", "running_mean", "running_var"}) {
    if (!args.has(name)) continue;
    const Dim count = args.get_shape(name).count_elements();
    report_unchecked_unless(c, args.get_shape(name).rank() == 1,
                            "weight, bias, running_mean or running_var does not have rank 1");
    if (is_native) {
      report_unchecked_unless(c, count == x[1],
                              "weight, bias, running_mean or running_var may not have one element per channel");
    } else if (const Cond matches = count == x[1]; !matches.is_true() && !c.can_prove(matches)) {
      const std::string message = format_text("{} has {{}} elements, but input has {{}} channels", name);
      require_unless_empty(c, x, matches, {message, count, x[1]});
    }
  }
  return x[1];
}

Outputs infer_batch_norm(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("input");
  if (x.rank() < 2) {
    c.require(x.is_empty(), {"a non-empty input must have rank >= 2; got rank {}", x.rank()});
    return x;
  }
  const Shape channels{check_channel_parameters(args, c)};
  const bool training = args.get_bool("training");
  if (training || args.get_bool("use_input_stats")) assume_nonempty_or_throw(c, x);
  const Shape saved = training ? channels : Shape{0};
  if (get_operator_name(args) != "_native_batch_norm_legit_functional") return {x, saved, saved};
  return {x, saved, saved, args.get_shape("running_mean"), args.get_shape("running_var")};
}

/// On the CPU, the statistics have the dtype of the parameters, which may be wider than the input's.
DType infer_statistics_dtype(const Operands& in, std::size_t output) {
  const Arguments args(in);
  if (output == 0) return in.get_dtype(0);
  for (const char* name : {"weight", "bias", "running_mean"}) {
    if (args.has(name)) return args.get_tensor(name).dtype;
  }
  return in.get_dtype(0);
}

Outputs infer_layer_norm(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("input");
  const Shape normalized = make_checked_shape(c, args.get_ints("normalized_shape"));
  require_argument_min_rank(c, "input", x, normalized.rank());
  const Shape outer = x.take_front(x.rank() - normalized.rank());
  Shape y = x;
  for (std::size_t axis = outer.rank(); axis < x.rank(); ++axis) {
    y[axis] = c.unify_dims(x[axis], normalized[axis - outer.rank()], "input has size {} where normalized_shape has {}");
  }
  require_shape(args, c, "weight", normalized);
  require_shape(args, c, "bias", normalized);
  const Shape statistics = join_shapes({outer, Shape(normalized.rank(), 1)});
  return {y, statistics, statistics};
}

Outputs infer_group_norm(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("input");
  if (args.has("C")) branch_or_throw(c, x.rank() >= 2, "input has rank < 2, which the kernel does not check");
  require_argument_min_rank(c, "input", x, 2);
  const Dim channels = args.get_int("C", x[1]);
  const std::string_view groups_name = args.has("group") ? "group" : "num_groups";
  const Expr groups = args.get_int(groups_name);
  require_argument(c, groups_name, groups >= 1, {"must be >= 1; got {}", groups});
  require_argument(c, groups_name, channels % groups == 0,
                   {"({}) must divide the channel count ({})", groups, channels});
  const Dim spatial_size = args.get_int("HxW", x.drop_front(2).count_elements());
  c.require(channels >= 1, {"the channel count must be >= 1; got {}", channels});
  if (args.has("HxW")) {
    c.require(spatial_size >= 1, {"HxW must be >= 1; got {}", spatial_size});
  } else {
    require_nonempty(c, "input", x.drop_front(2));
  }
  require_shape(args, c, "weight", {channels});
  require_shape(args, c, "bias", {channels});
  const Dim batch = args.get_int("N", x[0]);
  // The kernel does not check the element count if N is 0.
  if (const Dim count = batch * channels * spatial_size; !count.is(x.count_elements()) && c.branch(batch != 0))
    c.unify_dims(x.count_elements(), count, "input has {} elements, but N*C*HxW is {}");
  return {x, Shape{batch, groups}, Shape{batch, groups}};
}

Outputs infer_weight_norm(const Arguments& args, Constraints& c) {
  const Shape& v = args.get_shape("v");
  const Shape& g = args.get_shape("g");
  assume_nonempty_or_throw(c, v);
  const std::size_t axis = wrap_axis(c, args.get_int("dim", 0), v);
  const Shape lengths = v.empty() ? v : Shape(v.rank(), 1).replace_dim(axis, v[axis]);
  branch_or_throw(c, are_shapes_equal(g, lengths) || Cond(g.empty()), "the shape of g may not match v along dim");
  return {v, g};
}

constexpr std::array kNormalizationRows{
    make_rule_row<infer_batch_norm, infer_statistics_dtype>(
        "batch_norm instance_norm native_batch_norm _native_batch_norm_legit "
        "_native_batch_norm_legit_no_training _native_batch_norm_legit_functional"),
    make_rule_row<infer_layer_norm, infer_statistics_dtype>("layer_norm native_layer_norm rms_norm"),
    make_rule_row<infer_group_norm, infer_statistics_dtype>("group_norm native_group_norm"),
    make_rule_row<infer_weight_norm, per_output_dtype<same_dtype_as_input<0>, fixed_dtype<DType::Unknown>>>(
        "_weight_norm _weight_norm_interface"),
};

}  // namespace

std::span<const BuiltinRule> get_normalization_rules() { return build_rule_table<kNormalizationRows>(); }

}  // namespace symshape::aten
