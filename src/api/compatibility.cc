// A gate analyses each model without the user's declarations, which would hide the sizes that it rejects. They become a
// method of their own, the scope, whose valid calls are those to test.
#include "api/compatibility.h"

#include <algorithm>
#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "analysis/build_contract.h"
#include "api/declaration_parser.h"
#include "api/registry.h"
#include "api/state.h"
#include "base/format.h"
#include "base/name_pattern.h"
#include "calls/comparison.h"
#include "contract/compiled_method.h"

namespace symshape {
namespace {

contract::Method compile_spec(contract::MethodSpec spec) { return contract::Contract({{std::move(spec)}}).method(); }

const Value* find_program_input(const Program& program, std::string_view name) {
  for (const ValueId input : program.graph.inputs) {
    if (program.values[input].name == name) return &program.values[input];
  }
  return nullptr;
}

/// Keeps what inference cannot do without: the rank of an unranked input, that a default is overridden, the number of
/// elements of a small input, and floats. `other` is the method whose calls the model receives, if any.
DeclarationSet keep_structural_declarations(const Program& program, const DeclarationSet& declarations,
                                            const contract::MethodSpec* other) {
  DeclarationSet kept;
  std::vector<std::string_view> names;
  for (const ValueId input : program.graph.inputs) names.push_back(program.values[input].name);
  const auto declare_rank = [&](std::string_view pattern, std::size_t rank) {
    for (const std::size_t index : match_names(pattern, names)) {
      const Value& input = program.values[program.graph.inputs[index]];
      const bool is_ranked = input.declared != nullptr && input.declared->is_ranked;
      const bool is_tensor = input.declared == nullptr || input.declared->kind <= DeclaredType::Kind::Tensor;
      if (!is_tensor || (is_ranked && input.constant == nullptr) ||
          std::ranges::contains(kept.inputs, input.name, &Declaration::name))
        continue;
      kept.inputs.push_back({{format_text("--input {}", input.name), std::string(input.name)},
                             std::vector<SizeSpec>(is_ranked ? input.declared->dims.size() : rank)});
    }
  };
  for (const ShapeDeclaration& shape : declarations.inputs) declare_rank(shape.name, shape.sizes.size());
  for (const contract::Parameter& input :
       other != nullptr ? std::span(other->inputs) : std::span<const contract::Parameter>()) {
    if (input.shape && find_program_input(program, input.name) != nullptr)
      declare_rank(input.name, input.shape->size());
  }
  for (const ValueDeclaration& contents : declarations.values) {
    if (!match_names(contents.name, names).empty()) kept.values.emplace_back(contents).keeps_integers_symbolic = true;
  }
  return kept;
}

/// A model or a contract, as a gate sees it.
class GateOperand {
 public:
  GateOperand(const ModelOrContract& source, const AnalysisOptions& options, const GateOperand* caller = nullptr) {
    const Model* const model = std::get_if<Model>(&source);
    if (model == nullptr) {
      calls_ = {std::get<contract::Method>(source)};
      return;
    }
    const std::shared_ptr<const ModelState>& loaded = AnalysisAccess::get_model_state(*model);
    const contract::MethodSpec* const other = caller == nullptr ? nullptr : &get_spec(caller->calls().method);
    state_ = std::make_shared<AnalysisState>(
        loaded,
        AnalysisOptions{keep_structural_declarations(loaded->program(), options.declarations, other), false,
                        options.rules},
        true);
    // PyTorch returns outputs by position. Their names are those of nodes, which change with the graph.
    if (caller != nullptr && caller->is_pytorch() && is_pytorch()) {
      for (const contract::Parameter& output : other->outputs) output_names_.push_back(output.name);
    }
    calls_ = {build_method(*state_)};
    if (const std::optional<contract::Contract> embedded = model->embedded_contract())
      calls_->embedded = embedded->method();
  }

  const AcceptedCalls& calls() const { return *calls_; }
  const Program* program() const { return state_ ? &state_->model->program() : nullptr; }

  /// Calls `decide(calls)`. If an assumed guard may be why that is undecided, tries again without them, as `check`
  /// does.
  template <class Decide>
  Compatibility decide_with_fallback(Decide decide) const {
    Compatibility result = decide(calls());
    if (result.answer() != Compatibility::Answer::Unknown || !state_) return result;
    const std::shared_ptr<AnalysisState> exact = infer_without_assumptions(state_);
    if (exact == state_) return result;
    Compatibility retried = decide({build_method(*exact), calls().embedded});
    return retried.answer() == Compatibility::Answer::Unknown ? result : retried;
  }

 private:
  bool is_pytorch() const { return state_ && program()->format == Program::Format::Pt2; }

  contract::Method build_method(AnalysisState& state) const {
    contract::MethodSpec spec =
        state.run_locked([](Inference& inference) { return build_method_spec(inference, "forward"); });
    for (std::size_t i = 0; i < std::min(spec.outputs.size(), output_names_.size()); ++i)
      spec.outputs[i].name = output_names_[i];
    return compile_spec(std::move(spec));
  }

