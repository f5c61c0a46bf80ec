#pragma once

#include <span>
#include <string_view>

#include "shapes/constraints.h"

namespace symshape {

/// `numpy.compute_einsum_shape`. A label's sizes broadcast between operands and are equal within one; ellipses
/// broadcast from the right. Fails for an equation that is malformed or does not match the ranks.
Shape compute_einsum_shape(Constraints& c, std::string_view equation, std::span<const Shape> operands);

/// The output shape of a valid `equation` if each label has the size of its first occurrence.
Shape compute_einsum_shape_from_first_sizes(Constraints& c, std::string_view equation, std::span<const Shape> operands);

/// Whether a valid `equation` avoids three NumPy extensions: ellipses that match different numbers of axes, an output
/// that omits the ellipsis, and uppercase labels with an implicit output.
bool is_strict_einsum(Constraints& c, std::string_view equation, std::span<const Shape> operands);

}  // namespace symshape
