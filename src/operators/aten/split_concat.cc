// Operators that slice, split or concatenate tensors.
#include <algorithm>
#include <vector>

#include "operators/aten/conventions.h"
#include "operators/aten/promotion.h"
#include "operators/aten/table.h"
#include "shapes/layout.h"
#include "shapes/reshape.h"
#include "shapes/slice.h"
#include "shapes/split.h"

namespace symshape::aten {
namespace {

std::size_t read_dim_argument(const Arguments& args, Constraints& c) {
  return resolve_dim(c, args.get_int("dim", 0), args.get_shape("self").rank());
}

Outputs infer_slice(const Arguments& args, Constraints& c) {
  const std::size_t axis = read_dim_argument(args, c);
  const Dim size = args.get_shape("self")[axis];
  const Expr end = args.get_int("end", size);
  const Expr step = args.get_int("step", 1);
  c.require(step >= 1, {"step must be >= 1; got {}", step});
  const SliceRange positions =
      compute_slice_range(c, size, args.get_int("start", 0), end.is(kInfinity) ? size : end, step);
  return slice_tensor(c, args.get_tensor("self"), axis, positions);
}

Outputs infer_narrow(const Arguments& args, Constraints& c) {
  const std::size_t axis = read_dim_argument(args, c);
  const Dim size = args.get_shape("self")[axis];
  const Expr start = args.get_int("start");
  const Expr length = args.get_int("length");
  const Expr first = c.simplify(select(start < 0, start + size, start));
  c.require(length >= 0 && first >= 0 && first + length <= size,
            {"start ({}) and length ({}) are out of range for a dim of size {}", start, length, size});
  return slice_tensor(c, args.get_tensor("self"), axis, {first, length});
}

Type select_along_axis(Constraints& c, const Type& tensor, std::size_t axis, Expr position) {
  return reshape_unchecked(slice_tensor(c, tensor, axis, {position, 1}),
                           Operands::get_ranked_shape(tensor).remove_axis(axis));
}

Outputs infer_select(const Arguments& args, Constraints& c) {
  const std::size_t axis = read_dim_argument(args, c);
  const Dim size = args.get_shape("self")[axis];
  const Expr index = args.get_int("index");
  c.require(index >= -size && index < size, {"index ({}) is out of range for dim {} of size {}", index, axis, size});
  return select_along_axis(c, args.get_tensor("self"), axis, c.simplify(select(index < 0, index + size, index)));
}

/// `self` with the view that `Part` selects replaced by `src`.
template <AtenRule Part>
Outputs infer_view_scatter(const Arguments& args, Constraints& c) {
  require_shape(args, c, "src", Operands::get_ranked_shape(Part(args, c).front()));
  return args.get_shape("self");
}

/// Each tensor of a list is a separate output of the node, so their count is fixed.
void require_part_count(const Arguments& args, Constraints& c, std::string_view name, Expr count) {
  require_argument(c, name, count == args.output_count(),
                   {"({}) must equal the node's output count ({})", count, args.output_count()});
}

Outputs infer_unbind(const Arguments& args, Constraints& c) {
  const std::size_t axis = read_dim_argument(args, c);
  require_part_count(args, c, "the size of self along dim", args.get_shape("self")[axis]);
  Outputs items;
  for (std::size_t index = 0; index < args.output_count(); ++index) {
    items.push_back(select_along_axis(c, args.get_tensor("self"), axis, index));
  }
  return items;
}

Outputs infer_split(const Arguments& args, Constraints& c) {
  const std::size_t axis = read_dim_argument(args, c);
  if (args.get_kind("split_size") != Attribute::Kind::Integer) {
    return split_tensor(c, args.get_tensor("self"), axis,
                        args.get_ints(args.is_given("split_size") ? "split_size" : "split_sizes"));
  }
  const Dim size = args.get_shape("self")[axis];
  const Expr chunk = args.get_int("split_size");
  const std::size_t count = std::max<std::size_t>(args.output_count(), 1);
  c.require(size <= chunk * count && (size > chunk * (count - 1) || Cond(count == 1)),
            {"split_size ({}) must split a dim of size {} into the node's {} outputs", chunk, size, count});
  return split_into_chunks(c, args.get_tensor("self"), axis, chunk, count);
}

Outputs infer_chunk(const Arguments& args, Constraints& c) {
  const std::size_t axis = read_dim_argument(args, c);
  const Dim size = args.get_shape("self")[axis];
  const Expr chunks = args.get_int("chunks");
  c.require(chunks >= 1, {"chunks must be >= 1; got {}", chunks});
  const Dim chunk_size = c.simplify(ceil_div(size, chunks));
  const std::size_t count = std::max<std::size_t>(args.output_count(), 1);
  c.require((size == 0 && chunks == count) || (size > chunk_size * (count - 1) && size <= chunk_size * count),
            {"chunks ({}) must split a dim of size {} into the node's {} outputs", chunks, size, count});
  return split_into_chunks(c, args.get_tensor("self"), axis, chunk_size, count);
}

Outputs infer_tensor_split(const Arguments& args, Constraints& c) {
  const std::size_t axis = read_dim_argument(args, c);
  const Dim size = args.get_shape("self")[axis];
  Outputs parts;
  if (args.has("sections")) {
    require_part_count(args, c, "sections", args.get_int("sections"));
    const std::size_t count = args.output_count();
    c.require(count >= 1, {"sections must be >= 1; got {}", count});
    // The first `size % count` parts are one longer than the others.
    for (std::size_t part = 0; part < count; ++part) {
      const Expr first = floor_div(size, count) * part + min(size % count, part);
      parts.push_back(slice_tensor(c, args.get_tensor("self"), axis, {first, ceil_div(size - part, count)}));
    }
    return parts;
  }
  if (!args.has("indices")) throw InsufficientInfoError{"tensor_indices_or_sections depends on tensor data"};
  Elements ends = args.get_ints("indices");
  ends.push_back(size);
  Expr start = 0;
  for (const Expr end : ends) {
    parts.push_back(slice_tensor(c, args.get_tensor("self"), axis, compute_slice_range(c, size, start, end)));
    start = end;
  }
  return parts;
}

std::vector<Type> read_promoted_tensors(const Arguments& args, Constraints& c) {
  std::vector<Type> parts = args.operands("tensors");
  if (parts.empty()) c.fail("tensors must contain at least one tensor; got an empty list");
  const DType dtype = infer_common_dtype(args.operands(), 0);
  for (Type& part : parts) part = convert_to_dtype(c, part, dtype);
  return parts;
}

/// A tensor of shape [0] is skipped, whatever the rank of the others.
Type concatenate_tensors(Constraints& c, const std::vector<Type>& parts, Expr dim) {
  std::size_t rank = 0;
  for (const Type& part : parts) rank = std::max(rank, Operands::get_ranked_shape(part).rank());
  Tensors kept;
  for (const Type& part : parts) {
    if (rank > 1 && part.shape->rank() == 1) {
      c.require(part.shape->front() == 0,
                {"tensors must all have rank {} or the shape [0]; got the shape [{}]", rank, part.shape->front()});
    } else {
      c.require(part.shape->rank() == rank, {"tensors must all have rank {}; got rank {}", rank, part.shape->rank()});
      kept.push_back(&part);
    }
  }
  if (rank == 1 && !c.can_prove(dim == 0 || dim == -1)) {
    for (const Type& part : parts)
      c.require(part.shape->count_elements() == 0, {"dim ({}) is out of range for rank 1", dim});
    return parts.front();
  }
  return concatenate(c, kept, resolve_dim(c, dim, rank));
}

Outputs infer_cat(const Arguments& args, Constraints& c) {
  return concatenate_tensors(c, read_promoted_tensors(args, c), args.get_int("dim", 0));
}

Outputs infer_stack(const Arguments& args, Constraints& c) {
  std::vector<Type> parts = read_promoted_tensors(args, c);
  const Expr dim = args.get_int("dim", 0);
  const Shape shape = Operands::get_ranked_shape(parts.front());
  for (Type& part : parts) {
    unify_argument_shape(c, "each item of tensors", Operands::get_ranked_shape(part), shape);
    part = unsqueeze(c, part, Elements{dim});
  }
  return concatenate_tensors(c, parts, dim);
}

/// `hstack` and `vstack`, which first unsqueeze their tensors to rank `Rank`.
template <std::size_t Rank>
Outputs infer_stack_with_min_rank(const Arguments& args, Constraints& c) {
  std::vector<Type> parts = read_promoted_tensors(args, c);
  for (Type& part : parts) {
    while (Operands::get_ranked_shape(part).rank() < Rank) part = unsqueeze(c, part, Elements{Expr(0)});
  }
  return concatenate_tensors(c, parts, Rank == 1 && parts.front().shape->rank() > 1 ? 1 : 0);
}

Outputs infer_diff(const Arguments& args, Constraints& c) {
  const Expr dim = args.get_int("dim", -1);
  const Expr order = args.get_int("n", 1);
  std::vector<Type> parts{copy_shape(args.get_tensor("self"))};
  for (const char* name : {"prepend", "append"}) {
    if (args.has(name)) parts.push_back(copy_shape(args.get_tensor(name)));
  }
  require_argument_min_rank(c, "self", args.get_shape("self"), 1);
  const Shape joined =
      Operands::get_ranked_shape(parts.size() == 1 ? parts.front() : concatenate_tensors(c, parts, dim));
  if (c.branch(order == 0)) return args.get_shape("self");
  const std::size_t axis = resolve_dim(c, dim, joined.rank());
  return joined.replace_dim(axis, max(joined[axis] - order, 0));
}

DType infer_diff_dtype(const Operands& in, std::size_t output) {
  return Arguments(in).get_int("n", 1).is(0) ? in.get_dtype(0) : infer_common_dtype(in, output);
}

constexpr std::array kPartsRows{
    make_rule_row<infer_slice>("slice slice_copy"),
    make_rule_row<infer_narrow>("narrow narrow_copy"),
    make_rule_row<infer_select>("select select_copy"),
    make_rule_row<infer_view_scatter<infer_slice>>("slice_scatter"),
    make_rule_row<infer_view_scatter<infer_select>>("select_scatter"),
    make_rule_row<infer_unbind>("unbind unbind_copy"),
    make_rule_row<infer_split>(
        "split split_copy unsafe_split split_with_sizes split_with_sizes_copy unsafe_split_with_sizes"),
    make_rule_row<infer_chunk>("chunk unsafe_chunk"),
    make_rule_row<infer_tensor_split>("tensor_split"),
    make_rule_row<infer_cat, infer_common_dtype>("cat concat concatenate"),
    make_rule_row<infer_stack, infer_common_dtype>("stack"),
    make_rule_row<infer_stack_with_min_rank<1>, infer_common_dtype>("hstack"),
    make_rule_row<infer_stack_with_min_rank<2>, infer_common_dtype>("vstack row_stack"),
    make_rule_row<infer_diff, infer_diff_dtype>("diff"),
};

}  // namespace

std::span<const BuiltinRule> get_part_rules() { return build_rule_table<kPartsRows>(); }

}  // namespace symshape::aten
