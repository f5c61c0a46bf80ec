// Recurrent layers.
#pragma once

#include <cstdint>

#include "shapes/constraints.h"
#include "shapes/operands.h"

namespace symshape {

/// The sizes of a layer whose inputs are `X, W, R, B, sequence_lens, initial_h, initial_c, P`, or a prefix of these.
struct RecurrentLayer {
  std::int64_t gates = 1;
  Dim directions;
  Dim steps;
  Dim batch;
  Dim features;
  Dim hidden;
  bool batch_first = false;

  Shape get_input_weight_shape() const { return {directions, gates * hidden, features}; }
  Shape get_hidden_weight_shape() const { return {directions, gates * hidden, hidden}; }
};

/// Reads the sizes from `X` and the attributes. Reads `R` only if `hidden_size` is absent.
RecurrentLayer read_recurrent_layer(const Operands& in, Constraints& c, std::int64_t gates);
/// Checks all inputs except the shapes of `W` and `R`, whose layout varies. Returns every step's output and the last
/// states.
Outputs compute_recurrent_outputs(const Operands& in, Constraints& c, const RecurrentLayer& layer);

}  // namespace symshape
