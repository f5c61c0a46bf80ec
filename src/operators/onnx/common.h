// Helpers for the rules of several operator families.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "shapes/constraints.h"
#include "shapes/operand_checks.h"
#include "shapes/operands.h"

namespace symshape {

/// A tensor with the shape of the first input, ranked or not, and unknown element values.
inline Type copy_input_shape(const Operands& in) { return {DType::Unknown, in[0].shape}; }

/// The `dtype` attribute, or else `default_value`.
DType get_dtype_attribute(const Operands& in, DType default_value);

/// For the Boolean attributes that ONNX Runtime treats as false at any value except 1.
inline bool is_attribute_one(const Operands& in, std::string_view attribute, std::int64_t default_value = 0) {
  return in.get_int(attribute, default_value) == 1;
}

/// Whether `input` is omitted by an empty name. Some kernels test only the input count, and then read a null tensor.
inline bool has_empty_input_name(const Operands& in, std::size_t input) { return input < in.size() && !in.has(input); }

/// The `axis` attribute, resolved.
std::size_t resolve_axis_attribute(const Operands& in, Constraints& c, std::size_t rank, std::int64_t default_value);

/// Requires that an input, if given, is a vector.
void require_vector(const Operands& in, Constraints& c, std::size_t input);

/// The elements of `input`, which must have `length` of them. If they are unknown: null, and the node is unchecked.
const Elements* require_elements(const Operands& in, Constraints& c, std::size_t input, std::size_t length);
/// The same for a vector of integers.
std::optional<Elements> require_integer_elements(const Operands& in, Constraints& c, std::size_t input,
                                                 std::size_t length);

/// Whether an integer tensor has a constant that float64 cannot represent. Some integer kernels compute in float64.
bool exceeds_float64(const Type& tensor);

/// For a kernel that writes to every output, whether it has a name or not.
void report_unnamed_outputs(const Operands& in, Constraints& c);

/// For a static size on which the kernel and ONNX's inference disagree. ONNX Runtime plans buffers with the latter.
void report_static_shape_mismatch(Constraints& c);

/// For a `condition` that the specification requires and ONNX Runtime does not. Adds it as an assumed guard where
/// possible, and otherwise reports the node as nonportable. Returns whether it now holds.
bool assume_portable(Constraints& c, Cond condition, std::string_view requirement);

/// For an `input` that the specification requires to be a scalar, and for which the kernel accepts other ranks.
void report_nonscalar_input(const Operands& in, Constraints& c, std::size_t input);

/// Reports a `size` that differs from the specification only at degenerate input sizes. A symbolic `size` stays known
/// to the writers, which do not fold it.
Dim report_edge_case_size(Constraints& c, Dim size, Cond agrees, const GuardMessage& reason);

/// `concatenate`, except that the dims of an empty input need not match, as in ONNX Runtime.
Type concatenate_skipping_empty(Constraints& c, std::span<const Type* const> parts, Expr axis);

}  // namespace symshape
