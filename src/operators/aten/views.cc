// Operators that reshape, permute or repeat a tensor's elements.
#include <algorithm>
#include <utility>

#include "base/format.h"
#include "operators/aten/conventions.h"
#include "operators/aten/promotion.h"
#include "operators/aten/table.h"
#include "shapes/broadcast.h"
#include "shapes/indexing.h"
#include "shapes/layout.h"
#include "shapes/reduce.h"
#include "shapes/reshape.h"

namespace symshape::aten {
namespace {

/// The target shape, from `shape`, `size` or the tensor `other`.
Elements read_target_sizes(const Arguments& args) {
  if (args.has("other")) return {args.get_shape("other").begin(), args.get_shape("other").end()};
  return args.get_ints(args.is_given("shape") ? "shape" : "size");
}

Outputs infer_dtype_view(const Arguments& args, Constraints& c, DType dtype) {
  const Shape& x = args.get_shape("self");
  const int from = bits_per_element(args.get_tensor("self").dtype);
  const int to = bits_per_element(dtype);
  if (from == 0 || to == 0) throw InsufficientInfoError{"the element size of self or of dtype is not known"};
  if (from == to) return x;
  require_argument_min_rank(c, "self", x, 1);
  if (from < to) assume_nonempty_or_throw(c, x);  // an empty tensor's strides may not be divisible
  c.require(
      x.back() * from % to == 0,
      {"the last dim of self ({} elements of {} bits) must be a multiple of the {} bits of dtype", x.back(), from, to});
  return x.replace_dim(x.rank() - 1, floor_div(x.back() * from, to));
}

Outputs infer_view(const Arguments& args, Constraints& c) {
  if (const std::optional<DType> dtype = args.get_dtype()) return infer_dtype_view(args, c, *dtype);
  return reshape(c, args.get_tensor("self"), read_target_sizes(args), ZeroDimMode::Empty);
}

Outputs infer_view_as_real(const Arguments& args, Constraints& /*c*/) {
  return join_shapes({args.get_shape("self"), {2}});
}

Outputs infer_view_as_complex(const Arguments& args, Constraints& c) {
  const Shape& x = read_shape_of_min_rank(args, c, "self", 1);
  c.require(x.back() == 2, {"the last dim of self must have size 2; got {}", x.back()});
  return x.take_front(x.rank() - 1);
}

Outputs infer_flatten(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("self");
  const std::size_t first = wrap_axis(c, args.get_int("start_dim", 0), x, "start_dim");
  const std::size_t end = wrap_axis(c, args.get_int("end_dim", -1), x, "end_dim") + 1;
  if (first >= end) c.fail({"start_dim ({}) must not be greater than end_dim ({})", first, end - 1});
  return reshape_unchecked(
      args.get_tensor("self"),
      join_shapes({x.take_front(first), {x.take_front(end).drop_front(first).count_elements()}, x.drop_front(end)}));
}

Outputs infer_unflatten(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("self");
  const std::size_t axis = resolve_dim(c, args.get_int("dim"), x.rank());
  const Type parts = reshape(c, Shape{x[axis]}, args.get_ints("sizes"), ZeroDimMode::Empty);
  return reshape_unchecked(args.get_tensor("self"), join_shapes({x.take_front(axis), Operands::get_ranked_shape(parts),
                                                                 x.drop_front(axis + 1)}));
}

/// Unlike ONNX's Squeeze, this keeps an axis whose size is not 1.
Outputs infer_squeeze(const Arguments& args, Constraints& c) {
  if (!args.has("dim")) return squeeze_all(c, args.get_tensor("self"));
  const Shape& x = args.get_shape("self");
  AxisList ones;
  for (const std::size_t axis : wrap_axes(c, args.get_ints("dim"), x)) {
    if (c.branch(x[axis] == 1)) ones.push_back(axis);
  }
  return reshape_unchecked(args.get_tensor("self"), compute_reduced_shape(x, ones, false));
}

Outputs infer_unsqueeze(const Arguments& args, Constraints& c) {
  return unsqueeze(c, args.get_tensor("self"), args.get_ints("dim"));
}

Outputs infer_atleast_nd(const Arguments& args, Constraints& /*c*/) {
  const std::size_t rank = get_spatial_rank(args);
  Outputs outputs;
  for (const Type& tensor : args.operands(args.has("self") ? "self" : "tensors")) {
    Shape shape = Operands::get_ranked_shape(tensor);
    while (shape.rank() < rank) shape.insert(shape.rank() == 2 ? shape.end() : shape.begin(), 1);
    outputs.push_back(reshape_unchecked(tensor, shape));
  }
  return outputs;
}

Outputs infer_expand(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("self");
  Elements sizes = read_target_sizes(args);
  if (sizes.size() < x.rank()) c.fail({"size has {} values, fewer than the rank of self ({})", sizes.size(), x.rank()});
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    Expr& size = sizes[sizes.size() - x.rank() + axis];
    size = c.simplify(select(size == -1, x[axis], size));
  }
  Shape target = make_checked_shape(c, sizes);
  require_broadcasts_to(c, x, target);
  return expand_to_shape(args.get_tensor("self"), std::move(target));
}

Outputs infer_broadcast_tensors(const Arguments& args, Constraints& c) {
  const std::vector<Type> tensors = args.operands("tensors");
  Shape shape;
  for (const Type& tensor : tensors) shape = broadcast(c, shape, Operands::get_ranked_shape(tensor));
  Outputs outputs;
  for (const Type& tensor : tensors) outputs.push_back(expand_to_shape(tensor, shape));
  return outputs;
}

Outputs infer_meshgrid(const Arguments& args, Constraints& /*c*/) {
  const std::vector<Type> vectors = args.operands("tensors");
  if (vectors.size() > kMaxRank) {
    throw InsufficientInfoError{
        format_text("tensors has {} items, past the rank limit of {}", vectors.size(), kMaxRank)};
  }
  AxisList grid_axes = make_all_axes(vectors.size());
  if (args.get_string("indexing") == "xy" && grid_axes.size() >= 2) std::swap(grid_axes[0], grid_axes[1]);
  Shape grid;
  for (const std::size_t index : grid_axes) grid.push_back(Operands::get_ranked_shape(vectors[index]).count_elements());
  Outputs outputs;
  for (std::size_t index = 0; index < vectors.size(); ++index) {
    const Shape vector_shape = Shape(grid.rank(), 1).replace_dim(grid_axes[index], grid[grid_axes[index]]);
    outputs.push_back(expand_to_shape(reshape_unchecked(vectors[index], vector_shape), grid));
  }
  return outputs;
}

Outputs infer_permute(const Arguments& args, Constraints& c) {
  return transpose(c, args.get_tensor("self"),
                   resolve_dims(c, args.get_ints("dims"), args.get_shape("self").rank(), "dims"));
}

Outputs infer_transpose(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("self");
  const std::size_t first =
      wrap_axis(c, args.get_int("dim0", args.get_int("axis0", -2)), x, args.has("axis0") ? "axis0" : "dim0");
  const std::size_t second =
      wrap_axis(c, args.get_int("dim1", args.get_int("axis1", -1)), x, args.has("axis1") ? "axis1" : "dim1");
  AxisList order = make_all_axes(x.rank());
  if (first != second) std::swap(order[first], order[second]);
  return transpose(c, args.get_tensor("self"), order);
}

Outputs infer_matrix_transpose(const Arguments& args, Constraints& c) {
  const std::size_t rank = args.get_shape("self").rank();
  if (rank == 1 && get_operator_name(args) != "t" && !get_operator_name(args).starts_with("t_"))
    c.fail("self must be a matrix or a batch of matrices; got rank 1");
  return rank < 2 ? args.get_tensor("self") : infer_transpose(args, c);
}

Outputs infer_numpy_transpose(const Arguments& args, Constraints& c) {
  AxisList order = make_all_axes(args.get_shape("self").rank());
  std::reverse(order.begin(), order.end());
  return transpose(c, args.get_tensor("self"), order);
}

Outputs infer_movedim(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("self");
  const AxisList from = wrap_axes(c, args.get_ints("source"), x, "source");
  const AxisList to = wrap_axes(c, args.get_ints("destination"), x, "destination");
  if (from.size() != to.size())
    c.fail({"source and destination must have the same length; got {} and {}", from.size(), to.size()});
  AxisList order;
  std::size_t next_unmoved_axis = 0;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (const auto moved = std::find(to.begin(), to.end(), axis); moved != to.end()) {
      order.push_back(from[static_cast<std::size_t>(moved - to.begin())]);
      continue;
    }
    while (std::find(from.begin(), from.end(), next_unmoved_axis) != from.end()) ++next_unmoved_axis;
    order.push_back(next_unmoved_axis++);
  }
  return transpose(c, args.get_tensor("self"), order);
}

