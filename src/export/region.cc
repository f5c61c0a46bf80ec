#include "export/region.h"

#include <algorithm>

#include "base/format.h"
#include "contract/compiled_method.h"
#include "contract/formula.h"

namespace symshape {
namespace {

using contract::BytecodeProgram;
using contract::Opcode;
using contract::Register;

Register emit_domain_membership(BytecodeProgram& program, Register size, const contract::Domain& domain) {
  std::string text = "False";
  for (const auto& [min, max, step, run] : domain.pieces) {
    text += format_text(" or {0} <= x <= {1} and (x - {0}) % {2} < {3}", min, max, step, run);
  }
  const auto lookup = [size](const std::string& /*name*/) { return contract::CompiledFormula{size}; };
  return compile_formula(text, contract::CompiledFormula::ValueType::Condition, lookup, program).reg;
}

}  // namespace

StridedRegion::StridedRegion(const ExportAxes& axes, const std::vector<StridedRange>& ranges) : ranges_(ranges) {
  BytecodeProgram& program = search.program;
  std::vector<Register> sizes;
  for (const StridedRange& range : ranges) {
    const contract::Domain& domain = axes.free_axes()[sizes.size()].domain;
    index_registers_.push_back(search.add_variable(static_cast<double>(range.first), static_cast<double>(range.last)));
    sizes.push_back(emit_affine(range.step, index_registers_.back(), range.start));
    memberships_.push_back(range.is_list ? emit_domain_membership(program, sizes.back(), domain)
                                         : BytecodeProgram::kTrue);
  }

  const contract::CompiledMethod& compiled = axes.method().plan();
  register_map_.assign(compiled.program.instructions().size(), BytecodeProgram::kUndefinedRegister);
  for (const contract::CompiledInput& input : compiled.inputs)
    register_map_[input.rank] = program.add_integer(std::ssize(input.axes));
  for (const contract::InputRegister& slot : compiled.input_registers) {
    if (slot.is_element) {
      const std::vector<std::int64_t>& values = axes.values()[slot.input];
      if (slot.index < values.size()) register_map_[slot.reg] = program.add_integer(values[slot.index]);
      continue;
    }
    const auto& [root, scale, shift] = axes.inputs()[slot.input][slot.index];
    register_map_[slot.reg] = root ? emit_affine(scale, sizes[*root], shift) : program.add_integer(shift);
    // The method's checks assume that sizes are not negative, so that condition is added here.
    if (shift < 0) checks_.push_back(program.emit(Opcode::LessEqual, BytecodeProgram::kFalse, register_map_[slot.reg]));
  }
  register_map_ = search.inline_program(compiled.program, std::move(register_map_));
  for (const contract::CompiledCheck& check : compiled.checks) checks_.push_back(register_map_[check.condition]);
}

Register StridedRegion::emit_affine(std::int64_t scale, Register x, std::int64_t shift) {
  BytecodeProgram& program = search.program;
  if (scale != 1) x = program.emit(Opcode::Multiply, program.add_integer(scale), x);
  return shift == 0 ? x : program.emit(Opcode::Add, x, program.add_integer(shift));
}

std::size_t StridedRegion::find_free_axis(const contract::Variable& index) const {
  return std::ranges::lower_bound(index_registers_, index.reg) - index_registers_.begin();
}

contract::SearchResult StridedRegion::find_counterexample(const contract::Box& box, std::vector<Register> premises,
                                                          Register claim, contract::SearchBudget& budget) {
  for (const contract::Variable& index_variable : box) {
    if (const Register is_member = memberships_[find_free_axis(index_variable)]; is_member != BytecodeProgram::kTrue) {
      premises.push_back(is_member);
    }
  }
  return search.find_counterexample(box, premises, claim, budget);
}

contract::SearchResult StridedRegion::find_counterexample(Register claim, contract::SearchBudget& budget) {
  return find_counterexample(search.get_variable_box({&claim, 1}), {}, claim, budget);
}

}  // namespace symshape
