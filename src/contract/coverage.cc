// Coverage checking. The application's patterns and the contract are inlined into one program, whose variables are the
// sizes that the application may choose. The patterns' checks are premises, and each check of the contract is a claim
// for which a counterexample is searched.
#include <algorithm>
#include <ranges>
#include <set>

#include "contract/compiled_method.h"
#include "contract/counterexample_search.h"
#include "symshape/contract.h"

namespace symshape::contract {
namespace {

using Answer = Coverage::Answer;

constexpr SearchBudget kCoverageBudget = {.remaining_steps = 32'000'000, .max_steps_per_claim = 8'000'000};
constexpr std::size_t kMaxCombinations = 1024;

/// The union of the domains at `axis` over the shapes of `offer` that have `rank`.
Domain get_offered_domain(const Offer& offer, std::size_t rank, std::size_t axis) {
  Domain domain;
  for (const std::vector<Domain>& shape : offer.shapes) {
    if (shape.size() == rank) std::ranges::copy(shape[axis].pieces, std::back_inserter(domain.pieces));
  }
  return domain.pieces.empty() ? Domain{{{}}} : domain;
}

/// Returns each input's alternatives, with `offered` dims replaced by the model's domain. Appends to `dims` the domain
/// at the first occurrence of each symbol.
std::vector<std::vector<Dims>> resolve_offered_dims(const std::vector<Expected>& inputs, const Method& method,
                                                    Bindings<Domain>& dims) {
  const std::vector<Offer> offers = method.inputs();
  std::set<std::string> seen_symbols;
  std::vector<std::vector<Dims>> choices;
  for (const Expected& input : inputs) {
    const auto position = method.plan().input_index_by_name.find(input.name);
    const Offer offer = position == method.plan().input_index_by_name.end() ? Offer() : offers[position->second];
    for (Dims& shape : choices.emplace_back(input.shape.alternatives())) {
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const std::string_view name = try_parse_name(shape[axis].size);
        if (name.empty()) continue;
        const Domain domain = get_offered_domain(offer, shape.size(), axis);
        if (seen_symbols.emplace(name).second) dims.emplace_back(name, domain);
        if (shape[axis].adapts) shape[axis].ranges = to_ranges(domain);
      }
    }
  }
  return choices;
}

/// Decides coverage for one combination of alternatives, one per input.
class CoverageProver {
 public:
  CoverageProver(const Method& method, const std::vector<Expected>& inputs, CompiledMethod patterns,
                 SearchBudget& budget)
      : method_(method), inputs_(inputs), patterns_(std::move(patterns)), budget_(budget) {}

  /// Returns nullopt if no call matches the patterns.
  std::optional<Coverage> decide_coverage() {
    inline_patterns();
    prune_premises();
    // Any single call reveals a wrong name, rank or dtype, so after this one the inputs are known to correspond.
    const SearchResult any_call = find_counterexample(BytecodeProgram::kFalse);
    if (any_call.is_proved()) return std::nullopt;
    Coverage coverage = validate_counterexample(any_call);
    if (any_call.is_budget_exhausted || coverage.answer == Answer::No) return coverage;
    const std::vector<Register> model_registers = inline_model();
    for (const CompiledCheck& check : method_.plan().checks) {
      // Once the answer is unknown, only a rejection can change it.
      if (coverage || check.failure_verdict != Verdict::NotAnalysed) {
        Coverage partial_coverage = validate_counterexample(find_counterexample(model_registers[check.condition]));
        if (partial_coverage.answer == Answer::No) return partial_coverage;
        if (partial_coverage) continue;
        if (coverage) coverage = partial_coverage;
      }
      premises_.push_back(model_registers[check.condition]);
    }
    return coverage;
  }

 private:
  SearchResult find_counterexample(Register claim) {
    if (claim == BytecodeProgram::kTrue) return {};
    if (budget_.remaining_steps <= 0) return {.is_budget_exhausted = true};
    std::vector<Register> roots = premises_;
    roots.push_back(claim);
    return search_.find_counterexample(search_.get_variable_box(roots), premises_, claim, budget_);
  }

