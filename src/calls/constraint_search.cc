// The steps are:
// 1. Substitute each equality that defines a variable, and turn comparisons with constants into bounds.
// 2. Remove the parts of the claim that one premise implies.
// 3. Search each group of related variables on its own, and a single variable one residue class at a time.
#include "calls/constraint_search.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <numeric>
#include <ranges>
#include <set>
#include <utility>

namespace symshape {
namespace {

using contract::Box;
using contract::BytecodeProgram;
using contract::Instruction;
using contract::Opcode;
using contract::Register;
using contract::SearchResult;
using contract::Variable;
using Registers = std::vector<Register>;

constexpr std::int64_t kMaxPeriod = 4096;
/// A larger upper bound is a limit of the analysis, not a declared size.
constexpr double kMaxDeclaredBound = 0x1p40;
constexpr std::size_t kMaxCases = 32;
constexpr std::size_t kMaxInequalityPairs = 1024;
/// A search for a typical example is optional, so it gets few steps.
constexpr std::int64_t kMaxTypicalSearchSteps = 500'000;

Registers split_conjunctions(const BytecodeProgram& program, std::span<const Register> conditions) {
  Registers conjuncts;
  std::set<Register> seen{BytecodeProgram::kTrue};
  for (Registers pending(conditions.rbegin(), conditions.rend()); !pending.empty();) {
    const Instruction instruction = program.instructions()[pending.back()];
    pending.pop_back();
    if (!seen.insert(instruction.target).second) continue;
    if (instruction.op == Opcode::Select && instruction.c == BytecodeProgram::kFalse) {
      pending.insert(pending.end(), {instruction.b, instruction.a});
    } else {
      conjuncts.push_back(instruction.target);
    }
  }
  return conjuncts;
}

/// Orders the operands of commutative operations, so that two spellings of one formula get one register.
Register emit_canonical(BytecodeProgram& program, Opcode op, Register a, Register b, Register c) {
  if (op != Opcode::Add && op != Opcode::Multiply && op != Opcode::Equal) return program.emit(op, a, b, c);
  if (op == Opcode::Equal && a == b && a != BytecodeProgram::kUndefinedRegister) return BytecodeProgram::kTrue;
  return program.emit(op, std::min(a, b), std::max(a, b));
}

class ConstraintSearch {
 public:
  ConstraintSearch(const ConstraintProblem& problem, contract::SearchBudget& budget)
      : problem_(problem), source_(problem.program), budget_(budget), translated_(source_.instructions().size()) {}

  SearchOutcome find_solution() {
    if (budget_.remaining_steps <= 0) return {.is_undecided = true};
    translate_premises();
    if (!extract_bounds()) return {};
    const Register claim = remove_implied_parts(translate(problem_.claim));
    if (claim == BytecodeProgram::kTrue || is_proved_by_own_premises(claim)) return {};

    Assignment values = program_.initial_values();
    bool is_undecided = false;
    for (const Group& group : group_by_variables(claim)) {
      const SearchResult result = search_group(group);
      if (result.is_proved()) return {};
      is_undecided = is_undecided || result.is_budget_exhausted;
      for (const Variable& variable : result.counterexample.value_or(Box())) values[variable.reg] = variable.low;
    }
    return is_undecided ? SearchOutcome{.is_undecided = true} : SearchOutcome{complete_solution(std::move(values))};
  }

 private:
  /// Conditions that share no variable with those of another group.
  struct Group {
    Registers premises;
    Register claim = BytecodeProgram::kFalse;
  };

  const Instruction& get_source(Register reg) const { return source_.instructions()[reg]; }

  Register resolve_aliases(Register reg) const {
    for (auto found = definitions_.find(reg); found != definitions_.end(); found = definitions_.find(reg))
      reg = found->second;
    return reg;
  }

  bool depends_on(Register reg, Register variable) const {
    std::set<Register> seen;
    for (Registers pending{reg}; !pending.empty();) {
      const Instruction& instruction = get_source(resolve_aliases(pending.back()));
      pending.pop_back();
      if (instruction.target == variable) return true;
      if (instruction.op > Opcode::Input && seen.insert(instruction.target).second)
        pending.insert(pending.end(), {instruction.a, instruction.b, instruction.c});
    }
    return false;
  }

