// Rules that several families of ONNX Runtime's own operators share.
#pragma once

#include <cstddef>
#include <string_view>

#include "shapes/constraints.h"
#include "shapes/operands.h"

namespace symshape {

/// Applies the rule of the ai.onnx operator `name`, for an operator that runs on the same kernel.
Outputs infer_standard_operator(std::string_view name, const Operands& in, Constraints& c);
/// Applies the rule of the ai.onnx operator with the node's own name.
Outputs infer_standard_operator(const Operands& in, Constraints& c);

/// The shape of an input, without its dtype and elements. It may be unranked.
inline Type copy_shape_of_input(const Operands& in, std::size_t input = 0) { return {DType::Unknown, in[input].shape}; }
/// Every output has the shape of the first input.
Outputs infer_same_shape(const Operands& in, Constraints& c);
/// The same for an operator without a CPU kernel, whose other inputs are not checked.
Outputs infer_same_shape_without_kernel(const Operands& in, Constraints& c);

/// The first `rank` dims of `tensor`, for a kernel that ignores any further axes.
Shape get_leading_dims(Constraints& c, const Type& tensor, std::size_t rank);
/// Replaces the last dim. Requires a rank of at least 1.
Shape replace_last_dim(Constraints& c, const Shape& shape, Dim last);
/// Requires a rank of at least 1.
Dim get_last_dim(Constraints& c, const Shape& shape);

/// Moves the last axis to index 1 if `is_channels_last`. Requires a rank of at least 3.
Shape move_channels_first(Constraints& c, Shape shape, bool is_channels_last = true);
/// The inverse of `move_channels_first`.
Shape move_channels_last(Shape shape, bool is_channels_last = true);

/// Requires that an input, if given, has `count` elements in any shape.
void require_element_count(const Operands& in, Constraints& c, std::size_t input, Dim count);
/// Requires that an input holds the cumulative lengths, from 0 to `token_count`, of sequences that have at least
/// `min_length` tokens each. Returns the number of sequences.
Dim require_sequence_offsets(const Operands& in, Constraints& c, std::size_t input, Dim token_count, Dim min_length);
/// Checks the input `capture_count` against the attribute `state_update_capacity`, which it returns.
Dim require_capture_count(const Operands& in, Constraints& c, std::size_t input, Dim batch);

}  // namespace symshape
