#include "analysis/cost.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstddef>
#include <set>
#include <span>
#include <string_view>
#include <utility>

#include "analysis/branch_and_bound.h"
#include "analysis/mac_rules.h"
#include "analysis/subgraph_runs.h"
#include "analysis/symbols.h"
#include "analysis/weights.h"
#include "base/scoped_override.h"
#include "contract/document.h"
#include "expr/polynomial.h"
#include "expr/substitute.h"
#include "infer/resolver.h"

namespace symshape {
namespace {

constexpr std::size_t kMaxMacBoundSteps = 8'000'000;
constexpr int kMaxCaseSplits = 4;

using MacsByOperator = std::map<std::string, Expr>;

/// The sum of `macs` over the runs. If it is not linear in their index, the result keeps that data-dependent symbol.
Expr sum_over_repetition(Expr macs, const Repetition& repetition) {
  const auto [count, index] = repetition;
  if (!is_symbol(index) || macs.is_constant()) return macs * count;
  const auto has_index = [&](Expr e) { return std::ranges::contains(collect_symbols(e), index.node()->single_symbol); };
  const auto [slope, intercept] = factor_out_atom(macs, index.node());
  if (has_index(slope) || has_index(intercept)) return macs * count;
  return intercept * count + floor_div(slope * count * (count - 1), 2);
}

class MacCounter {
 public:
  explicit MacCounter(Inference& inference)
      : inference_(inference), types_(inference), resolver_(inference.program, inference.registry) {}

  MacsByOperator count_top_graph() {
    return count_graph(inference_.program.graph, inference_.subgraphs.top_level_runs, {});
  }

  const std::vector<std::string>& uncounted_nodes() const { return uncounted_nodes_; }

 private:
  /// The enclosing function, whose attributes a node may refer to.
  struct EnclosingCall {
    const Operation* caller = nullptr;
    const Function* function = nullptr;
  };

  MacsByOperator count_graph(const Graph& graph, std::span<const SubgraphRun> runs, EnclosingCall call) {
    MacsByOperator totals;
    for (const Node& node : graph.nodes) {
      const std::span<const SubgraphRun> node_runs = take_node_runs(runs, node);
      vmap_.visit_node(node, types_);
      const ResolvedOperation& resolved = resolver_(*node.operation);
      Operation operation = *node.operation;
      std::vector<Attribute> bound_attributes;
      if (resolved.has_references && call.function != nullptr) {
        bound_attributes = bind_references(operation, *call.caller, *call.function);
        operation.attributes = bound_attributes;
      }
      for (const SubgraphRun& run : node_runs) {
        const Function* const function = run.visit->function;
        add_run(run, function != nullptr ? EnclosingCall{&operation, function} : call, totals);
      }
      if (has_unvisited_subgraph(inference_, node, node_runs) ||
          (resolved.rule == nullptr && resolved.function == nullptr)) {
        mark_uncounted(node);
      } else if (resolved.function == nullptr) {
        const std::optional<Expr> macs = count_by_cases(node, operation, kMaxCaseSplits);
        if (macs && macs->is(0)) continue;
        if (!macs || !vmap_.batch_sizes().empty()) mark_uncounted(node);
        if (macs) totals[get_qualified_name(operation)] += *macs;
      }
    }
    return totals;
  }

  /// Splits on an input whose rank depends on a condition.
  std::optional<Expr> count_by_cases(const Node& node, const Operation& operation, int remaining_splits) {
    const std::optional<Expr> macs = count_node_macs(node, operation, types_);
    const auto input = std::ranges::find_if(node.inputs, [&](ValueId value) {
      return types_[value] != nullptr && types_[value]->kind == Type::Kind::Cases;
    });
    if (macs || input == node.inputs.end() || remaining_splits == 0) return macs;
    Expr total = 0;
    for (const Cond when : types_[*input]->parts->conditions) {
      std::optional<Expr> case_macs = 0;
      if (const Solver::Scope scope(inference_.solver); inference_.solver.add_constraint(when))
        case_macs = count_by_cases(node, operation, remaining_splits - 1);
      if (!case_macs) return std::nullopt;
      total += select(when, *case_macs, 0);
    }
    return total;
  }

