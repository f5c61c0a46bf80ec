// Greedy search for the nearest valid input shapes. One dim is set to the nearest size that its checks allow. If that
// violates an equality with another dim, or other checks fail too, further dims are changed, each at most once, until
// the call is valid.
#include "contract/nearest.h"

#include <algorithm>
#include <ranges>
#include <tuple>
#include <utility>

#include "contract/affine_interval.h"

namespace symshape::contract {
namespace {

/// The step budget per search direction and SearchMode, divided equally among the candidate dims.
constexpr std::int64_t kNearestSearchSteps = 4'000'000;
constexpr std::size_t kMaxCandidateDims = 8;
constexpr int kMaxAttempts = 256;

/// Narrow holds the other dims of the failed check fixed. Wide leaves them unconstrained, which an enumeration of
/// complete shapes may require.
enum class SearchMode : std::uint8_t { Narrow, Wide };

struct CallState {
  std::vector<double> registers;
  /// Indexed by register.
  std::vector<bool> is_changed;

  std::ptrdiff_t count_changes() const { return std::count(is_changed.begin(), is_changed.end(), true); }
};

bool is_adjustable_axis(const CompiledMethod& compiled, const CallState& call, const InputRegister& dim) {
  return !dim.is_element && !call.is_changed[dim.reg] &&
         static_cast<double>(dim.index) < call.registers[compiled.inputs[dim.input].rank];
}

/// Up to `kMaxCandidateDims` dims that `check` depends on, last first, because a later dim usually depends on an
/// earlier one.
std::vector<const InputRegister*> get_candidate_dims(const CompiledMethod& compiled, const CallState& call,
                                                     const CompiledCheck& check, bool elements) {
  const BackwardSlice dependencies = compiled.program.compute_backward_slice({&check.condition, 1});
  std::vector<const InputRegister*> candidates;
  for (const InputRegister& dim : compiled.input_registers | std::views::reverse) {
    const bool is_given_element = dim.is_element && !std::isnan(call.registers[dim.reg]);
    const bool is_free = elements ? is_given_element : is_adjustable_axis(compiled, call, dim);
    if (is_free && dependencies.contains(dim.reg)) candidates.push_back(&dim);
    if (candidates.size() == kMaxCandidateDims) break;
  }
  return candidates;
}

/// The search over the sizes of one dim.
class AxisSearch {
 public:
  AxisSearch(const CompiledMethod& compiled, const CallState& call, const CompiledCheck& failed,
             const InputRegister& dim, SearchMode mode, std::int64_t& remaining_steps)
      : is_signed_(dim.is_element), evaluator_(call.registers), box_{{dim.reg}}, remaining_steps_(remaining_steps) {
    select_target_checks(compiled, call, failed, mode);
    instructions_ = compiled.program.slice_instructions(targets_);
    for (const InputRegister* other : mode == SearchMode::Wide ? get_candidate_dims(compiled, call, failed, false)
                                                               : std::vector<const InputRegister*>()) {
      if (other != &dim) box_.push_back({other->reg, 0, kMaxSearchSize});
    }
    remaining_steps_ -= 4 * std::ssize(call.registers);
  }

  /// The first size after `from` that satisfies the target checks. `direction` is 1 or -1.
  std::optional<double> find_next_size(double from, double direction) {
    // Beyond this bound products lose exactness, and interval evaluation can no longer prune a range of sizes.
    const double end = direction > 0 || is_signed_ ? direction * std::max<double>(direction * from, kMaxSearchSize) : 0;
    for (double length = 1; from != end && remaining_steps_ > 0; length *= 2) {
      const double far = length < std::abs(end - from) ? from + direction * length : end;
      if (const std::optional<double> size = find_first_size_between(from + direction, far, direction)) return size;
      from = far;
    }
    return std::nullopt;
  }

 private:
  /// Selects the checks that depend on this dim, except those that a later change of another dim can satisfy.
  void select_target_checks(const CompiledMethod& compiled, const CallState& call, const CompiledCheck& failed,
                            SearchMode mode) {
    enum : std::uint8_t { kOwn = 1, kOther = 2, kEquality = 4 };
    std::vector<std::uint8_t> uses(call.registers.size());
    for (const InputRegister& dim : compiled.input_registers)
      uses[dim.reg] = is_adjustable_axis(compiled, call, dim) ? kOther : 0;
    uses[box_[0].reg] = kOwn;
    for (const Instruction& instruction : compiled.instructions) {
      uses[instruction.target] = uses[instruction.a] | uses[instruction.b] | uses[instruction.c] |
                                 (instruction.op == Opcode::Equal ? kEquality : 0);
    }
    const int repairable_mask = mode == SearchMode::Wide ? kOther : kOther | kEquality;
    for (const CompiledCheck& check : compiled.checks) {
      const int used = uses[check.condition];
      if (&check == &failed || ((used & kOwn) != 0 && (used & repairable_mask) != repairable_mask))
        targets_.push_back(check.condition);
    }
  }

  std::optional<double> find_first_size_between(double near, double far, double direction) {
    if (remaining_steps_ <= 0) return std::nullopt;
    box_[0].low = std::min(near, far);
    box_[0].high = std::max(near, far);
    remaining_steps_ -= evaluator_.evaluate(instructions_, box_) + std::ssize(targets_);
    for (const Register target : targets_) {
      if (near == far && box_.size() == 1 ? evaluator_[target].max != 1 : evaluator_[target].max == 0)
        return std::nullopt;
    }
    if (near == far) return near;
    const double middle = near + direction * std::floor(std::abs(far - near) / 2);
    const std::optional<double> size = find_first_size_between(near, middle, direction);
    return size ? size : find_first_size_between(middle + direction, far, direction);
  }

