#include "api/state.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "analysis/rejected_sizes.h"
#include "api/registry.h"
#include "base/format.h"
#include "base/suggest.h"
#include "base/text.h"

namespace symshape {
namespace {

void record_trusted_floats(Inference& inference) {
  for (const Input& input : inference.signature.inputs) {
    if (!input.has_declared_floats()) continue;
    const std::string name = quote_name(inference.program.values[input.value].name);
    inference.trusted.push_back({nullptr, format_text("{} holds the floats that --value gives", name)});
  }
}

std::unique_ptr<Inference> infer_with_nearest_sizes(const Program& program, const Registry& registry,
                                                    const InferenceOptions& options) {
  try {
    auto inference = run_inference(program, registry, options);
    record_trusted_floats(*inference);
    return inference;
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::Rejected) throw;
    throw add_nearest_sizes(error, program, registry, options.declarations);
  } catch (const ArithmeticError& error) {
    throw Error(Error::Kind::BadFile, format_text("the model's sizes exceed the limits: {}", error.what()));
  }
}

}  // namespace

Error add_nearest_sizes(const Error& rejection, const Program& program, const Registry& registry,
                        const DeclarationSet& declarations) {
  std::string message;
  for (const contract::RejectedSize& size : find_rejected_sizes(program, registry, declarations))
    message += escape_for_terminal(contract::format_rejected_size(size)) + "\n  ";
  return {rejection.kind(), message + rejection.what(), rejection.node()};
}

AnalysisState::AnalysisState(std::shared_ptr<const ModelState> model, AnalysisOptions options, bool may_assume)
    : model(std::move(model)),
      options(std::move(options)),
      registry(build_registry(this->options.rules)),
      inference(infer_with_nearest_sizes(this->model->program(), registry, {this->options.declarations, may_assume})) {}

std::shared_ptr<AnalysisState> infer_without_assumptions(const std::shared_ptr<AnalysisState>& state) {
  if (std::ranges::count(state->inference->guards, GuardKind::Assumed, &Guard::kind) == 0) return state;
  return std::make_shared<AnalysisState>(state->model, state->options, false);
}

std::optional<ValueId> AnalysisState::find_value(std::string_view tensor) {
  const Program& program = model->program();
  if (values_by_name.empty()) {
    const std::vector<ValueId> values = list_top_level_values(program);
    values_by_name.reserve(values.size());
    for (const ValueId value : values) values_by_name.try_emplace(program.values[value].name, value);
  }
  const auto found = values_by_name.find(tensor);
  return found == values_by_name.end() ? std::nullopt : std::optional(found->second);
}

ValueId AnalysisState::get_value_by_name(std::string_view tensor) {
  if (const std::optional<ValueId> value = find_value(tensor)) return *value;
  const Program& program = model->program();
  const std::vector<ValueId> values = list_top_level_values(program);
  const auto names = values | std::views::transform([&](ValueId value) { return program.values[value].name; }) |
                     std::ranges::to<std::vector>();
  if (const std::optional<std::size_t> found = find_name(tensor, names)) return values[*found];
  throw Error(Error::Kind::Usage,
              format_text("no tensor is named {}; {}", quote_name(tensor), suggest_name(tensor, names)));
}

}  // namespace symshape
