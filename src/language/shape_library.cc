// The built-in shape functions, exposed to rules as `symshape.shapes`.
#include <array>
#include <vector>

#include "language/builtins.h"
#include "language/operations.h"
#include "shapes/axes.h"
#include "shapes/broadcast.h"
#include "shapes/einsum.h"
#include "shapes/layout.h"
#include "shapes/matmul.h"
#include "shapes/reduce.h"
#include "shapes/reshape.h"
#include "shapes/slice.h"
#include "shapes/window.h"

namespace symshape::language {
namespace {

using Kind = Object::Kind;

constexpr std::size_t kStepsPerShapeFunction = 100;

Shape read_shape_argument(SymbolicExecutor& executor, const Object& dims) {
  executor.consume_steps(kStepsPerShapeFunction);
  return get_checked_shape(executor, dims);
}

Object make_dims_object(SymbolicExecutor& executor, const Type& type) {
  return type.shape ? make_list(executor, *type.shape) : Kind::Opaque;
}
Expr get_integer_or(const Object& argument, Expr default_value) {
  return argument.kind == Kind::None ? default_value : get_integer(argument);
}
bool read_flag_argument(SymbolicExecutor& executor, const Object& argument) {
  return executor.branch(evaluate_truth(executor, argument));
}

Object call_broadcast(SymbolicExecutor& executor, CallArguments args) {
  Shape result;
  for (const Object& dims : args) result = broadcast(executor, result, read_shape_argument(executor, dims));
  return make_list(executor, result);
}

Object call_matmul(SymbolicExecutor& executor, CallArguments args) {
  const Shape a = read_shape_argument(executor, args[0]);
  return make_list(executor, compute_matmul_shape(executor, a, read_shape_argument(executor, args[1])));
}

Object call_einsum(SymbolicExecutor& executor, CallArguments args) {
  if (args.empty()) throw RuleError{"expected an equation"};
  std::vector<Shape> operands;
  for (const Object& dims : args.subspan(1)) operands.push_back(read_shape_argument(executor, dims));
  return make_list(executor, compute_einsum_shape(executor, get_characters(executor, args[0]), operands));
}

Object call_wrap_axis(SymbolicExecutor& executor, CallArguments args) {
  const Expr axis = get_integer(args[0]);
  const Expr rank = get_integer(args[1]);
  executor.require(axis >= -rank && axis < rank, {"axis {} is out of range for rank {}", axis, rank});
  return select(axis < 0, axis + rank, axis);
}

Object call_reshape(SymbolicExecutor& executor, CallArguments args) {
  const Shape shape = read_shape_argument(executor, args[0]);
  return make_dims_object(executor, reshape(executor, shape, get_axis_values(executor, args[1]), ZeroDimMode::Empty));
}

Object call_transpose(SymbolicExecutor& executor, CallArguments args) {
  const Shape shape = read_shape_argument(executor, args[0]);
  return make_dims_object(
      executor, transpose(executor, shape, resolve_axes(executor, get_integers(executor, args[1]), shape.rank())));
}

Object call_concat(SymbolicExecutor& executor, CallArguments args) {
  std::vector<Type> parts;
  for (const Object& dims : executor.get_items(args[0])) parts.emplace_back(read_shape_argument(executor, dims));
  executor.require(!parts.empty(), "shapes must contain at least one shape; got an empty list");
  std::vector<const Type*> pointers;
  pointers.reserve(parts.size());
  for (const Type& part : parts) pointers.push_back(&part);
  return make_dims_object(
      executor,
      concatenate(executor, pointers, resolve_axis(executor, get_integer_or(args[1], 0), parts[0].shape->rank())));
}

Object call_reduce(SymbolicExecutor& executor, CallArguments args) {
  const Shape shape = read_shape_argument(executor, args[0]);
  const AxisList axes = args[1].kind == Kind::None
                            ? make_all_axes(shape.rank())
                            : resolve_axes(executor, get_integers(executor, args[1]), shape.rank());
  return make_list(executor, compute_reduced_shape(shape, axes, read_flag_argument(executor, args[2])));
}

Object call_slice_size(SymbolicExecutor& executor, CallArguments args) {
  executor.consume_steps(kStepsPerShapeFunction);
  const Expr size = get_integer(args[0]);
  const Expr step = get_integer_or(args[3], 1);
  executor.require(size >= 0 && step >= 1,
                   {"size must be >= 0 and step must be >= 1; got size={}, step={}", size, step});
  return compute_slice_range(executor, size, get_integer_or(args[1], 0), get_integer_or(args[2], size), step).count;
}

/// Returns `count` values from a list, or from one int that is repeated. None means `min_value`.
Elements read_window_parameter(SymbolicExecutor& executor, std::string_view name, const Object& argument,
                               std::size_t count, Expr min_value) {
  Elements values =
      argument.is_sequence() ? get_integers(executor, argument) : Elements(count, get_integer_or(argument, min_value));
  if (values.size() != count)
    executor.fail({format_text("{} must have {} values; got {}", name, count, values.size())});
  for (const Expr value : values) {
    const Cond is_valid = value >= min_value;
    if (!is_valid.is_true())
      executor.require(is_valid, {format_text("{} must be >= {{}}; got {{}}", name), min_value, value});
  }
  return values;
}

/// Reads the arguments `strides, pads, dilations`. `pads` has one value per axis, or all begin and then all end values.
Windows read_windows(SymbolicExecutor& executor, std::span<const Expr> kernel, CallArguments args) {
  const std::size_t count = kernel.size();
  const bool both_ends = args[1].is_sequence() && executor.get_items(args[1]).size() == 2 * count;
  const Elements strides = read_window_parameter(executor, "strides", args[0], count, 1);
  const Elements pads = read_window_parameter(executor, "pads", args[1], both_ends ? 2 * count : count, 0);
  const Elements dilations = read_window_parameter(executor, "dilations", args[2], count, 1);
  Windows windows;
  for (std::size_t i = 0; i < count; ++i) {
    executor.require(kernel[i] >= 1, {"kernel must be >= 1; got {}", kernel[i]});
    windows.push_back({kernel[i], strides[i], dilations[i], pads[i] + pads[both_ends ? count + i : i], pads[i]});
  }
  return windows;
}

Object call_conv(SymbolicExecutor& executor, CallArguments args) {
  const Shape input = read_shape_argument(executor, args[0]);
  const Shape weights = read_shape_argument(executor, args[1]);
  const Windows windows = read_windows(executor, weights.drop_front(2), args.subspan(2));
  return make_list(executor, compute_conv_shape(executor, input, weights, windows, get_integer_or(args[5], 1)));
}

Object call_pool(SymbolicExecutor& executor, CallArguments args) {
  const Shape input = read_shape_argument(executor, args[0]);
  const Windows windows = read_windows(executor, get_axis_values(executor, args[1]), args.subspan(2));
  require_min_rank(executor, input, windows.size());
  return make_list(executor, compute_pool_shape(executor, input, windows, read_flag_argument(executor, args[5])));
}

constexpr auto kShapeFunctions = std::to_array<Builtin>({
    {"broadcast", "*", 0, call_broadcast},
    {"concat", "shapes axis", 1, call_concat},
    {"conv", "x weight strides pads dilations groups", 2, call_conv},
    {"einsum", "*", 0, call_einsum},
    {"matmul", "a b", 2, call_matmul},
    {"pool", "x kernel strides pads dilations ceil_mode", 2, call_pool},
    {"reduce", "x axes keepdims", 1, call_reduce},
    {"reshape", "x target", 2, call_reshape},
    {"slice_size", "size start stop step", 1, call_slice_size},
    {"transpose", "x order", 2, call_transpose},
    {"wrap_axis", "axis rank", 2, call_wrap_axis},
});

}  // namespace

std::span<const Builtin> get_shape_library() { return kShapeFunctions; }

}  // namespace symshape::language
