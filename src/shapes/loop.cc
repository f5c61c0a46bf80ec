#include "shapes/loop.h"

#include <algorithm>
#include <utility>

#include "expr/node.h"
#include "expr/substitute.h"
#include "shapes/invariant.h"
#include "shapes/scalar.h"
#include "shapes/trip_count.h"

namespace symshape {
namespace {

constexpr std::int64_t kMaxUnrolledIterations = 64;
constexpr std::int64_t kMaxUnrolledNodes = 50'000;
constexpr int kMaxWidenings = 16;
// Exporters give a `while` loop a trip count of at least this.
constexpr std::int64_t kUnboundedTripCount = 0x7fffffff;
// No run reaches a trip count of at least this, so it takes no part in arithmetic, where it would overflow.
constexpr std::int64_t kUnreachableTripCount = std::int64_t{1} << 62;

// Estimates how many nodes inference of `graph` visits if each subgraph is inferred 8 times. The result is capped.
std::int64_t estimate_node_visits(const Graph& graph) {
  std::int64_t cost = std::ssize(graph.nodes) + 1;
  for (const Node& node : graph.nodes) {
    for (const Attribute& attribute : node.operation->attributes) {
      if (attribute.graph != nullptr && cost <= kMaxUnrolledNodes) cost += 8 * estimate_node_visits(*attribute.graph);
    }
  }
  return std::min(cost, kMaxUnrolledNodes + 1);
}

class LoopAnalysis {
 public:
  LoopAnalysis(Constraints& c, SubgraphInferencer& subgraphs, const LoopSpec& loop)
      : c_(c), subgraphs_(subgraphs), loop_(loop), max_trip_count_(loop.max_trip_count), carried_(loop.carried) {
    if (max_trip_count_ && c.get_bounds(*max_trip_count_).low >= kUnreachableTripCount) max_trip_count_.reset();
  }

  LoopResult analyze_loop() {
    if (!subgraphs_.has_visit_budget()) return infer_without_shapes();
    const std::optional<std::int64_t> count =
        max_trip_count_ ? c_.simplify(*max_trip_count_).constant() : kUnboundedTripCount;
    std::int64_t limit = std::min(kMaxUnrolledIterations, kMaxUnrolledNodes / estimate_node_visits(*loop_.body));
    if (!count || (*count > limit && *count < kUnboundedTripCount)) limit = 1;
    unroll_iteration();
    while (unrolled_count_ < limit && subgraphs_.has_visit_budget() &&
           c_.can_prove(is_iteration_reached(unrolled_count_)))
      unroll_iteration();

    const Expr trip_count =
        c_.can_prove(!is_iteration_reached(unrolled_count_)) ? unrolled_count_ : solve_remaining_iterations();
    for (Type& type : scan_outputs_)
      type = Type(type.dtype, type.shape ? std::optional(join_shapes({Shape{trip_count}, *type.shape})) : std::nullopt);
    return {trip_count, std::move(carried_), std::move(scan_outputs_)};
  }

 private:
  // The number of iterations after the unrolled ones.
  struct RemainingCount {
    Expr count;
    // Equal to `count` where `continue_condition_` holds, and simpler.
    Expr count_if_continued;
  };

  // Uses only the condition from the unrolled iterations.
  Cond is_iteration_reached(Expr iteration) const {
    return continue_condition_ && (max_trip_count_ ? iteration < *max_trip_count_ : true);
  }

  // Infers the body once, with only the dtypes of the carried values.
  LoopResult infer_without_shapes() {
    for (const Type& type : carried_) invariants_.emplace_back(c_, type).widen_to_unknown();
    c_.report_unchecked("there are too many nested loops to analyze");
    const Expr extra_count = c_.create_unknown_dim();
    subgraphs_.set_repetition({extra_count + 1});
    const std::optional<IterationResult> result =
        infer_iteration_after(extra_count, is_iteration_reached(extra_count), true);
    if (!result) c_.fail("the loop body fails for every input");
    for (const Type& type : result->scan_outputs) scan_outputs_.emplace_back(type.dtype, std::nullopt);
    return {c_.create_unknown_dim(), get_state_after(extra_count), std::move(scan_outputs_)};
  }

