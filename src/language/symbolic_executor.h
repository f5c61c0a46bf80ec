// Symbolic execution of one rule, with state merging. At an undecided condition both branches run, each on a copy of
// the state, and the copies merge into one whose numbers are conditional. Values that cannot merge, such as lists of
// different lengths, go to Constraints::branch, which runs the whole rule again.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "language/ir.h"
#include "shapes/constraints.h"

namespace symshape::language {

inline constexpr std::int64_t kMaxSteps = 1'000'000;
/// The limit on the combined nesting depth of calls, blocks and expressions.
inline constexpr int kMaxDepth = 500;

/// How a statement completes. Unreachable: no valid input gets past it.
enum class ControlFlow : std::uint8_t { Next, Break, Continue, Return, Unreachable };

/// ControlFlow::Unreachable, thrown from within an expression.
struct UnreachablePath {};

/// An error in the rule's code, as opposed to sizes that the rule rejects.
struct RuleError {
  std::string message;
};

/// The items of a List, a Tuple or a Phi. States share cells by copy-on-write.
struct HeapCell {
  Objects items;
  bool is_frozen = false;
};

struct ExecutionState {
  /// The path condition: its conjuncts, in the order in which they were tested.
  SmallVector<Expr, 4> path;
  SmallVector<Object, 16> locals;
  /// Indexed by Object::index. Null for a cell that another path allocated.
  SmallVector<std::shared_ptr<HeapCell>, 16> heap;
  /// The return value, or the value of a branch of a conditional expression.
  Object result;
};

/// Implements Constraints by adding the path condition as the premise of every requirement.
class SymbolicExecutor final : public Constraints {
 public:
  SymbolicExecutor(const Module& module, Constraints& outer) : module_(module), outer_(outer) {}

  const Module& module() const { return module_; }
  ExecutionState& state() { return state_; }
  /// Whether only some sizes reach the current position.
  bool is_conditional() const { return has_branched_ || !state_.path.empty(); }

  void consume_steps(std::size_t steps) {
    if (steps > static_cast<std::size_t>(remaining_steps_)) throw RuleError{"the rule takes more than a million steps"};
    remaining_steps_ -= static_cast<std::int64_t>(steps);
  }
  /// Enters the nested code at `position`. Pass the result to `leave_node`.
  std::uint32_t enter_node(std::uint32_t position) {
    consume_steps(1);
    if (++depth_ > kMaxDepth) throw RuleError{"calls and expressions nest more than 500 deep"};
    return std::exchange(position_, position);
  }
  void leave_node(std::uint32_t outer_position) {
    --depth_;
    position_ = outer_position;
  }
  std::uint32_t position() const { return position_; }

  Object make_object(Object::Kind kind, Objects items);
  Object make_object(String text);
  /// Valid until the sequence is mutated or the executor forks.
  std::span<const Object> get_items(const Object& sequence) const;
  Objects& get_mutable_items(const Object& list);
  void freeze_list(const Object& list) { get_unshared_cell(list).is_frozen = true; }
  const String& get_string(const Object& object) const;
  /// Branches on a Phi's condition and returns the selected value.
  Object resolve_phi(Object object);

  /// Returns a constant if the path condition or the constraints decide `condition`.
  Cond decide_condition(Cond condition);
  /// Branches to each value that `e` may have within `choices`. Throws InsufficientInfoError if there are more than 64.
  std::int64_t concretize_integer(Expr e, Interval choices = {});
  /// A requirement whose failure is an exception in Python, such as an index out of range.
  void require_no_exception(Cond condition, const GuardMessage& reason);

  /// Returns and clears the path condition, for a path that is about to become unreachable.
  Cond take_path_condition();

  /// Runs the feasible branches and merges their states.
  template <class IfTrue, class IfFalse>
  ControlFlow fork_and_merge(Cond decided, IfTrue if_true, IfFalse if_false) {
    if (decided.node() == nullptr) return decided.is_true() ? if_true() : if_false();
    const Checkpoint start = make_checkpoint();
    ExecutionState other = split_state(decided);
    const ControlFlow first = run_catching_unreachable(if_true);
    std::swap(state_, other);
    return join_branches(start, first, std::move(other), run_catching_unreachable(if_false));
  }

  template <class Run>
  ControlFlow run_catching_unreachable(Run run) {
    const int depth = depth_;
    try {
      return run();
    } catch (const UnreachablePath&) {
      depth_ = depth;
      return ControlFlow::Unreachable;
    }
  }

  struct Checkpoint {
    std::size_t path_length;
    std::size_t suspended_count;
  };
  Checkpoint make_checkpoint() const { return {state_.path.size(), suspended_.size()}; }
  /// At the target of `jump`: merges the paths that it suspended since `start`. Returns the resulting control flow.
  ControlFlow resume_paths(Checkpoint start, ControlFlow jump, ControlFlow current);

  void require(Cond condition, const GuardMessage& reason) override;
  bool assume(Cond condition, std::string_view reason) override {
    return outer_.assume(add_path_premise(condition), reason);
  }
  bool assume_nonzero(Dim size) override { return outer_.assume_nonzero(size); }
  void mark_cache_length(Dim size) override { outer_.mark_cache_length(size); }
  void report_unchecked(std::string reason) override { outer_.report_unchecked(std::move(reason)); }
  void report_trusted(std::string reason) override { outer_.report_trusted(std::move(reason)); }
  Dim create_data_dependent_dim(Dim lower_bound, std::optional<Dim> upper_bound) override {
    return outer_.create_data_dependent_dim(lower_bound, upper_bound);
  }
  bool branch(Cond condition) override;
  Expr simplify(Expr e) override { return outer_.simplify(e); }
  bool can_prove(Cond condition) override { return decide_condition(condition).is_true(); }
  Interval get_bounds(Expr e) override { return outer_.get_bounds(e); }

 private:
  HeapCell& get_unshared_cell(const Object& sequence);
  Cond add_path_premise(Cond condition) const;
  bool branch_on_outer(Cond condition);
  ExecutionState split_state(Cond condition);
  ControlFlow join_branches(Checkpoint start, ControlFlow first, ExecutionState&& first_state, ControlFlow second);
  void merge_state(ExecutionState&& earlier);

  const Module& module_;
  Constraints& outer_;
  ExecutionState state_;
  /// Paths suspended by `break`, `continue` or `return` while another path continued.
  std::vector<std::pair<ControlFlow, ExecutionState>> suspended_;
  /// Their indices follow those of `Module::strings`.
  std::vector<String> strings_;
  std::size_t cell_count_ = 0;
  std::int64_t remaining_steps_ = kMaxSteps;
  int depth_ = 0;
  std::uint32_t position_ = 0;
  bool has_branched_ = false;
};

/// Throws RuleError, or InsufficientInfoError for an Opaque object.
[[noreturn]] void throw_type_error(std::string_view expected, const Object& found);

}  // namespace symshape::language
