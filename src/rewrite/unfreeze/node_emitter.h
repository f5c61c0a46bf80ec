#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/onnx/mutable_model.h"
#include "infer/inference.h"
#include "rewrite/passes/formula_emitter.h"

namespace symshape {

/// Adds nodes to the top graph, with sizes that are formulas in the inputs' dims.
class NodeEmitter {
 public:
  /// `origins` says which input has each symbol.
  NodeEmitter(onnx::MutableModel& model, std::vector<SymbolOrigin> origins);
  NodeEmitter(const NodeEmitter&) = delete;
  NodeEmitter& operator=(const NodeEmitter&) = delete;

  onnx::MutableModel& get_model() const { return model_; }
  int get_opset() const { return model_.top_graph().get_opset_for_new_nodes(); }
  /// `point` must not precede an earlier one.
  void set_insertion_point(onnx::InsertionPoint point);

  ValueId add_node(std::string_view op_type, const onnx::ValueList& inputs,
                   const std::vector<onnx::NewAttribute>& attributes = {}) {
    return model_.add_node(point_, op_type, inputs, attributes);
  }
  ValueId add_constant(const onnx::NewTensor& tensor) { return model_.add_constant(model_.top_graph(), tensor); }
  /// An int64 vector. Throws RewriteRefusal if a size depends on data.
  ValueId emit_sizes(const Shape& sizes);
  ValueId add_reshape(ValueId tensor, const Shape& shape);
  /// `node` must be at the insertion point.
  void replace_by_reshape(onnx::MutableNode& node, ValueId tensor, const Shape& shape);

 private:
  struct ReshapeTarget {
    ValueId sizes;
    std::vector<onnx::NewAttribute> attributes;
  };

  ReshapeTarget emit_reshape_target(const Shape& shape);
  ValueId read_symbol(SymbolId symbol);

  onnx::MutableModel& model_;
  const std::vector<SymbolOrigin> origins_;
  onnx::InsertionPoint point_;
  FormulaEmitter formulas_;
  std::map<std::vector<std::pair<const ExprNode*, std::int64_t>>, ValueId> size_vectors_;
};

}  // namespace symshape