  // Infers an iteration that is certain to run.
  IterationResult infer_reached_iteration(Expr iteration, std::span<const Type> state) {
    const auto infer = [&](const Graph& graph, std::span<const Type> inputs) {
      return std::optional(subgraphs_.infer_subgraph(graph, inputs));
    };
    return loop_.infer_iteration(infer, iteration, state).value();
  }

  void unroll_iteration() {
    IterationResult result = infer_reached_iteration(unrolled_count_, carried_);
    if (unrolled_count_ == 0) scan_outputs_ = result.scan_outputs;
    for (std::size_t i = 0; i < scan_outputs_.size() && unrolled_count_ > 0; ++i) {
      const std::optional<Shape>& first = scan_outputs_[i].shape;
      const std::optional<Shape>& latest = result.scan_outputs[i].shape;
      if (first && latest) {
        c_.unify_dims(first->count_elements(), latest->count_elements(),
                      "a scan output has {} elements in the first iteration and {} in a later one");
      } else {
        c_.report_unchecked("a scan output may have different sizes in different iterations");
      }
    }
    continue_condition_ = result.continue_condition;
    carried_ = std::move(result.carried);
    ++unrolled_count_;
  }

  // Infers the iteration that follows the unrolled ones and `extra_count` more.
  std::optional<IterationResult> infer_iteration_after(Expr extra_count, Cond when, bool is_final) {
    const auto infer = [&](const Graph& graph, std::span<const Type> inputs) {
      return is_final ? subgraphs_.infer_subgraph_if(when, graph, inputs)
                      : subgraphs_.infer_speculatively(when, graph, inputs);
    };
    return loop_.infer_iteration(infer, extra_count + unrolled_count_, get_state_after(extra_count));
  }

  std::vector<Type> get_state_after(Expr extra_count) const {
    std::vector<Type> state;
    state.reserve(invariants_.size());
    for (const LoopInvariant& invariant : invariants_) state.push_back(invariant.get_type_after(c_, extra_count));
    return state;
  }

  // Replaces the invariants by the most precise ones that every iteration in which `when` holds preserves.
  std::optional<IterationResult> find_invariants(Expr extra_count, Cond when) {
    reset_invariants();
    return widen_invariants(extra_count, when);
  }

  void reset_invariants() {
    invariants_.clear();
    for (const Type& type : carried_) invariants_.emplace_back(c_, type);
  }

  std::optional<IterationResult> widen_invariants(Expr extra_count, Cond when) {
    for (int round = 0;; ++round) {
      if (round == kMaxWidenings) std::ranges::for_each(invariants_, &LoopInvariant::widen_to_unknown);
      std::optional<IterationResult> result = infer_iteration_after(extra_count, when, false);
      if (!result || check_invariants(extra_count, *result)) return result;
    }
  }

  // Returns whether `result` preserves every invariant, and widens the others.
  bool check_invariants(Expr extra_count, const IterationResult& result) {
    bool holds = true;
    for (std::size_t i = 0; i < invariants_.size(); ++i)
      holds = invariants_[i].check_and_widen(c_, extra_count, result.carried[i]) && holds;
    return holds;
  }

  std::ptrdiff_t count_lost_shapes() const {
    return std::ranges::count_if(invariants_, &LoopInvariant::has_lost_shape);
  }

  // Nullopt unless the body's condition is true or counts towards a fixed end.
  std::optional<RemainingCount> count_remaining_iterations(Cond continue_condition, Expr extra_count) const {
    std::optional<Expr> count;
    if (max_trip_count_ && max_trip_count_->constant().value_or(0) < kUnboundedTripCount)
      count = *max_trip_count_ - unrolled_count_;
    if (!continue_condition.is_true()) {
      std::optional<Expr> last_index;
      subgraphs_.run_speculatively(continue_condition_, false,
                                   [&] { last_index = find_first_false_index(c_, continue_condition, extra_count); });
      if (!last_index) return std::nullopt;
      const Expr length = *last_index + 1;
      if (max_trip_count_ && !count &&
          !c_.assume(implies(continue_condition_, length <= *max_trip_count_ - unrolled_count_),
                     "a trip count of 2^31-1 means no limit"))
        return std::nullopt;
      count = count ? min(*count, length) : length;
    }
    if (!count) return std::nullopt;
    subgraphs_.run_speculatively(continue_condition_, false, [&] { count = c_.simplify(*count); });
    return RemainingCount{c_.simplify(select(continue_condition_, *count, 0)), *count};
  }

