// Operators that read or write at the indices in a tensor.
#include "shapes/indexing.h"

#include <algorithm>
#include <vector>

#include "operators/aten/conventions.h"
#include "operators/aten/table.h"
#include "shapes/broadcast.h"
#include "shapes/empty.h"
#include "shapes/reduce.h"
#include "shapes/reshape.h"
#include "shapes/selection.h"

namespace symshape::aten {
namespace {

/// For each axis of `x`, the integer tensor that indexes it, if any. A mask expands to its nonzero coordinates.
std::vector<std::optional<Type>> expand_indices_by_axis(Constraints& c, const Shape& x, const Tensors& indices) {
  std::vector<std::optional<Type>> by_axis;
  for (const Type* index : indices) {
    if (index == nullptr) {
      by_axis.emplace_back();
    } else if (index->dtype == DType::Bool || index->dtype == DType::UInt8) {
      const Shape& mask = Operands::get_ranked_shape(*index);
      if (mask.empty()) throw InsufficientInfoError{"indices contains a mask of rank 0"};
      unify_argument_shape(c, "a mask in indices", mask, x.drop_front(by_axis.size()).take_front(mask.rank()));
      const Dim count = count_nonzero(c, *index);
      for (const Dim size : mask) by_axis.emplace_back(make_index_tensor(size, {count}));
    } else if (index->dtype == DType::Unknown) {
      throw InsufficientInfoError{"the dtype of a tensor in indices is not known"};
    } else {
      by_axis.emplace_back(*index);
    }
  }
  if (by_axis.size() > x.rank()) c.fail({"indices covers {} dims, but self has rank {}", by_axis.size(), x.rank()});
  by_axis.resize(x.rank());
  return by_axis;
}

/// NumPy's advanced indexing: the indices broadcast, and their axes go in front unless the indexed axes are adjacent.
Shape compute_indexed_shape(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("self");
  const std::vector<std::optional<Type>> indices = expand_indices_by_axis(c, x, args.get_tensors("indices"));
  Shape positions;
  AxisList indexed;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (!indices[axis]) continue;
    indexed.push_back(axis);
    positions = broadcast(c, positions, Operands::get_ranked_shape(*indices[axis]));
  }
  const Shape rest = compute_reduced_shape(x, indexed, false);
  const bool adjacent = !indexed.empty() && indexed.back() - indexed.front() + 1 == indexed.size();
  const std::size_t insertion_axis = adjacent ? indexed.front() : 0;
  const Shape result = join_shapes({rest.take_front(insertion_axis), positions, rest.drop_front(insertion_axis)});
  for (const std::size_t axis : indexed) {
    require_unless_empty(c, positions, x[axis] >= 1, {"cannot index dim {} of self, which has size {}", axis, x[axis]});
    require_indices(c, *indices[axis], -x[axis], x[axis], !result.is_empty());
  }
  return result;
}

Outputs infer_index(const Arguments& args, Constraints& c) {
  const Shape shape = compute_indexed_shape(args, c);
  const Tensors indices = args.get_tensors("indices");
  if (indices.size() == 1 && indices[0] != nullptr && indices[0]->dtype == DType::Int64) {
    return gather(args.get_tensor("self"), *indices[0], 0);
  }
  return propagate_value_range(args.get_tensor("self"), shape);
}

Outputs infer_index_put(const Arguments& args, Constraints& c) {
  require_broadcasts_to(c, args.get_shape("values"), compute_indexed_shape(args, c));
  return args.get_shape("self");
}

Outputs infer_embedding(const Arguments& args, Constraints& c) {
  const Shape table = read_shape_of_rank(args, c, "weight", 2);
  const Type& indices = args.get_tensor("indices");
  require_indices(c, indices, 0, table[0], table[1] != 0);
  if (!c.assume_nonzero(table[1])) c.report_unchecked("indices is not checked if dim 1 of weight has size 0");
  return join_shapes({Operands::get_ranked_shape(indices), {table[1]}});
}

Outputs infer_embedding_bag(const Arguments& args, Constraints& c) {
  const Shape table = read_shape_of_rank(args, c, "weight", 2);
  const Dim offsets = read_shape_of_rank(args, c, "offsets", 1)[0];
  const Dim bags = offsets - (args.get_bool("include_last_offset") ? 1 : 0);
  c.require(bags >= 0, {"offsets must have size >= 1 with include_last_offset=True; got {}", offsets});
  c.report_unchecked("indices and offsets depend on tensor data");
  // The other outputs are for the backward pass, and their sizes differ between kernels.
  return Shape{bags, table[1]};
}

/// The shape of the slices of `self` that the vector `index` selects along `dim`.
Shape compute_selected_shape(const Arguments& args, Constraints& c, bool allows_negative_indices,
                             bool skips_empty_axis = false) {
  const Shape& x = args.get_shape("self");
  const std::size_t axis = wrap_axis(c, args.get_int("dim"), x);
  const Dim size = get_axis_size(x, axis);
  if (args.get_shape("index").rank() > 1)
    c.fail({"index must have rank 0 or 1; got rank {}", args.get_shape("index").rank()});
  const Dim count = args.get_shape("index").count_elements();
  if (x.empty()) {
    assume_nonempty_or_throw(c, {count});
  } else {
    assume_nonempty_or_throw(c, x.remove_axis(axis));
  }
  require_indices(c, args.get_tensor("index"), allows_negative_indices ? -size : 0, size,
                  skips_empty_axis && x.rank() > 1 ? size != 0 : true);
  return x.empty() ? x : x.replace_dim(axis, count);
}

Outputs infer_index_select(const Arguments& args, Constraints& c) {
  const Shape shape = compute_selected_shape(args, c, false);
  const Type& x = args.get_tensor("self");
  const Shape entries{args.get_shape("index").count_elements()};
  const std::size_t axis = wrap_axis(c, args.get_int("dim"), shape);
  if (!shape.empty()) return gather(x, reshape_unchecked(args.get_tensor("index"), entries), axis);
  c.require(entries[0] == 1, {"index must have 1 element if self has rank 0; got {}", entries[0]});
  return x;
}

Outputs infer_index_fill(const Arguments& args, Constraints& c) {
  compute_selected_shape(args, c, true);
  return args.get_shape("self");
}

/// `index_add` does not read the indices if `self` is empty and has rank 2 or more.
template <bool SkipsEmptyAxis>
Outputs infer_index_update(const Arguments& args, Constraints& c) {
  const Shape entries = compute_selected_shape(args, c, false, SkipsEmptyAxis);
  const Shape& source = args.get_shape("source");
  if (entries.empty() || source.empty()) {
    report_unchecked_unless(c, entries.rank() == source.rank(),
                            "source and self differ in rank, and one of them has rank 0");
    c.unify_dims(source.count_elements(), args.get_shape("index").count_elements(),
                 "source and index must have the same element count; got {} and {}");
  } else {
    unify_argument_shape(c, "source", source, entries);
  }
  return args.get_shape("self");
}

/// The requirements of `gather` and `infer_scatter` on `index`: its values are in range for `dim` of `self`, and its
/// other sizes do not exceed those of `self`.
void check_gather_index(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("self");
  const Shape& index = args.get_shape("index");
  const std::size_t axis = wrap_axis(c, args.get_int("dim"), x);
  const DType index_dtype = args.get_tensor("index").dtype;
  if (index_dtype != DType::Unknown && index_dtype != DType::Int32 && index_dtype != DType::Int64)
    return c.require(index.is_empty(), "a non-empty index must have dtype int32 or int64");
  const std::size_t rank = std::max<std::size_t>(x.rank(), 1);
  if (std::max<std::size_t>(index.rank(), 1) != rank) {
    c.require(index.is_empty(),
              {"a non-empty index must have the rank of self ({}); got rank {}", x.rank(), index.rank()});
    return;
  }
  for (std::size_t other = 0; other < rank; ++other) {
    const Dim size = get_axis_size(index, other);
    const Dim max_size = get_axis_size(x, other);
    if (other != axis)
      require_unless_empty(c, index, size <= max_size,
                           {"index must not be larger than self in dim {}; got {} and {}", other, size, max_size});
    if (!args.has("src")) continue;
    const Dim values =
        get_axis_size(read_shape_of_rank(args, c, "src", args.get_shape("src").empty() && rank == 1 ? 0 : rank), other);
    require_unless_empty(c, index, size <= values,
                         {"index must not be larger than src in dim {}; got {} and {}", other, size, values});
  }
  require_indices(c, args.get_tensor("index"), 0, get_axis_size(x, axis));
}

Outputs infer_gather(const Arguments& args, Constraints& c) {
  check_gather_index(args, c);
  return propagate_value_range(args.get_tensor("self"), args.get_shape("index"));
}

Outputs infer_scatter(const Arguments& args, Constraints& c) {
  check_gather_index(args, c);
  return args.get_shape("self");
}

Outputs infer_take(const Arguments& args, Constraints& c) {
  const Dim count = args.get_shape("self").count_elements();
  require_indices(c, args.get_tensor("index"), -count, count);
  return propagate_value_range(args.get_tensor("self"), args.get_shape("index"));
}

Outputs infer_take_along_dim(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("self");
  c.report_unchecked("indices depends on tensor data");
  if (!args.has("dim")) return Shape{args.get_shape("indices").count_elements()};
  const Shape index = read_shape_of_rank(args, c, "indices", x.rank());
  const std::size_t axis = resolve_dim(c, args.get_int("dim"), x.rank());
  return propagate_value_range(args.get_tensor("self"), broadcast(c, x.replace_dim(axis, 1), index));
}

Outputs infer_masked_scatter(const Arguments& args, Constraints& c) {
  if (is_in_place_call(args)) require_broadcasts_to(c, args.get_shape("mask"), args.get_shape("self"));
  const Shape shape = broadcast(c, args.get_shape("self"), args.get_shape("mask"));
  const Dim needed = count_nonzero(c, expand_to_shape(args.get_tensor("mask"), shape));
  const Dim values = args.get_shape("source").count_elements();
  c.require(needed <= values, {"mask selects {} elements, but source has {}", needed, values});
  return shape;
}

Outputs infer_one_hot(const Arguments& args, Constraints& c) {
  const Type& indices = args.get_tensor("self");
  Expr classes = args.get_int("num_classes", -1);
  if (c.branch(classes == -1)) {
    require_nonempty(c, "self", args.get_shape("self"));
    classes = c.create_data_dependent_dim(1, std::nullopt);
    c.report_unchecked("num_classes=-1 makes the class count depend on tensor data");
  } else {
    c.require(classes >= 1, {"num_classes must be -1 or >= 1; got {}", classes});
    require_indices(c, indices, 0, classes);
  }
  return join_shapes({args.get_shape("self"), {classes}});
}

constexpr std::array kIndexingRows{
    make_rule_row<infer_index>("index _unsafe_index"),
    make_rule_row<infer_index_put>("index_put_ _unsafe_index_put _index_put_impl_"),
    make_rule_row<infer_embedding>("embedding"),
    make_rule_row<infer_embedding_bag, per_output_dtype<same_dtype_as_input<0>, fixed_dtype<DType::Unknown>>>(
        "embedding_bag _embedding_bag _embedding_bag_forward_only"),
    make_rule_row<infer_index_select>("index_select"),
    make_rule_row<infer_index_fill>("index_fill_"),
    make_rule_row<infer_index_update<true>>("index_add_"),
    make_rule_row<infer_index_update<false>>("index_copy_ index_reduce_"),
    make_rule_row<infer_gather>("gather"),
    make_rule_row<infer_scatter>("scatter_ scatter_add_ scatter_reduce_"),
    make_rule_row<infer_take>("take"),
    make_rule_row<infer_take_along_dim>("take_along_dim"),
    make_rule_row<infer_masked_scatter>("masked_scatter_"),
    make_rule_row<infer_one_hot, fixed_dtype<DType::Int64>>("one_hot"),
};

}  // namespace

std::span<const BuiltinRule> get_indexing_rules() { return build_rule_table<kIndexingRows>(); }

}  // namespace symshape::aten
