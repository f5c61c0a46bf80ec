#pragma once

#include <cstddef>
#include <vector>

#include "infer/context.h"
#include "shapes/constraints.h"

namespace symshape {

/// The results of a rule's `branch` calls, each as the condition that holds.
using PathCondition = SmallVector<Cond, 2>;

/// Collects the constraints of one node, over all runs of its rule.
class NodeConstraints final : public Constraints {
 public:
  NodeConstraints(InferenceContext& context, const Node& node)
      : context_(context), solver_(context.inference.solver), node_(node) {}

  /// The path of the current run.
  const PathCondition& path() const { return path_; }
  /// Ends the current run. Throws InfeasiblePathError if the node fails on every path.
  void end_run();
  /// Enters a path that no run has taken yet. Returns false if none is left.
  bool begin_next_run();

  void require(Cond condition, const GuardMessage& reason) override;
  bool assume(Cond condition, std::string_view reason) override;
  bool assume_int32_size(Cond condition, std::string_view reason) override;
  bool assume_nonzero(Dim size) override;
  void mark_cache_length(Dim size) override;
  bool require_input_values(const Type& tensor, Expr min, Expr max, Cond when) override;
  void report_unchecked(std::string reason) override;
  void report_trusted(std::string reason) override;
  Dim report_nonportable_size(Dim size, Cond agrees, const GuardMessage& reason) override;
  void report_nonportable_shape(Cond agrees, const GuardMessage& reason) override;
  void report_nonportable_input(Cond agrees, const GuardMessage& reason) override;
  Dim create_data_dependent_dim(Dim lower_bound, std::optional<Dim> upper_bound) override;
  Dim create_derived_dim(Expr cause, std::optional<Dim> upper_bound) override;
  bool branch(Cond condition) override;
  bool ignores_overflow() const override { return context_.ignores_overflow; }
  bool has_path_condition() const override { return !context_.guard_collector.get_path_condition().is_true(); }
  Expr simplify(Expr e) override { return e.is_constant() ? e : solver_.simplify(e); }
  bool can_prove(Cond condition) override {
    return condition.node() == nullptr ? condition.is_true() : solver_.can_prove(condition);
  }
  Interval get_bounds(Expr e) override { return e.is_constant() ? get_range(e) : solver_.get_bounds(e); }

 private:
  struct DataDependentDim {
    Dim size;
    Dim lower_bound;
    Dim upper_bound;
  };

  /// A path condition may contain data-dependent dims created before the fork, so its run gets the same ones.
  struct PendingPath {
    PathCondition path;
    std::vector<DataDependentDim> sizes;
  };

  void emit_guard(Cond condition, GuardKind kind, const GuardMessage& reason);
  bool try_push_path(Cond condition);
  /// Returns false, and records nothing, if `agrees` is proved.
  bool record_deviation(Cond agrees, const GuardMessage& reason, bool changes_shape);

  InferenceContext& context_;
  Solver& solver_;
  const Node& node_;
  PathCondition path_;
  std::vector<PendingPath> pending_paths_;
  std::vector<DataDependentDim> sizes_;
  std::size_t next_size_index_ = 0;
  std::size_t fork_count_ = 0;
};

}  // namespace symshape