  std::vector<Register> inline_method(const CompiledMethod& compiled, std::vector<Register> register_map) {
    budget_.remaining_steps -= 8 * std::ssize(register_map);
    return search_.inline_program(compiled.program, std::move(register_map), known_conditions_);
  }

  /// A strided range is encoded as `min + step*k`, so that the affine intervals preserve its stride.
  Register add_size_variable(const Dim& dim) {
    const bool is_progression =
        dim.ranges.size() == 1 && dim.ranges[0].run == 1 && try_parse_integer(dim.ranges[0].min).value_or(-1) >= 0;
    const Range range = is_progression ? dim.ranges[0] : Range{0};
    const std::int64_t min = *try_parse_integer(range.min);
    std::int64_t max = kMaxSearchSize;
    for (const Range& declared : dim.ranges)
      max = std::max({max, try_parse_integer(declared.min).value_or(0), try_parse_integer(declared.max).value_or(0)});
    const std::int64_t step_count =
        std::max<std::int64_t>(try_parse_integer(range.max).value_or(max) - min, 0) / range.step;
    const Register k = search_.add_variable(0, static_cast<double>(step_count));
    return program_.emit(Opcode::Add, program_.add_integer(min),
                         program_.emit(Opcode::Multiply, program_.add_integer(range.step), k));
  }

  void inline_patterns() {
    register_map_.assign(patterns_.program.instructions().size(), BytecodeProgram::kUndefinedRegister);
    for (const CompiledInput& input : patterns_.inputs)
      register_map_[input.rank] = program_.add_integer(std::ssize(input.axes));
    for (const InputRegister& slot : patterns_.input_registers) {
      if (!slot.expected_size)
        register_map_[slot.reg] = add_size_variable((*patterns_.spec.inputs[slot.input].shape)[slot.index]);
    }
    for (const auto& [name, reg] : patterns_.parameters) register_map_[reg] = add_size_variable({});
    // Formulas refer only to free sizes, so the first pass computes the dependent sizes and the second the checks.
    register_map_ = inline_method(patterns_, register_map_);
    for (const InputRegister& slot : patterns_.input_registers) {
      register_map_[slot.reg] = register_map_[slot.expected_size.value_or(slot.reg)];
      if (slot.expected_size)
        premises_.push_back(program_.emit(Opcode::LessEqual, BytecodeProgram::kFalse, register_map_[slot.reg]));
    }
    register_map_ = inline_method(patterns_, register_map_);
    for (const CompiledCheck& check : patterns_.checks) premises_.push_back(register_map_[check.condition]);
  }

  /// Records the conjuncts of the premises, and then removes the premises that always hold, which only slow the search.
  void prune_premises() {
    for (std::vector<Register> pending = premises_; !pending.empty();) {
      const Instruction instruction = program_.instructions()[pending.back()];
      pending.pop_back();
      if (instruction.op == Opcode::Constant || !known_conditions_.insert(instruction.target).second) continue;
      if (instruction.op == Opcode::Select && instruction.c == BytecodeProgram::kFalse)
        pending.insert(pending.end(), {instruction.a, instruction.b});
    }
    std::erase_if(premises_, [this](Register reg) {
      // A size defined by a formula shares that formula's register, which interval evaluation does not always detect.
      const Instruction& instruction = program_.instructions()[reg];
      return (instruction.op == Opcode::Equal && instruction.a == instruction.b) ||
             search_.evaluate_interval(reg).min == 1;
    });
  }

  std::vector<Register> inline_model() {
    const CompiledMethod& model = method_.plan();
    std::vector<Register> register_map(model.program.instructions().size(), BytecodeProgram::kUndefinedRegister);
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
      const CompiledInput& pattern_input = patterns_.inputs[index];
      const CompiledInput& model_input = model.inputs[model.input_index_by_name.at(inputs_[index].name)];
      register_map[model_input.rank] = register_map_[pattern_input.rank];
      for (std::size_t axis = 0; axis < model_input.axes.size(); ++axis) {
        register_map[model_input.axes[axis]] =
            axis < pattern_input.axes.size() ? register_map_[pattern_input.axes[axis]] : BytecodeProgram::kFalse;
      }
      for (std::size_t i = 0; i < std::min(model_input.values.size(), inputs_[index].values.size()); ++i) {
        register_map[model_input.values[i]] = program_.add_integer(inputs_[index].values[i]);
      }
    }
    return inline_method(model, std::move(register_map));
  }