  bool try_define(Register variable, Register value) {
    const Opcode op = get_source(value).op;
    const double constant = source_.initial_values()[value];
    const bool is_integer = op == Opcode::Input || op == Opcode::Add || op == Opcode::Subtract ||
                            op == Opcode::Multiply || op == Opcode::FloorDivide ||
                            (op == Opcode::Constant && constant == std::floor(constant));
    if (get_source(variable).op != Opcode::Input || !is_integer || depends_on(value, variable)) return false;
    definitions_[variable] = value;
    return true;
  }

  /// The register of `program_` for one of `source_`. Definitions can chain, so this uses no recursion.
  Register translate(Register root) {
    for (Registers pending{root}; !pending.empty();) {
      const Register reg = pending.back();
      const Instruction& instruction = get_source(resolve_aliases(reg));
      const std::size_t pending_count = pending.size();
      for (const Register operand : {instruction.c, instruction.b, instruction.a}) {
        if (instruction.op > Opcode::Input && !translated_[operand]) pending.push_back(operand);
      }
      if (pending.size() > pending_count) continue;
      pending.pop_back();
      budget_.remaining_steps -= 8;
      // Undefined input registers are translated first, so this is a constant or an operation.
      std::optional<Register>& result = translated_[instruction.target];
      if (!result) {
        result = instruction.op == Opcode::Constant
                     ? program_.add_constant(source_.initial_values()[instruction.target])
                     : emit_canonical(program_, instruction.op, *translated_[instruction.a],
                                      *translated_[instruction.b], *translated_[instruction.c]);
      }
      translated_[reg] = result;
    }
    return *translated_[root];
  }

  void translate_premises() {
    const Registers conjuncts = split_conjunctions(source_, problem_.premises);
    for (const Register conjunct : conjuncts) {
      const Instruction& instruction = get_source(conjunct);
      if (instruction.op != Opcode::Equal) continue;
      const Register a = resolve_aliases(instruction.a);
      const Register b = resolve_aliases(instruction.b);
      if (!try_define(std::max(a, b), std::min(a, b))) try_define(std::min(a, b), std::max(a, b));
    }
    for (const auto [reg, low, high] : problem_.variables) {
      if (!definitions_.contains(reg)) translated_[reg] = variables_.emplace_back(search_.add_variable(low, high));
    }
    Registers premises;
    for (const auto [reg, low, high] : problem_.variables) {
      if (!definitions_.contains(reg)) continue;
      premises.push_back(program_.emit(Opcode::LessEqual, program_.add_constant(low), translate(reg)));
      if (std::isfinite(high))
        premises.push_back(program_.emit(Opcode::LessEqual, translate(reg), program_.add_constant(high)));
    }
    for (const Register conjunct : conjuncts) premises.push_back(translate(conjunct));
    premises_ = split_conjunctions(program_, premises);
    known_.insert(premises_.begin(), premises_.end());
  }

  bool try_tighten_bound(Register premise) {
    const Instruction& comparison = program_.instructions()[premise];
    if (comparison.op != Opcode::LessEqual) return false;
    const Opcode left = program_.instructions()[comparison.a].op;
    const Opcode right = program_.instructions()[comparison.b].op;
    if (left == Opcode::Constant && right == Opcode::Input) {
      double& low = search_.get_variable(comparison.b).low;
      low = std::max(low, std::ceil(program_.initial_values()[comparison.a]));
      return comparison.a != BytecodeProgram::kUndefinedRegister;
    }
    if (left != Opcode::Input || right != Opcode::Constant) return false;
    double& high = search_.get_variable(comparison.a).high;
    high = std::min(high, std::floor(program_.initial_values()[comparison.b]));
    return comparison.b != BytecodeProgram::kUndefinedRegister;
  }