  bool is_signed_;
  AffineIntervalEvaluator evaluator_;
  Box box_;
  std::vector<Register> targets_;
  Instructions instructions_;
  std::int64_t& remaining_steps_;
};

/// Makes a call valid by changing sizes, in `direction` where possible.
class NearestShapeSearch {
 public:
  NearestShapeSearch(const CompiledMethod& compiled, double direction, std::int64_t remaining_steps)
      : compiled_(compiled), direction_(direction), remaining_steps_(remaining_steps) {}

  std::optional<CallState> find_valid_call(const CallState& call, const CompiledCheck& failed, const InputRegister& dim,
                                           SearchMode mode) {
    AxisSearch axis_search(compiled_, call, failed, dim, mode, remaining_steps_);
    std::optional<double> size = call.registers[dim.reg];
    for (int attempt_count = 0; attempt_count < kMaxAttempts && (size = axis_search.find_next_size(*size, direction_));
         ++attempt_count) {
      std::optional<CallState> attempt = assign_size(call, dim, *size);
      while (attempt) {
        const CompiledCheck* failed_check = find_first_failed_check(compiled_, attempt->registers);
        if (failed_check == nullptr) return attempt;
        std::optional<CallState> next = repair_check(*attempt, *failed_check, SearchMode::Narrow);
        attempt = next ? std::move(next) : repair_check(*attempt, *failed_check, SearchMode::Wide);
      }
    }
    return std::nullopt;
  }

 private:
  /// Also updates the other axes that have the same symbol.
  CallState assign_size(CallState call, const InputRegister& dim, double size) {
    for (const InputRegister& other : compiled_.input_registers) {
      const bool follows = other.expected_size == dim.reg && size >= 0 && is_adjustable_axis(compiled_, call, other);
      if ((&other != &dim && !follows) || call.registers[other.reg] == size) continue;
      call.registers[other.reg] = size;
      call.is_changed[other.reg] = true;
    }
    run_instructions(compiled_.instructions, call.registers);
    remaining_steps_ -= std::ssize(call.registers);
    return call;
  }

  /// The change that satisfies `failed_check` and minimizes the number of changed dims plus failing checks.
  std::optional<CallState> repair_check(const CallState& call, const CompiledCheck& failed_check, SearchMode mode) {
    std::optional<CallState> best;
    std::ptrdiff_t min_change_count = 0;
    for (const InputRegister* dim : get_candidate_dims(compiled_, call, failed_check, false)) {
      AxisSearch axis_search(compiled_, call, failed_check, *dim, mode, remaining_steps_);
      std::optional<double> size = axis_search.find_next_size(call.registers[dim->reg], direction_);
      if (!size) size = axis_search.find_next_size(call.registers[dim->reg], -direction_);
      if (!size) continue;
      CallState next = assign_size(call, *dim, *size);
      const auto fails = [&](const CompiledCheck& check) { return next.registers[check.condition] != 1; };
      const std::ptrdiff_t changes = next.count_changes() + std::ranges::count_if(compiled_.checks, fails);
      if (best && changes >= min_change_count) continue;
      best = std::move(next);
      min_change_count = changes;
    }
    return best;
  }

  const CompiledMethod& compiled_;
  double direction_;
  std::int64_t remaining_steps_;
};

NearestShapeResult find_min_cost_repair(const CompiledMethod& compiled, const CallState& call,
                                        const CompiledCheck& failed, std::span<const InputRegister* const> candidates,
                                        SearchMode mode) {
  // Compared lexicographically: whether the size is 0, the number of changed dims, and the distance of the first
  // change.
  using Cost = std::tuple<bool, std::ptrdiff_t, double>;
  NearestShapeResult best;
  std::optional<Cost> min_cost;
  for (const InputRegister* dim : candidates) {
    NearestShapeResult nearest{dim};
    bool is_best = false;
    for (const double direction : {-1.0, 1.0}) {
      const std::optional<CallState> valid =
          NearestShapeSearch(compiled, direction, kNearestSearchSteps / std::ssize(candidates))
              .find_valid_call(call, failed, *dim, mode);
      if (!valid) continue;
      const double size = valid->registers[dim->reg];
      std::optional<Suggestion>& suggestion = direction < 0 ? nearest.below : nearest.above;
      suggestion = Suggestion{static_cast<std::int64_t>(size), read_input_shapes(compiled, valid->registers)};
      const Cost cost(size == 0, valid->count_changes(), std::abs(size - call.registers[dim->reg]));
      if (min_cost && *min_cost <= cost) continue;
      min_cost = cost;
      is_best = true;
    }
    if (is_best) best = std::move(nearest);
  }
  return best;
}

}  // namespace

NearestShapeResult find_nearest_shapes(const CompiledMethod& compiled, std::span<const double> registers,
                                       const CompiledCheck& failed) {
  const CallState call{{registers.begin(), registers.end()}, std::vector<bool>(registers.size())};
  NearestShapeResult fallback;
  for (const bool elements : {false, true}) {
    const std::vector<const InputRegister*> candidates = get_candidate_dims(compiled, call, failed, elements);
    if (fallback.input_register == nullptr && !candidates.empty()) fallback.input_register = candidates[0];
    for (const SearchMode mode : {SearchMode::Narrow, SearchMode::Wide}) {
      if (NearestShapeResult nearest = find_min_cost_repair(compiled, call, failed, candidates, mode);
          nearest.input_register != nullptr)
        return nearest;
    }
  }
  return fallback;
}

}  // namespace symshape::contract
