// An ONNX model as a graph with use lists, for passes that change its structure. Weights stay in the source's bytes.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "base/arena.h"
#include "base/small_vector.h"
#include "formats/onnx/bytes_map.h"
#include "formats/onnx/mutable_graph.h"
#include "formats/onnx/new_operands.h"
#include "formats/onnx/reader.h"

namespace symshape::onnx {

using ValueList = SmallVector<ValueId, 4>;

/// Starts each name that a rewrite adds.
inline constexpr std::string_view kGeneratedNamePrefix = "symshape";

/// Before this opset, a Constant node must have a floating-point dtype.
inline constexpr int kIntegerConstantOpset = 9;

class EncodedParts;

/// Values keep their ValueIds, here and in the result of `build`, so the types inferred for the source stay usable. New
/// values get the following ids. The caller keeps each graph in topological order.
class MutableModel {
 public:
  /// `source` must outlive this object.
  explicit MutableModel(const Model& source);
  MutableModel(const MutableModel&) = delete;
  MutableModel& operator=(const MutableModel&) = delete;
  ~MutableModel();

  const Model& source() const { return source_; }
  MutableGraph& top_graph() { return graphs_.front(); }
  /// In the order of `Program::functions`.
  std::span<MutableGraph* const> function_bodies() const { return function_bodies_; }
  /// The reference is valid until a value is added.
  const MutableValue& value(ValueId id) const { return values_[id]; }
  std::size_t value_count() const { return values_.size(); }

  /// The inputs of nodes, at any depth, that read `id`. The current one may be changed during iteration.
  LinkedRange<Use, &Use::next> uses(ValueId id) const { return LinkedRange<Use, &Use::next>(values_[id].first_use); }
  /// Whether something other than a node needs the value under its name.
  bool is_exposed(ValueId id) const { return values_[id].output_count > 0 || values_[id].is_referenced; }
  bool is_used(ValueId id) const { return id != kNoValue && (values_[id].first_use != nullptr || is_exposed(id)); }
  /// Whether the value is an output of the graph that defines it.
  bool is_graph_output(ValueId id) const;
  bool has_used_output(const MutableNode& node) const;
  /// Whether exactly one input of one node reads the value, and nothing else needs it.
  bool has_single_use(ValueId id) const;

  /// Adds a node of the `ai.onnx` domain with one output, and returns that output. Imports the domain if necessary.
  ValueId add_node(InsertionPoint point, std::string_view op_type, const ValueList& inputs,
                   const std::vector<NewAttribute>& attributes = {});
  /// Adds an initializer to `graph`, or a Constant node to a function's body. Equal tensors of a graph share one value.
  ValueId add_constant(MutableGraph& graph, const NewTensor& tensor);
  /// Adds an input to the top graph.
  ValueId add_input_with_default(std::string_view name_hint, const DeclaredType& type, const NewTensor& default_value);

  /// An `index` past the end adds omitted inputs up to it.
  void set_input(MutableNode& node, std::size_t index, ValueId value);
  /// Turns `node` into another operator of the `ai.onnx` domain, with the same name and outputs.
  void replace_operator(MutableNode& node, std::string_view op_type, const ValueList& inputs,
                        const std::vector<NewAttribute>& attributes = {});
  /// Adds or replaces one attribute of a node that has no subgraph.
  void set_attribute(MutableNode& node, const NewAttribute& attribute);
  /// Gives the node a unique name: `name_hint` with `kGeneratedNamePrefix`, and a numeric suffix if necessary.
  void set_node_name(MutableNode& node, std::string_view name_hint);
  /// Gives the name of `value` to `replacement`, if that is new and the name is not part of the model's interface.
  void transfer_name(ValueId value, ValueId replacement);
  /// Sets the type of a graph's input or output, or else the value's `value_info`. Null removes the `value_info`.
  void set_declared_type(ValueId value, const DeclaredType* type);

  /// Makes every node that reads `value` read `replacement`. Outputs of graphs do not change.
  void replace_uses(ValueId value, ValueId replacement);
  /// Makes `replacement` the graph output that `value` was, with its name and declared type. `replacement` must be an
  /// output of a node in the same graph, or an initializer of it, and not an output of a graph.
  void replace_output(ValueId value, ValueId replacement);

  /// Removes `node` with its subgraphs. Its outputs must be unused.
  void remove_node(MutableNode& node);
  /// Removes an initializer that is unused and not an input.
  void remove_initializer(ValueId value);
  /// Removes an input of the top graph. One with a default value becomes a constant; any other must be unused.
  void remove_input(ValueId value);
  /// Replaces `node` by the contents of `branch`, a subgraph of it without inputs, and an Identity for each output.
  void inline_branch(MutableNode& node, MutableGraph& branch);

  /// The current state as an immutable model, which can be inferred, written, or changed again. It copies no weights,
  /// and shares the ownership of everything that it refers to.
  std::shared_ptr<const Model> build();

 private:
  friend class ModelBuilder;

  MutableGraph& import_graph(const Graph& graph, int opset, MutableNode* owner);
  void import_node(MutableGraph& graph, const Node& source, std::string_view field);
  ValueId add_value(MutableGraph& graph);
  ValueId add_initializer(MutableGraph& graph, std::string_view tensor);
  void clear_graph(MutableGraph& graph);
  std::string_view make_unique_name(std::string_view hint);
  void set_operation(MutableNode& node, std::string_view op_type, const std::vector<NewAttribute>& attributes);
  void set_inputs(MutableNode& node, std::span<const ValueId> inputs);
  void link_use(Use& use, ValueId value);
  void unlink_use(Use& use, ValueId value);

  const Model& source_;
  std::shared_ptr<EncodedParts> parts_;
  Arena arena_;
  std::deque<MutableGraph> graphs_;
  std::vector<MutableGraph*> function_bodies_;
  std::vector<MutableValue> values_;
  /// By the graph that defines them and their contents.
  boost::unordered_flat_map<std::pair<const MutableGraph*, std::string_view>, ValueId> constants_;
  /// Each name that has `kGeneratedNamePrefix`, with the last suffix that was appended to it. Filled on first use.
  BytesMap<int> names_;
  int generated_name_count_ = 0;
  bool imports_default_opset_ = false;
};

}  // namespace symshape::onnx
