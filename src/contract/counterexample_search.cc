#include "contract/counterexample_search.h"

#include <algorithm>

namespace symshape::contract {
namespace {

/// The index in `box` of the widest variable in `dependencies`. Returns nullopt if all of them are single values.
std::optional<std::size_t> find_widest_variable(const Box& box, const BackwardSlice& dependencies) {
  std::optional<std::size_t> widest;
  double width = 0;
  for (std::size_t i = 0; i < box.size(); ++i) {
    if (box[i].high - box[i].low <= width || !dependencies.contains(box[i].reg)) continue;
    widest = i;
    width = box[i].high - box[i].low;
  }
  return widest;
}

}  // namespace

Register CounterexampleSearch::add_variable(double low, double high) {
  const Register reg = program.add_input();
  variables_[reg] = {reg, low, high};
  return reg;
}

std::vector<Register> CounterexampleSearch::inline_program(const BytecodeProgram& source,
                                                           std::vector<Register> register_map,
                                                           const std::set<Register>& known_conditions) {
  for (const Instruction& instruction : source.instructions()) {
    if (instruction.op == Opcode::Input) continue;
    const Register reg = instruction.op == Opcode::Constant
                             ? program.add_constant(source.initial_values()[instruction.target])
                             : program.emit(instruction.op, register_map[instruction.a], register_map[instruction.b],
                                            register_map[instruction.c]);
    register_map[instruction.target] = known_conditions.contains(reg) ? BytecodeProgram::kTrue : reg;
  }
  return register_map;
}

Box CounterexampleSearch::get_variable_box(std::span<const Register> roots) const {
  Box box;
  for (const Register reg : program.compute_backward_slice(roots).registers) {
    if (program.instructions()[reg].op == Opcode::Input) box.push_back(variables_.at(reg));
  }
  return box;
}

AffineInterval CounterexampleSearch::evaluate_interval(const Box& box, Register reg) {
  evaluator_.evaluate(program.slice_instructions({&reg, 1}), box);
  return evaluator_[reg];
}

SearchResult CounterexampleSearch::find_counterexample(const Box& box, const std::vector<Register>& premises,
                                                       Register claim, SearchBudget& budget) {
  std::vector<Register> roots = premises;
  roots.push_back(claim);
  const Instructions instructions = program.slice_instructions(roots);
  std::map<Register, BackwardSlice> slices;
  const auto choose_split_variable = [&](const Box& sub_box, Register condition) {
    if (!slices.contains(condition)) slices[condition] = program.compute_backward_slice({&condition, 1});
    return find_widest_variable(sub_box, slices[condition]);
  };

  const std::int64_t min_remaining_steps =
      std::max<std::int64_t>(budget.remaining_steps - budget.max_steps_per_claim, 0);
  for (std::vector<Box> pending = {box}; !pending.empty();) {
    if (budget.remaining_steps <= min_remaining_steps) return {.is_budget_exhausted = true};
    Box sub_box = std::move(pending.back());
    pending.pop_back();
    budget.remaining_steps -= evaluator_.evaluate(instructions, sub_box) + std::ssize(premises);
    if (evaluator_[claim].min == 1) continue;
    if (std::ranges::any_of(premises, [&](Register premise) { return evaluator_[premise].max == 0; })) continue;

    std::optional<std::size_t> split =
        evaluator_[claim].max == 0 ? std::nullopt : choose_split_variable(sub_box, claim);
    if (!split) {
      const auto undecided_premise =
          std::ranges::find_if(premises, [&](Register premise) { return evaluator_[premise].min != 1; });
      if (undecided_premise == premises.end()) return {std::move(sub_box)};
      split = choose_split_variable(sub_box, *undecided_premise);
      if (!split) continue;
    }
    const double middle = sub_box[*split].low + std::floor((sub_box[*split].high - sub_box[*split].low) / 2);
    pending.push_back(sub_box);
    pending.back()[*split].low = middle + 1;
    sub_box[*split].high = middle;
    pending.push_back(std::move(sub_box));
  }
  return {};
}

}  // namespace symshape::contract
