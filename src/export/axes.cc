#include "export/axes.h"

#include <algorithm>
#include <map>

#include "base/checked.h"
#include "base/format.h"
#include "base/text.h"
#include "contract/compiled_method.h"
#include "contract/counterexample_search.h"
#include "export/dim_bounds.h"

namespace symshape {
namespace {

using contract::CompiledMethod;
using contract::Register;

/// The element values that the method fixes for each input.
std::vector<std::vector<std::int64_t>> get_fixed_values(const contract::Method& method) {
  const CompiledMethod& compiled = method.plan();
  std::vector<std::vector<std::int64_t>> values(compiled.inputs.size());
  if (std::ranges::none_of(compiled.input_registers, &contract::InputRegister::is_element)) return values;
  CallSpace space;
  const InlinedMethod inlined = space.add_method(method);
  const Conditions valid = inlined.list_conditions();
  const Assignment call = find_valid_call(space, valid);
  const contract::BackwardSlice dependencies = space.program.compute_backward_slice(valid);
  for (const contract::InputRegister& slot : compiled.input_registers) {
    if (!slot.is_element) continue;
    const contract::Parameter& input = compiled.spec.inputs[slot.input];
    const Register element = inlined.registers[slot.reg];
    const std::int64_t value = read_size(call, element);
    if (values[slot.input].size() == slot.index &&
        space.find_call(valid, space.emit_equal(element, value)).is_refuted()) {
      values[slot.input].push_back(value);
    } else if (dependencies.contains(element)) {
      throw_export_error(format_text("the accepted sizes depend on the contents of {}; give them with --value",
                                     quote_name(input.name)));
    }
  }
  return values;
}

/// A weighted union-find over linear equations: each axis is free, constant, or an affine function of another.
class AffineEquationSolver {
 public:
  explicit AffineEquationSolver(std::vector<AffineDim> axes) : axes_(std::move(axes)) {}

  /// Expresses `axis` in terms of a free axis, with path compression.
  AffineDim resolve_axis(std::size_t axis) {
    std::vector<std::size_t> path;
    for (std::size_t at = axis; axes_[at].root && axes_[at].root != at; at = *axes_[at].root) path.push_back(at);
    for (; !path.empty(); path.pop_back()) {
      AffineDim& child = axes_[path.back()];
      const AffineDim& parent = axes_[*child.root];
      child = {parent.root, checked_mul(child.scale, parent.scale),
               checked_add(checked_mul(child.scale, parent.shift), child.shift)};
    }
    return axes_[axis];
  }

  /// Solves `sum(coefficient*axis) + constant == 0` for one free axis, if the solution depends on at most one other.
  void add_equation(const std::map<std::size_t, std::int64_t>& coefficients, std::int64_t constant) {
    std::map<std::size_t, std::int64_t> terms;
    for (const auto& [axis, coefficient] : coefficients) {
      const auto [root, scale, shift] = resolve_axis(axis);
      constant = checked_add(constant, checked_mul(coefficient, shift));
      if (root) terms[*root] = checked_add(terms[*root], checked_mul(coefficient, scale));
    }
    std::erase_if(terms, [](const auto& term) { return term.second == 0; });
    if (terms.empty() || terms.size() > 2) return;
    std::pair<std::size_t, std::int64_t> solved = *terms.rbegin();
    std::pair<std::size_t, std::int64_t> other = *terms.begin();
    if (other.second % solved.second != 0) std::swap(solved, other);
    if (other.second % solved.second != 0 || constant % solved.second != 0) return;
    AffineDim value{.shift = -constant / solved.second};
    if (terms.size() == 2) value = {other.first, -other.second / solved.second, value.shift};
    if (value.scale >= 0) axes_[solved.first] = value;
  }