  std::shared_ptr<AnalysisState> state_;
  std::vector<std::string> output_names_;
  std::optional<AcceptedCalls> calls_;
};

/// The dims of `input` in a program that has nothing but inputs. A size that a contract fixes stays open, so that a
/// conflicting declaration gives a counterexample, except in an integer vector, whose length determines its symbols.
std::vector<DeclaredDim> make_scope_dims(const contract::Parameter& input, const Program* model) {
  const contract::Dims& shape = input.shape ? *input.shape : input.shapes.front();
  const Value* const original = model == nullptr ? nullptr : find_program_input(*model, input.name);
  std::vector<DeclaredDim> dims;
  for (const contract::Dim& dim : shape) {
    const std::size_t axis = dims.size();
    DeclaredDim& declared = dims.emplace_back();
    const auto has_same_size = [&](const contract::Dims& other) { return other[axis].size == dim.size; };
    if (!input.shape && !std::ranges::all_of(input.shapes, has_same_size)) continue;
    declared.name = try_parse_name(dim.size);
    if (shape.size() == 1 && is_integer_or_bool(input.dtype)) declared.size = try_parse_integer(dim.size).value_or(-1);
    // `--dim` also accepts the name in the file.
    if (original != nullptr && original->declared != nullptr && axis < original->declared->dims.size() &&
        !declared.name.empty() && !is_anonymous(original->declared->dims[axis].name))
      declared.name = original->declared->dims[axis].name;
  }
  return dims;
}

/// Makes an open-ended range a condition, even `0..`, so that its dim counts as declared.
void close_open_ranges(std::vector<SizeSpec>& sizes) {
  for (SizeSpec& size : sizes) {
    auto* const range = std::get_if<SizeRange>(&size);
    if (range != nullptr && !range->upper_bound)
      range->upper_bound = AstNode{.kind = AstNode::Kind::Integer, .integer = contract::kMaxSearchSize};
  }
}

/// The method that accepts exactly the calls within `declarations`, for the inputs of `operand`.
contract::Method build_scope(const GateOperand& operand, DeclarationSet declarations) {
  for (ShapeDeclaration& shape : declarations.inputs) close_open_ranges(shape.sizes);
  for (DimDeclaration& dim : declarations.dims) close_open_ranges(dim.sizes);
  Program program;
  std::vector<ValueId> inputs;
  std::deque<std::vector<DeclaredDim>> shapes;
  std::deque<DeclaredType> types;
  const contract::CompiledMethod& compiled = operand.calls().method.plan();
  for (std::size_t index = 0; index < compiled.inputs.size(); ++index) {
    const contract::Parameter& input = compiled.spec.inputs[index];
    if (!input.kind.empty() && !input.shape) continue;
    DeclaredType& type =
        types.emplace_back(DeclaredType::Kind::Tensor, input.dtype, compiled.inputs[index].ranks.size() == 1);
    if (type.dtype == DType::Unknown && !input.values.empty()) type.dtype = DType::Int64;
    if (type.is_ranked) type.dims = shapes.emplace_back(make_scope_dims(input, operand.program()));
    inputs.push_back(static_cast<ValueId>(program.values.size()));
    program.values.push_back({input.name, &type});
  }
  program.graph.inputs = inputs;
  const Registry registry = build_registry({});
  try {
    return compile_spec(
        build_method_spec(*run_inference(program, registry, {std::move(declarations), false}), "scope"));
  } catch (const Error& error) {
    // Status 1 means that there is a counterexample, which declarations that no call meets do not have.
    throw Error(Error::Kind::Usage, error.what());
  }
}

AnalysisOptions parse_gate_options(const Options& options) {
  if (options.rank_only) throw Error(Error::Kind::Usage, "rank_only does not apply to diff and covers");
  return {parse_declarations(options.declarations), false, options.rules};
}

}  // namespace

Compatibility run_diff_query(const ModelOrContract& old_version, const ModelOrContract& new_version,
                             const AnalysisOptions& options) {
  const GateOperand before(old_version, options);
  const GateOperand after(new_version, options, &before);
  const std::optional<contract::Method> scope =
      options.declarations.empty() ? std::nullopt : std::optional(build_scope(before, options.declarations));
  return after.decide_with_fallback(
      [&](const AcceptedCalls& calls) { return compare_versions(before.calls(), calls, scope); });
}

Compatibility run_covers_query(const ModelOrContract& target, const AnalysisOptions& options) {
  const GateOperand operand(target, options);
  const contract::Method scope = build_scope(operand, options.declarations);
  return operand.decide_with_fallback(
      [&](const AcceptedCalls& calls) { return decide_coverage(calls, scope, operand.calls().method); });
}

Compatibility diff(const ModelOrContract& old_version, const ModelOrContract& new_version, const Options& options) {
  return run_diff_query(old_version, new_version, parse_gate_options(options));
}

Compatibility covers(const ModelOrContract& target, const Options& options) {
  return run_covers_query(target, parse_gate_options(options));
}

}  // namespace symshape