  // The condition that the iteration `extra_count` after the unrolled ones runs.
  Cond is_among_remaining(Expr extra_count, const RemainingCount& remaining) const {
    return continue_condition_ && extra_count < remaining.count_if_continued;
  }

  // A counter narrower than int64 has a formula only if it does not overflow, which depends on the iteration count,
  // which depends on the counter. This guesses both without overflow, and then proves them by induction. It keeps the
  // invariants if that fails.
  std::optional<RemainingCount> solve_narrow_counters(Expr extra_count) {
    std::vector<LoopInvariant> proved_invariants = std::move(invariants_);
    std::optional<IterationResult> guess;
    subgraphs_.run_speculatively(
        true, true, [&] { guess = find_invariants(extra_count, is_iteration_reached(extra_count + unrolled_count_)); });
    const std::optional<RemainingCount> remaining =
        guess ? count_remaining_iterations(guess->continue_condition, extra_count) : std::nullopt;
    if (remaining && verify_guess(extra_count, *remaining, guess->continue_condition)) return remaining;
    invariants_ = std::move(proved_invariants);
    return std::nullopt;
  }

  bool verify_guess(Expr extra_count, const RemainingCount& remaining, Cond guessed_condition) {
    // An affine counter is extreme at the end, where its range can be an assumed guard.
    for (const Type& type : get_state_after(remaining.count)) {
      if (!type.elements || !is_integer(type.dtype)) continue;
      for (const Expr element : *type.elements) try_narrow_to_dtype(c_, element, type.dtype);
    }
    bool is_proved = false;
    subgraphs_.run_speculatively(is_among_remaining(extra_count, remaining), false, [&] {
      const std::optional<IterationResult> result = infer_iteration_after(extra_count, true, false);
      if (!result || !check_invariants(extra_count, *result)) return;
      const Expr actual = c_.simplify(result->continue_condition.as_integer());
      is_proved = c_.can_prove(actual == c_.simplify(guessed_condition.as_integer()));
    });
    return is_proved;
  }

  // Looks for more precise invariants that all iterations but the last preserve, as when the last chunk is shorter. It
  // keeps the invariants if there are none.
  bool find_invariants_before_last(Expr extra_count, const RemainingCount& remaining) {
    const std::ptrdiff_t lost_count = count_lost_shapes();
    std::vector<LoopInvariant> general_invariants = std::move(invariants_);
    reset_invariants();
    bool is_better = false;
    subgraphs_.run_speculatively(is_among_remaining(extra_count + 1, remaining), false, [&] {
      is_better = widen_invariants(extra_count, true) && count_lost_shapes() < lost_count;
    });
    if (!is_better) invariants_ = std::move(general_invariants);
    return is_better;
  }

  void check_scan_outputs(const std::optional<IterationResult>& result) {
    for (std::size_t i = 0; result && i < scan_outputs_.size(); ++i) {
      const std::optional<Shape>& first = scan_outputs_[i].shape;
      const std::optional<Shape>& later = result->scan_outputs[i].shape;
      if (!first || !later || !c_.can_prove(first->count_elements() == later->count_elements()))
        c_.report_unchecked("a scan output may have different sizes in different iterations");
    }
  }

  // Starts the inference that represents `count` iterations. Unlike `extra_count`, the returned index has an upper
  // bound, which bounds the sizes inside the body.
  Expr begin_repetition(Expr extra_count, Expr count) {
    const Expr index = c_.create_derived_dim(extra_count, max(count - 1, 0));
    subgraphs_.set_repetition({count, index});
    return index;
  }

  // These three infer the iterations after the unrolled ones, and return the total number of iterations.
  Expr infer_with_separate_last(Expr extra_count, const RemainingCount& remaining) {
    if (!c_.branch(remaining.count > 0)) return unrolled_count_;
    const Expr last_index = remaining.count_if_continued - 1;
    IterationResult last = infer_reached_iteration(last_index + unrolled_count_, get_state_after(last_index));
    check_scan_outputs(last);
    const Expr index = begin_repetition(extra_count, last_index);
    check_scan_outputs(infer_iteration_after(index, index < last_index, true));
    carried_ = std::move(last.carried);
    return remaining.count_if_continued + unrolled_count_;
  }

