#include "calls/output_comparison.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/format.h"
#include "base/text.h"

namespace symshape {
namespace {

using contract::BytecodeProgram;
using contract::Opcode;
using contract::Register;

class OutputComparison {
 public:
  OutputComparison(CallSpace& space, const InlinedMethod& old_method, const InlinedMethod& new_method,
                   const Conditions& premises, Compatibility& result)
      : space_(space),
        program_(space.program),
        old_(old_method),
        new_(new_method),
        premises_(premises),
        result_(result) {}

  void compare_outputs() {
    const SearchOutcome first = space_.find_call(premises_);
    // If the versions share no call, the comparison of the inputs reports that.
    if (first.is_refuted()) return;
    if (first.solution) example_ = space_.read_call(old_, *first.solution);
    std::map<std::string_view, std::size_t> new_indices;
    for (std::size_t i = 0; i < new_.spec().outputs.size(); ++i) new_indices.emplace(new_.spec().outputs[i].name, i);
    std::set<std::string_view> old_names;
    for (std::size_t i = 0; i < old_.spec().outputs.size(); ++i) {
      const std::string& name = old_.spec().outputs[i].name;
      old_names.insert(name);
      name_ = quote_name(name);
      if (const auto found = new_indices.find(name); found != new_indices.end()) {
        compare_output(i, found->second);
      } else {
        add_change("is missing in the new version", example_);
      }
    }
    for (const contract::Parameter& output : new_.spec().outputs) {
      if (!old_names.contains(output.name))
        result_.widened.push_back({"output " + quote_name(output.name) + " is new"});
    }
  }

 private:
  struct ShapeCase {
    /// Whether this is the first case that applies.
    Register is_selected;
    std::vector<contract::OutputCase::OutputDim> shape;
  };

  void add_change(std::string_view text, Call call) {
    result_.changed_outputs.push_back({format_text("output {} {}", name_, text), std::move(call)});
  }
  void add_undecided(std::string_view text) { result_.undecided.push_back({format_text("output {} {}", name_, text)}); }

  /// The last entry is for the calls whose output has no stated rank.
  std::vector<ShapeCase> list_cases(const InlinedMethod& method, std::size_t output) {
    std::vector<ShapeCase> cases;
    Register remaining = BytecodeProgram::kTrue;
    for (const contract::OutputCase& option : method.method.plan().outputs[output]) {
      const Register when = method.registers[option.when];
      ShapeCase& entry = cases.emplace_back(program_.emit_and(remaining, when));
      for (const auto [size, upper_bound] : option.shape)
        entry.shape.push_back({method.registers[size], method.registers[upper_bound]});
      remaining = program_.emit_and(remaining, program_.emit_not(when));
    }
    cases.push_back({remaining});
    return cases;
  }

  /// A call in which `condition` holds and `claim` does not. Many outputs have one shape, so refutations are kept.
  SearchOutcome find_call_where(Register condition, Register claim = BytecodeProgram::kFalse) {
    if (condition == BytecodeProgram::kFalse || refuted_.contains({condition, claim})) return {};
    SearchOutcome outcome = space_.find_call(join_conditions(premises_, {condition}), claim);
    if (outcome.is_refuted()) refuted_.emplace(condition, claim);
    return outcome;
  }

