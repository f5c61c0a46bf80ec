#include "operators/onnx/common.h"

#include <algorithm>
#include <string>

#include "base/format.h"
#include "expr/node.h"
#include "shapes/axes.h"
#include "shapes/empty.h"
#include "shapes/layout.h"
#include "shapes/operand_checks.h"
#include "shapes/rounding.h"

namespace symshape {
namespace {

constexpr std::string_view kConcatMismatch = "cannot join parts whose sizes off the axis are {} and {}";

Cond make_non_axis_equality(const Shape& a, const Shape& b, std::size_t axis) {
  Cond match = true;
  for (std::size_t i = 0; i < a.rank(); ++i) {
    if (i != axis) match = match && a[i] == b[i];
  }
  return match;
}

/// The dims on the other axes are those of the first nonempty input, or of the first input if all are empty.
Shape compute_concat_shape_with_empty_inputs(Constraints& c, std::span<const Type* const> parts, std::size_t axis) {
  Shape result = *parts.front()->shape;
  Dim total = 0;
  for (std::size_t part = parts.size(); part-- > 0;) {
    const Shape& shape = *parts[part]->shape;
    total += shape[axis];
    for (std::size_t i = 0; i < shape.rank(); ++i) result[i] = select(shape.is_empty(), result[i], shape[i]);
  }
  for (const Type* part : parts) {
    const Shape& shape = *part->shape;
    for (std::size_t i = 0; i < shape.rank(); ++i) {
      if (i != axis) c.require(shape.is_empty() || shape[i] == result[i], {kConcatMismatch, result[i], shape[i]});
    }
  }
  return result.replace_dim(axis, total);
}

/// Whether `a` and `b` now have equal dims except on `axis`: provably, by a required guard, or by an assumed guard.
bool try_require_non_axis_equality(Constraints& c, const Shape& a, const Shape& b, std::size_t axis) {
  const Cond match = make_non_axis_equality(a, b, axis);
  if (match.is_true() || c.can_prove(match)) return true;
  const Cond empty = get_empty_condition(c, a) || get_empty_condition(c, b);
  for (std::size_t i = 0; i < a.rank(); ++i) {
    if (i != axis) c.require(empty || a[i] == b[i], {kConcatMismatch, a[i], b[i]});
  }
  return empty.is_false() || assume_portable(c, match, "the inputs have equal dims on all other axes, even if empty");
}

/// The kernel skips an empty input of any rank, but ONNX Runtime does not load the model if it infers different ranks.
/// It cannot infer a rank that depends on a path condition.
bool may_skip_empty_input(Constraints& c, const Shape& first, const Shape& other) {
  if (std::ranges::any_of(first, [](Dim dim) { return dim.is(0) || depends_on_data(dim); })) return true;
  return c.has_path_condition() && c.branch(get_empty_condition(c, first) || get_empty_condition(c, other));
}

}  // namespace

DType get_dtype_attribute(const Operands& in, DType default_value) {
  return in.has("dtype") ? get_dtype_by_number(in.get_int("dtype")) : default_value;
}

std::size_t resolve_axis_attribute(const Operands& in, Constraints& c, std::size_t rank, std::int64_t default_value) {
  return resolve_axis(c, in.get_int("axis", default_value), rank);
}

void require_vector(const Operands& in, Constraints& c, std::size_t input) {
  if (const Shape* shape = get_optional_shape(in, c, input)) {
    c.require(shape->rank() == 1, {"input {} must be a vector, but has rank {}", input, shape->rank()});
  }
}

const Elements* require_elements(const Operands& in, Constraints& c, std::size_t input, std::size_t length) {
  if (const Shape* shape = get_optional_shape(in, c, input)) {
    const Dim count = shape->count_elements();
    c.require(count == length, {"input {} has {} elements; expected {}", input, count, length});
  }
  if (in[input].elements) return &*in[input].elements;
  c.report_unchecked("depends on the values of input " + std::to_string(input));
  return nullptr;
}

std::optional<Elements> require_integer_elements(const Operands& in, Constraints& c, std::size_t input,
                                                 std::size_t length) {
  return require_elements(in, c, input, length) != nullptr ? in.find_int_list(input) : std::nullopt;
}

bool exceeds_float64(const Type& tensor) {
  const auto is_inexact = [](Expr e) {
    return e.offset() > kMaxExactFloat64Integer || e.offset() < -kMaxExactFloat64Integer;
  };
  return is_integer(tensor.dtype) && tensor.elements && std::ranges::any_of(*tensor.elements, is_inexact);
}

void report_unnamed_outputs(const Operands& in, Constraints& c) {
  for (std::size_t output = 0; output < in.output_count(); ++output) {
    if (!in.has_output(output)) return report_unsupported(c, format_text("an empty name for output {}", output));
  }
}

void report_static_shape_mismatch(Constraints& c) {
  c.report_unchecked(
      "ONNX Runtime allocates the shape from ONNX's inference, which fails inside an If or with buffer reuse");
}

bool assume_portable(Constraints& c, Cond condition, std::string_view requirement) {
  if (c.can_prove(condition) || (!c.can_prove(!condition) && c.assume(condition, requirement))) return true;
  c.report_nonportable_input(condition,
                             std::string_view("only the specification requires that " + std::string(requirement)));
  return false;
}

void report_nonscalar_input(const Operands& in, Constraints& c, std::size_t input) {
  if (!in.has(input) || !in.is_ranked(input)) return;
  const std::size_t rank = in.get_shape(input).rank();
  c.report_nonportable_input(rank == 0,
                             {"ONNX's inference requires that input {} is a scalar; got rank {}", input, rank});
}

Dim report_edge_case_size(Constraints& c, Dim size, Cond agrees, const GuardMessage& reason) {
  if (c.simplify(size).is_constant()) return c.report_nonportable_size(size, agrees, reason);
  c.report_nonportable_input(agrees, reason);
  return size;
}

Type concatenate_skipping_empty(Constraints& c, std::span<const Type* const> parts, Expr axis) {
  const auto ranked = std::ranges::find_if(parts, [](const Type* part) { return part->shape.has_value(); });
  if (ranked == parts.end()) throw InsufficientInfoError{"the rank of every input is unknown"};
  const Shape& first = *(*ranked)->shape;
  const std::size_t resolved_axis = resolve_axis(c, axis, first.rank());
  bool all_match = true;
  for (const Type* part : parts) {
    if (!part->shape) {
      // A ranked input may be empty, and then does not constrain the result.
      c.report_unchecked("the rank of an input is not known");
      return get_empty_condition(c, first).is_false()
                 ? first.replace_dim(resolved_axis, c.create_data_dependent_dim(first[resolved_axis], std::nullopt))
                 : c.create_unknown_shape(first.rank());
    }
    const std::size_t rank = part->shape->rank();
    if (rank != first.rank() && may_skip_empty_input(c, first, *part->shape))
      throw InsufficientInfoError{
          format_text("ONNX Runtime may skip an empty input among inputs of ranks {} and {}", first.rank(), rank)};
    c.require(rank == first.rank(), {"cannot concatenate inputs of ranks {} and {}", first.rank(), rank});
    all_match = all_match && try_require_non_axis_equality(c, first, *part->shape, resolved_axis);
  }
  return all_match ? concatenate(c, parts, resolved_axis)
                   : compute_concat_shape_with_empty_inputs(c, parts, resolved_axis);
}

}  // namespace symshape