template <std::size_t MinRank>
Outputs infer_element_permutation(const Arguments& args, Constraints& c) {
  const Shape& x = read_shape_of_min_rank(args, c, "self", MinRank);
  resolve_dims(c, args.get_ints("dim"), x.rank());
  return propagate_value_range(args.get_tensor("self"), x);
}

Outputs infer_flip(const Arguments& args, Constraints& c) {
  wrap_axes(c, args.get_ints("dims"), args.get_shape("self"), "dims");
  return infer_element_permutation<0>(args, c);
}

Outputs infer_roll(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("self");
  for (const Expr dim : args.get_ints("dims")) {
    c.require((dim >= -Expr(x.rank()) && dim < x.rank()) || x.is_empty(),
              {"dims ({}) is out of range for rank {}", dim, x.rank()});
  }
  return infer_element_permutation<0>(args, c);
}

Outputs infer_tril_or_triu(const Arguments& args, Constraints& c) {
  require_argument_min_rank(c, "self", args.get_shape("self"), 2);
  return args.get_shape("self");
}

Outputs infer_repeat(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("self");
  Elements repeats = args.get_ints(args.is_given("repeats") ? "repeats" : "dims");
  if (repeats.size() < x.rank()) repeats.insert(repeats.begin(), x.rank() - repeats.size(), 1);
  const Shape expanded_shape = join_shapes({Shape(repeats.size() - x.rank(), 1), x});
  for (std::size_t axis = 0; axis < expanded_shape.rank(); ++axis) {
    // Only the product is checked, so an empty axis may be repeated a negative number of times.
    if (!c.can_prove(repeats[axis] >= 0)) assume_nonempty_or_throw(c, {expanded_shape[axis]});
  }
  return tile(c, reshape_unchecked(args.get_tensor("self"), expanded_shape), repeats);
}