  Expr infer_with_known_count(Expr extra_count, const RemainingCount& remaining) {
    // An index or a growing size exceeds its bound in the last iteration, whose guards refer only to the inputs.
    subgraphs_.set_repetition({0});
    infer_iteration_after(remaining.count_if_continued - 1, remaining.count > 0, true);
    const Expr index = begin_repetition(extra_count, remaining.count);
    check_scan_outputs(infer_iteration_after(index, is_among_remaining(index, remaining), true));
    carried_ = get_state_after(remaining.count);
    return remaining.count + unrolled_count_;
  }

  Expr infer_with_unknown_count(Expr extra_count, Cond continue_condition) {
    const Expr count =
        c_.create_derived_dim(continue_condition.as_integer() + continue_condition_.as_integer() + extra_count,
                              max_trip_count_ ? std::optional(*max_trip_count_ - unrolled_count_) : std::nullopt);
    const Expr index = begin_repetition(extra_count, count);
    check_scan_outputs(infer_iteration_after(index, is_iteration_reached(index + unrolled_count_), true));
    carried_ = get_state_after(count);
    return count + unrolled_count_;
  }

  // Returns the total number of iterations.
  Expr solve_remaining_iterations() {
    const Expr extra_count = c_.create_derived_dim(max_trip_count_.value_or(0), std::nullopt);
    const std::optional<IterationResult> generic_result =
        find_invariants(extra_count, is_iteration_reached(extra_count + unrolled_count_));
    if (!generic_result) {
      c_.require(!is_iteration_reached(unrolled_count_), {"the loop body fails after {} iterations", unrolled_count_});
      return unrolled_count_;
    }
    std::optional<RemainingCount> remaining =
        count_remaining_iterations(generic_result->continue_condition, extra_count);
    const bool is_imprecise =
        !remaining || count_lost_shapes() > 0 || std::ranges::any_of(invariants_, &LoopInvariant::has_lost_elements);
    if (is_imprecise && !c_.ignores_overflow() && subgraphs_.has_visit_budget()) {
      if (const std::optional<RemainingCount> solved = solve_narrow_counters(extra_count)) remaining = solved;
    }
    if (!remaining) return infer_with_unknown_count(extra_count, generic_result->continue_condition);
    if (count_lost_shapes() > 0 && subgraphs_.has_visit_budget() &&
        find_invariants_before_last(extra_count, *remaining))
      return infer_with_separate_last(extra_count, *remaining);
    return infer_with_known_count(extra_count, *remaining);
  }

  Constraints& c_;
  SubgraphInferencer& subgraphs_;
  const LoopSpec& loop_;
  std::optional<Expr> max_trip_count_;
  std::int64_t unrolled_count_ = 0;
  Cond continue_condition_ = true;
  std::vector<Type> carried_;
  std::vector<Type> scan_outputs_;
  std::vector<LoopInvariant> invariants_;
};

}  // namespace

Cond get_entry_condition(const LoopSpec& loop) {
  return loop.entry_condition && (loop.max_trip_count ? *loop.max_trip_count > 0 : true);
}

LoopResult infer_loop_outputs(Constraints& c, SubgraphInferencer& subgraphs, const LoopSpec& loop) {
  if (c.branch(!get_entry_condition(loop))) return {0, loop.carried, {}};
  return LoopAnalysis(c, subgraphs, loop).analyze_loop();
}

Expr require_scalar_value(Constraints& c, const Type& tensor) {
  if (tensor.shape) {
    for (const Dim dim : *tensor.shape)
      c.require(dim == 1, {"a condition or trip count must have 1 element; got {}", tensor.shape->count_elements()});
  } else {
    c.report_unchecked("the rank of an input is not known");
  }
  if (tensor.elements && tensor.elements->size() == 1) return tensor.elements->front();
  // A count below 0 acts as 0.
  return c.create_data_dependent_dim(0, tensor.dtype == DType::Bool ? std::optional<Dim>(1) : std::nullopt);
}

bool is_loop_variant(Expr e, Expr symbol) {
  return !e.is_constant() && collect_symbols(e).back() >= symbol.node()->single_symbol;
}

}  // namespace symshape
