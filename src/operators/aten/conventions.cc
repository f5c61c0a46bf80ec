#include "operators/aten/conventions.h"

#include <algorithm>

#include "base/format.h"
#include "expr/polynomial.h"
#include "shapes/arithmetic.h"
#include "shapes/broadcast.h"

namespace symshape::aten {

std::string_view get_input_name(const Operands& in, std::size_t input) {
  for (const Attribute& argument : in.operation().attributes) {
    if (std::ranges::contains(argument.inputs, static_cast<std::int64_t>(input))) return argument.name;
  }
  throw MalformedNodeError{format_text("tensor argument {} is missing", input)};
}

DType get_out_dtype(const Arguments& args, std::size_t output) {
  const std::vector<Type> destinations = args.operands("out");
  return output < destinations.size() ? destinations[output].dtype : DType::Unknown;
}

void require_argument(Constraints& c, std::string_view name, Cond condition, const GuardMessage& reason) {
  if (condition.is_true() || c.can_prove(condition)) return;
  const std::string text = format_text("{} {}", name, reason.text);
  c.require(condition, {text, reason.sizes[0], reason.sizes[1], reason.sizes[2]});
}

void require_argument_min_rank(Constraints& c, std::string_view name, const Shape& shape, std::size_t min_rank) {
  require_argument(c, name, shape.rank() >= min_rank, {"must have rank >= {}; got rank {}", min_rank, shape.rank()});
}

Shape unify_argument_shape(Constraints& c, std::string_view name, const Shape& shape, const Shape& expected) {
  require_argument(c, name, shape.rank() == expected.rank(),
                   {"must have rank {}; got rank {}", expected.rank(), shape.rank()});
  Shape unified = shape;
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis].is(expected[axis])) continue;
    require_argument(c, name, make_dim_equality(c, shape[axis], expected[axis]),
                     {"must have size {} in dim {}; got {}", expected[axis], axis, shape[axis]});
    if (is_preferred_representative(expected[axis], shape[axis])) unified[axis] = expected[axis];
  }
  return unified;
}

const Shape& read_shape_of_min_rank(const Arguments& args, Constraints& c, std::string_view name,
                                    std::size_t min_rank) {
  const Shape& shape = args.get_shape(name);
  require_argument_min_rank(c, name, shape, min_rank);
  return shape;
}

std::size_t resolve_dim(Constraints& c, Expr dim, std::size_t rank, std::string_view name) {
  const auto count = static_cast<std::int64_t>(rank);
  require_argument(c, name, dim >= -count && dim < count, {"({}) is out of range for rank {}", dim, rank});
  return resolve_axis(c, dim, rank);
}

AxisList resolve_dims(Constraints& c, const Elements& dims, std::size_t rank, std::string_view name) {
  AxisList axes;
  for (const Expr dim : dims) axes.push_back(resolve_dim(c, dim, rank, name));
  return axes;
}

void require_distinct_axes(Constraints& c, std::string_view name, const AxisList& axes) {
  if (has_duplicates(axes)) c.fail({format_text("{} must be distinct axes; got [{}]", name, join_text(axes, ", "))});
}

std::size_t wrap_axis(Constraints& c, Expr dim, const Shape& shape, std::string_view name) {
  return resolve_dim(c, dim, std::max<std::size_t>(shape.rank(), 1), name);
}

Dim get_axis_size(const Shape& shape, std::size_t axis) { return shape.empty() ? 1 : shape[axis]; }

AxisList wrap_axes(Constraints& c, const Elements& dims, const Shape& shape, std::string_view name) {
  const AxisList axes = resolve_dims(c, dims, std::max<std::size_t>(shape.rank(), 1), name);
  require_distinct_axes(c, name, axes);
  return shape.empty() ? AxisList{} : axes;
}

Elements read_per_axis_values(const Arguments& args, Constraints& c, std::string_view name, std::size_t count,
                              Expr default_value) {
  Elements items = args.get_ints(name);
  if (items.size() <= 1) return Elements(count, items.empty() ? default_value : items.front());
  require_argument(c, name, items.size() == count, {"must have 1 or {} values; got {}", count, items.size()});
  return items;
}

Elements read_strides(const Arguments& args, Constraints& c, std::size_t rank) {
  Elements strides = read_per_axis_values(args, c, "stride", rank, 0);
  for (const Expr stride : strides) report_unchecked_unless(c, stride >= 0, "stride may contain a negative value");
  return strides;
}

std::size_t get_spatial_rank(const Arguments& args) {
  const std::string_view name = get_operator_name(args);
  return static_cast<std::size_t>(name.at(name.find_first_of("123")) - '0');
}

Shape read_shape_of_rank(const Arguments& args, Constraints& c, std::string_view name, std::size_t rank) {
  const Type& tensor = args.get_tensor(name);
  if (const std::optional<Shape>& shape = tensor.shape) {
    require_argument(c, name, shape->rank() == rank, {"must have rank {}; got rank {}", rank, shape->rank()});
  }
  return require_rank(c, tensor, rank);
}

void require_shape(const Arguments& args, Constraints& c, std::string_view name, const Shape& shape) {
  if (args.has(name)) unify_argument_shape(c, name, read_shape_of_rank(args, c, name, shape.rank()), shape);
}

void require_nonempty(Constraints& c, std::string_view name, const Shape& shape) {
  for (const Dim size : shape)
    require_argument(c, name, size >= 1, {"has a dim of size {} where size >= 1 is required", size});
}

void assume_nonempty_or_throw(Constraints& c, const Shape& shape) {
  for (const Dim size : shape) {
    if (!c.assume_nonzero(size)) branch_or_throw(c, size != 0, "an input tensor may be empty");
  }
}

void report_unchecked_unless(Constraints& c, Cond condition, const char* message) {
  if (!c.can_prove(condition)) c.report_unchecked(message);
}

void branch_or_throw(Constraints& c, Cond condition, const char* message) {
  if (!c.branch(condition)) throw InsufficientInfoError{message};
}

Cond are_shapes_equal(const Shape& a, const Shape& b) {
  Cond equal = a.rank() == b.rank();
  for (std::size_t axis = 0; axis < a.rank() && !equal.is_false(); ++axis) equal = equal && a[axis] == b[axis];
  return equal;
}

Type convert_to_dtype(Constraints& c, const Type& tensor, DType dtype) {
  if (dtype == DType::Unknown) return copy_shape(tensor);
  return tensor.dtype == dtype ? tensor : cast_tensor(c, tensor, dtype);
}

}  // namespace symshape::aten
