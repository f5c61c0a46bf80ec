#include "infer/node_constraints.h"

#include <algorithm>
#include <utility>

#include "expr/substitute.h"
#include "expr/tree_size.h"

namespace symshape {
namespace {

constexpr std::size_t kMaxRuns = 64;
constexpr int kMaxCheapConditionSize = 30;

bool has_disjunction(Expr e) {
  return !e.is_constant() && (has_op(e, ExprOp::Any) || std::ranges::any_of(e.node()->operands, has_disjunction));
}

// Leaving out a constraint can only lose equalities, and long or disjunctive ones take most of the solver's time.
bool is_cheap_constraint(Cond condition) {
  const Expr formula = condition.as_integer();
  return formula.is_constant() || (compute_tree_size(formula, kMaxCheapConditionSize) < kMaxCheapConditionSize &&
                                   (formula.node()->single_symbol != kMultipleSymbols || !has_disjunction(formula)));
}

}  // namespace

void NodeConstraints::emit_guard(Cond condition, GuardKind kind, const GuardMessage& reason) {
  if (!context_.guard_collector.add_guard(
          {condition, kind, {GuardSource{condition, &node_, std::string(reason.text), reason.sizes}}}))
    throw InfeasiblePathError{};
}

void NodeConstraints::require(Cond condition, const GuardMessage& reason) {
  if (context_.inference.options.finds_only_equalities && !is_cheap_constraint(condition)) return;
  if (!can_prove(condition)) emit_guard(condition, GuardKind::Required, reason);
}

bool NodeConstraints::assume(Cond condition, std::string_view reason) {
  if (can_prove(condition)) return true;
  if (context_.inference.options.finds_only_equalities || !assume_int32_size(condition, reason)) return false;
  context_.inference.excludes_edge_cases = true;
  return true;
}

bool NodeConstraints::assume_int32_size(Cond condition, std::string_view reason) {
  if (condition.node() != nullptr) condition = solver_.simplify(condition);
  if (condition.node() == nullptr) return condition.is_true();
  if (depends_on_data(condition)) return false;
  Inference& inference = context_.inference;
  if (const std::optional<RewriteMode>& mode = inference.options.rewrite_mode) {
    if (!mode->assumes_size_limits && inference.rewrite_records.has_declined_size_limit) return false;
    if (!is_size_limit(condition, inference.pool, solver_)) return false;
    inference.rewrite_records.has_declined_size_limit = !mode->assumes_size_limits;
    if (!mode->assumes_size_limits) return false;
  } else if (!inference.options.may_assume && !inference.options.finds_only_equalities) {
    return false;
  }
  emit_guard(condition, GuardKind::Assumed, reason);
  return true;
}

bool NodeConstraints::assume_nonzero(Dim size) {
  if (!get_bounds(size).contains(0) || can_prove(size != 0)) return true;
  if (!context_.inference.options.may_assume) return false;
  size = simplify(size);
  std::vector<SymbolId> symbols = collect_symbols(size);
  std::erase_if(symbols, [&](SymbolId symbol) { return !context_.nonzero_assumptions.can_assume_nonzero(symbol); });
  const auto is_positive = [&](SymbolId symbol) { return context_.inference.pool.symbol(symbol) >= 1; };

  if (symbols.empty()) return false;
  if (!is_symbol(size)) {
    // Assume the shortest prefix of `symbols` that proves `size != 0`, or nothing if none does.
    const Solver::Scope trial(solver_);
    const auto last = std::ranges::find_if(
        symbols, [&](SymbolId symbol) { return solver_.add_constraint(is_positive(symbol)) && can_prove(size != 0); });
    if (last == symbols.end()) return false;
    symbols.erase(last + 1, symbols.end());
  }
  return std::ranges::all_of(symbols, [&](SymbolId symbol) {
    if (!can_prove(is_positive(symbol))) context_.nonzero_assumptions.mark_assumed(symbol);
    return assume(is_positive(symbol), "an empty input is set aside");
  });
}

void NodeConstraints::mark_cache_length(Dim size) {
  if (is_symbol(size)) context_.nonzero_assumptions.mark_cache_length(size.node()->single_symbol);
}

bool NodeConstraints::require_input_values(const Type& tensor, Expr min, Expr max, Cond when) {
  // A rewrite needs each node that can fail to be listed as unchecked.
  if (context_.inference.options.rewrite_mode || depends_on_data(min) || depends_on_data(max)) return false;
  const bool has_max = max.constant().value_or(0) < kInfinity / 2;
  context_.value_ranges.push_back({{tensor.source_input, min - tensor.source_offset,
                                    has_max ? std::optional(max - tensor.source_offset) : std::nullopt, &node_},
                                   context_.guard_collector.get_path_condition() && when});
  return true;
}

void NodeConstraints::report_unchecked(std::string reason) {
  context_.inference.unchecked.push_back({&node_, std::move(reason)});
}

void NodeConstraints::report_trusted(std::string reason) {
  context_.inference.trusted.push_back({&node_, std::move(reason)});
}

bool NodeConstraints::record_deviation(Cond agrees, const GuardMessage& reason, bool changes_shape) {
  if (context_.inference.options.finds_only_equalities) return changes_shape && !can_prove(agrees);
  if (can_prove(agrees)) return false;
  const Cond condition = implies(context_.guard_collector.get_path_condition(), agrees);
  context_.deviations.push_back(
      {{condition, &node_, std::string(reason.text), reason.sizes}, changes_shape, can_prove(!agrees)});
  return true;
}

Dim NodeConstraints::report_nonportable_size(Dim size, Cond agrees, const GuardMessage& reason) {
  return record_deviation(agrees, reason, true) && context_.inference.options.hides_nonportable_sizes
             ? create_unknown_dim()
             : size;
}

void NodeConstraints::report_nonportable_shape(Cond agrees, const GuardMessage& reason) {
  if (record_deviation(agrees, reason, true) && context_.inference.options.hides_nonportable_sizes)
    throw InsufficientInfoError{"the output shape differs between runtimes"};
}

void NodeConstraints::report_nonportable_input(Cond agrees, const GuardMessage& reason) {
  record_deviation(agrees, reason, false);
}

Dim NodeConstraints::create_data_dependent_dim(Dim lower_bound, std::optional<Dim> upper_bound) {
  const Dim limit = upper_bound.value_or(kInfinity);
  const std::size_t index = next_size_index_++;
  if (index >= sizes_.size() || !sizes_[index].lower_bound.is(lower_bound) || !sizes_[index].upper_bound.is(limit)) {
    sizes_.resize(index);
    sizes_.push_back({context_.add_data_symbol(&node_, lower_bound, upper_bound), lower_bound, limit});
  }
  return sizes_[index].size;
}

Dim NodeConstraints::create_derived_dim(Expr cause, std::optional<Dim> upper_bound) {
  const Dim size = create_data_dependent_dim(0, upper_bound);
  if (is_symbol(size)) context_.inference.signature.origins[size.node()->single_symbol].cause = cause;
  return size;
}

bool NodeConstraints::branch(Cond condition) {
  if (condition.node() == nullptr) return condition.is_true();
  const Cond simplified = solver_.simplify_by_cases(condition);
  if (simplified.node() == nullptr) return simplified.is_true();
  for (const Cond taken : path_) {
    if (taken.is(condition) || taken.is(!condition)) return taken.is(condition);
  }
  if (fork_count_ + 1 >= kMaxRuns) throw InsufficientInfoError{"there are too many cases"};
  if (!try_push_path(condition)) return false;
  ++fork_count_;
  sizes_.resize(next_size_index_);
  pending_paths_.push_back({path_, sizes_});
  pending_paths_.back().path.back() = !condition;
  return true;
}

bool NodeConstraints::try_push_path(Cond condition) {
  if (!context_.guard_collector.push_path(condition)) {
    context_.guard_collector.discard_path();
    return false;
  }
  path_.push_back(condition);
  return true;
}

void NodeConstraints::end_run() {
  bool is_feasible = true;
  for (; !path_.empty(); path_.pop_back()) is_feasible = context_.guard_collector.pop_path();
  if (!is_feasible) throw InfeasiblePathError{};
}

bool NodeConstraints::begin_next_run() {
  while (!pending_paths_.empty()) {
    const PathCondition next = std::move(pending_paths_.back().path);
    sizes_ = std::move(pending_paths_.back().sizes);
    next_size_index_ = 0;
    pending_paths_.pop_back();
    if (std::ranges::all_of(next, [this](Cond condition) { return try_push_path(condition); })) return true;
    for (; !path_.empty(); path_.pop_back()) context_.guard_collector.discard_path();
  }
  return false;
}

}  // namespace symshape
