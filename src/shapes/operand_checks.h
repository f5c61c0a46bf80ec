// Checks on attributes and on auxiliary inputs such as biases, masks, scales and states.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string_view>

#include "shapes/constraints.h"
#include "shapes/operands.h"

namespace symshape {

/// Whether ranks and dims are equal.
Cond make_shape_equality(const Shape& a, const Shape& b);
/// Whether the shape is `[]` or `[1]`.
Cond is_scalar_like(const Shape& shape);

/// Null for an omitted input, and for an unranked one, which makes the node unchecked.
const Shape* get_optional_shape(const Operands& in, Constraints& c, std::size_t input);
/// The value of a required input, which must have exactly one element.
Expr require_single_element(const Operands& in, Constraints& c, std::size_t input);
/// A required integer attribute that must be at least 1. Throws MalformedNodeError otherwise.
std::int64_t get_positive_attribute(const Operands& in, std::string_view attribute);
std::int64_t get_positive_attribute(const Operands& in, std::string_view attribute, std::int64_t default_value);
/// An integer attribute that is 0 if absent. Throws MalformedNodeError if it is negative.
std::int64_t get_count_attribute(const Operands& in, std::string_view attribute);

// These ignore an omitted input.
void require_shape(const Operands& in, Constraints& c, std::size_t input, const Shape& expected);
void require_scalar_like(const Operands& in, Constraints& c, std::initializer_list<std::size_t> inputs);

/// For a precondition that the kernel does not check, so that a violation may crash or give undefined results. Adds
/// `condition` as an assumed guard, or else makes the node unchecked.
void assume_precondition(Constraints& c, Cond condition, std::string_view description);
void assume_shape(const Operands& in, Constraints& c, std::size_t input, const Shape& expected);
void assume_scalar_like(const Operands& in, Constraints& c, std::initializer_list<std::size_t> inputs);
/// For a kernel that does not handle empty tensors.
void assume_nonempty_shape(Constraints& c, const Shape& shape);

/// Reports that the rule follows the specification because ONNX Runtime has no CPU kernel for the operator.
void report_missing_kernel(Constraints& c);
/// For a `form` that the specification allows and the kernel rejects at every size. The rule follows the specification.
void report_unsupported(Constraints& c, std::string_view form);

}  // namespace symshape
