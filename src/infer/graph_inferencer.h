#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "infer/context.h"
#include "infer/node_constraints.h"
#include "infer/recorded_dims.h"
#include "infer/resolver.h"
#include "infer/result_cache.h"
#include "infer/type_table.h"
#include "infer/value_producers.h"

namespace symshape {

/// Forward abstract interpreter: infers the type of each value of a graph, node by node.
class GraphInferencer final : private SubgraphInferencer {
 public:
  GraphInferencer(InferenceContext& context, const Registry& registry);

  /// The graph's inputs must have their types. Throws InfeasiblePathError if the graph fails on the current path.
  void infer_graph(const Graph& graph);
  void set_type(ValueId value, Type type) { types_[value] = table_.intern(std::move(type)); }

 private:
  using ResultTypes = SmallVector<const Type*, 4>;
  /// The function whose body is being inferred.
  struct CallFrame {
    const Operation* caller = nullptr;
    const Function* function = nullptr;
  };

  /// The nodes of one graph visit that have data-dependent output sizes, by their first input.
  using DataDependentCseTable = boost::unordered_flat_map<ValueId, SmallVector<const Node*, 2>>;

  // graph_inferencer.cc
  bool try_apply_cached_result(const Node& node);
  void visit_node(const Node& node, DataDependentCseTable& cse_table);
  bool reuse_equivalent_node(const Node& node, const DataDependentCseTable& cse_table);
  ValueId find_original_value(ValueId value);
  void store_results(const Node& node, TypeList results) {
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i] != kNoValue) types_[node.outputs[i]] = results[i];
    }
  }
  void replay_diagnostics(const Node& node, const ResultCache::Entry& entry);
  void cache_result(ResultCache::Key key, TypeList results, std::size_t first_unchecked, std::size_t first_trusted,
                    std::size_t first_run);
  Outputs infer_function_call(const Operation& operation, const Function& function, TypeList inputs);
  Outputs infer_nested_graph(const Graph& graph);
  void record_subgraph_types(const Graph& graph);
  void record_graph_visit(const Graph& graph);
  void record_run(SubgraphVisit visit);
  Outputs infer_subgraph(const Graph& graph, std::span<const Type> inputs) override;
  std::optional<Outputs> infer_subgraph_if(Cond when, const Graph& graph, std::span<const Type> inputs) override;
  std::optional<Outputs> infer_speculatively(Cond when, const Graph& graph, std::span<const Type> inputs) override;
  void run_speculatively(Cond when, bool ignores_overflow, const std::function<void()>& function) override;
  void set_repetition(Repetition repetition) override { repetition_ = repetition; }
  bool has_visit_budget() const override { return visit_count_ < max_visits_ / 2; }
  const DeclaredType* get_declared_type(ValueId value) const override {
    return value == kNoValue ? nullptr : inference_.program.values[value].declared;
  }
  std::optional<Outputs> push_path_and_infer(Cond when, const Graph& graph, std::span<const Type> inputs);

  // infer_node.cc
  ResultTypes infer_node(const Node& node, const ResolvedOperation& resolved, TypeList inputs);
  ResultTypes join_path_results(const Node& node, const ResolvedOperation& resolved, const Operation& operation,
                                TypeList inputs, NodeConstraints& c, std::optional<ResultTypes> first);
  std::optional<ResultTypes> run_rule(const Node& node, const ResolvedOperation& resolved, const Operation& operation,
                                      TypeList inputs, NodeConstraints& c);
  Outputs use_declared_types(const Node& node, NodeConstraints& c);
  const Type* finalize_output_type(const Node& node, Type&& type);

  InferenceContext& context_;
  Inference& inference_;
  std::vector<const Type*>& types_;
  TypeTable& table_;
  OperationResolver resolver_;
  ResultCache cache_;
  boost::unordered_flat_map<const Constant*, const Type*> constant_types_;
  std::vector<const Type*> inputs_;
  /// Built on first use, which most models never reach.
  std::optional<ValueProducers> producers_;
  /// `Solver::version()` after the previous node; detects stale cache entries.
  std::uint32_t version_ = 0;
  /// Built on first use, for a .pt2 file.
  std::optional<RecordedFormulaReader> recorded_formulas_;
  CallFrame call_;
  /// The innermost node whose rule is running.
  const Node* node_ = nullptr;
  Repetition repetition_;
  /// Receives the subgraph runs of the graph that is being inferred.
  std::vector<SubgraphRun>* runs_ = &inference_.subgraphs.top_level_runs;
  /// Expressions with this id or a later one were built for that node.
  std::size_t first_new_id_ = 0;
  int depth_ = 0;
  /// Whether the current visit is only a trial, whose types no run needs to have.
  bool is_speculative_ = false;
  /// Counts node visits, including each function call and loop iteration.
  std::int64_t visit_count_ = 0;
  std::int64_t max_visits_;
};

}  // namespace symshape
