#include "language/symbolic_executor.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/format.h"
#include "expr/condition.h"
#include "shapes/operands.h"

namespace symshape::language {
namespace {

using Kind = Object::Kind;

constexpr std::size_t kStepsPerProof = 50;
constexpr std::int64_t kMaxChoices = 64;
/// Lists nested deeper than this are not merged.
constexpr int kMaxMergeDepth = 4;

Cond make_conjunction(std::span<const Expr> conditions) {
  return conditions.size() == 1 ? Cond::from_integer(conditions[0]) : make_connective(ExprOp::All, conditions);
}

HeapCell& unshare_cell(ExecutionState& state, std::size_t index) {
  std::shared_ptr<HeapCell>& cell = state.heap[index];
  if (cell.use_count() > 1) cell = std::make_shared<HeapCell>(*cell);
  return *cell;
}

/// Merges the objects of two states whose heaps have equal size. Changes to the first state preserve its values where
/// `selector` holds, so both states remain valid if the merge fails.
class StateMerger {
 public:
  StateMerger(ExecutionState& first, const ExecutionState& second, Cond selector)
      : first_(first), second_(second), selector_(selector) {}

  bool merge_shared_cells() {
    for (std::size_t i = 0; i < first_.heap.size(); ++i) {
      if (first_.heap[i] && second_.heap[i] && first_.heap[i] != second_.heap[i] && !merge_cells(i, i, 0)) return false;
    }
    return true;
  }

  bool merge_objects(Object& a, const Object& b, int depth = 0) {
    if (a.is(b)) return true;
    if (a.kind == Kind::Bool && b.kind == Kind::Bool) {
      a = select_number(selector_, Number(Cond::from_integer(a.number)), Number(Cond::from_integer(b.number)));
    } else if (a.is_integer() && b.is_integer()) {
      a = select(selector_, a.number, b.number);
    } else {
      // Two lists can merge only if no other reference to either exists.
      return a.is_sequence() && a.kind == b.kind && depth < kMaxMergeDepth &&
             is_uniquely_referenced(a, first_, second_, 0) && is_uniquely_referenced(b, second_, first_, 1) &&
             merge_cells(a.index, b.index, depth + 1);
    }
    return true;
  }

 private:
  bool merge_cells(std::size_t first_index, std::size_t second_index, int depth) {
    const HeapCell& other = *second_.heap[second_index];
    if (first_.heap[first_index]->items.size() != other.items.size()) return false;
    HeapCell& cell = unshare_cell(first_, first_index);
    cell.is_frozen = cell.is_frozen || other.is_frozen;
    for (std::size_t i = 0; i < other.items.size(); ++i) {
      if (!merge_objects(cell.items[i], other.items[i], depth)) return false;
    }
    return true;
  }

  bool is_uniquely_referenced(const Object& sequence, const ExecutionState& owner, const ExecutionState& other,
                              std::size_t side) {
    if (references_[side].empty()) references_[side] = count_references(owner);
    return !other.heap[sequence.index] && references_[side][sequence.index] == 1;
  }

  static std::vector<std::uint32_t> count_references(const ExecutionState& state) {
    std::vector<std::uint32_t> counts(state.heap.size());
    const auto count_sequences = [&](std::span<const Object> objects) {
      for (const Object& object : objects) {
        if (object.is_sequence()) ++counts[object.index];
      }
    };
    count_sequences(state.locals);
    count_sequences({&state.result, 1});
    for (const std::shared_ptr<HeapCell>& cell : state.heap) {
      if (cell) count_sequences(cell->items);
    }
    return counts;
  }

