#include "contract/compiled_method.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/text.h"
#include "contract/formula.h"

namespace symshape::contract {
namespace {

using ValueType = CompiledFormula::ValueType;

class MethodCompiler {
 public:
  MethodCompiler(CompiledMethod& compiled, UnboundNamePolicy unbound_name_policy)
      : compiled_(compiled),
        spec_(compiled.spec),
        program_(compiled.program),
        unbound_name_policy_(unbound_name_policy) {}

  void compile_method_body() {
    for (const Parameter& input : spec_.inputs) add_input(input);
    std::vector<CompiledCheck> enumerations;
    for (std::size_t input = 0; input < spec_.inputs.size(); ++input) {
      if (!spec_.inputs[input].shapes.empty()) enumerations.push_back(compile_enumeration(input));
    }
    add_size_checks();
    add_range_checks();
    std::ranges::move(enumerations, std::back_inserter(compiled_.checks));
    for (const NamedFormula& definition : spec_.definitions) add_definition(definition);
    for (const GuardSpec& guard : spec_.guards) compiled_.checks.push_back(compile_guard(guard));
    for (const ValueRangeSpec& range : spec_.value_ranges) add_value_range(range);
    for (const Parameter& output : spec_.outputs) compiled_.outputs.push_back(compile_output_cases(output));
    compiled_.instructions = program_.slice_instructions(collect_root_registers());
  }

 private:
  /// The Dim that `shape` or `values` gives for an input register.
  struct DimConstraint {
    std::size_t slot;
    const Dim* dim;
    bool binds;
  };

  CompiledFormula resolve_name(const std::string& name) {
    auto found = names_.find(name);
    if (found == names_.end()) {
      if (unbound_name_policy_ == UnboundNamePolicy::Reject)
        throw Error(Error::Kind::Usage, "nothing binds " + quote_name(name));
      found = names_.emplace(name, CompiledFormula{program_.add_input()}).first;
      compiled_.parameters.emplace_back(name, found->second.reg);
    }
    referenced_names_.insert(name);
    return found->second;
  }

  CompiledFormula compile_expression(const Formula& formula, ValueType type) {
    return compile_formula(
        formula.text, type, [this](const std::string& name) { return resolve_name(name); }, program_);
  }
  Register compile_integer(const Formula& formula) {
    // Most dims are a bare integer, which needs no parser.
    if (const std::optional<std::int64_t> value = try_parse_integer(formula)) return program_.add_integer(*value);
    return compile_expression(formula, ValueType::Integer).reg;
  }
  Register compile_condition(const std::string& text) { return compile_expression(text, ValueType::Condition).reg; }

  /// Returns whether `dim` is a symbol that was unbound.
  bool try_bind_symbol(const Dim& dim, Register size) {
    const std::string_view name = try_parse_name(dim.size);
    return !name.empty() && names_.try_emplace(std::string(name), CompiledFormula{size}).second;
  }

  std::vector<Register> add_input_registers(std::size_t count, const Dims& dims, bool are_elements) {
    std::vector<Register> registers;
    for (std::size_t index = 0; index < count; ++index) {
      registers.push_back(program_.add_input());
      if (index < dims.size()) {
        dim_constraints_.push_back(
            {compiled_.input_registers.size(), &dims[index], try_bind_symbol(dims[index], registers.back())});
        if (dim_constraints_.back().binds && !are_elements)
          compiled_.symbols.emplace_back(try_parse_name(dims[index].size), registers.back());
      }
      compiled_.input_registers.push_back({registers.back(), compiled_.inputs.size(), index, are_elements});
    }
    return registers;
  }

  void add_input(const Parameter& input) {
    if (!compiled_.input_index_by_name.emplace(input.name, compiled_.inputs.size()).second) {
      throw Error(Error::Kind::Usage, "two inputs are named " + quote_name(input.name));
    }
    std::set<std::size_t> ranks;
    for (const Dims& shape : input.shapes) ranks.insert(shape.size());
    if (input.shape) ranks.insert(input.shape->size());
    if (input.shape && ranks.size() > 1) {
      throw Error(Error::Kind::Usage, "the shapes of " + quote_name(input.name) + " differ in rank from its shape");
    }
    CompiledInput layout{program_.add_input(), {ranks.begin(), ranks.end()}};
    const Dims none;
    layout.axes = add_input_registers(ranks.empty() ? 0 : *ranks.rbegin(), input.shape ? *input.shape : none, false);
    layout.values = add_input_registers(input.values.size(), input.values, true);
    compiled_.inputs.push_back(std::move(layout));
  }