  void add_run(const SubgraphRun& run, EnclosingCall call, MacsByOperator& totals) {
    const Cond condition = inference_.solver.simplify(run.condition);
    if (condition.is_false() || run.repetition.count.is(0)) return;
    const ScopedOverride path_override(path_, path_ && condition);
    const std::pair key(run.visit, path_.node());
    auto known = visit_totals_.find(key);
    if (known == visit_totals_.end()) {
      // The guards of a branch hold only under its condition, and they simplify its types.
      const Solver::Scope scope(inference_.solver);
      if (!inference_.solver.add_constraint(condition)) return;
      types_.load_visit(*run.visit);
      MacsByOperator counted = count_graph(*run.visit->graph, run.visit->runs, call);
      known = visit_totals_.emplace(key, std::move(counted)).first;
    }
    for (const auto& [name, macs] : known->second)
      totals[name] += select(condition, sum_over_repetition(macs, run.repetition), 0);
  }

  void mark_uncounted(const Node& node) {
    if (marked_nodes_.insert(&node).second) uncounted_nodes_.push_back(get_node_label(node));
  }

  Inference& inference_;
  VisitTypes types_;
  VmapNesting vmap_;
  OperationResolver resolver_;
  /// Function calls share visits, and there may be exponentially many calls.
  boost::unordered_flat_map<std::pair<const SubgraphVisit*, const ExprNode*>, MacsByOperator> visit_totals_;
  Cond path_ = true;
  std::set<const Node*> marked_nodes_;
  std::vector<std::string> uncounted_nodes_;
};

/// Whether the reader of `weight` uses it as a scale or a zero point.
bool is_scale_tensor(const Weight& weight) {
  const std::string_view name = weight.reader->operation->name;
  const std::size_t input = weight.input_index;
  if (name == "QuantizeLinear" || name == "DequantizeLinear" || name == "Resize" || name == "Upsample")
    return input >= 1;
  const bool is_block_quantized = name == "MatMulNBits" || name == "MatMulBnb4" || name == "GatherBlockQuantized";
  return (is_block_quantized || name == "MatMulInteger" || name == "ConvInteger") && input >= 2 && input <= 4;
}

/// Scalars, scales, masks and the int64 tensors that hold shapes and indices are not parameters.
std::int64_t count_weight_parameters(const Weight& weight) {
  if (weight.is_scalar || weight.dtype == DType::Int64 || weight.dtype == DType::Bool || weight.dtype == DType::String)
    return 0;
  if (is_scale_tensor(weight)) return 0;
  // These operators pack the K*N parameters of their second input into bytes.
  const Operation& operation = *weight.reader->operation;
  const Attribute* const rows = operation.find_attribute("K");
  const Attribute* const columns = operation.find_attribute("N");
  const bool is_packed = operation.domain == "com.microsoft" && operation.name.starts_with("MatMul") &&
                         weight.input_index == 1 && rows != nullptr && columns != nullptr &&
                         rows->integers.size() == 1 && columns->integers.size() == 1;
  return is_packed ? (Interval::point(rows->integers[0]) * Interval::point(columns->integers[0])).high
                   : weight.element_count;
}

std::optional<std::int64_t> compute_max_macs(Inference& inference, Expr macs) {
  if (macs.is_constant()) return macs.offset();
  SymbolCollector collector(inference);
  collector.add(macs);
  std::vector<SymbolId> symbols = collector.get_symbols();
  std::erase_if(symbols, [&](SymbolId id) { return depends_on_data(inference.pool.symbol(id)); });
  IntervalEvaluator evaluator(inference);
  const std::int64_t bound =
      maximize_objective(evaluator, symbols, [&] { return evaluator(macs).high; }, kMaxMacBoundSteps).value;
  // A size that only an assumed guard limits has no bound that is worth stating.
  const auto is_bounded = [&](SymbolId id) {
    return evaluator.tighten_range(id, {}).high < contract::kEffectivelyUnboundedSize;
  };
  return bound != kInfinity && std::ranges::all_of(symbols, is_bounded) ? std::optional(bound) : std::nullopt;
}

}  // namespace

ModelCost analyze_cost(Inference& inference) {
  ModelCost cost;
  for (const Weight& weight : list_weights(inference.program)) {
    const std::int64_t count = weight.reader == nullptr ? 0 : count_weight_parameters(weight);
    if (count <= 0) continue;
    std::int64_t& total = cost.operators[get_qualified_name(*weight.reader->operation)].parameters;
    total = saturating_add(total, count);
  }
  MacCounter counter(inference);
  for (const auto& [name, macs] : counter.count_top_graph())
    cost.macs += cost.operators[name].macs = inference.solver.simplify(macs);
  cost.uncounted = counter.uncounted_nodes();
  if (cost.uncounted.empty()) cost.max_macs = compute_max_macs(inference, cost.macs);
  return cost;
}

}  // namespace symshape
