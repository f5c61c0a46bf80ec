// The accessors of `Analysis` for types, symbols, guards and diagnostics.
#include <ranges>

#include "analysis/precision.h"
#include "analysis/symbols.h"
#include "analysis/values.h"
#include "api/declaration_parser.h"
#include "api/state.h"
#include "infer/input_plan.h"
#include "report/json.h"
#include "report/summary.h"
#include "report/type_text.h"

namespace symshape {
namespace {

using Owner = std::shared_ptr<AnalysisState>;

std::string get_label_or_empty(const Node* node) { return node == nullptr ? std::string() : get_node_label(*node); }

template <class Expression>
std::optional<Formula> wrap_optional(const Owner& owner, const std::optional<Expression>& e) {
  return e ? std::optional(FormulaAccess::make_formula(owner, *e)) : std::nullopt;
}

std::vector<std::string> get_value_names(const Program& program, std::span<const ValueId> values) {
  return values | std::views::filter([](ValueId value) { return value != kNoValue; }) |
         std::views::transform([&](ValueId value) { return program.values[value].name; }) |
         std::ranges::to<std::vector<std::string>>();
}

ValueType convert_to_public(const Owner& owner, const Type& type, std::uint64_t ragged_axes = 0) {
  const DetailLevel detail = owner->get_detail_level();
  ValueType result{.kind = static_cast<ValueType::Kind>(type.kind), .dtype = type.dtype};
  // Cached, because printing dominates the cost and many values share a type.
  std::string& text = owner->type_texts[&type];
  if (text.empty()) text = format_type(type, detail, nullptr, ragged_axes);
  result.text = text;
  if (type.shape) {
    result.shape.emplace();
    for (std::size_t axis = 0; axis < type.shape->rank(); ++axis) {
      result.shape->push_back(wrap_optional(owner, get_reported_dim(type, axis, detail, ragged_axes)));
    }
  }
  if (type.elements && is_integer_or_bool(type.dtype) && detail == DetailLevel::Dims) {
    result.elements.emplace();
    for (const Expr element : *type.elements) result.elements->push_back(FormulaAccess::make_formula(owner, element));
  }
  if (!type.parts) return result;
  for (const Type& member : type.parts->members)
    result.members.push_back(convert_to_public(owner, member, type.parts->ragged_axes));
  for (const Cond when : type.parts->conditions) result.conditions.push_back(FormulaAccess::make_formula(owner, when));
  result.length = wrap_optional(owner, get_reported_length(type, detail));
  return result;
}

std::vector<Note> convert_to_public(const Owner& owner, const std::vector<NodeDiagnostic>& diagnostics) {
  const auto to_note = [&](const NodeDiagnostic& diagnostic) {
    return Note{get_label_or_empty(diagnostic.node), diagnostic.reason, wrap_optional(owner, diagnostic.condition)};
  };
  return diagnostics | std::views::transform(to_note) | std::ranges::to<std::vector>();
}

}  // namespace

Analysis AnalysisAccess::create_analysis(const Model& model, AnalysisOptions options) {
  const bool may_assume = !options.rank_only;
  return Analysis(std::make_shared<AnalysisState>(model.state_, std::move(options), may_assume));
}

Analysis::Analysis(const Model& model, const Options& options)
    : Analysis(AnalysisAccess::create_analysis(
          model, {parse_declarations(options.declarations), options.rank_only, options.rules})) {}

std::vector<std::string> Analysis::inputs() const {
  return get_value_names(state_->model->program(), list_input_values(*state_->inference));
}

std::vector<std::string> Analysis::outputs() const {
  return get_value_names(state_->model->program(), state_->model->program().graph.outputs);
}

std::vector<std::string> Analysis::tensors() const {
  return get_value_names(state_->model->program(), list_top_level_values(state_->model->program()));
}

bool Analysis::has(std::string_view tensor) const {
  return state_->run_locked([&](Inference& /*inference*/) { return state_->find_value(tensor).has_value(); });
}

ValueType Analysis::type(std::string_view tensor) const {
  return state_->run_locked([&](Inference& inference) {
    return convert_to_public(state_, *inference.types[state_->get_value_by_name(tensor)]);
  });
}

std::vector<SymbolInfo> Analysis::symbols() const {
  return state_->run_locked([&](Inference& inference) {
    std::vector<SymbolInfo> symbols;
    for (const SymbolId id : collect_used_symbols(inference, state_->get_detail_level())) {
      const SymbolOrigin& origin = inference.signature.origins[id];
      symbols.push_back(
          {.name = inference.pool.name(id),
           .formula = FormulaAccess::make_formula(state_, inference.pool.symbol(id)),
           .kind = static_cast<SymbolInfo::Kind>(origin.kind),
           .input = origin.input == kNoValue ? "" : std::string(inference.program.values[origin.input].name),
           .index = origin.index,
           .node = get_label_or_empty(origin.node),
           .least = wrap_optional(state_, origin.lower_bound),
           .most = wrap_optional(state_, origin.upper_bound)});
    }
    return symbols;
  });
}

std::vector<GuardInfo> Analysis::guards() const {
  return state_->run_locked([&](Inference& inference) {
    std::vector<GuardInfo> guards;
    guards.reserve(inference.guards.size());
    for (const Guard& guard : inference.guards) {
      guards.push_back({FormulaAccess::make_formula(state_, guard.condition), static_cast<GuardInfo::Kind>(guard.kind),
                        get_label_or_empty(guard.sources.back().node),
                        symshape::format_guard_reason(guard.sources.back())});
    }
    return guards;
  });
}

std::vector<ValueRange> Analysis::value_ranges() const {
  return state_->run_locked([&](Inference& inference) {
    std::vector<ValueRange> ranges;
    ranges.reserve(inference.value_ranges.size());
    for (const InputValueRange& range : inference.value_ranges) {
      ranges.push_back({std::string(inference.program.values[range.input].name),
                        FormulaAccess::make_formula(state_, range.min), wrap_optional(state_, range.max),
                        get_node_label(*range.node)});
    }
    return ranges;
  });
}

std::vector<Note> Analysis::unchecked() const { return convert_to_public(state_, state_->inference->unchecked); }
std::vector<Note> Analysis::nonportable() const { return convert_to_public(state_, state_->inference->nonportable); }
std::vector<Note> Analysis::trusted() const { return convert_to_public(state_, state_->inference->trusted); }
std::vector<Note> Analysis::contradictions() const {
  return convert_to_public(state_, state_->inference->contradictions);
}
std::vector<Note> Analysis::losses() const { return convert_to_public(state_, state_->inference->shape_losses); }

std::vector<std::string> Analysis::warnings() const {
  return describe_named_fixed_axes(state_->model->program(), state_->options.declarations);
}

Tally Analysis::tally() const {
  return state_->run_locked(
      [&](Inference& inference) { return count_by_precision(inference, state_->get_detail_level()); });
}

std::string Analysis::summary(bool all) const {
  return state_->run_locked(
      [&](Inference& inference) { return format_summary(inference, state_->get_detail_level(), all); });
}

std::string Analysis::json() const {
  return state_->run_locked(
      [&](Inference& inference) { return format_inference_json(inference, state_->get_detail_level()); });
}

}  // namespace symshape
