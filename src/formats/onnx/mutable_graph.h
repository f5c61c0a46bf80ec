// The parts of a MutableModel. Passes read them directly, and change them only through the model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <string_view>
#include <vector>

#include "formats/onnx/layout.h"
#include "graph/program.h"

namespace symshape::onnx {

/// The version of `ai.onnx` that is imported for new nodes if the model imports none.
inline constexpr int kDefaultOpset = 13;

struct MutableGraph;
struct MutableNode;

/// An input of a node, as an entry in the doubly linked use list of the value that it reads.
struct Use {
  MutableNode* consumer = nullptr;
  std::uint32_t input_index = 0;
  Use* previous = nullptr;
  Use* next = nullptr;
};

struct MutableNode {
  /// Whether this is the operator `op_type` of the `ai.onnx` domain.
  bool is(std::string_view op_type) const { return operation->name == op_type && operation->domain.empty(); }
  /// kNoValue for an input that is omitted or past the end.
  ValueId get_input(std::size_t index) const { return index < inputs.size() ? inputs[index] : kNoValue; }

  /// Its graph attributes are those of the source. `subgraphs` has their current contents.
  const Operation* operation = nullptr;
  std::string_view name;
  std::span<ValueId> inputs;
  std::span<const ValueId> outputs;
  /// One for each attribute that has a graph, in the same order.
  std::span<MutableGraph* const> subgraphs;
  /// The node of the source's Program, which inference results refer to. Null for a new node.
  const Node* source = nullptr;

  /// Null after the node is removed.
  MutableGraph* graph = nullptr;
  MutableNode* previous = nullptr;
  MutableNode* next = nullptr;
  /// One for each input.
  Use* uses = nullptr;
  /// The encoded node. The writer takes all but the name, the inputs and the outputs from it.
  std::string_view field;
};

/// A new value has no name until the model is built.
struct MutableValue : Value {
  /// The graph that defines the value. Null after it is removed.
  MutableGraph* graph = nullptr;
  /// Null for an input or an initializer.
  MutableNode* producer = nullptr;
  Use* first_use = nullptr;
  /// How many outputs of graphs are this value.
  std::uint32_t output_count = 0;
  /// Its last index among the outputs of its own graph, if it is one of them.
  std::uint32_t output_index = 0;
  bool is_input = false;
  /// A quantization annotation or `training_info` names it, so a pass must neither remove nor replace it.
  bool is_referenced = false;
  /// It comes from an inlined branch, so it is the one to be renamed in a conflict.
  bool is_inlined = false;
  std::string_view initializer_field;
  std::string_view value_info_field;
  /// The encoding of `declared`, if that was changed.
  std::string_view new_type;
};

/// A linked list whose current item may be removed during iteration. Items inserted right after it are skipped.
template <class Item, Item* Item::* Next>
class LinkedRange {
 public:
  class Iterator {
   public:
    using value_type = Item;
    using difference_type = std::ptrdiff_t;

    explicit Iterator(Item* item = nullptr) : item_(item), next_(item == nullptr ? nullptr : item->*Next) {}
    Item& operator*() const { return *item_; }
    Iterator& operator++() { return *this = Iterator(next_); }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return item_ == nullptr; }

   private:
    Item* item_;
    Item* next_;
  };

  explicit LinkedRange(Item* first) : first_(first) {}
  Iterator begin() const { return Iterator(first_); }
  std::default_sentinel_t end() const { return {}; }

 private:
  Item* first_;
};

/// The top graph, a subgraph or a function's body.
struct MutableGraph {
  /// In topological order.
  LinkedRange<MutableNode, &MutableNode::next> nodes() const {
    return LinkedRange<MutableNode, &MutableNode::next>(first_node);
  }
  LinkedRange<MutableNode, &MutableNode::previous> reversed_nodes() const {
    return LinkedRange<MutableNode, &MutableNode::previous>(last_node);
  }
  int get_opset_for_new_nodes() const { return opset == 0 ? kDefaultOpset : opset; }

  const Graph* source = nullptr;
  /// The node that has this graph as an attribute. Null for the top graph and for a function's body.
  MutableNode* owner = nullptr;
  bool is_function_body = false;
  bool has_inlined_nodes = false;
  /// The version of `ai.onnx` that applies to this graph, or 0 if none is imported.
  int opset = 0;
  MutableNode* first_node = nullptr;
  MutableNode* last_node = nullptr;
  std::vector<GraphLayout::Entry> inputs;
  std::vector<GraphLayout::Entry> outputs;
  /// May include values that were removed.
  std::vector<ValueId> initializers;
  std::vector<std::string_view> other_fields;
};

/// Visits the nodes of `graph` in order, each before those of its subgraphs. `visit` may remove the node it is given.
template <class Visitor>
void visit_nodes(const MutableGraph& graph, const Visitor& visit) {
  for (MutableNode& node : graph.nodes()) {
    visit(node);
    for (const MutableGraph* const subgraph : node.subgraphs) visit_nodes(*subgraph, visit);
  }
}

/// Where new nodes go: right before `next`, or at the end of `graph` if `next` is null.
struct InsertionPoint {
  static InsertionPoint before(MutableNode& node) { return {node.graph, &node}; }
  static InsertionPoint after(const MutableNode& node) { return {node.graph, node.next}; }
  static InsertionPoint at_start(MutableGraph& graph) { return {&graph, graph.first_node}; }
  static InsertionPoint at_end(MutableGraph& graph) { return {&graph, nullptr}; }

  MutableGraph* graph = nullptr;
  MutableNode* next = nullptr;
};

}  // namespace symshape::onnx
