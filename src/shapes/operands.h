#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "graph/program.h"
#include "graph/type.h"

namespace symshape {

/// A rule's results, in the order of the node's outputs. Extra ones are ignored and missing ones are unranked.
class Outputs : public SmallVector<Type, 1> {
 public:
  using SmallVector::SmallVector;
  Outputs(Type type) { push_back(std::move(type)); }
  Outputs(Shape shape) { emplace_back(std::move(shape)); }
};

/// Thrown when a rule lacks a rank or a value. Its outputs are then unranked, and the node is unchecked.
struct InsufficientInfoError {
  std::string message;
};

/// Thrown for a node that is not well formed, such as one without a required input or attribute.
struct MalformedNodeError {
  std::string message;
};

/// How many runs of a subgraph one inference of it represents.
struct Repetition {
  Expr count = 1;
  /// The symbol that ranges from 0 to `count - 1` over those runs, if the subgraph's inputs depend on one.
  Expr index;
};

/// The interface through which a control-flow rule infers its subgraphs.
class SubgraphInferencer {
 public:
  /// The outputs of `graph`, which runs here with these inputs. Its guards become the node's.
  virtual Outputs infer_subgraph(const Graph& graph, std::span<const Type> inputs) = 0;
  /// The same for a graph that runs only if `when` holds. Returns nullopt if it then always fails.
  virtual std::optional<Outputs> infer_subgraph_if(Cond when, const Graph& graph, std::span<const Type> inputs) = 0;
  /// The same, but rolls back all guards and facts. For one step of a fixed-point iteration.
  virtual std::optional<Outputs> infer_speculatively(Cond when, const Graph& graph, std::span<const Type> inputs) = 0;
  /// Calls `function` under the path condition `when` unless that is infeasible, then rolls back all guards and facts.
  /// `function` must not branch. See `Constraints::ignores_overflow`.
  virtual void run_speculatively(Cond when, bool ignores_overflow, const std::function<void()>& function) = 0;
  /// Applies to the subgraphs that the current rule infers from now on. The default is one run.
  virtual void set_repetition(Repetition repetition) = 0;
  /// Whether the node visit budget allows inferring a graph more than once. Nested loops multiply the visits.
  virtual bool has_visit_budget() const = 0;
  /// The type that the file declares for an input or output of a subgraph, or null.
  virtual const DeclaredType* get_declared_type(ValueId value) const = 0;

 protected:
  ~SubgraphInferencer() = default;
};

/// A node's inputs and attributes, as passed to its rule. No input has cases: the rule runs once per case.
class Operands {
 public:
  Operands(const Node& node, const Operation& operation, std::span<const Type* const> inputs,
           SubgraphInferencer& subgraphs)
      : node_(node), operation_(operation), inputs_(inputs), subgraphs_(subgraphs) {}

  const Operation& operation() const { return operation_; }
  int version() const { return operation_.version; }
  SubgraphInferencer& subgraphs() const { return subgraphs_; }
  std::size_t output_count() const { return node_.outputs.size(); }
  bool has_output(std::size_t output) const { return output < output_count() && node_.outputs[output] != kNoValue; }

  std::size_t size() const { return inputs_.size(); }
  bool has(std::size_t input) const { return input < inputs_.size() && inputs_[input] != nullptr; }
  /// Throws MalformedNodeError if the input is omitted.
  const Type& operator[](std::size_t input) const;
  /// `Unknown` if the input is omitted.
  DType get_dtype(std::size_t input) const { return has(input) ? inputs_[input]->dtype : DType::Unknown; }
  bool is_ranked(std::size_t input) const { return (*this)[input].shape.has_value(); }
  /// Throws InsufficientInfoError if the input is unranked.
  const Shape& get_shape(std::size_t input) const { return get_ranked_shape((*this)[input]); }
  static const Shape& get_ranked_shape(const Type& type);

  /// A shape-like operand: the integer attribute of that name, as in old opsets, or else the input. Nullopt if both
  /// are absent. If only its length is known, its elements are data-dependent symbols. Throws InsufficientInfoError if
  /// the length is unknown too.
  std::optional<Elements> find_int_list(std::size_t input, std::string_view attribute = {}) const;
  /// The same for a required operand.
  Elements get_int_list(std::size_t input, std::string_view attribute = {}) const;

  // Attributes. Without a default, one that is absent throws MalformedNodeError, as does one of the wrong kind.
  bool has(std::string_view attribute) const { return operation_.find_attribute(attribute) != nullptr; }
  std::int64_t get_int(std::string_view attribute) const;
  std::int64_t get_int(std::string_view attribute, std::int64_t default_value) const;
  bool get_bool(std::string_view attribute, bool default_value = false) const;
  double get_float(std::string_view attribute, double default_value) const;
  std::string_view get_string(std::string_view attribute, std::string_view default_value = {}) const;
  /// Lists are empty if absent.
  std::span<const std::int64_t> get_ints(std::string_view attribute) const;
  std::span<const double> get_floats(std::string_view attribute) const;
  std::span<const std::string_view> get_strings(std::string_view attribute) const;
  const Constant* get_tensor(std::string_view attribute) const;
  const Graph& get_graph(std::string_view attribute) const;

 private:
  const Attribute* find_attribute(std::string_view attribute, Attribute::Kind kind) const;

  const Node& node_;
  const Operation& operation_;
  std::span<const Type* const> inputs_;
  SubgraphInferencer& subgraphs_;
};

}  // namespace symshape
