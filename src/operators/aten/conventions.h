// Argument conventions and checks that ATen operators share.
#pragma once

#include <cstddef>
#include <string_view>

#include "graph/in_place.h"
#include "shapes/arguments.h"
#include "shapes/axes.h"
#include "shapes/constraints.h"

namespace symshape::aten {

inline std::string_view get_operator_name(const Arguments& args) { return args.operands().operation().name; }
inline bool is_in_place_call(const Arguments& args) { return is_in_place(get_operator_name(args)); }
/// The name of the tensor argument at position `input` among the node's inputs.
std::string_view get_input_name(const Operands& in, std::size_t input);
/// The dtype of the `out=` tensor that receives result `output`.
DType get_out_dtype(const Arguments& args, std::size_t output);

/// Like `c.require`, with the argument's `name` before the message. Builds the text only if `condition` is not proved.
void require_argument(Constraints& c, std::string_view name, Cond condition, const GuardMessage& reason);
void require_argument_min_rank(Constraints& c, std::string_view name, const Shape& shape, std::size_t min_rank);
/// Requires that the argument `name` has the `expected` shape, and returns the preferred form of each dim.
Shape unify_argument_shape(Constraints& c, std::string_view name, const Shape& shape, const Shape& expected);
/// Throws InsufficientInfoError if the tensor is unranked.
const Shape& read_shape_of_min_rank(const Arguments& args, Constraints& c, std::string_view name, std::size_t min_rank);

/// Converts `dim`, which may be negative, to an axis. `name` is the argument that error messages cite.
std::size_t resolve_dim(Constraints& c, Expr dim, std::size_t rank, std::string_view name = "dim");
AxisList resolve_dims(Constraints& c, const Elements& dims, std::size_t rank, std::string_view name = "dim");
void require_distinct_axes(Constraints& c, std::string_view name, const AxisList& axes);
/// Like `resolve_dim`, but a tensor of rank 0 counts as having one axis.
std::size_t wrap_axis(Constraints& c, Expr dim, const Shape& shape, std::string_view name = "dim");
/// The size of an axis that `wrap_axis` returned: 1 for a tensor of rank 0.
Dim get_axis_size(const Shape& shape, std::size_t axis);
/// `wrap_axis` for a list, whose axes must be distinct. The result is empty for a tensor of rank 0.
AxisList wrap_axes(Constraints& c, const Elements& dims, const Shape& shape, std::string_view name = "dim");

/// Reads one value for each of `count` axes. A single value is repeated, and an absent argument gives `default_value`.
Elements read_per_axis_values(const Arguments& args, Constraints& c, std::string_view name, std::size_t count,
                              Expr default_value);
/// Reads the `stride` argument of an operator that defines a memory layout.
Elements read_strides(const Arguments& args, Constraints& c, std::size_t rank);
/// The 2 of `max_pool2d` or `upsample_nearest2d`.
std::size_t get_spatial_rank(const Arguments& args);

/// Requires that the argument `name` has `rank`, and returns its shape.
Shape read_shape_of_rank(const Arguments& args, Constraints& c, std::string_view name, std::size_t rank);
/// Requires that the argument `name` has `shape`, unless it is None.
void require_shape(const Arguments& args, Constraints& c, std::string_view name, const Shape& shape);
void require_nonempty(Constraints& c, std::string_view name, const Shape& shape);

/// For operators that behave differently on empty tensors. Assumes that no dim is 0; where that cannot be assumed,
/// throws InsufficientInfoError for the empty case.
void assume_nonempty_or_throw(Constraints& c, const Shape& shape);

/// For a condition that the kernel does not check, so that it may or may not fail where `condition` is false.
void report_unchecked_unless(Constraints& c, Cond condition, const char* message);
/// Like `report_unchecked_unless`, where the outputs are unknown too: throws InsufficientInfoError for the false case.
void branch_or_throw(Constraints& c, Cond condition, const char* message);
/// Whether the ranks and sizes are equal.
Cond are_shapes_equal(const Shape& a, const Shape& b);

/// A tensor with the same shape, and unknown dtype and elements.
inline Type copy_shape(const Type& tensor) { return {DType::Unknown, tensor.shape}; }
/// An int64 tensor of rank 0, which also represents a Python int.
inline Type make_integer_scalar(Expr value) { return {DType::Int64, Shape{}, Elements{value}}; }
/// Casts `tensor` to `dtype`, keeping the elements and ranges that remain known.
Type convert_to_dtype(Constraints& c, const Type& tensor, DType dtype);

}  // namespace symshape::aten
