#include "shapes/operand_checks.h"

#include <string>

#include "base/format.h"

namespace symshape {

Cond make_shape_equality(const Shape& a, const Shape& b) {
  if (a.rank() != b.rank()) return false;
  Cond equal = true;
  for (std::size_t axis = 0; axis < a.rank(); ++axis) equal = equal && a[axis] == b[axis];
  return equal;
}

Cond is_scalar_like(const Shape& shape) { return shape.rank() == 1 ? shape[0] == 1 : Cond(shape.empty()); }

const Shape* get_optional_shape(const Operands& in, Constraints& c, std::size_t input) {
  if (!in.has(input)) return nullptr;
  if (in.is_ranked(input)) return &in.get_shape(input);
  c.report_unchecked("the rank of input " + std::to_string(input) + " is not known");
  return nullptr;
}

Expr require_single_element(const Operands& in, Constraints& c, std::size_t input) {
  c.require(in.get_shape(input).count_elements() == 1,
            {"input {} must have 1 element; got {}", input, in.get_shape(input).count_elements()});
  if (in.get_shape(input).count_elements().is(1)) return in.get_int_list(input).front();
  return c.create_data_dependent_dim(-kInfinity, std::nullopt);
}

std::int64_t get_positive_attribute(const Operands& in, std::string_view attribute) {
  return get_positive_attribute(in, attribute, in.get_int(attribute));
}

std::int64_t get_positive_attribute(const Operands& in, std::string_view attribute, std::int64_t default_value) {
  const std::int64_t value = in.get_int(attribute, default_value);
  if (value < 1) throw MalformedNodeError{format_text("attribute {} must be positive; got {}", attribute, value)};
  return value;
}

std::int64_t get_count_attribute(const Operands& in, std::string_view attribute) {
  return in.get_int(attribute, 0) == 0 ? 0 : get_positive_attribute(in, attribute);
}

void require_shape(const Operands& in, Constraints& c, std::size_t input, const Shape& expected) {
  const Shape* shape = get_optional_shape(in, c, input);
  if (shape == nullptr) return;
  c.require(shape->rank() == expected.rank(),
            {"input {} has rank {}; expected {}", input, shape->rank(), expected.rank()});
  for (std::size_t axis = 0; axis < expected.rank(); ++axis) {
    const Dim size = (*shape)[axis];
    c.require(size == expected[axis], {"input {} has a dim of {}; expected {}", input, size, expected[axis]});
  }
}

void require_scalar_like(const Operands& in, Constraints& c, std::initializer_list<std::size_t> inputs) {
  for (const std::size_t input : inputs) {
    if (const Shape* shape = get_optional_shape(in, c, input)) {
      c.require(is_scalar_like(*shape), {"input {} must have shape [] or [1]; got rank {} with {} elements", input,
                                         shape->rank(), shape->count_elements()});
    }
  }
}

void assume_precondition(Constraints& c, Cond condition, std::string_view description) {
  if (condition.is_true() || c.can_prove(condition)) return;
  if (c.can_prove(!condition) || !c.assume(condition, description))
    c.report_unchecked("ONNX Runtime does not check that " + std::string(description));
}

void assume_shape(const Operands& in, Constraints& c, std::size_t input, const Shape& expected) {
  const Shape* shape = get_optional_shape(in, c, input);
  if (shape == nullptr || shape->is(expected)) return;
  assume_precondition(c, make_shape_equality(*shape, expected),
                      "input " + std::to_string(input) + " has the shape " + to_string(expected));
}

void assume_scalar_like(const Operands& in, Constraints& c, std::initializer_list<std::size_t> inputs) {
  for (const std::size_t input : inputs) {
    const Shape* shape = get_optional_shape(in, c, input);
    if (shape != nullptr && !is_scalar_like(*shape).is_true())
      assume_precondition(c, is_scalar_like(*shape), format_text("input {} has shape [] or [1]", input));
  }
}

void assume_nonempty_shape(Constraints& c, const Shape& shape) {
  for (const Dim size : shape) {
    if (!c.assume_nonzero(size)) c.report_unchecked("ONNX Runtime may fail on an empty tensor");
  }
}

void report_missing_kernel(Constraints& c) {
  c.report_unchecked("follows the specification: ONNX Runtime has no CPU kernel for it");
}

void report_unsupported(Constraints& c, std::string_view form) {
  const std::string reason = "ONNX Runtime does not implement " + std::string(form);
  c.report_unchecked("follows the specification: " + reason);
  c.report_nonportable_input(false, std::string_view(reason));
}

}  // namespace symshape
