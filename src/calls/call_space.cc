#include "calls/call_space.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "base/dtype.h"
#include "base/format.h"
#include "base/rank.h"

namespace symshape {

using contract::BytecodeProgram;
using contract::Opcode;
using contract::Register;

constexpr double kNoBound = std::numeric_limits<double>::infinity();

Conditions join_conditions(Conditions conditions, const Conditions& extra) {
  conditions.insert(conditions.end(), extra.begin(), extra.end());
  return conditions;
}

Conditions InlinedMethod::list_conditions() const {
  Conditions conditions;
  for (const Check& check : checks) conditions.push_back(check.condition);
  return conditions;
}

std::vector<CallDim> InlinedMethod::list_dims() const {
  const contract::CompiledMethod& compiled = method.plan();
  const std::vector<contract::Offer> offers = method.inputs();
  std::vector<CallDim> dims;
  std::vector<CallDim> dependent_dims;
  for (const auto& slot : compiled.input_registers) {
    if (slot.expected_size && compiled.program.instructions()[*slot.expected_size].op <= Opcode::Input) continue;
    if (!slot.is_element && compiled.inputs[slot.input].ranks.size() != 1) continue;
    const contract::Parameter& input = compiled.spec.inputs[slot.input];
    CallDim dim{registers[slot.reg], "", slot.input, slot.index, slot.is_element};
    if (slot.is_element || input.shape)
      dim.name = try_parse_name((slot.is_element ? input.values : *input.shape)[slot.index].size);
    if (dim.name.empty()) dim.name = format_text("{}.{}", input.name, slot.index);
    if (slot.is_element) {
      dim.domain.pieces.push_back({.min = -contract::kUnbounded});
    } else {
      for (const auto& shape : offers[slot.input].shapes) dim.domain.pieces.append_range(shape[slot.index].pieces);
    }
    (slot.expected_size ? dependent_dims : dims).push_back(std::move(dim));
  }
  dims.append_range(dependent_dims);
  return dims;
}

Register CallSpace::add_variable(double low, double high) {
  return variables_.emplace_back(program.add_input(), low, high).reg;
}

Register CallSpace::add_element_variable(DType dtype) {
  const Interval range = is_integer_or_bool(dtype) ? get_value_range(dtype) : Interval();
  return add_variable(static_cast<double>(std::max(range.low, -contract::kMaxSearchSize)),
                      range.has_high() ? static_cast<double>(range.high) : kNoBound);
}

CallSpace::SharedInput& CallSpace::add_input(const contract::Parameter& spec, const contract::CompiledInput& input) {
  const auto [entry, is_new] = inputs_.try_emplace(spec.name);
  SharedInput& shared = entry->second;
  if (is_new) shared.rank = add_variable(0, kMaxRank);
  while (shared.axes.size() < input.axes.size()) shared.axes.push_back(add_variable(0, kNoBound));
  while (shared.values.size() < input.values.size()) shared.values.push_back(add_element_variable(spec.dtype));
  return shared;
}

InlinedMethod CallSpace::add_method(const contract::Method& method) {
  const contract::CompiledMethod& compiled = method.plan();
  InlinedMethod inlined{method, std::vector<Register>(compiled.program.instructions().size())};
  std::vector<Register>& registers = inlined.registers;
  for (std::size_t index = 0; index < compiled.inputs.size(); ++index) {
    const contract::CompiledInput& input = compiled.inputs[index];
    const SharedInput& shared = add_input(compiled.spec.inputs[index], input);
    registers[input.rank] = shared.rank;
    for (std::size_t i = 0; i < input.axes.size(); ++i) registers[input.axes[i]] = shared.axes[i];
    for (std::size_t i = 0; i < input.values.size(); ++i) registers[input.values[i]] = shared.values[i];
    Register has_rank = BytecodeProgram::kFalse;
    for (const std::size_t rank : input.ranks)
      has_rank = program.emit_or(has_rank, emit_equal(shared.rank, static_cast<std::int64_t>(rank)));
    if (!input.ranks.empty()) inlined.checks.push_back({has_rank, contract::Verdict::Invalid, shared.rank});
  }
  for (const contract::Instruction& instruction : compiled.program.instructions()) {
    if (instruction.op == Opcode::Input) continue;
    registers[instruction.target] = instruction.op == Opcode::Constant
                                        ? program.add_constant(compiled.program.initial_values()[instruction.target])
                                        : program.emit(instruction.op, registers[instruction.a],
                                                       registers[instruction.b], registers[instruction.c]);
  }
  std::map<std::pair<Register, Register>, Register> subjects;
  for (const auto& slot : compiled.input_registers) {
    if (slot.expected_size) subjects[{slot.reg, *slot.expected_size}] = registers[slot.reg];
  }
  for (const contract::CompiledCheck& check : compiled.checks) {
    const contract::Instruction& instruction = compiled.program.instructions()[check.condition];
    const auto subject =
        instruction.op == Opcode::Equal ? subjects.find({instruction.a, instruction.b}) : subjects.end();
    inlined.checks.push_back({registers[check.condition], check.failure_verdict,
                              subject == subjects.end() ? std::nullopt : std::optional(subject->second)});
  }
  // An element has a register only if some method constrains it, and then the value range applies to it too.
  for (const contract::CompiledValueRange& range : compiled.value_ranges) {
    for (const Register element : inputs_.at(compiled.spec.inputs[range.input].name).values)
      inlined.checks.push_back({emit_range_test(inlined, range, element), contract::Verdict::Invalid});
  }
  return inlined;
}

Register CallSpace::emit_range_test(const InlinedMethod& method, const contract::CompiledValueRange& range,
                                    Register element) {
  return program.emit_and(
      range.min ? program.emit(Opcode::LessEqual, method.registers[*range.min], element) : BytecodeProgram::kTrue,
      range.max ? program.emit(Opcode::LessEqual, element, method.registers[*range.max]) : BytecodeProgram::kTrue);
}

Register CallSpace::emit_at_least(Register size, std::int64_t bound) {
  return program.emit(Opcode::LessEqual, program.add_integer(bound), size);
}

Register CallSpace::emit_at_most(Register size, std::int64_t bound) {
  return program.emit(Opcode::LessEqual, size, program.add_integer(bound));
}

Register CallSpace::emit_equal(Register size, std::int64_t value) {
  return program.emit(Opcode::Equal, size, program.add_integer(value));
}

SearchOutcome CallSpace::find_call(const Conditions& premises, Register claim) {
  return solve_constraints({program, variables_, premises, claim}, budget_);
}

bool CallSpace::optimize_call(const Conditions& premises, Register size, Direction direction, std::int64_t limit,
                              Assignment& call) {
  // In these coordinates the search always goes up.
  const auto sign = static_cast<std::int64_t>(direction);
  std::int64_t high = sign * limit;
  bool is_proved = true;
  Conditions bounded = join_conditions(premises, {BytecodeProgram::kTrue});
  // Most sizes are either at their optimum already or can reach the limit, so those are tried before bisection.
  for (int attempt = 0; sign * read_size(call, size) < high; ++attempt) {
    const std::int64_t low = (sign * read_size(call, size)) + 1;
    const std::int64_t target = attempt == 0 ? high : (attempt == 1 ? low : std::midpoint(low, high));
    bounded.back() = sign > 0 ? emit_at_least(size, target) : emit_at_most(size, -target);
    SearchOutcome outcome = solve_constraints({program, variables_, bounded, BytecodeProgram::kFalse, false}, budget_);
    is_proved = is_proved && !outcome.is_undecided;
    if (outcome.solution) {
      call = std::move(*outcome.solution);
    } else {
      high = target - 1;
    }
  }
  return is_proved;
}

void CallSpace::fix_near_target(Conditions& premises, Register size, std::int64_t target, Assignment& call) {
  optimize_call(premises, size, Direction::Up, target, call);
  if (read_size(call, size) > target)
    optimize_call(join_conditions(premises, {emit_at_least(size, target)}), size, Direction::Down, target, call);
  premises.push_back(emit_equal(size, read_size(call, size)));
}

Call CallSpace::read_call(const InlinedMethod& method, const Assignment& call) const {
  Call arguments;
  for (const contract::Parameter& spec : method.spec().inputs) {
    if (spec.kind == "optional" && !spec.shape && spec.shapes.empty()) continue;
    const SharedInput& input = inputs_.at(spec.name);
    Argument& argument = arguments.emplace_back(spec.name, spec.dtype);
    for (std::size_t axis = 0; std::cmp_less(axis, read_size(call, input.rank)); ++axis)
      argument.shape.push_back(axis < input.axes.size() ? read_size(call, input.axes[axis]) : 1);
    for (const Register value : input.values) argument.values.push_back(read_size(call, value));
  }
  return arguments;
}

contract::Result check_call(const contract::Method& method, const Call& call) {
  std::vector<contract::Tensor> tensors;
  for (const Argument& argument : call)
    tensors.push_back({argument.name, argument.shape, argument.dtype, argument.values});
  return contract::Validator(method).check(tensors);
}

}  // namespace symshape
