// Finds a box of valid sizes inside a region. For each relation between axes, the box is bisected until the relation is
// proved, always keeping one feasible point. Each bound is then extended as far as the relations allow.
#include "export/inner_box.h"

#include <algorithm>
#include <map>

namespace symshape {
namespace {

using contract::Box;
using contract::BytecodeProgram;
using contract::Register;
using contract::SearchBudget;
using contract::SearchResult;
using contract::Variable;

constexpr SearchBudget kInitialSearchBudget = {.remaining_steps = 64'000'000, .max_steps_per_claim = 2'000'000};
/// Narrowing tests hundreds of boxes, so the budget per claim is lower.
constexpr SearchBudget kNarrowingBudget = {.remaining_steps = 32'000'000, .max_steps_per_claim = 1'000'000};
constexpr std::int64_t kStepsPerRelation = 200'000;

double get_width(const Variable& variable) { return variable.high - variable.low; }

class InnerBoxSearch {
 public:
  explicit InnerBoxSearch(StridedRegion& region) : region_(region), search_(region.search) {}

  bool find_inner_box() {
    std::vector<Register> relations;
    for (const Register check : region_.checks()) {
      if (region_.find_counterexample(check, budget_).is_proved()) continue;
      relations.push_back(check);
      for (const Variable& variable : search_.get_variable_box({&check, 1})) {
        constrained_.try_emplace(variable.reg, ConstrainedVariable{variable}).first->second.relations.push_back(check);
      }
    }
    // Size 0 satisfies most relations but is rarely useful, so exclude it. `extend_bound` restores it where possible.
    for (const auto& [reg, constrained] : constrained_) {
      if (region_.starts_at_zero(constrained.initial_bounds) && get_width(constrained.initial_bounds) > 0)
        search_.get_variable(reg).low += 1;
    }
    if (!find_feasible_point(relations)) {
      for (const auto& [reg, constrained] : constrained_) search_.get_variable(reg) = constrained.initial_bounds;
      if (!find_feasible_point(relations)) return false;
    }
    budget_ = kNarrowingBudget;
    budget_.remaining_steps += kStepsPerRelation * std::ssize(relations);
    for (const Register relation : relations) narrow_until_proved(relation);
    for (const auto& [reg, constrained] : constrained_) {
      extend_bound(search_.get_variable(reg).high, constrained.initial_bounds.high, constrained.relations);
      extend_bound(search_.get_variable(reg).low, constrained.initial_bounds.low, constrained.relations);
    }
    return true;
  }

 private:
  /// A variable that some relations depend on.
  struct ConstrainedVariable {
    Variable initial_bounds;
    /// Its value at the feasible point.
    double feasible_value = 0;
    std::vector<Register> relations;
  };

  /// Moves the feasible point to a point of `box` that satisfies `relations`. Returns false if none is found.
  bool find_feasible_point_in(const Box& box, const std::vector<Register>& relations) {
    const SearchResult found = region_.find_counterexample(box, relations, BytecodeProgram::kFalse, budget_);
    for (const Variable& variable : found.counterexample.value_or(Box()))
      constrained_[variable.reg].feasible_value = variable.low;
    return found.counterexample.has_value();
  }

  /// Searches cubes of doubling side length, so that for an area of 64 it finds 8 x 8 before 1 x 64.
  bool find_feasible_point(const std::vector<Register>& relations) {
    const Box initial_bounds = search_.get_variable_box(relations);
    budget_ = kInitialSearchBudget;
    for (std::int64_t side = 1; side <= contract::kMaxSearchSize + 1; side *= 2) {
      Box cube = initial_bounds;
      for (Variable& variable : cube) {
        variable.high = std::min(variable.high, variable.low + static_cast<double>(side - 1));
      }
      if (find_feasible_point_in(cube, relations)) return true;
    }
    return false;
  }