  /// Returns false if a range is empty.
  bool extract_bounds() {
    std::erase_if(premises_, [this](Register premise) { return try_tighten_bound(premise); });
    for (const Register reg : variables_) {
      Variable& variable = search_.get_variable(reg);
      if (variable.low > variable.high) return false;
      if (variable.high > kMaxDeclaredBound)
        variable.high = std::max(variable.low, static_cast<double>(contract::kMaxSearchSize));
    }
    std::erase_if(premises_, [this](Register premise) { return search_.evaluate_interval(premise).min == 1; });
    return true;
  }

  /// Whether `a <= b` has at least the slack of some premise `c <= d`. Bisection would have to trace the boundary.
  bool is_implied_inequality(Instruction claim, std::size_t& pair_count) {
    for (const Register reg : premises_) {
      const Instruction premise = program_.instructions()[reg];
      if (premise.op != Opcode::LessEqual || ++pair_count > kMaxInequalityPairs) continue;
      const Register difference = program_.emit(Opcode::Subtract, program_.emit(Opcode::Subtract, claim.b, claim.a),
                                                program_.emit(Opcode::Subtract, premise.b, premise.a));
      if (search_.evaluate_interval(difference).min >= 0) return true;
    }
    return false;
  }

  Register remove_implied_parts(Register claim) {
    std::map<Register, Register> rewritten;
    std::size_t pair_count = 0;
    for (const Register reg : program_.compute_backward_slice({&claim, 1}).registers) {
      const Instruction instruction = program_.instructions()[reg];
      if (instruction.op <= Opcode::Input) {
        rewritten[reg] = reg;
      } else if (known_.contains(reg) ||
                 (instruction.op == Opcode::LessEqual && is_implied_inequality(instruction, pair_count))) {
        rewritten[reg] = BytecodeProgram::kTrue;
      } else {
        rewritten[reg] = emit_canonical(program_, instruction.op, rewritten[instruction.a], rewritten[instruction.b],
                                        rewritten[instruction.c]);
      }
    }
    return rewritten[claim];
  }

  Registers list_variables(Register reg) const {
    return search_.get_variable_box({&reg, 1}) | std::views::transform(&Variable::reg) | std::ranges::to<std::vector>();
  }

  /// Tries the premises that have no other variables than the claim, if there are related premises that do.
  bool is_proved_by_own_premises(Register claim) {
    const Registers own_variables = list_variables(claim);
    Group relaxed{.claim = claim};
    bool has_other_premises = false;
    for (const Register premise : premises_) {
      const Registers variables = list_variables(premise);
      if (std::ranges::includes(own_variables, variables)) {
        relaxed.premises.push_back(premise);
      } else if (std::ranges::find_first_of(variables, own_variables) != variables.end()) {
        has_other_premises = true;
      }
    }
    return has_other_premises && search_box(relaxed, get_box(relaxed), budget_).is_proved();
  }

  /// The claim's group comes first.
  std::vector<Group> group_by_variables(Register claim) const {
    Registers parents(program_.instructions().size());
    std::ranges::iota(parents, 0);
    const auto find_root = [&](Register reg) {
      while (parents[reg] != reg) reg = parents[reg] = parents[parents[reg]];
      return reg;
    };
    const auto join_variables = [&](Register condition) {
      for (const Register variable : list_variables(condition)) parents[find_root(variable)] = find_root(condition);
    };
    join_variables(claim);
    std::ranges::for_each(premises_, join_variables);
    std::vector<Group> groups{{.claim = claim}};
    std::map<Register, std::size_t> group_indices{{find_root(claim), 0}};
    for (const Register premise : premises_) {
      const auto [entry, is_new] = group_indices.try_emplace(find_root(premise), groups.size());
      if (is_new) groups.emplace_back();
      groups[entry->second].premises.push_back(premise);
    }
    return groups;
  }

  static Registers list_conditions(const Group& group) {
    Registers conditions = group.premises;
    conditions.push_back(group.claim);
    return conditions;
  }

  Box get_box(const Group& group) const { return search_.get_variable_box(list_conditions(group)); }

  static double get_typical_value(const Variable& variable) { return std::clamp(1.0, variable.low, variable.high); }