  void compare_output(std::size_t old_index, std::size_t new_index) {
    const contract::Parameter& before = old_.spec().outputs[old_index];
    const contract::Parameter& after = new_.spec().outputs[new_index];
    if (before.kind != after.kind) return add_change("is another kind of value in the new version", example_);
    if (!before.kind.empty()) return result_.notes.push_back(format_text("Not compared: the contents of {}.", name_));
    if (before.dtype != DType::Unknown && after.dtype == DType::Unknown) {
      add_undecided("has no known dtype in the new version");
    } else if (before.dtype != DType::Unknown && before.dtype != after.dtype) {
      return add_change(format_text("was {} and is now {}", dtype_name(before.dtype), dtype_name(after.dtype)),
                        example_);
    }
    const std::vector<ShapeCase> old_cases = list_cases(old_, old_index);
    const std::vector<ShapeCase> new_cases = list_cases(new_, new_index);
    // A handwritten contract may omit a shape on purpose. One with unchecked nodes does because inference lost it.
    if (!old_.spec().unchecked.empty() && !find_call_where(old_cases.back().is_selected).is_refuted())
      add_undecided("has no known rank in the old version");
    for (const ShapeCase& old_case : std::span(old_cases).first(old_cases.size() - 1)) {
      for (const ShapeCase& new_case : new_cases) {
        const Register both = old_case.is_selected == new_case.is_selected
                                  ? old_case.is_selected
                                  : program_.emit_and(old_case.is_selected, new_case.is_selected);
        if (&new_case != &new_cases.back()) {
          if (find_shape_change(both, old_case, new_case)) return;
        } else if (!find_call_where(both).is_refuted()) {
          add_undecided("has no known rank in the new version");
        }
      }
    }
  }

  /// Returns whether it added a change.
  bool find_shape_change(Register condition, const ShapeCase& before, const ShapeCase& after) {
    if (before.shape.size() != after.shape.size()) {
      const SearchOutcome outcome = find_call_where(condition);
      if (outcome.is_undecided) add_undecided("may have another rank");
      if (!outcome.solution) return false;
      add_change(format_text("had rank {} and now has rank {}", before.shape.size(), after.shape.size()),
                 space_.read_call(old_, *outcome.solution));
      return true;
    }
    for (std::size_t axis = 0; axis < before.shape.size(); ++axis) {
      if (find_size_change(condition, axis, before.shape[axis], after.shape[axis])) return true;
    }
    return false;
  }

  bool find_size_change(Register condition, std::size_t axis, contract::OutputCase::OutputDim before,
                        contract::OutputCase::OutputDim after) {
    constexpr Register kNoFormula = BytecodeProgram::kUndefinedRegister;
    if (before.size == kNoFormula) {
      // A data-dependent size is compatible if buffers for its old bound still suffice.
      const Register bound = after.size == kNoFormula ? after.upper_bound : after.size;
      if (before.upper_bound == kNoFormula || before.upper_bound == bound) return false;
      if (!find_call_where(condition, program_.emit(Opcode::LessEqual, bound, before.upper_bound)).is_refuted())
        add_undecided(format_text("may exceed its old bound on axis {}", axis));
      return false;
    }
    if (before.size == after.size) return false;
    const SearchOutcome outcome = find_call_where(condition, program_.emit(Opcode::Equal, before.size, after.size));
    if (outcome.is_refuted()) return false;
    if (!outcome.solution || std::isunordered((*outcome.solution)[before.size], (*outcome.solution)[after.size])) {
      add_undecided(after.size == kNoFormula
                        ? format_text("has no formula for axis {} in the new version", axis)
                        : format_text("may differ on axis {}; give the dims narrower ranges with --dim", axis));
      return false;
    }
    add_change(format_text("had size {} on axis {} and now has size {}", read_size(*outcome.solution, before.size),
                           axis, read_size(*outcome.solution, after.size)),
               space_.read_call(old_, *outcome.solution));
    return true;
  }

  CallSpace& space_;
  BytecodeProgram& program_;
  const InlinedMethod& old_;
  const InlinedMethod& new_;
  const Conditions& premises_;
  Compatibility& result_;
  /// A call that both versions accept.
  Call example_;
  /// The quoted name of the current output.
  std::string name_;
  std::set<std::pair<Register, Register>> refuted_;
};

}  // namespace

void compare_outputs(CallSpace& space, const InlinedMethod& old_method, const InlinedMethod& new_method,
                     const Conditions& premises, Compatibility& result) {
  OutputComparison(space, old_method, new_method, premises, result).compare_outputs();
}

}  // namespace symshape
