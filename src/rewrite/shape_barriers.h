// Nodes that compute nothing new, and that keep ONNX Runtime's load-time inference or optimizer from an incorrect step.
#pragma once

#include <cstddef>
#include <memory>

#include "formats/onnx/edit.h"
#include "formats/onnx/mutable_model.h"
#include "infer/inference.h"

namespace symshape {

/// A shape barrier is `Reshape(x, Shape(x) - zero)`, where `zero` is a new input with the default value 0, which no
/// optimizer may fold. Each Inference is of the current model of the Edit, or of one that it only adds nodes to.
class BarrierBuilder {
 public:
  explicit BarrierBuilder(onnx::Edit& edit) : edit_(edit) {}

  /// Hides the operands of each node whose shape ONNX's own inference gets wrong once it knows them, so that the
  /// runtime neither rejects the model, nor folds a wrong shape, nor reuses a buffer of the wrong size.
  void hide_misinferred_shapes(Inference& inference);
  /// Hides what each subgraph that never runs captures, because the runtime still checks its shapes.
  void hide_shapes_from_dead_subgraphs(const Inference& inference);
  /// Shows the runtime only the type in `source` of each input that gets a static dim or a rank from `input_sizes` and
  /// that the scan output of a Loop with 0 iterations depends on.
  void hide_input_sizes(Inference& inference, Solver& input_sizes, const Program& source);
  /// See `find_optimizer_hazards`.
  void block_optimizer_hazards(Inference& inference, bool has_source_nodes);

  /// Stores the result in the Edit.
  void apply();

 private:
  onnx::MutableModel& get_model();
  onnx::MutableNode* find_mutable_node(const Node& node);
  ValueId get_opaque_zero();
  ValueId add_zero_from_condition(onnx::MutableNode& if_node);
  ValueId add_barrier(onnx::InsertionPoint point, ValueId value, ValueId zero, bool hides_rank);
  bool can_add_barrier(const Type* type) const;
  void hide_operands(const Inference& inference, const Node& node);
  void hide_captures(const Inference& inference, const Node& node, std::size_t subgraph_index, const Graph& subgraph);
  void hide_shapes_from_dead_subgraphs(const Inference& inference, const Graph& graph, bool is_in_function);
  void hide_branch_outputs(const Inference& inference, const Node& node);

  onnx::Edit& edit_;
  /// Null until the first barrier.
  std::unique_ptr<onnx::MutableModel> model_;
  ValueId zero_ = kNoValue;
};

}  // namespace symshape
