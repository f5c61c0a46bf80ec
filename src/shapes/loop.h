// Loop inference: short loops are unrolled, and others are solved for invariant shapes.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "shapes/constraints.h"
#include "shapes/operands.h"

namespace symshape {

/// The outputs of one iteration.
struct IterationResult {
  Cond continue_condition = true;
  std::vector<Type> carried;
  /// To be stacked with those of the other iterations.
  std::vector<Type> scan_outputs;
};

struct LoopSpec {
  /// Infers one of the loop's graphs as part of an iteration. Returns nullopt if it always fails.
  using InferGraph = std::function<std::optional<Outputs>(const Graph& graph, std::span<const Type> inputs)>;

  Cond entry_condition = true;
  std::optional<Expr> max_trip_count;
  std::vector<Type> carried;
  /// Its size decides how many iterations are unrolled.
  const Graph* body = nullptr;
  std::function<std::optional<IterationResult>(const InferGraph& infer, Expr iteration, std::span<const Type> carried)>
      infer_iteration;
};

struct LoopResult {
  Expr trip_count;
  std::vector<Type> carried;
  /// Each stacked along a new first axis. Empty after 0 iterations.
  std::vector<Type> scan_outputs;
};

/// The condition that `loop` runs at least one iteration.
Cond get_entry_condition(const LoopSpec& loop);
LoopResult infer_loop_outputs(Constraints& c, SubgraphInferencer& subgraphs, const LoopSpec& loop);

/// The value of a tensor that must hold one element: a condition or a count.
Expr require_scalar_value(Constraints& c, const Type& tensor);

/// Whether `e` has a symbol created no earlier than `symbol`, which may differ between iterations.
bool is_loop_variant(Expr e, Expr symbol);

}  // namespace symshape