  Register emit_membership_test(Register size, const Range& range) {
    const Register min = range.min.empty() ? BytecodeProgram::kFalse : compile_integer(range.min);
    if (is_single_size(range)) return program_.emit(Opcode::Equal, size, min);
    Register holds = range.min.empty() ? BytecodeProgram::kTrue : program_.emit(Opcode::LessEqual, min, size);
    if (!range.max.empty())
      holds = program_.emit_and(holds, program_.emit(Opcode::LessEqual, size, compile_integer(range.max)));
    if (range.run == range.step) return holds;
    const Register phase =
        program_.emit(Opcode::Modulo, program_.emit(Opcode::Subtract, size, min), program_.add_integer(range.step));
    return program_.emit_and(holds, program_.emit(Opcode::LessEqual, phase, program_.add_integer(range.run - 1)));
  }

  Register emit_membership_test(Register size, const std::vector<Range>& ranges) {
    Register holds = ranges.empty() ? BytecodeProgram::kTrue : BytecodeProgram::kFalse;
    for (const Range& range : ranges) holds = program_.emit_or(holds, emit_membership_test(size, range));
    return holds;
  }

  /// Makes a check whose cause quotes `statement` and the values of the names referenced since the previous check.
  CompiledCheck make_check(Register holds, Verdict failure, const std::string& statement) {
    CompiledCause explanation{.text = "Expected " + statement};
    for (const std::string& name : referenced_names_) {
      if (!names_.contains(name) || names_[name].type != ValueType::Integer) continue;
      explanation.text += (explanation.sizes.empty() ? ", where " : " and ") + name + " is {}";
      explanation.sizes.push_back(names_[name].reg);
    }
    referenced_names_.clear();
    return {holds, failure, {std::move(explanation)}};
  }

  void add_size_checks() {
    for (const auto& [index, dim, binds] : dim_constraints_) {
      if (binds || dim->size.empty()) continue;
      InputRegister& slot = compiled_.input_registers[index];
      slot.expected_size = compile_integer(dim->size);
      compiled_.checks.push_back(
          make_check(program_.emit(Opcode::Equal, slot.reg, *slot.expected_size), Verdict::Invalid, dim->size.text));
    }
  }

  void add_range_checks() {
    for (const auto& [index, dim, binds] : dim_constraints_) {
      if (dim->ranges.empty()) continue;
      compiled_.checks.push_back(make_check(emit_membership_test(compiled_.input_registers[index].reg, dim->ranges),
                                            Verdict::Outside, to_string(*dim)));
    }
  }

  /// One entry of an input's `shapes`, with the symbols that it binds.
  struct CompiledAlternative {
    Register matches;
    std::map<std::string, Register> bound;
  };

  CompiledAlternative compile_alternative(const CompiledInput& input, const Dims& shape) {
    CompiledAlternative option{program_.emit(Opcode::Equal, input.rank, program_.add_integer(std::ssize(shape)))};
    std::vector<bool> binds(shape.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      binds[axis] = try_bind_symbol(shape[axis], input.axes[axis]);
      if (binds[axis]) option.bound.emplace(try_parse_name(shape[axis].size), input.axes[axis]);
    }
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (!binds[axis] && !shape[axis].size.empty()) {
        option.matches = program_.emit_and(
            option.matches, program_.emit(Opcode::Equal, input.axes[axis], compile_integer(shape[axis].size)));
      }
      option.matches = program_.emit_and(option.matches, emit_membership_test(input.axes[axis], shape[axis].ranges));
    }
    for (const auto& [name, size] : option.bound) names_.erase(name);
    return option;
  }

  /// A symbol that every alternative binds takes its value from the first matching one.
  CompiledCheck compile_enumeration(std::size_t input) {
    const std::vector<Dims>& shapes = spec_.inputs[input].shapes;
    CompiledAlternative combined = compile_alternative(compiled_.inputs[input], shapes[0]);
    for (const Dims& shape : std::span(shapes).subspan(1)) {
      const CompiledAlternative next = compile_alternative(compiled_.inputs[input], shape);
      std::erase_if(combined.bound, [&](const auto& entry) { return !next.bound.contains(entry.first); });
      for (auto& [name, size] : combined.bound) {
        if (size != next.bound.at(name))
          size = program_.emit(Opcode::Select, combined.matches, size, next.bound.at(name));
      }
      combined.matches = program_.emit_or(combined.matches, next.matches);
    }
    CompiledCheck check = make_check(combined.matches, Verdict::Outside, to_string(shapes));
    for (const auto& [name, size] : combined.bound) {
      names_[name] = {size};
      compiled_.symbols.emplace_back(name, size);
    }
    return check;
  }

  void add_definition(const NamedFormula& definition) {
    if (!names_.try_emplace(definition.name, compile_expression(definition.formula, ValueType::Real)).second) {
      throw Error(Error::Kind::Usage, quote_name(definition.name) + " is defined twice");
    }
  }

  CompiledCause compile_cause(const CauseSpec& cause) {
    CompiledCause result{.node = cause.node, .subject = cause.op, .text = cause.text};
    if (!cause.node.empty()) result.subject += (cause.op.empty() ? "\"" : " \"") + cause.node + '"';
    if (!result.subject.empty()) result.subject += ": ";
    if (!cause.condition.empty()) result.condition = compile_condition(cause.condition);
    for (const Formula& size : cause.sizes) result.sizes.push_back(compile_integer(size));
    return result;
  }