  SearchResult search_group(const Group& group) {
    const Box box = get_box(group);
    SearchResult result = search_box(group, box, budget_);
    if (result.is_proved() || (result.counterexample && !problem_.prefers_typical_sizes)) return result;
    for (const double side : {8.0, 64.0, 1024.0, 0x1p20}) {
      Box cube = box;
      for (Variable& variable : cube) {
        variable.low = get_typical_value(variable);
        variable.high = std::min(variable.high, variable.low + side - 1);
      }
      contract::SearchBudget budget{kMaxTypicalSearchSteps, kMaxTypicalSearchSteps};
      SearchResult typical = search_box(group, cube, budget);
      budget_.remaining_steps -= kMaxTypicalSearchSteps - budget.remaining_steps;
      if (typical.counterexample) return typical;
    }
    return result;
  }

  /// A multiple of the period of every remainder and division by a constant, or more than `kMaxPeriod`.
  std::int64_t compute_period(const Group& group) const {
    std::map<Register, std::int64_t> periods;
    std::int64_t common_period = 1;
    for (const Register reg : program_.compute_backward_slice(list_conditions(group)).registers) {
      const Instruction& instruction = program_.instructions()[reg];
      std::int64_t period = 1;
      if (instruction.op > Opcode::Input)
        period = std::lcm(std::lcm(periods[instruction.a], periods[instruction.b]), periods[instruction.c]);
      if (instruction.op == Opcode::Modulo || instruction.op == Opcode::FloorDivide) {
        const double divisor = program_.initial_values()[instruction.b];
        if (divisor >= 1 && divisor <= kMaxPeriod) period *= static_cast<std::int64_t>(divisor);
      }
      common_period = std::lcm(common_period, periods[reg] = period);
      if (common_period > kMaxPeriod) break;
    }
    return common_period;
  }

  SearchResult search_box(const Group& group, const Box& box, contract::SearchBudget& budget) {
    const std::int64_t period = box.size() == 1 ? compute_period(group) : 1;
    const std::int64_t step_limit = std::min(budget.remaining_steps, budget.max_steps_per_claim);
    contract::SearchBudget shared_budget{step_limit, step_limit};
    const bool is_periodic =
        period > 1 && period <= kMaxPeriod && box[0].high - box[0].low >= static_cast<double>(4 * period);
    SearchResult result = is_periodic
                              ? search_residue_classes(group, box[0], static_cast<double>(period), shared_budget)
                              : search_cases(group, box, shared_budget);
    budget.remaining_steps -= step_limit - shared_budget.remaining_steps;
    return result;
  }

  /// Cuts `box` around each constant that a variable is compared with, as in `sr == 16000 or n <= 351`. Bisection would
  /// split the other variables too before it isolates that value.
  std::vector<Box> split_into_cases(const Group& group, const Box& box) const {
    std::vector<Box> cases{box};
    for (const Register reg : program_.compute_backward_slice(list_conditions(group)).registers) {
      const Instruction& instruction = program_.instructions()[reg];
      if (instruction.op != Opcode::Equal || box.size() < 2 || cases.size() > kMaxCases) continue;
      const bool is_constant_first = program_.instructions()[instruction.a].op == Opcode::Constant;
      const double value = program_.initial_values()[is_constant_first ? instruction.a : instruction.b];
      const auto variable = std::ranges::find(box, is_constant_first ? instruction.b : instruction.a, &Variable::reg);
      if (variable == box.end() || value != std::floor(value)) continue;
      std::vector<Box> parts;
      for (const Box& whole : cases) {
        const Variable range = whole[variable - box.begin()];
        for (const auto& [low, high] :
             {std::pair(range.low, value - 1), std::pair(value, value), std::pair(value + 1, range.high)}) {
          const Variable part{range.reg, std::max(low, range.low), std::min(high, range.high)};
          if (part.low <= part.high) parts.emplace_back(whole)[variable - box.begin()] = part;
        }
      }
      cases = std::move(parts);
    }
    return cases;
  }

