#include "shapes/recurrent.h"

#include "shapes/axes.h"
#include "shapes/indexing.h"
#include "shapes/operand_checks.h"

namespace symshape {

RecurrentLayer read_recurrent_layer(const Operands& in, Constraints& c, std::int64_t gates) {
  const Shape x = require_rank(c, in[0], 3);
  const bool batch_first = in.get_bool("layout");
  if (batch_first) report_unsupported(c, "layout=1");
  if (!in.has("hidden_size")) report_unsupported(c, "an omitted hidden_size");
  if (in.get_dtype(0) == DType::Float64) report_unsupported(c, "float64 for input X");
  return {.gates = gates,
          .directions = in.get_string("direction") == "bidirectional" ? 2 : 1,
          .steps = x[batch_first ? 1 : 0],
          .batch = x[batch_first ? 0 : 1],
          .features = x[2],
          .hidden = in.has("hidden_size") ? get_count_attribute(in, "hidden_size") : require_rank(c, in[2], 3)[2],
          .batch_first = batch_first};
}

Outputs compute_recurrent_outputs(const Operands& in, Constraints& c, const RecurrentLayer& layer) {
  const auto [gates, directions, steps, batch, features, hidden, batch_first] = layer;
  const Shape state = batch_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden};
  // The kernels of LSTM and GRU abort the process on these empty inputs.
  if (gates > 1) c.require(batch > 0, {"the batch size of X must be positive; got {}", batch});
  if (gates == 3 && !in.has(4))
    c.require(steps > 0 && features > 0,
              {"the sequence length ({}) and input size ({}) of X must be positive", steps, features});
  if (gates == 3 && in.has(4)) assume_nonempty_shape(c, {features});
  require_shape(in, c, 3, {directions, 2 * gates * hidden});
  require_shape(in, c, 4, {batch});
  if (in.has(4)) require_indices(c, in[4], 0, steps + 1);
  require_shape(in, c, 5, state);
  require_shape(in, c, 6, state);
  require_shape(in, c, 7, {directions, 3 * hidden});
  return {batch_first ? Shape{batch, steps, directions, hidden} : Shape{steps, directions, batch, hidden}, state,
          state};
}

}  // namespace symshape
