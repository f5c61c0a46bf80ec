#include <array>
#include <utility>

#include "analysis/cost.h"
#include "analysis/data_bounds.h"
#include "analysis/memory.h"
#include "analysis/precision.h"
#include "analysis/values.h"
#include "api/declaration_parser.h"
#include "api/state.h"
#include "base/text_layout.h"
#include "expr/real.h"
#include "report/explain.h"
#include "report/page.h"

namespace symshape {
namespace {

/// The bounds go into a new inference, because other results must not rely on them.
std::shared_ptr<AnalysisState> infer_with_data_dims(const std::shared_ptr<AnalysisState>& state,
                                                    const std::vector<std::string>& data_dims) {
  if (data_dims.empty()) return state;
  auto bounded = std::make_shared<AnalysisState>(state->model, state->options, state->inference->options.may_assume);
  bounded->run_locked([&](Inference& inference) {
    for (const std::string& text : data_dims) apply_data_bound(inference, parse_dim_declaration(text));
  });
  return bounded;
}

}  // namespace

std::string Analysis::explain(std::string_view tensor) const {
  return state_->run_locked([&](Inference& inference) {
    // Also accept a node's name, because error messages show those.
    if (!state_->find_value(tensor)) {
      for (const Node& node : inference.program.graph.nodes) {
        if (get_node_label(node) == tensor) return explain_values(inference, node.outputs);
      }
    }
    return explain_values(inference, std::array{state_->get_value_by_name(tensor)});
  });
}

std::string Analysis::explain_guards() const {
  return state_->run_locked(
      [](Inference& inference) { return abbreviate_lines(symshape::explain_guards(inference), 2 * kMaxLineLength); });
}

MemoryUse Analysis::memory(std::optional<std::int64_t> budget, const std::vector<std::string>& data_dims) const {
  // Prefer a bound that also covers the inputs outside the assumed guards, unless fewer shapes are exact without them,
  // or the data-dependent sizes would not have the names that `infer` shows.
  std::shared_ptr<AnalysisState> state = infer_without_assumptions(state_);
  const auto exact_count = [](Inference& inference) { return count_by_precision(inference, DetailLevel::Dims).exact; };
  const auto symbol_count = [](Inference& inference) { return inference.pool.symbol_count(); };
  if (state != state_ && (state->run_locked(exact_count) < state_->run_locked(exact_count) ||
                          state->run_locked(symbol_count) != state_->run_locked(symbol_count)))
    state = state_;
  return infer_with_data_dims(state, data_dims)->run_locked([&](Inference& inference) {
    return analyze_memory(inference, budget);
  });
}

Cost Analysis::cost(const std::vector<std::string>& data_dims) const {
  const std::shared_ptr<AnalysisState> state = infer_with_data_dims(state_, data_dims);
  return state->run_locked([&](Inference& inference) {
    ModelCost counts = analyze_cost(inference);
    Cost cost{.counted_macs = FormulaAccess::make_formula(state, counts.macs),
              .max_macs = counts.max_macs,
              .uncounted = std::move(counts.uncounted)};
    if (cost.uncounted.empty()) cost.macs = cost.counted_macs;
    for (const auto& [name, row] : counts.operators) {
      cost.parameters = saturating_add(cost.parameters, row.parameters);
      cost.operators.push_back({name, row.parameters, FormulaAccess::make_formula(state, row.macs)});
    }
    return cost;
  });
}

std::map<std::string, std::vector<double>> AnalysisAccess::get_declared_floats(const Analysis& analysis) {
  return analysis.state_->run_locked([](Inference& inference) {
    std::map<std::string, std::vector<double>> floats;
    for (const Input& input : inference.signature.inputs) {
      if (!input.type.elements || !is_float(input.type.dtype)) continue;
      std::vector<double>& elements = floats[std::string(inference.program.values[input.value].name)];
      for (const Expr element : *input.type.elements) elements.push_back(*Real::from_stored(element).constant());
    }
    return floats;
  });
}

std::string Analysis::report(std::string_view title) const {
  return state_->run_locked([&](Inference& inference) { return render_report_page(inference, title); });
}

}  // namespace symshape