  /// Tries every case with few steps first, so that a hard one does not starve one that has a solution.
  SearchResult search_cases(const Group& group, const Box& box, contract::SearchBudget& budget) {
    std::vector<Box> cases = split_into_cases(group, box);
    for (const std::int64_t max_steps : {budget.remaining_steps / (16 * std::ssize(cases)), budget.remaining_steps}) {
      std::vector<Box> undecided;
      budget.max_steps_per_claim = max_steps;
      for (Box& part : cases) {
        SearchResult result = search_.find_counterexample(part, group.premises, group.claim, budget);
        if (result.counterexample) return result;
        if (result.is_budget_exhausted) undecided.push_back(std::move(part));
      }
      cases = std::move(undecided);
    }
    return {.is_budget_exhausted = !cases.empty()};
  }

  /// With `variable = start + period*k` for a constant `start`, every remainder and division is affine in `k`.
  SearchResult search_residue_classes(const Group& group, Variable variable, double period,
                                      contract::SearchBudget& budget) const {
    contract::CounterexampleSearch classes;
    const Register start = classes.add_variable(0, 0);
    const Register k = classes.add_variable(0, 0);
    Registers registers(program_.instructions().size(), BytecodeProgram::kUndefinedRegister);
    registers[variable.reg] = classes.program.emit(
        Opcode::Add, start, classes.program.emit(Opcode::Multiply, classes.program.add_constant(period), k));
    registers = classes.inline_program(program_, std::move(registers));
    const auto premises = group.premises | std::views::transform([&](Register reg) { return registers[reg]; }) |
                          std::ranges::to<std::vector>();

    SearchResult smallest;
    for (std::int64_t residue = 0; residue < static_cast<std::int64_t>(period); ++residue) {
      const double first = variable.low + static_cast<double>(residue);
      if (first > variable.high) break;
      const Box box{{start, first, first}, {k, 0, std::floor((variable.high - first) / period)}};
      const SearchResult result = classes.find_counterexample(box, premises, registers[group.claim], budget);
      smallest.is_budget_exhausted = smallest.is_budget_exhausted || result.is_budget_exhausted;
      if (!result.counterexample) continue;
      variable.high = first + (period * (*result.counterexample)[1].low);
      smallest.counterexample = Box{{variable.reg, variable.high, variable.high}};
    }
    smallest.is_budget_exhausted = smallest.is_budget_exhausted && !smallest.counterexample;
    return smallest;
  }

  /// `values` has those of the searched variables of `program_`. The result is for `source_`.
  Assignment complete_solution(Assignment values) {
    for (const Register reg : variables_) {
      if (std::isnan(values[reg])) values[reg] = get_typical_value(search_.get_variable(reg));
    }
    Registers inputs;
    for (const Variable& variable : problem_.variables) inputs.push_back(*translated_[variable.reg]);
    run_instructions(program_.slice_instructions(inputs), values);
    Assignment solution = source_.initial_values();
    for (const Instruction& instruction : source_.instructions()) {
      if (instruction.op == Opcode::Constant) continue;
      solution[instruction.target] =
          instruction.op == Opcode::Input
              ? values[*translated_[instruction.target]]
              : apply_opcode(instruction.op, solution[instruction.a], solution[instruction.b], solution[instruction.c]);
    }
    return solution;
  }

  const ConstraintProblem& problem_;
  const BytecodeProgram& source_;
  contract::SearchBudget& budget_;
  /// By register of `source_`.
  std::map<Register, Register> definitions_;
  std::vector<std::optional<Register>> translated_;

  contract::CounterexampleSearch search_;
  BytecodeProgram& program_ = search_.program;
  Registers variables_;
  Registers premises_;
  /// Includes the premises that were removed because the bounds imply them.
  std::set<Register> known_;
};

}  // namespace

SearchOutcome solve_constraints(const ConstraintProblem& problem, contract::SearchBudget& budget) {
  if (std::ranges::contains(problem.premises, problem.claim)) return {};
  return ConstraintSearch(problem, budget).find_solution();
}

}  // namespace symshape
