// Small inputs that hold sizes although the signature gives their elements no symbols: integer matrices such as
// `grid_thw`, and floats such as an original image size. Most such inputs hold tokens or scales instead, and symbols
// would make every check need their contents, so an input keeps its symbols only if they reach a dim.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "infer/context.h"

namespace symshape {

struct SizeInput {
  /// In `Signature::inputs`.
  std::size_t index;
  std::size_t element_count;
};

/// The inputs that may explain a data-dependent dim of `inference`.
std::vector<SizeInput> find_size_input_candidates(const Inference& inference);
/// Gives the elements of `inputs` symbols. Call it before inference starts.
void add_size_input_symbols(Inference& inference, std::span<const SizeInput> inputs);
/// Removes the `inputs` whose symbols occur in no dim of `inference`. Returns whether there were any.
bool remove_unused_size_inputs(const Inference& inference, std::vector<SizeInput>& inputs);

/// The type with which inference starts for `input`. May add assumed guards.
Type bind_input_type(InferenceContext& context, const Input& input);
/// Prepends the assumed guards that float sizes are whole numbers. The solver, whose symbols are integers, would
/// discard them.
void add_whole_number_guards(Inference& inference);

}  // namespace symshape