Outputs infer_as_strided(const Arguments& args, Constraints& c) {
  const Shape shape = make_checked_shape(c, args.get_ints("size"));
  const Elements strides = read_strides(args, c, shape.rank());
  Expr last = args.get_int("storage_offset", 0);
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) last += (shape[axis] - 1) * strides[axis];
  report_unchecked_unless(c, last < args.get_shape("self").count_elements(),
                          "size, stride and storage_offset may exceed the storage of self");
  return shape;
}

Outputs infer_unfold(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("self");
  const std::size_t axis = wrap_axis(c, args.get_int("dimension"), x, "dimension");
  const Expr size = args.get_int("size");
  const Expr step = args.get_int("step");
  c.require(step >= 1 && size >= 0, {"step must be >= 1 and size must be >= 0; got step={}, size={}", step, size});
  c.require(size <= get_axis_size(x, axis),
            {"size ({}) must not exceed the size of self along dimension ({})", size, get_axis_size(x, axis)});
  const Shape windows = x.empty() ? x : x.replace_dim(axis, floor_div(x[axis] - size, step) + 1);
  return propagate_value_range(args.get_tensor("self"), join_shapes({windows, {size}}));
}

Shape compute_diagonal_shape(const Arguments& args, Constraints& c, Expr offset) {
  const Shape& x = args.get_shape("self");
  const AxisList axes =
      resolve_dims(c, Elements{args.get_int("dim1", 0), args.get_int("dim2", 1)}, x.rank(), "dim1 or dim2");
  require_distinct_axes(c, "dim1 and dim2", axes);
  const Dim length = max(min(x[axes[0]] + min(offset, 0), x[axes[1]] - max(offset, 0)), 0);
  return join_shapes({compute_reduced_shape(x, axes, false), {length}});
}

