// The values that results list, and which of their dims a result states.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "infer/inference.h"

namespace symshape {

/// Whether a result states dims, or only dtypes and ranks.
enum class DetailLevel : std::uint8_t { Dims, Ranks };

/// The values of the top graph: inputs, initializers, then node outputs.
std::vector<ValueId> list_top_level_values(const Program& program);
/// The inputs of the signature.
std::vector<ValueId> list_input_values(const Inference& inference);

/// Empty for `DetailLevel::Ranks`, and for an axis on which the items of a sequence differ.
std::optional<Dim> get_reported_dim(const Type& tensor, std::size_t axis, DetailLevel detail,
                                    std::uint64_t ragged_axes);
/// The length of a sequence or an optional. Empty for other types and for `DetailLevel::Ranks`.
std::optional<Expr> get_reported_length(const Type& type, DetailLevel detail);

}  // namespace symshape
