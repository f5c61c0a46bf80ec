// Operators that read or write elements by index.
#include "shapes/indexing.h"

#include "base/format.h"
#include "operators/onnx/common.h"
#include "shapes/axes.h"
#include "shapes/empty.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"
#include "shapes/scalar.h"
#include "shapes/scatter.h"
#include "shapes/slice.h"

namespace symshape {
namespace {

constexpr std::string_view kSentinelReason = "an end of 2^31-1 means the end of the axis";

/// ONNX Runtime treats an end of 2^31-1 or 2^63-1 as the end of the axis in the direction of the step.
Cond is_end_sentinel(Expr end) { return end == kMaxInt32 || make_comparable(end, kInfinity) == kInfinity; }

Expr resolve_sentinel(Constraints& c, Dim size, Expr end, Expr step) {
  const Cond is_sentinel = is_end_sentinel(end);
  if (is_sentinel.is_false()) return end;
  if (c.branch(step < 0)) {
    if (is_sentinel.is_true() && size.is_constant()) report_static_shape_mismatch(c);
    const bool is_excluded = !end.is_constant() && c.assume_int32_size(end < kMaxInt32, kSentinelReason);
    return is_excluded ? end : select(is_sentinel, -size - 1, end);
  }
  if (is_sentinel.is_true()) return kInfinity;
  if (c.can_prove(size <= kMaxInt32) || c.can_prove(end >= size) || c.can_prove(end < kMaxInt32)) return end;
  if (!c.assume_int32_size(size <= kMaxInt32, kSentinelReason))
    c.report_trusted("the sliced axis is shorter than 2^31");
  return end;
}

AxisList get_sliced_axes(const Operands& in, Constraints& c, std::size_t count) {
  const std::size_t rank = in.get_shape(0).rank();
  if (const std::optional<Elements> listed = in.find_int_list(3, "axes")) return resolve_axes(c, *listed, rank);
  c.require(count <= rank, {"starts has {} elements, but the input has rank {}", count, rank});
  return make_all_axes(count);
}

Outputs infer_slice_with_unknown_bounds(const Operands& in, Constraints& c) {
  c.report_unchecked("the values of starts, ends, axes or steps depend on data");
  Shape shape = in.get_shape(0);
  const bool axes_known = in.has(3) && in[3].elements;
  for (const std::size_t axis : axes_known ? get_sliced_axes(in, c, 0) : make_all_axes(shape.rank())) {
    shape[axis] = c.create_data_dependent_dim(0, shape[axis]);
  }
  return propagate_value_range(in[0], shape);
}

Outputs infer_slice(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  require_min_rank(c, x, 1);
  for (std::size_t input = 1; input < in.size(); ++input) {
    require_vector(in, c, input);
    if (in.has(input) && !in[input].elements) return infer_slice_with_unknown_bounds(in, c);
  }
  const Elements starts = in.get_int_list(1, "starts");
  const Elements ends = in.get_int_list(2, "ends");
  const Elements steps = in.find_int_list(4).value_or(Elements(starts.size(), Expr(1)));
  const AxisList axes = get_sliced_axes(in, c, starts.size());
  c.unify_dims(starts.size(), ends.size(), "starts has {} elements, but ends has {}");
  c.unify_dims(starts.size(), axes.size(), "starts has {} elements, but axes has {}");
  c.unify_dims(starts.size(), steps.size(), "starts has {} elements, but steps has {}");
  c.require(!has_duplicates(axes), {"the {} values of axes must be distinct", axes.size()});

  Type result = in[0];
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Dim size = x[axes[i]];
    const Expr end = resolve_sentinel(c, size, ends[i], steps[i]);
    const SliceRange positions = compute_slice_range(c, size, starts[i], end, steps[i]);
    result = slice_tensor(c, result, axes[i], positions);
    if (end.is(ends[i]) || !c.branch(steps[i] < 0)) continue;
    const Dim length = c.report_nonportable_size(
        positions.count, !is_end_sentinel(ends[i]) || positions.count == 0,
        {"with ends={} and a negative step, the size is {} in ONNX Runtime and 0 in the specification", ends[i],
         positions.count});
    if (!length.is(positions.count)) result = propagate_value_range(result, result.shape->replace_dim(axes[i], length));
  }
  return result;
}

Outputs infer_gather(const Operands& in, Constraints& c) {
  const Shape& data = in.get_shape(0);
  const std::size_t axis = resolve_axis_attribute(in, c, data.rank(), 0);
  require_indices(c, in[1], -data[axis], data[axis]);
  if (!in.is_ranked(1)) throw InsufficientInfoError{"the rank of the indices is not known"};
  return gather(in[0], in[1], axis);
}

/// The requirements of GatherElements and ScatterElements on `indices`. Returns the axis.
std::size_t require_element_indices(const Operands& in, Constraints& c) {
  const Shape& data = in.get_shape(0);
  const Shape& indices = in.get_shape(1);
  c.require(indices.rank() == data.rank(), {"indices has rank {}, but data has rank {}", indices.rank(), data.rank()});
  const std::size_t axis = resolve_axis_attribute(in, c, data.rank(), 0);
  for (std::size_t i = 0; i < data.rank(); ++i) {
    if (i != axis)
      c.require(indices[i] <= data[i], {"axis {} has size {} in indices, but only {} in data", i, indices[i], data[i]});
  }
  require_indices(c, in[1], -data[axis], data[axis]);
  return axis;
}

Outputs infer_gather_elements(const Operands& in, Constraints& c) {
  if (get_optional_shape(in, c, 0) == nullptr) return in.get_shape(1);
  if (!in.is_ranked(1)) return require_rank(c, in[1], in.get_shape(0).rank());
  return gather_elements(in[0], in[1], require_element_indices(in, c));
}

bool has_no_reduction(const Operands& in) { return in.get_string("reduction", "none") == "none"; }

/// ONNX Runtime loads these combinations, and fails if `updates` is not empty.
void report_unsupported_reduction(const Operands& in, Constraints& c) {
  if (has_no_reduction(in)) return;
  const std::string_view reduction = in.get_string("reduction");
  const bool compares = reduction == "min" || reduction == "max";
  const DType dtype = in.get_dtype(0);
  if (dtype == DType::BFloat16 || (dtype == DType::Float16 && (!compares || in.operation().name == "ScatterND")) ||
      (dtype == DType::Bool && compares) || (dtype == DType::String && reduction != "add")) {
    report_unsupported(c, format_text("reduction=\"{}\" for {}", reduction, dtype_name(dtype)));
  }
}

Outputs infer_scatter_elements(const Operands& in, Constraints& c) {
  report_unsupported_reduction(in, c);
  if (get_optional_shape(in, c, 1) == nullptr) return copy_input_shape(in);
  require_shape(in, c, 2, in.get_shape(1));
  const std::size_t axis = require_element_indices(in, c);
  return has_no_reduction(in) ? scatter_elements(in[0], in[1], in[2], axis) : copy_input_shape(in);
}

Outputs infer_gather_nd(const Operands& in, Constraints& c) {
  const Shape& data = in.get_shape(0);
  const Shape& indices = in.get_shape(1);
  require_min_rank(c, indices, 1);
  const std::int64_t batch_axes = in.get_int("batch_dims", 0);
  c.require(batch_axes >= 0 && batch_axes <= std::ssize(data),
            {"batch_dims ({}) is out of range for data of rank {}", batch_axes, data.rank()});
  const Shape batch = data.take_front(static_cast<std::size_t>(batch_axes));
  const Shape inner = data.drop_front(batch.rank());
  const auto depth = static_cast<std::size_t>(c.branch_on_value(
      indices.back(), {0, std::ssize(inner)},
      {"the last dim of indices ({}) exceeds the {} non-batch axes of data", indices.back(), inner.rank()}));

  const Shape lookups = indices.take_front(indices.rank() - 1);
  Shape result = join_shapes({lookups, inner.drop_front(depth)});
  // ONNX Runtime divides the index tuples evenly among the batch, regardless of their shape.
  if (!batch.is(lookups.take_front(batch.rank()))) {
    const Cond even = batch.is_empty().is_true()
                          ? false
                          : !batch.is_empty() && lookups.count_elements() % batch.count_elements() == 0;
    require_unless_empty(c, result, even,
                         {"the index tuple count ({}) must be a multiple of the batch size ({})",
                          lookups.count_elements(), batch.count_elements()});
    c.report_nonportable_input(
        make_shape_equality(batch, lookups.take_front(batch.rank())),
        {"only the specification requires that data and indices agree in their first batch_dims={} dims", batch_axes});
  }
  if (depth > 0) require_coordinates(c, in[1], inner.take_front(depth), !inner.drop_front(depth).is_empty());
  return batch.empty() ? gather_slices(in[0], in[1], std::move(result))
                       : propagate_value_range(in[0], std::move(result));
}

Outputs infer_scatter_nd(const Operands& in, Constraints& c) {
  report_unsupported_reduction(in, c);
  const Shape* indices = get_optional_shape(in, c, 1);
  const Shape* updates = get_optional_shape(in, c, 2);
  if (indices == nullptr || updates == nullptr) return copy_input_shape(in);
  const Shape& data = in.get_shape(0);
  require_min_rank(c, *indices, 1);
  const auto depth = std::ssize(data) + std::ssize(*indices) - 1 - std::ssize(*updates);
  c.require(depth >= 0 && depth <= std::ssize(data),
            {"updates of rank {} does not match data of rank {} and indices of rank {}", updates->rank(), data.rank(),
             indices->rank()});
  c.unify_dims(indices->back(), depth, "the last dim of indices is {}; expected {} from the ranks");
  const Shape slice = data.drop_front(static_cast<std::size_t>(depth));
  require_shape(in, c, 2, join_shapes({indices->take_front(indices->rank() - 1), slice}));
  if (depth == 0) return data;
  require_coordinates(c, in[1], data.take_front(static_cast<std::size_t>(depth)));
  return has_no_reduction(in) ? scatter_slices(in[0], in[1], in[2]) : data;
}

constexpr BuiltinRule kIndexingRules[] = {
    {"Gather", infer_gather},
    {"GatherElements", infer_gather_elements},
    {"GatherND", infer_gather_nd},
    {"Scatter", infer_scatter_elements},
    {"ScatterElements", infer_scatter_elements},
    {"ScatterND", infer_scatter_nd},
    {"Slice", infer_slice},
};

}  // namespace

std::span<const BuiltinRule> get_onnx_indexing_rules() { return kIndexingRules; }

}  // namespace symshape