  /// Confirms a counterexample by running the validator on it.
  Coverage validate_counterexample(const SearchResult& search_result) {
    if (search_result.is_budget_exhausted) return {Answer::Unknown, "The search gave up."};
    if (!search_result.counterexample) return {};
    std::vector<double> values = program_.initial_values();
    for (const Box& box : {search_.get_variable_box(register_map_), *search_result.counterexample}) {
      for (const Variable& variable : box) values[variable.reg] = variable.low;
    }
    run_instructions(program_.slice_instructions(register_map_), values);
    budget_.remaining_steps -= 8 * std::ssize(values);
    const auto registers = register_map_ | std::views::transform([&](Register reg) { return values[reg]; }) |
                           std::ranges::to<std::vector>();
    Bindings<std::vector<std::int64_t>> example = read_input_shapes(patterns_, registers);
    std::vector<Tensor> call;
    for (const auto& [name, shape] : example)
      call.push_back({name, shape, inputs_[call.size()].dtype, inputs_[call.size()].values});
    const Result result = Validator(method_).check(call);
    if (result) return {};
    return {result.verdict == Verdict::NotAnalysed ? Answer::Unknown : Answer::No, result.message, std::move(example)};
  }

  const Method& method_;
  const std::vector<Expected>& inputs_;
  CompiledMethod patterns_;
  SearchBudget& budget_;
  CounterexampleSearch search_;
  BytecodeProgram& program_ = search_.program;
  /// Maps the registers of `patterns_` to those of `program_`.
  std::vector<Register> register_map_;
  std::vector<Register> premises_;
  std::set<Register> known_conditions_;
};

/// Converts the patterns to a method. `combination` is a mixed-radix number with one digit, an alternative's index, per
/// input.
MethodSpec build_pattern_method(const std::vector<Expected>& inputs, const std::vector<std::vector<Dims>>& choices,
                                const std::vector<std::string>& conditions, std::size_t combination) {
  MethodSpec spec;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index].name.empty()) throw Error(Error::Kind::Usage, "each pattern needs the name of its input");
    spec.inputs.push_back({.name = inputs[index].name, .shape = choices[index][combination % choices[index].size()]});
    combination /= choices[index].size();
  }
  for (const std::string& condition : conditions) spec.guards.push_back({.condition = condition});
  return spec;
}

}  // namespace

Coverage Method::covers(const std::vector<Expected>& inputs, const std::vector<std::string>& conditions) const {
  Bindings<Domain> dims;
  const std::vector<std::vector<Dims>> choices = resolve_offered_dims(inputs, *this, dims);
  std::size_t combinations = 1;
  for (const std::vector<Dims>& shapes : choices)
    combinations = std::min(combinations * shapes.size(), kMaxCombinations + 1);

  std::optional<Coverage> combined;
  SearchBudget budget = kCoverageBudget;
  for (std::size_t combination = 0; combination < combinations; ++combination) {
    if (combination == kMaxCombinations) budget.remaining_steps = 0;
    CompiledMethod patterns = compile_method(build_pattern_method(inputs, choices, conditions, combination),
                                             UnboundNamePolicy::TreatAsParameters);
    std::optional<Coverage> partial_coverage =
        CoverageProver(*this, inputs, std::move(patterns), budget).decide_coverage();
    if (partial_coverage && (!combined || *combined || partial_coverage->answer == Answer::No))
      combined = std::move(partial_coverage);
    if (combined && (combined->answer == Answer::No || (!*combined && budget.remaining_steps <= 0))) break;
  }
  if (!combined) combined = {Answer::Unknown, "No call fits the patterns."};
  combined->dims = std::move(dims);
  return *combined;
}

}  // namespace symshape::contract
