#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

#include "graph/program.h"
#include "graph/type.h"
#include "shapes/operands.h"

namespace symshape {

struct SubgraphVisit;

/// The execution of a subgraph or a function body by `node`.
struct SubgraphRun {
  const Node* node;
  const SubgraphVisit* visit;
  /// The condition under which it happens, given that `node` runs.
  Cond condition;
  Repetition repetition;
};

/// One inference of a subgraph or a function body. Calls of a function with equal input types share one.
struct SubgraphVisit {
  const Graph* graph;
  /// Set if `graph` is its body.
  const Function* function = nullptr;
  /// The types of the graph's inputs, initializers and node outputs, in that order. Null for an omitted value.
  std::vector<const Type*> types;
  /// In the order of the graph's nodes.
  std::vector<SubgraphRun> runs;
};

/// The types of the values inside subgraphs. Inference may visit a subgraph once for each iteration or case: an Entry
/// holds what all visits have in common, and the tree below `top_level_runs` holds each visit, of functions too.
class SubgraphTypes {
 public:
  struct Entry {
    /// Null if nothing is known.
    const Type* type = nullptr;
    /// Bit `axis` is set if that dim of `type` differs between visits.
    std::uint64_t varying_axes = 0;
  };

  explicit SubgraphTypes(std::size_t value_count) : value_count_(value_count) {}

  /// Records a visit that reached the end of `graph`. Returns whether it is the first.
  bool add_visit(const Graph& graph);
  void add_type(ValueId value, const Type* type, bool is_first_visit);
  /// Records that the rule of `node` stopped early, so that its subgraphs may run in ways that no visit covers.
  void mark_incomplete(const Node& node) { incomplete_nodes_.insert(&node); }

  const SubgraphVisit* store_visit(SubgraphVisit visit) { return &visits_.emplace_back(std::move(visit)); }

  /// If false, the other methods say nothing about the subgraphs of `node`, at any depth.
  bool is_complete(const Node& node) const { return !incomplete_nodes_.contains(&node); }
  /// False for a subgraph that no successful run executes.
  bool is_reachable(const Graph& graph) const { return visited_graphs_.contains(&graph); }
  Entry get_entry(ValueId value) const { return entries_.empty() ? Entry() : entries_[value]; }
  /// The branch of an `If` that every successful run takes. Null if there is none, and for any other node.
  const Graph* find_only_reachable_branch(const Node& node) const;

  /// In the order of the top graph's nodes.
  std::vector<SubgraphRun> top_level_runs;

 private:
  std::size_t value_count_;
  /// By ValueId. Empty until the first visit.
  std::vector<Entry> entries_;
  std::deque<SubgraphVisit> visits_;
  boost::unordered_flat_set<const Graph*> visited_graphs_;
  boost::unordered_flat_set<const Node*> incomplete_nodes_;
};

}  // namespace symshape
