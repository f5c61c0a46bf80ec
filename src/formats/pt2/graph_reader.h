#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/arena.h"
#include "formats/pt2/alias_analysis.h"
#include "formats/pt2/inner_tensors.h"
#include "formats/pt2/json.h"
#include "formats/pt2/operation_table.h"
#include "formats/pt2/size_translator.h"
#include "graph/program.h"

namespace symshape::pt2 {

/// The name of the value that an argument refers to, or nullopt for a literal.
std::optional<std::string_view> get_referenced_name(const Json& argument);

/// A Graph under construction.
struct GraphBuilder {
  std::vector<ValueId> inputs;
  std::vector<ValueId> initializers;
  std::vector<Node> nodes;
  std::vector<ValueId> outputs;
  std::vector<std::string_view> stack_traces;

  Graph build(Arena& arena) const {
    return {arena.copy(inputs),      arena.copy(initializers), arena.copy(nodes), arena.copy(outputs), {},
            arena.copy(stack_traces)};
  }
};

/// The arguments of a node under construction.
struct ArgumentList {
  std::vector<Attribute> attributes;
  /// The values that the attributes refer to by index.
  std::vector<ValueId> inputs;
};

/// Converts the archive's graphs to those of a Program.
class GraphReader {
 public:
  GraphReader(Program& program, Arena& arena, SizeTranslator& sizes)
      : program_(program), arena_(arena), sizes_(sizes), operations_(arena) {}

  /// Inputs and outputs are as the archive lists them; an input that is a literal is kNoValue.
  GraphBuilder read(const Json& graph);
  /// Adds a placeholder node for a guard on the inputs that has no formula.
  void add_unparsed_guard(std::string_view code, GraphBuilder& graph);

  std::uint32_t operation_count() const { return operations_.size(); }
  /// Whether the program may write to one of its inputs.
  bool is_written(ValueId input) { return aliases_.is_overwritten(input); }

 private:
  struct Scope {
    JsonIndex tensors;
    boost::unordered_flat_map<std::string_view, ValueId> values;
    int depth = 0;
    bool autocast = false;
    const Json* graph = nullptr;
    /// The batch size argument of each open `vmap`, the innermost last.
    std::vector<const Json*> vmap_sizes;
    /// Built on first use.
    std::optional<InnerTensorIndex> inner_tensors;
  };

  GraphBuilder read_graph(const Json& json, int depth, bool autocast);
  Node make_node(const Operation& operation, std::span<const Attribute> arguments, std::span<const ValueId> inputs,
                 std::span<const ValueId> outputs);
  void read_node(const Json& json, Scope& scope, GraphBuilder& graph);
  void add_call(const Operation& operation, const ArgumentList& arguments, std::span<const ValueId> outputs,
                GraphBuilder& graph);
  void add_vmap_argument(const Operation& operation, const Json& json, Scope& scope, ArgumentList& arguments);
  void add_inner_tensor_arguments(ValueId output, Scope& scope, ArgumentList& arguments);
  void collect_nested_tensors(const Json& json, const Scope& scope, std::vector<ValueId>& inputs);
  Attribute read_argument(const Json& argument, const Scope& scope, std::vector<ValueId>& inputs);
  Attribute read_subgraph(const Json& argument, const Scope& scope, const Operation& operation,
                          std::span<const Attribute> preceding_arguments);
  // auto_functionalized.cc
  bool expand_auto_functionalized(const Operation& wrapper, const ArgumentList& arguments,
                                  std::span<const ValueId> outputs, GraphBuilder& graph);
  ValueId add_base_view(const ArgumentList& arguments, const std::string& prefix, std::span<const ValueId> bases,
                        GraphBuilder& graph);
  void append_argument(ArgumentList& target, std::string_view name, Attribute argument,
                       std::span<const ValueId> source_inputs);
  void append_tensors(ArgumentList& target, std::string_view name, Attribute::Kind kind,
                      std::span<const ValueId> tensors);

  void collect_out_arguments(std::vector<Attribute>& arguments, std::size_t count);
  Attribute make_autocast_attribute(std::span<const ValueId> outputs);

  ValueId add_value(const Value& value);
  ValueId define_value(const Json& argument, Scope& scope);
  ValueId read_subgraph_output(const Json& argument, const Scope& scope, GraphBuilder& graph);
  static ValueId resolve_value(std::string_view name, const Scope& scope);
  const DeclaredType* read_tensor_type(const Json& meta);

  Program& program_;
  Arena& arena_;
  SizeTranslator& sizes_;
  OperationTable operations_;
  AliasAnalysis aliases_;
};

/// Converts a `ScalarType` of the archive's schema.
DType read_dtype(const Json& number);

}  // namespace symshape::pt2
