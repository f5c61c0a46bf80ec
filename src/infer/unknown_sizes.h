#pragma once

#include <cstddef>
#include <span>

#include "infer/inference.h"

namespace symshape {

/// If all elements of the `inputs` of the deterministic `node` are tracked, makes their symbols the cause of those
/// that it created, from `first_symbol` on.
void record_symbol_causes(Inference& inference, const Node& node, std::span<const Type* const> inputs,
                          std::size_t first_symbol);
/// Sets `SymbolOrigin::is_unknown` for the data symbols that no tensor's contents determine, and
/// `has_data_dependent_sizes`.
void mark_unknown_sizes(Inference& inference);
/// Whether `e` has a data symbol that is not merely unknown. Valid after `mark_unknown_sizes`.
bool depends_on_contents(const Inference& inference, Expr e);

}  // namespace symshape