  CompiledCheck compile_guard(const GuardSpec& guard) {
    std::vector<CompiledCause> causes;
    causes.reserve(guard.causes.size());
    for (const CauseSpec& cause : guard.causes) causes.push_back(compile_cause(cause));
    referenced_names_.clear();
    const bool is_set = guard.condition.empty();
    const Register holds = is_set
                               ? emit_membership_test(compile_integer(guard.membership.size), guard.membership.ranges)
                               : compile_condition(guard.condition);
    CompiledCheck check =
        make_check(holds, guard.failure_verdict, is_set ? to_string(guard.membership) : guard.condition);
    check.causes.insert(check.causes.begin(), causes.begin(), causes.end());
    return check;
  }

  void add_value_range(const ValueRangeSpec& range) {
    const auto input = compiled_.input_index_by_name.find(range.input);
    if (input == compiled_.input_index_by_name.end())
      throw Error(Error::Kind::Usage, "value_ranges names " + quote_name(range.input) + ", which is not an input");
    const auto compile_bound = [this](const Formula& bound) {
      return bound.empty() ? std::nullopt : std::optional(compile_integer(bound));
    };
    compiled_.value_ranges.push_back({input->second, compile_bound(range.min), compile_bound(range.max)});
  }

  OutputCase::OutputDim compile_output_dim(const Dim& dim) {
    // An unbound symbol with ranges is only a label for a data-dependent size.
    const bool is_label = !dim.ranges.empty() && !names_.contains(std::string(try_parse_name(dim.size)));
    OutputCase::OutputDim result{
        dim.size.empty() || is_label ? BytecodeProgram::kUndefinedRegister : compile_integer(dim.size),
        BytecodeProgram::kUndefinedRegister};
    for (const Range& range : dim.ranges) {
      if (!range.min.empty()) compile_integer(range.min);
      const Register max = range.max.empty() ? BytecodeProgram::kUndefinedRegister : compile_integer(range.max);
      const Register larger = program_.emit(Opcode::Select, program_.emit(Opcode::LessEqual, max, result.upper_bound),
                                            result.upper_bound, max);
      result.upper_bound = &range == dim.ranges.data() ? max : larger;
    }
    return result;
  }

  std::vector<OutputCase> compile_output_cases(const Parameter& output) {
    std::vector<OutputCase> cases;
    const auto add = [&](Register when, const Dims& shape) {
      cases.push_back({when});
      for (const Dim& dim : shape) cases.back().shape.push_back(compile_output_dim(dim));
    };
    for (const Parameter::Case& option : output.cases) add(compile_condition(option.when), option.shape);
    if (output.shape) add(BytecodeProgram::kTrue, *output.shape);
    return cases;
  }

  std::vector<Register> collect_root_registers() const {
    auto roots = compiled_.checks | std::views::transform(&CompiledCheck::condition) | std::ranges::to<std::vector>();
    for (const auto& [name, size] : compiled_.symbols) roots.push_back(size);
    for (const CompiledValueRange& range : compiled_.value_ranges) {
      if (range.min) roots.push_back(*range.min);
      if (range.max) roots.push_back(*range.max);
    }
    for (const std::vector<OutputCase>& cases : compiled_.outputs) {
      for (const OutputCase& option : cases) {
        roots.push_back(option.when);
        for (const auto [size, upper_bound] : option.shape) roots.insert(roots.end(), {size, upper_bound});
      }
    }
    return roots;
  }

  CompiledMethod& compiled_;
  const MethodSpec& spec_;
  BytecodeProgram& program_;
  UnboundNamePolicy unbound_name_policy_;
  boost::unordered_flat_map<std::string, CompiledFormula> names_;
  std::set<std::string> referenced_names_;
  std::vector<DimConstraint> dim_constraints_;
};

}  // namespace

CompiledMethod compile_method(MethodSpec spec, UnboundNamePolicy unbound_name_policy) {
  CompiledMethod compiled{.spec = std::move(spec)};
  MethodCompiler(compiled, unbound_name_policy).compile_method_body();
  return compiled;
}

Bindings<std::vector<std::int64_t>> read_input_shapes(const CompiledMethod& compiled,
                                                      std::span<const double> registers) {
  Bindings<std::vector<std::int64_t>> shapes;
  for (std::size_t index = 0; index < compiled.inputs.size(); ++index) {
    const CompiledInput& input = compiled.inputs[index];
    if (input.ranks.empty() || std::isnan(registers[input.rank])) continue;
    std::vector<std::int64_t> shape(static_cast<std::size_t>(registers[input.rank]));
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      shape[axis] = static_cast<std::int64_t>(registers[input.axes[axis]]);
    shapes.emplace_back(compiled.spec.inputs[index].name, std::move(shape));
  }
  return shapes;
}

}  // namespace symshape::contract