  void narrow_until_proved(Register relation) {
    for (Box box = search_.get_variable_box({&relation, 1}); budget_.remaining_steps > 0;) {
      std::vector<Register> order = sort_by_width(box);
      const SearchResult search_result = region_.find_counterexample(box, {}, relation, budget_);
      if (order.empty() || search_result.is_proved()) return;
      const auto [reg, keep_low] = choose_split(relation, search_result, order);
      bisect_variable(search_.get_variable(reg), keep_low);
      for (Variable& variable : box) variable = search_.get_variable(variable.reg);
    }
    for (const Variable& variable : search_.get_variable_box({&relation, 1})) {
      search_.get_variable(variable.reg) = fix_at_feasible_value(variable.reg);
    }
  }

  static std::vector<Register> sort_by_width(Box box) {
    std::ranges::sort(box, {}, [](const Variable& variable) { return std::pair(-get_width(variable), variable.reg); });
    std::vector<Register> order;
    for (const Variable& variable : box) {
      if (get_width(variable) > 0) order.push_back(variable.reg);
    }
    return order;
  }

  /// Returns the first variable for which moving the counterexample to one of its bounds satisfies `relation`, and
  /// whether that is the lower bound.
  std::pair<Register, bool> choose_split(Register relation, const SearchResult& search_result,
                                         const std::vector<Register>& order) {
    constexpr std::size_t kMaxCandidates = 8;
    for (std::size_t i = 0; search_result.counterexample && i < std::min(order.size(), kMaxCandidates); ++i) {
      const Variable& moving = search_.get_variable(order[i]);
      for (const double end : {moving.low, moving.high}) {
        Box point = *search_result.counterexample;
        for (Variable& variable : point) variable.low = variable.high = variable.reg == moving.reg ? end : variable.low;
        if (search_.evaluate_interval(point, relation).min == 1) return {moving.reg, end == moving.low};
      }
    }
    const Variable& widest = search_.get_variable(order[0]);
    return {widest.reg, constrained_[widest.reg].feasible_value <= get_midpoint(widest)};
  }

  static double get_midpoint(const Variable& variable) { return variable.low + std::floor(get_width(variable) / 2); }

  Variable fix_at_feasible_value(Register reg) {
    return {reg, constrained_[reg].feasible_value, constrained_[reg].feasible_value};
  }

  /// Keeps the half that `keep_low` selects, unless the feasible point is in the other half and cannot be moved.
  void bisect_variable(Variable& variable, bool keep_low) {
    const Variable low{variable.reg, variable.low, get_midpoint(variable)};
    const Variable high{variable.reg, get_midpoint(variable) + 1, variable.high};
    const ConstrainedVariable& constrained = constrained_[variable.reg];
    if (keep_low != (constrained.feasible_value <= low.high)) {
      Box line = search_.get_variable_box(constrained.relations);
      for (Variable& other : line)
        other = other.reg != variable.reg ? fix_at_feasible_value(other.reg) : (keep_low ? low : high);
      find_feasible_point_in(line, constrained.relations);
    }
    variable = constrained.feasible_value <= low.high ? low : high;
  }

  /// Tries `limit` first, and then an exponential search followed by a binary search.
  void extend_bound(double& end, double limit, const std::vector<Register>& relations) {
    const auto advance = [&](double stride) {
      const double last_valid = end;
      if (stride > std::abs(limit - last_valid) || budget_.remaining_steps <= 0) return false;
      end += limit > last_valid ? stride : -stride;
      const auto is_proved = [&](Register relation) {
        return region_.find_counterexample(relation, budget_).is_proved();
      };
      if (!std::ranges::all_of(relations, is_proved)) end = last_valid;
      return end != last_valid;
    };
    if (end == limit || advance(std::abs(limit - end))) return;
    std::int64_t stride = 1;
    while (advance(static_cast<double>(stride))) stride *= 2;
    while ((stride /= 2) > 0) advance(static_cast<double>(stride));
  }

  StridedRegion& region_;
  contract::CounterexampleSearch& search_;
  SearchBudget budget_ = kInitialSearchBudget;
  std::map<Register, ConstrainedVariable> constrained_;
};

}  // namespace

bool fit_inner_box(StridedRegion& region) { return InnerBoxSearch(region).find_inner_box(); }

}  // namespace symshape