Outputs infer_diagonal(const Arguments& args, Constraints& c) {
  return propagate_value_range(args.get_tensor("self"), compute_diagonal_shape(args, c, args.get_int("offset", 0)));
}

Outputs infer_diagonal_scatter(const Arguments& args, Constraints& c) {
  require_shape(args, c, "src", compute_diagonal_shape(args, c, args.get_int("offset", 0)));
  return args.get_shape("self");
}

Outputs infer_diag(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("self");
  const Expr offset = args.get_int("diagonal", 0);
  return x.rank() == 1 ? Shape(2, x[0] + abs(offset)) : compute_diagonal_shape(args, c, offset);
}

Outputs infer_diag_embed(const Arguments& args, Constraints& c) {
  const Shape& x = read_shape_of_min_rank(args, c, "self", 1);
  const AxisList axes =
      resolve_dims(c, Elements{args.get_int("dim1", -2), args.get_int("dim2", -1)}, x.rank() + 1, "dim1 or dim2");
  require_distinct_axes(c, "dim1 and dim2", axes);
  Shape shape = x.take_front(x.rank() - 1);
  for (const std::size_t axis : {std::min(axes[0], axes[1]), std::max(axes[0], axes[1])}) {
    shape = join_shapes({shape.take_front(axis), {x.back() + abs(args.get_int("offset", 0))}, shape.drop_front(axis)});
  }
  return shape;
}

constexpr std::array kViewsRows{
    make_rule_row<infer_view, infer_requested_dtype_or<same_dtype_as_input<0>>>(
        "view view_copy view_as _unsafe_view reshape reshape_as _reshape_copy"),
    make_rule_row<infer_view_as_real, infer_real_dtype>("view_as_real view_as_real_copy"),
    make_rule_row<infer_view_as_complex, infer_complex_dtype>("view_as_complex view_as_complex_copy"),
    make_rule_row<infer_flatten>("flatten ravel"),
    make_rule_row<infer_unflatten>("unflatten"),
    make_rule_row<infer_squeeze>("squeeze_ squeeze_copy"),
    make_rule_row<infer_unsqueeze>("unsqueeze_ unsqueeze_copy"),
    make_rule_row<infer_atleast_nd>("atleast_1d atleast_2d atleast_3d"),
    make_rule_row<infer_expand>("expand expand_copy expand_as broadcast_to"),
    make_rule_row<infer_broadcast_tensors>("broadcast_tensors"),
    make_rule_row<infer_meshgrid>("meshgrid"),
    make_rule_row<infer_permute>("permute permute_copy"),
    make_rule_row<infer_transpose>("transpose_ transpose_copy swapaxes_ swapdims_"),
    make_rule_row<infer_matrix_transpose>("t_ t_copy mT mH adjoint matrix_H"),
    make_rule_row<infer_numpy_transpose>("numpy_T"),
    make_rule_row<infer_movedim>("movedim moveaxis"),
    make_rule_row<infer_element_permutation<0>>("msort"),
    make_rule_row<infer_element_permutation<1>>("flipud fft_fftshift fft_ifftshift"),
    make_rule_row<infer_element_permutation<2>>("fliplr"),
    make_rule_row<infer_flip>("flip"),
    make_rule_row<infer_roll>("roll"),
    make_rule_row<infer_tril_or_triu>("tril_ triu_"),
    make_rule_row<infer_repeat>("repeat tile"),
    make_rule_row<infer_as_strided>("as_strided_ as_strided_copy _reshape_alias"),
    make_rule_row<infer_unfold>("unfold unfold_copy"),
    make_rule_row<infer_diagonal>("diagonal diagonal_copy"),
    make_rule_row<infer_diagonal_scatter>("diagonal_scatter"),
    make_rule_row<infer_diag>("diag"),
    make_rule_row<infer_diag_embed>("diag_embed"),
};

}  // namespace

std::span<const BuiltinRule> get_view_rules() { return build_rule_table<kViewsRows>(); }

}  // namespace symshape::aten
