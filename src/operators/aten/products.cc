// Matrix products, distances and attention.
#include <algorithm>
#include <vector>

#include "operators/aten/conventions.h"
#include "operators/aten/promotion.h"
#include "operators/aten/table.h"
#include "shapes/broadcast.h"
#include "shapes/einsum.h"
#include "shapes/empty.h"
#include "shapes/matmul.h"
#include "shapes/reduce.h"

namespace symshape::aten {
namespace {

/// The product of the last two tensor arguments, of exactly these ranks. Batch axes do not broadcast.
template <std::size_t LeftRank, std::size_t RightRank>
Outputs infer_matrix_product(const Arguments& args, Constraints& c) {
  const Operands& in = args.operands();
  const std::size_t left = args.has("mat1") || args.has("batch1") || args.has("mat") ? 1 : 0;
  const Shape a = read_shape_of_rank(args, c, get_input_name(in, left), LeftRank);
  const Shape b = read_shape_of_rank(args, c, get_input_name(in, left + 1), RightRank);
  if (LeftRank == 3)
    c.unify_dims(a[0], b[0],
                 left == 0 ? "self and mat2 must have the same batch size; got {} and {}"
                           : "batch1 and batch2 must have the same batch size; got {} and {}");
  return compute_matmul_shape(c, a, b);
}

template <AtenRule Product>
Outputs infer_add_product(const Arguments& args, Constraints& c) {
  if (args.has("mat")) assume_nonempty_or_throw(c, args.get_shape("mat"));
  const Shape shape = Operands::get_ranked_shape(Product(args, c).front());
  if (is_in_place_call(args)) return unify_argument_shape(c, "self", args.get_shape("self"), shape);
  require_broadcasts_to(c, args.get_shape("self"), shape);
  return shape;
}

Outputs infer_batch_sum_product(const Arguments& args, Constraints& c) {
  return Operands::get_ranked_shape(infer_matrix_product<3, 3>(args, c).front()).drop_front(1);
}

Outputs infer_outer(const Arguments& args, Constraints& c) {
  return join_shapes(
      {read_shape_of_rank(args, c, args.has("vec1") ? "vec1" : "self", 1), read_shape_of_rank(args, c, "vec2", 1)});
}

Outputs infer_matmul(const Arguments& args, Constraints& c) {
  return compute_matmul_shape(c, args.get_shape("self"), args.get_shape("other"));
}

Outputs infer_linear(const Arguments& args, Constraints& c) {
  const Shape& weight = args.get_shape("weight");
  const Shape shape = compute_matmul_shape(c, args.get_shape("input"), Shape(weight.rbegin(), weight.rend()));
  if (args.has("bias")) require_broadcasts_to(c, args.get_shape("bias"), shape);
  return shape;
}

Outputs infer_bilinear(const Arguments& args, Constraints& c) {
  const Shape weight = read_shape_of_rank(args, c, "weight", 3);
  const Shape& x = args.get_shape("input1");
  assume_nonempty_or_throw(c, weight);
  require_argument_min_rank(c, "input1", x, 1);
  const std::size_t last = x.rank() - 1;
  c.unify_dims(x[last], weight[1], "the last dim of input1 ({}) must equal dim 1 of weight ({})");
  require_shape(args, c, "input2", x.replace_dim(last, weight[2]));
  require_shape(args, c, "bias", {weight[0]});
  return x.replace_dim(last, weight[0]);
}

Outputs infer_einsum(const Arguments& args, Constraints& c) {
  std::vector<Shape> shapes;
  for (const Type& tensor : args.operands("tensors")) shapes.push_back(Operands::get_ranked_shape(tensor));
  return compute_einsum_shape(c, args.get_string("equation"), shapes);
}

/// Narrow integers become int64 if PyTorch reduces an axis with `sum`, and keep their dtype if it uses a matrix
/// product.
DType infer_einsum_dtype(const Operands& in, std::size_t output) {
  const DType dtype = infer_common_dtype(in, output);
  return is_integer_or_bool(dtype) && dtype != DType::Int64 ? DType::Unknown : dtype;
}

Outputs infer_tensordot(const Arguments& args, Constraints& c) {
  const Shape& a = args.get_shape("self");
  const Shape& b = args.get_shape("other");
  const AxisList a_axes = resolve_dims(c, args.get_ints("dims_self"), a.rank(), "dims_self");
  const AxisList b_axes = resolve_dims(c, args.get_ints("dims_other"), b.rank(), "dims_other");
  if (a_axes.size() != b_axes.size())
    c.fail({"dims_self and dims_other must have the same length; got {} and {}", a_axes.size(), b_axes.size()});
  for (std::size_t pair = 0; pair < a_axes.size(); ++pair) broadcast(c, a[a_axes[pair]], b[b_axes[pair]]);
  return join_shapes({compute_reduced_shape(a, a_axes, false), compute_reduced_shape(b, b_axes, false)});
}

Outputs infer_cross(const Arguments& args, Constraints& c) {
  const Shape& a = args.get_shape("self");
  const Shape b = read_shape_of_rank(args, c, "other", a.rank());
  const std::size_t axis = resolve_dim(c, args.get_int("dim", -1), a.rank());
  c.require(a[axis] == 3 && b[axis] == 3,
            {"self and other must have size 3 in dim {}; got {} and {}", axis, a[axis], b[axis]});
  return broadcast(c, a, b);
}

Outputs infer_cdist(const Arguments& args, Constraints& c) {
  const Shape& b = args.get_shape("x2");
  require_argument_min_rank(c, "x1", args.get_shape("x1"), 2);
  require_argument_min_rank(c, "x2", b, 2);
  return compute_matmul_shape(c, args.get_shape("x1"),
                              join_shapes({b.take_front(b.rank() - 2), {b.back(), b[b.rank() - 2]}}));
}

Outputs infer_pdist(const Arguments& args, Constraints& c) {
  if (get_operator_name(args) != "pdist")
    branch_or_throw(c, args.get_shape("self").rank() == 2,
                    "self does not have rank 2, which the kernel does not check");
  const Dim rows = read_shape_of_rank(args, c, "self", 2)[0];
  return Shape{floor_div(rows * (rows - 1), 2)};
}

Outputs infer_similarity(const Arguments& args, Constraints& c) {
  const Shape shape = broadcast(c, args.get_shape("x1"), args.get_shape("x2"));
  if (args.has("p")) assume_nonempty_or_throw(c, shape);
  const Elements dim{args.get_int("dim", get_operator_name(args) == "cosine_similarity" ? 1 : -1)};
  return compute_reduced_shape(shape, wrap_axes(c, dim, shape), args.get_bool("keepdim"));
}

DType infer_distance_dtype(const Operands& in, std::size_t output) {
  return to_real_dtype(infer_common_dtype(in, output));
}

/// The shape of `key` or `value`, with its heads repeated to the query's head count if `enable_gqa` is set.
Shape expand_kv_heads(const Arguments& args, Constraints& c, std::string_view name) {
  const Shape& query = args.get_shape("query");
  const Shape& shape = args.get_shape(name);
  require_argument_min_rank(c, name, shape, 2);
  if (!args.get_bool("enable_gqa")) return shape;
  require_argument_min_rank(c, name, shape, 3);
  require_argument_min_rank(c, "query", query, 3);
  const Dim heads = query[query.rank() - 3];
  const Dim groups = shape[shape.rank() - 3];
  assume_nonempty_or_throw(c, {heads, groups});
  require_argument(c, name, heads % groups == 0,
                   {"has {} heads, which must divide the {} heads of query", groups, heads});
  return shape.replace_dim(shape.rank() - 3, heads);
}

Outputs infer_attention(const Arguments& args, Constraints& c) {
  const Shape& query = read_shape_of_min_rank(args, c, "query", 2);
  const Shape& stored_value = read_shape_of_min_rank(args, c, "value", 2);
  require_argument_min_rank(c, "key", args.get_shape("key"), 2);
  // Without queries or values, the kernel returns zeros before it checks any size.
  if (c.branch(get_empty_condition(c, join_shapes({{query[query.rank() - 2]}, stored_value}))))
    return query.replace_dim(query.rank() - 1, stored_value.back());
  const Shape key = expand_kv_heads(args, c, "key");
  const Shape value = expand_kv_heads(args, c, "value");
  const Dim length = key[key.rank() - 2];
  const Shape scores =
      compute_matmul_shape(c, query, join_shapes({key.take_front(key.rank() - 2), {key.back(), length}}));
  if (args.has("attn_mask")) {
    require_broadcasts_to(c, args.get_shape("attn_mask"), scores);
    report_unchecked_unless(c, args.get_shape("attn_mask").rank() >= 2,
                            "some kernels require attn_mask to have rank >= 2");
  }
  report_unchecked_unless(c, length == value[value.rank() - 2], "key and value may differ in sequence length");
  return compute_matmul_shape(c, scores, value.replace_dim(value.rank() - 2, length));
}

Outputs infer_inner(const Arguments& args, Constraints& c) {
  const Shape& a = args.get_shape("self");
  const Shape& b = args.get_shape("other");
  if (a.empty() || b.empty()) return a.empty() ? b : a;
  c.unify_dims(a.back(), b.back(), "self and other must have the same last dim; got {} and {}");
  return join_shapes({a.take_front(a.rank() - 1), b.take_front(b.rank() - 1)});
}

Outputs infer_trace(const Arguments& args, Constraints& c) {
  read_shape_of_rank(args, c, "self", 2);
  return Shape{};
}

/// Each of `self` and `mat2` is a batch of matrices, or one matrix that `offs` splits into groups.
Outputs infer_grouped_product(const Arguments& args, Constraints& c) {
  const Shape& a = args.get_shape("self");
  const Shape& b = args.get_shape("mat2");
  if (a.rank() < 2 || a.rank() > 3 || b.rank() < 2 || b.rank() > 3)
    c.fail({"self and mat2 must have rank 2 or 3; got ranks {} and {}", a.rank(), b.rank()});
  const Dim rows = a[a.rank() - 2];
  const Dim depth = b[b.rank() - 2];
  // A traced call has aligned strides, so only a size that can change may break the alignment.
  report_unchecked_unless(c, a.back().is_constant() && depth.is_constant() && b.back().is_constant(),
                          "the strides of self and mat2 may not be multiples of 16 bytes");
  if (a.rank() == 3 || b.rank() == 3)
    c.unify_dims(a.back(), depth, "self and mat2 must have the same contraction size; got {} and {}");
  if (a.rank() == 3 && b.rank() == 3) {
    if (args.has("offs")) c.fail("offs must be None if self and mat2 have rank 3");
    return Shape{c.unify_dims(a[0], b[0], "self and mat2 must have the same batch size; got {} and {}"), rows,
                 b.back()};
  }
  if (!args.has("offs")) c.fail("offs is required if self or mat2 has rank 2");
  const Dim groups = read_shape_of_rank(args, c, "offs", 1)[0];
  c.report_unchecked("whether offs splits the matrices depends on its values");
  if (a.rank() == b.rank()) return Shape{groups, rows, b.back()};
  c.unify_dims(groups, a.rank() == 3 ? a[0] : b[0], "offs has {} elements, but there are {} matrices");
  return Shape{rows, b.back()};
}

/// A product with int8 weights of shape `[N, K]`.
Outputs infer_int8_weight_product(const Arguments& args, Constraints& c) {
  const Shape x = read_shape_of_rank(args, c, "self", 2);
  const Shape weight = read_shape_of_rank(args, c, "mat2", 2);
  c.unify_dims(x[1], weight[1], "self and mat2 must have the same size in dim 1; got {} and {}");
  require_shape(args, c, "scales", {weight[0]});
  return Shape{x[0], weight[0]};
}

constexpr DTypeRule kProductDType = infer_requested_dtype_or<same_dtype_as_input<0>>;

constexpr std::array kProductsRows{
    make_rule_row<infer_matrix_product<1, 1>>("dot vdot"),
    make_rule_row<infer_matrix_product<2, 1>>("mv"),
    make_rule_row<infer_matrix_product<2, 2>, kProductDType>("mm"),
    make_rule_row<infer_matrix_product<2, 2>, fixed_dtype<DType::Int32>>("_int_mm"),
    make_rule_row<infer_matrix_product<3, 3>, infer_requested_dtype_or<same_dtype_as_input<1>>>("bmm"),
    make_rule_row<infer_add_product<infer_matrix_product<2, 1>>, same_dtype_as_input<2>>("addmv_"),
    make_rule_row<infer_add_product<infer_matrix_product<2, 2>>, kProductDType>("addmm_"),
    make_rule_row<infer_add_product<infer_matrix_product<3, 3>>, kProductDType>("baddbmm_"),
    make_rule_row<infer_add_product<infer_batch_sum_product>>("addbmm"),
    make_rule_row<infer_add_product<infer_outer>, infer_common_dtype>("addr_"),
    make_rule_row<infer_outer, infer_common_dtype>("outer ger"),
    make_rule_row<infer_matmul>("matmul linalg_matmul"),
    make_rule_row<infer_linear>("linear"),
    make_rule_row<infer_bilinear>("bilinear"),
    make_rule_row<infer_einsum, infer_einsum_dtype>("einsum"),
    make_rule_row<infer_tensordot>("tensordot"),
    make_rule_row<infer_inner, infer_common_dtype>("inner"),
    make_rule_row<infer_trace, infer_accumulator_dtype>("trace"),
    make_rule_row<infer_grouped_product, kProductDType>("_grouped_mm"),
    make_rule_row<infer_int8_weight_product>("_weight_int8pack_mm"),
    make_rule_row<infer_cross>("linalg_cross"),
    make_rule_row<infer_cdist>("cdist _cdist_forward"),
    make_rule_row<infer_pdist>("pdist _pdist_forward"),
    make_rule_row<infer_similarity, infer_distance_dtype>("cosine_similarity pairwise_distance"),
    make_rule_row<infer_attention>("scaled_dot_product_attention"),
};

}  // namespace

std::span<const BuiltinRule> get_product_rules() { return build_rule_table<kProductsRows>(); }

}  // namespace symshape::aten