  ExecutionState& first_;
  const ExecutionState& second_;
  Cond selector_;
  std::array<std::vector<std::uint32_t>, 2> references_;
};

std::size_t compute_copy_cost(const ExecutionState& state) {
  std::size_t cost = state.locals.size() + state.heap.size();
  for (const std::shared_ptr<HeapCell>& cell : state.heap) cost += cell ? cell->items.size() : 0;
  return cost / 8;
}

}  // namespace

void throw_type_error(std::string_view expected, const Object& found) {
  constexpr std::array<std::string_view, 8> kNames = {"nothing", "None",     "a bool", "an int",
                                                      "a float", "a string", "a list", "a tuple"};
  if (found.kind >= Kind::Phi)
    throw InsufficientInfoError{"the rule reads an input whose rank or elements are not known"};
  throw RuleError{format_text("expected {}, found {}", expected, kNames.at(static_cast<std::size_t>(found.kind)))};
}

Object SymbolicExecutor::make_object(Kind kind, Objects items) {
  consume_steps(items.size() + cell_count_ - state_.heap.size());
  state_.heap.resize(cell_count_);
  state_.heap.push_back(std::make_shared<HeapCell>(HeapCell{std::move(items)}));
  return {kind, cell_count_++};
}

Object SymbolicExecutor::make_object(String text) {
  consume_steps(text.characters.size() + text.sizes.size());
  strings_.push_back(std::move(text));
  return {Kind::String, module_.strings.size() + strings_.size() - 1};
}

std::span<const Object> SymbolicExecutor::get_items(const Object& sequence) const {
  if (!sequence.is_sequence()) throw_type_error("a list", sequence);
  return state_.heap[sequence.index]->items;
}

HeapCell& SymbolicExecutor::get_unshared_cell(const Object& sequence) {
  if (state_.heap[sequence.index].use_count() > 1) consume_steps(get_items(sequence).size());
  return unshare_cell(state_, sequence.index);
}

Objects& SymbolicExecutor::get_mutable_items(const Object& list) {
  if (list.kind != Kind::List) throw_type_error("a list", list);
  HeapCell& cell = get_unshared_cell(list);
  if (cell.is_frozen) throw RuleError{"a global or a default value must not be mutated; copy it first"};
  return cell.items;
}

const String& SymbolicExecutor::get_string(const Object& object) const {
  if (object.kind != Kind::String) throw_type_error("a string", object);
  return object.index < module_.strings.size() ? module_.strings[object.index]
                                               : strings_[object.index - module_.strings.size()];
}

Object SymbolicExecutor::resolve_phi(Object object) {
  while (object.kind == Kind::Phi) {
    const Cond first = decide_condition(Cond::from_integer(object.number));
    object = state_.heap[object.index]->items[branch_on_outer(first) ? 0 : 1];
  }
  return object;
}

Cond SymbolicExecutor::add_path_premise(Cond condition) const {
  return state_.path.empty() ? condition : implies(make_conjunction(state_.path), condition);
}

Cond SymbolicExecutor::decide_condition(Cond condition) {
  if (condition.node() == nullptr) return condition;
  consume_steps(kStepsPerProof + state_.path.size());
  const Cond simplified = Cond::from_integer(outer_.simplify(condition.as_integer()));
  if (simplified.node() == nullptr || state_.path.empty()) return simplified;
  for (const Expr known : state_.path) {
    if (known.is(simplified.as_integer())) return true;
    if (known.is((!simplified).as_integer())) return false;
  }
  if (outer_.can_prove(add_path_premise(simplified))) return true;
  return outer_.can_prove(add_path_premise(!simplified)) ? Cond(false) : simplified;
}

bool SymbolicExecutor::branch_on_outer(Cond condition) {
  if (condition.node() == nullptr) return condition.is_true();
  has_branched_ = true;
  return outer_.branch(condition);
}

bool SymbolicExecutor::branch(Cond condition) {
  const Cond decided = decide_condition(condition);
  return branch_on_outer(decided.node() == nullptr ? decided : make_conjunction(state_.path) && decided);
}

std::int64_t SymbolicExecutor::concretize_integer(Expr e, Interval choices) {
  if (e.is_constant()) return e.offset();
  choices = intersect(choices, get_bounds(e));
  if (!choices.has_low() || !choices.has_high() || (Interval::point(choices.high) + -choices).high >= kMaxChoices) {
    throw InsufficientInfoError{"the rule uses a symbolic size as a count or an index"};
  }
  for (std::int64_t value = choices.low; value < choices.high; ++value) {
    if (branch(e == value)) return value;
  }
  return choices.high;
}

void SymbolicExecutor::require(Cond condition, const GuardMessage& reason) {
  if (condition.is_true()) return;
  consume_steps(kStepsPerProof + state_.path.size());
  outer_.require(add_path_premise(condition), reason);
  if (condition.is_false()) throw UnreachablePath{};
}

void SymbolicExecutor::require_no_exception(Cond condition, const GuardMessage& reason) {
  if (condition.is_true()) return;
  std::string text = format_text("{} at {}", reason.text, module_.source.format_location(position_));
  require(condition, {text, reason.sizes[0], reason.sizes[1], reason.sizes[2]});
}

Cond SymbolicExecutor::take_path_condition() { return make_conjunction(std::exchange(state_.path, {})); }

ExecutionState SymbolicExecutor::split_state(Cond condition) {
  consume_steps(compute_copy_cost(state_));
  ExecutionState other = state_;
  state_.path.push_back(condition.as_integer());
  other.path.push_back((!condition).as_integer());
  return other;
}

ControlFlow SymbolicExecutor::join_branches(Checkpoint start, ControlFlow first, ExecutionState&& first_state,
                                            ControlFlow second) {
  ControlFlow flow = second;
  if (second == ControlFlow::Unreachable) {
    state_ = std::move(first_state);
    flow = first;
  } else if (first == second) {
    merge_state(std::move(first_state));
  } else if (first == ControlFlow::Next) {
    suspended_.emplace_back(second, std::exchange(state_, std::move(first_state)));
    flow = first;
  } else if (first != ControlFlow::Unreachable) {
    suspended_.emplace_back(first, std::move(first_state));
  }
  // If no path is suspended, every valid input that reached the fork reaches this point.
  if (flow != ControlFlow::Unreachable && suspended_.size() == start.suspended_count)
    state_.path.resize(start.path_length);
  return flow;
}

ControlFlow SymbolicExecutor::resume_paths(Checkpoint start, ControlFlow jump, ControlFlow current) {
  if (current == jump) current = ControlFlow::Next;
  for (std::size_t i = suspended_.size(); i-- > start.suspended_count;) {
    consume_steps(1);
    if (suspended_[i].first != jump) continue;
    ExecutionState earlier = std::move(suspended_[i].second);
    suspended_.erase(suspended_.begin() + static_cast<std::ptrdiff_t>(i));
    if (current == ControlFlow::Next) {
      merge_state(std::move(earlier));
      continue;
    }
    if (current != ControlFlow::Unreachable) suspended_.emplace_back(current, std::move(state_));
    state_ = std::move(earlier);
    current = ControlFlow::Next;
  }
  if (current != ControlFlow::Unreachable && suspended_.size() == start.suspended_count)
    state_.path.resize(start.path_length);
  return current;
}

void SymbolicExecutor::merge_state(ExecutionState&& earlier) {
  consume_steps(kStepsPerProof + compute_copy_cost(earlier) + compute_copy_cost(state_) + cell_count_ / 8);
  const auto [own_start, other_start] = std::ranges::mismatch(earlier.path, state_.path, &Expr::is);
  const Cond selector = make_conjunction(std::span<const Expr>(earlier.path).subspan(own_start - earlier.path.begin()));
  const Cond default_value =
      make_conjunction(std::span<const Expr>(state_.path).subspan(other_start - state_.path.begin()));
  earlier.heap.resize(cell_count_);
  state_.heap.resize(cell_count_);

  StateMerger merger(earlier, state_, selector);
  if (!merger.merge_shared_cells()) {
    if (branch_on_outer(make_conjunction(earlier.path))) state_ = std::move(earlier);
    return;
  }
  SmallVector<std::pair<Object*, Object>, 4> unmerged;
  for (std::size_t i = 0; i < earlier.locals.size(); ++i) {
    if (!merger.merge_objects(earlier.locals[i], state_.locals[i]))
      unmerged.emplace_back(&earlier.locals[i], state_.locals[i]);
  }
  if (!merger.merge_objects(earlier.result, state_.result)) unmerged.emplace_back(&earlier.result, state_.result);
  for (std::size_t i = 0; i < earlier.heap.size(); ++i) {
    if (!earlier.heap[i]) earlier.heap[i] = std::move(state_.heap[i]);
  }
  for (const auto& [target, other] : unmerged) {
    earlier.heap.push_back(std::make_shared<HeapCell>(HeapCell{{*target, other}}));
    *target = {Kind::Phi, cell_count_++};
    target->number = make_conjunction(earlier.path).as_integer();
  }
  earlier.path.erase(own_start, earlier.path.end());
  if (!default_value.is(!selector)) earlier.path.push_back((selector || default_value).as_integer());
  state_ = std::move(earlier);
}

}  // namespace symshape::language
