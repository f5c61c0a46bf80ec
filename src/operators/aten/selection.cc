// Operators that search, sort, or select by value.
#include "shapes/selection.h"

#include "operators/aten/conventions.h"
#include "operators/aten/promotion.h"
#include "operators/aten/table.h"
#include "shapes/arithmetic.h"
#include "shapes/broadcast.h"
#include "shapes/indexing.h"
#include "shapes/reduce.h"

namespace symshape::aten {
namespace {

Outputs infer_nonzero(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("self");
  if (x.empty()) return Shape{count_nonzero(c, args.get_tensor("self")), 0};
  return compute_nonzero_coordinates(c, args.get_tensor("self"));
}

Outputs infer_nonzero_static(const Arguments& args, Constraints& c) {
  c.require(args.get_int("size") >= 0, {"size must be >= 0; got {}", args.get_int("size")});
  return Shape{args.get_int("size"), args.get_shape("self").rank()};
}

Outputs infer_nonzero_numpy(const Arguments& args, Constraints& c) {
  const Type& x = args.get_tensor(args.has("condition") ? "condition" : "self");
  const Shape& shape = Operands::get_ranked_shape(x);
  const Dim count = count_nonzero(c, x);
  Outputs coordinates;
  for (const Dim size : shape.empty() ? Shape{1} : shape) coordinates.push_back(make_index_tensor(size, {count}));
  report_unchecked_unless(c, coordinates.size() >= args.output_count(),
                          "the node has more outputs than its input has dims");
  return coordinates;
}

Outputs infer_where(const Arguments& args, Constraints& c) {
  if (!args.has("self")) return infer_nonzero_numpy(args, c);
  const DType dtype = infer_promoted_dtype(args.operands(), 0);
  return apply_where(c, args.get_tensor("condition"), convert_to_dtype(c, args.get_operand("self"), dtype),
                     convert_to_dtype(c, args.get_operand("other"), dtype));
}

DType infer_where_dtype(const Operands& in, std::size_t output) {
  return in.has("self") ? infer_promoted_dtype(in, output) : DType::Int64;
}

Outputs infer_masked_select(const Arguments& args, Constraints& c) {
  const Shape shape = broadcast(c, args.get_shape("self"), args.get_shape("mask"));
  return propagate_value_range(args.get_tensor("self"),
                               {count_nonzero(c, expand_to_shape(args.get_tensor("mask"), shape))});
}

/// The inverse indices and the counts have a defined shape only if they are requested.
Outputs infer_unique(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("self");
  Outputs outputs(3);
  Shape entries = x;
  Dim count = 0;
  if (args.has("dim")) {
    const std::size_t axis = resolve_dim(c, args.get_int("dim"), x.rank());
    assume_nonempty_or_throw(c, x.remove_axis(axis));
    entries = {x[axis]};
    count = count_distinct(c, x[axis]);
    outputs[0] = propagate_value_range(args.get_tensor("self"), x.replace_dim(axis, count));
  } else {
    count = count_distinct(c, x.count_elements());
    outputs[0] = propagate_value_range(args.get_tensor("self"), {count});
  }
  if (args.get_bool("return_inverse")) outputs[1] = make_index_tensor(count, entries);
  if (args.get_bool("return_counts")) outputs[2] = Shape{count};
  return outputs;
}

Outputs infer_sort(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("self");
  const Dim size = get_axis_size(x, wrap_axis(c, args.get_int("dim", -1), x));
  return {propagate_value_range(args.get_tensor("self"), x), make_index_tensor(size, x)};
}

Outputs infer_argsort(const Arguments& args, Constraints& c) { return infer_sort(args, c)[1]; }

Outputs infer_topk(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("self");
  const std::size_t axis = wrap_axis(c, args.get_int("dim", -1), x);
  const Dim size = get_axis_size(x, axis);
  const Expr k = args.get_int("k");
  c.require(k >= 0 && k <= size, {"k ({}) must be between 0 and the size of dim ({})", k, size});
  const Shape shape = x.empty() ? x : x.replace_dim(axis, k);
  return {propagate_value_range(args.get_tensor("self"), shape), make_index_tensor(size, shape)};
}

Outputs infer_searchsorted(const Arguments& args, Constraints& c) {
  const std::string_view name = args.has("boundaries") ? "boundaries" : "sorted_sequence";
  const Shape& sorted = args.get_shape(name);
  const Shape values = Operands::get_ranked_shape(args.get_operand("self"));
  require_argument_min_rank(c, name, sorted, 1);
  if (sorted.rank() > 1) {
    unify_argument_shape(c, "self, without its last dim,", values.take_front(values.rank() - 1),
                         sorted.take_front(sorted.rank() - 1));
  }
  require_shape(args, c, "sorter", sorted);
  if (args.has("sorter")) require_indices(c, args.get_tensor("sorter"), 0, sorted.back());
  return convert_to_dtype(c, make_index_tensor(sorted.back() + 1, values),
                          args.get_bool("out_int32") ? DType::Int32 : DType::Int64);
}

DType infer_searchsorted_dtype(const Operands& in, std::size_t /*output*/) {
  return Arguments(in).get_bool("out_int32") ? DType::Int32 : DType::Int64;
}

Outputs infer_isin(const Arguments& args, Constraints& /*c*/) {
  return args.has("elements") ? args.get_shape("elements") : Shape{};
}

Outputs infer_repeat_interleave(const Arguments& args, Constraints& c) {
  const bool has_self = args.has("self");
  const Shape& input_shape = args.get_shape(has_self ? "self" : "repeats");
  const Shape x = args.has("dim") ? input_shape : Shape{input_shape.count_elements()};
  const std::size_t axis = resolve_dim(c, args.get_int("dim", 0), x.rank());
  Dim total = 0;
  if (args.is_tensor("repeats")) {
    const Dim count = args.get_shape("repeats").count_elements();
    c.require(count == 1 || count == x[axis],
              {"repeats has {} elements; expected 1 or the size of dim ({})", count, x[axis]});
    c.report_unchecked("repeats depends on tensor data");
    total = args.has("output_size") ? select(x[axis] == 0, 0, args.get_int("output_size")) : c.create_unknown_dim();
  } else {
    const Expr repeats = args.get_int("repeats");
    c.require(repeats >= 0, {"repeats must be >= 0; got {}", repeats});
    total = x[axis] * repeats;
    const Dim output_size = args.get_int("output_size", total);
    c.require(total == output_size, {"output_size ({}) must equal the repeated size ({})", output_size, total});
  }
  return has_self ? propagate_value_range(args.get_tensor("self"), x.replace_dim(axis, total))
                  : copy_shape(Shape{total});
}

Outputs infer_bincount(const Arguments& args, Constraints& c) {
  c.report_unchecked("the bin indices in self depend on tensor data");
  return Shape{c.create_data_dependent_dim(args.get_int("minlength", 0), std::nullopt)};
}

DType infer_bincount_dtype(const Operands& in, std::size_t /*output*/) {
  return Arguments(in).has("weights") ? DType::Unknown : DType::Int64;
}

Outputs infer_histc(const Arguments& args, Constraints& c) {
  const Dim bins = args.get_int("bins", 100);
  c.require(bins >= 1, {"bins must be >= 1; got {}", bins});
  return Shape{bins};
}

Outputs infer_multinomial(const Arguments& args, Constraints& c) {
  const Shape& x = read_shape_of_min_rank(args, c, "self", 1);
  const Expr samples = args.get_int("num_samples");
  c.require(samples >= 1, {"num_samples must be >= 1; got {}", samples});
  if (!args.get_bool("replacement"))
    c.require(samples <= x.back(),
              {"num_samples ({}) must not exceed the category count ({}) with replacement=False", samples, x.back()});
  c.report_unchecked("the probabilities in self depend on tensor data");
  return make_index_tensor(x.back(), x.replace_dim(x.rank() - 1, samples));
}

constexpr std::array kSelectionRows{
    make_rule_row<infer_nonzero, kInt>("nonzero argwhere"),
    make_rule_row<infer_nonzero_static, kInt>("nonzero_static"),
    make_rule_row<infer_nonzero_numpy, kInt>("nonzero_numpy"),
    make_rule_row<infer_where, infer_where_dtype>("where"),
    make_rule_row<infer_masked_select>("masked_select"),
    make_rule_row<infer_unique, per_output_dtype<same_dtype_as_input<0>, kInt>>(
        "_unique _unique2 unique_dim unique_consecutive unique_dim_consecutive"),
    make_rule_row<infer_sort, per_output_dtype<same_dtype_as_input<0>, kInt>>("sort"),
    make_rule_row<infer_argsort, kInt>("argsort"),
    make_rule_row<infer_topk, per_output_dtype<same_dtype_as_input<0>, kInt>>("topk"),
    make_rule_row<infer_searchsorted, infer_searchsorted_dtype>("searchsorted bucketize"),
    make_rule_row<infer_isin, fixed_dtype<DType::Bool>>("isin"),
    make_rule_row<infer_repeat_interleave>("repeat_interleave"),
    make_rule_row<infer_bincount, infer_bincount_dtype>("bincount"),
    make_rule_row<infer_histc>("histc"),
    make_rule_row<infer_multinomial, kInt>("multinomial"),
};

}  // namespace

std::span<const BuiltinRule> get_selection_rules() { return build_rule_table<kSelectionRows>(); }

}  // namespace symshape::aten