 private:
  std::vector<AffineDim> axes_;
};

/// Adds the checks that are linear equations. Axes are numbered consecutively across all inputs.
void add_equations(const CompiledMethod& compiled, AffineEquationSolver& equations) {
  contract::CounterexampleSearch search;
  std::vector<Register> register_map(compiled.program.instructions().size(),
                                     contract::BytecodeProgram::kUndefinedRegister);
  const auto first_axis = static_cast<Register>(search.program.instructions().size());
  for (const contract::CompiledInput& input : compiled.inputs) {
    for (const Register axis : input.axes) register_map[axis] = search.add_variable(0, kEffectivelyUnboundedSize);
  }
  register_map = search.inline_program(compiled.program, std::move(register_map));
  for (const contract::CompiledCheck& check : compiled.checks) {
    const contract::Instruction instruction = search.program.instructions()[register_map[check.condition]];
    if (instruction.op != contract::Opcode::Equal) continue;
    const Register difference = search.program.emit(contract::Opcode::Subtract, instruction.a, instruction.b);
    const contract::Box box = search.get_variable_box({&difference, 1});
    const contract::AffineInterval sum = search.evaluate_interval(box, difference);
    if (sum.low != sum.high || sum.low != std::floor(sum.low)) continue;
    std::map<std::size_t, std::int64_t> coefficients;
    for (std::size_t i = 0; i < sum.coefficients.size(); ++i) {
      coefficients[box[i].reg - first_axis] = static_cast<std::int64_t>(sum.coefficients[i]);
    }
    equations.add_equation(coefficients, static_cast<std::int64_t>(sum.low));
  }
}

FreeAxis make_free_axis(const contract::Parameter& input, const contract::Offer& offer, std::size_t axis) {
  FreeAxis result{input.shape ? std::string(try_parse_name((*input.shape)[axis].size)) : ""};
  if (result.name.empty()) result.name = format_text("{}.{}", input.name, axis);
  for (const std::vector<contract::Domain>& shape : offer.shapes) {
    std::ranges::copy(shape[axis].pieces, std::back_inserter(result.domain.pieces));
  }
  return result;
}

}  // namespace

void throw_export_error(const std::string& message) { throw Error(Error::Kind::Usage, message); }

ExportAxes::ExportAxes(contract::Method method) : method_(std::move(method)), values_(get_fixed_values(method_)) {
  require_unique_ranks(method_);
  const CompiledMethod& compiled = method_.plan();
  const std::vector<contract::Offer> offers = method_.inputs();
  std::vector<FreeAxis> candidates;
  std::vector<AffineDim> axes;
  for (std::size_t input = 0; input < offers.size(); ++input) {
    for (std::size_t axis = 0; axis < compiled.inputs[input].axes.size(); ++axis) {
      const contract::Domain& domain =
          candidates.emplace_back(make_free_axis(compiled.spec.inputs[input], offers[input], axis)).domain;
      axes.push_back(domain.min() == domain.max() ? AffineDim{.shift = domain.min()} : AffineDim{axes.size(), 1});
    }
  }
  AffineEquationSolver equations(std::move(axes));
  add_equations(compiled, equations);

  std::map<std::size_t, std::size_t> free_axis_indices;
  std::size_t next = 0;
  for (const contract::CompiledInput& input : compiled.inputs) {
    for (AffineDim& axis : inputs_.emplace_back(input.axes.size())) {
      axis = equations.resolve_axis(next++);
      if (!axis.root) continue;
      const auto [entry, is_new] = free_axis_indices.try_emplace(*axis.root, free_axes_.size());
      if (is_new) free_axes_.push_back(candidates[*axis.root]);
      axis.root = entry->second;
    }
  }
}

Shapes ExportAxes::compute_shapes(const std::vector<std::int64_t>& sizes) const {
  Shapes shapes;
  for (const std::vector<AffineDim>& input : inputs_) {
    shapes.emplace_back(get_spec(method_).inputs[shapes.size()].name, 0);
    for (const auto& [root, scale, shift] : input) {
      shapes.back().second.push_back(
          std::max<std::int64_t>(root ? checked_add(checked_mul(scale, sizes[*root]), shift) : shift, 0));
    }
  }
  return shapes;
}

contract::Result ExportAxes::validate_call(const Shapes& shapes) const {
  std::vector<contract::Tensor> call;
  for (const auto& [name, shape] : shapes) call.push_back({.shape = shape, .values = values_[call.size()]});
  return contract::Validator(method_).check(call);
}

std::string ExportAxes::format_narrowing_note(std::size_t root, const contract::Range& kept) const {
  return format_text("{} keeps only {} of {}", escape_for_terminal(free_axes_[root].name),
                     to_string(contract::Dim({}, {kept})),
                     to_string(contract::Dim({}, to_ranges(free_axes_[root].domain))));
}

void throw_missing_bound_error(const std::string& dim_name) {
  throw_export_error(format_text("this format needs an upper bound on {0}; give one as in --dim {0}=1..1024",
                                 escape_for_terminal(dim_name)));
}

}  // namespace symshape
