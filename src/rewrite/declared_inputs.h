// The changes to a model's inputs that the user's declarations ask for.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "rewrite/verified_rewrite.h"

namespace symshape {

struct InputDims {
  std::vector<DeclaredDim> dims;
  bool is_changed = false;
};

/// The dims to store for a ranked input that has a type in the file. They change only where `sizes` fixes a dim or the
/// user named it. What the operators require of the input stays a guard.
InputDims compute_input_dims(const Inference& inference, const Input& input, Solver& sizes);

/// The input dims that were not declared, but for which the guards leave only one size.
std::vector<std::pair<SymbolId, std::int64_t>> find_implied_sizes(Inference& inference);

/// Stores the declared ranks, sizes and names in the types of the inputs, and replaces the uses of each input whose
/// contents were declared by a constant.
void apply_declarations(PassContext& context, InputPolicy policy);

/// Removes each input that has a default value and that nothing reads.
void remove_unused_defaults(onnx::MutableModel& model);

}  // namespace symshape
