#include "contract/bytecode.h"

#include <queue>

namespace symshape::contract {

BytecodeProgram::BytecodeProgram() {
  add_constant(0);
  add_constant(1);
  append_instruction({Opcode::Constant}, kUndefined);
}

Register BytecodeProgram::append_instruction(Instruction instruction, double value) {
  instruction.target = static_cast<Register>(instructions_.size());
  instructions_.push_back(instruction);
  initial_values_.push_back(value);
  return instruction.target;
}

Register BytecodeProgram::add_input() { return append_instruction({Opcode::Input}, kUndefined); }

Register BytecodeProgram::add_constant(double value) {
  if (std::isnan(value)) return kUndefinedRegister;
  const auto [entry, is_new] = constants_.try_emplace(value + 0);  // -0 is 0
  if (is_new) entry->second = append_instruction({Opcode::Constant}, value);
  return entry->second;
}

Register BytecodeProgram::emit(Opcode op, Register a, Register b, Register c) {
  if (op == Opcode::Select) {
    if (a == kTrue || a == kFalse) return a == kTrue ? b : c;
    if (b == kTrue && c == kFalse) return a;
  }
  if (instructions_[a].op == Opcode::Constant && instructions_[b].op == Opcode::Constant &&
      instructions_[c].op == Opcode::Constant) {
    return add_constant(apply_opcode(op, initial_values_[a], initial_values_[b], initial_values_[c]));
  }
  const auto [entry, is_new] = cse_table_.try_emplace({static_cast<Register>(op), a, b, c});
  if (is_new) entry->second = append_instruction({op, 0, a, b, c}, kUndefined);
  return entry->second;
}

// Operands have lower registers than their instruction, so a max-heap pops all duplicates of a register consecutively.
BackwardSlice BytecodeProgram::compute_backward_slice(std::span<const Register> roots) const {
  std::vector<Register> registers;
  for (std::priority_queue<Register> pending(roots.begin(), roots.end()); !pending.empty();) {
    const Instruction& instruction = instructions_[pending.top()];
    pending.pop();
    if (!registers.empty() && registers.back() == instruction.target) continue;
    registers.push_back(instruction.target);
    if (instruction.op <= Opcode::Input) continue;
    for (const Register operand : {instruction.a, instruction.b, instruction.c}) pending.push(operand);
  }
  std::ranges::reverse(registers);
  return {std::move(registers)};
}

Instructions BytecodeProgram::slice_instructions(std::span<const Register> roots) const {
  Instructions slice;
  for (const Register reg : compute_backward_slice(roots).registers) {
    if (instructions_[reg].op > Opcode::Input) slice.push_back(instructions_[reg]);
  }
  return slice;
}

}  // namespace symshape::contract
