#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <span>
#include <utility>
#include <vector>

#include "formats/onnx/mutable_model.h"
#include "rewrite/passes/model_facts.h"

namespace symshape {

/// The model that passes change, and what is known about it.
class PassContext {
 public:
  /// `facts` come from `inference`, which is of the source of `model`.
  PassContext(onnx::MutableModel& model, Inference& inference, const ModelFacts& facts);

  onnx::MutableModel& model() const { return model_; }
  Inference& inference() const { return inference_; }
  /// The top graph and the body of each function.
  std::span<onnx::MutableGraph* const> root_graphs() const { return root_graphs_; }

  /// Null if nothing is known.
  const Type* get_type(ValueId value) const { return value < types_.size() ? types_[value] : nullptr; }
  void forget_type(ValueId value) { types_[value] = nullptr; }
  const Shape* get_shape(ValueId value) const;
  const Elements* get_elements(ValueId value) const;
  const Graph* find_decided_branch(const onnx::MutableNode& node) const;
  /// Has only the declared constraints.
  Solver& get_declared_solver() const { return *facts_.declared; }

  // See `ModelFacts`.
  bool can_fail(const onnx::MutableNode& node) const {
    return facts_.fallible_nodes.contains(node.source) || is_pinned(node);
  }
  bool is_pinned(const onnx::MutableNode& node) const;
  void pin_node(const onnx::MutableNode& node) { newly_pinned_nodes_.insert(&node); }

  /// The one constant of `graph` that has the contents of `type`, which must satisfy `is_storable_constant`.
  ValueId get_constant(onnx::MutableGraph& graph, const Type* type);
  ValueId get_integer_constant(onnx::MutableGraph& graph, Elements integers, DType dtype = DType::Int64);
  /// Returns the first constant of its graph that has the same contents as `value`.
  ValueId intern_constant(ValueId value, const Type* type);

  /// Replaces `value`, an output of a node, by an equal value. It becomes an Identity of that value if it is an output
  /// of the graph, or a weight that the runtime would treat differently as a constant.
  void replace_value(ValueId value, ValueId replacement);

  /// Visits each node that a pass may change, in order, each before those of its subgraphs.
  template <class Visitor>
  void visit_nodes(const Visitor& visit) const {
    for (const onnx::MutableGraph* const graph : root_graphs_) visit_nodes(*graph, visit);
  }

  /// Other operators, such as BeamSearch, have their own rules for their subgraphs, which therefore stay as they are.
  static std::span<onnx::MutableGraph* const> get_rewritable_subgraphs(const onnx::MutableNode& node) {
    return node.operation->domain.empty() ? node.subgraphs : std::span<onnx::MutableGraph* const>();
  }

 private:
  template <class Visitor>
  static void visit_nodes(const onnx::MutableGraph& graph, const Visitor& visit) {
    for (onnx::MutableNode& node : graph.nodes()) {
      visit(node);
      if (node.graph == nullptr) continue;
      for (const onnx::MutableGraph* const subgraph : get_rewritable_subgraphs(node)) visit_nodes(*subgraph, visit);
    }
  }

  onnx::MutableModel& model_;
  Inference& inference_;
  const ModelFacts& facts_;
  std::vector<onnx::MutableGraph*> root_graphs_;
  /// The types of `facts_`, and those of new constants.
  std::vector<const Type*> types_;
  boost::unordered_flat_set<const onnx::MutableNode*> newly_pinned_nodes_;
  boost::unordered_flat_map<std::pair<const onnx::MutableGraph*, const Type*>, ValueId> constants_;
};

bool are_all_constant(std::span<const Expr> expressions);
/// Whether the contents of `type` are known, and its dtype is one that the writer can encode.
bool is_storable_constant(const Type* type);

}  // namespace symshape
