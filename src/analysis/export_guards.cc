#include "analysis/export_guards.h"

#include <algorithm>
#include <array>
#include <functional>
#include <iterator>
#include <map>
#include <ranges>
#include <set>

#include "base/checked.h"
#include "base/format.h"
#include "base/trim.h"
#include "expr/substitute.h"
#include "infer/declared_conditions.h"
#include "infer/recorded_dims.h"

namespace symshape {
namespace {

using SizeAssignment = std::map<SymbolId, std::int64_t>;

/// A counterexample is more convincing at sizes that tracing does not specialize.
constexpr std::int64_t kPreferredMinSize = 2;
constexpr int kCandidatesPerSymbol = 48;
constexpr int kMaxSearchSteps = 256;
constexpr std::size_t kMaxIndexedDims = 512;

/// A depth-first search for sizes that satisfy `conditions`. The solver prunes it, and evaluation verifies the result.
class SatisfyingSizeSearch {
 public:
  SatisfyingSizeSearch(Inference& inference, std::vector<Cond> conditions)
      : pool_(inference.pool), solver_(inference.pool), conditions_(std::move(conditions)) {
    for (const Cond condition : conditions_) {
      for (const SymbolId symbol : collect_symbols(condition.as_integer()) | std::views::reverse) {
        if (!std::ranges::contains(symbols_, symbol)) symbols_.push_back(symbol);
      }
    }
  }

  std::optional<SizeAssignment> find_sizes() {
    const auto add_constraint = [&](Cond condition) { return solver_.add_constraint(condition); };
    return std::ranges::all_of(conditions_, add_constraint) && assign_from(0) ? std::optional(values_) : std::nullopt;
  }

 private:
  bool are_conditions_satisfied() const {
    Substitution evaluate([&](SymbolId symbol) { return Expr(values_.at(symbol)); });
    try {
      return std::ranges::all_of(conditions_, [&](Cond condition) { return evaluate(condition).is_true(); });
    } catch (const ArithmeticError&) {
      return false;
    }
  }

  bool try_size(std::size_t index, std::int64_t size) {
    if (--remaining_steps_ < 0) return false;
    const Solver::Scope scope(solver_);
    values_[symbols_[index]] = size;
    return solver_.add_constraint(pool_.symbol(symbols_[index]) == size) && assign_from(index + 1);
  }

  bool assign_from(std::size_t index) {
    if (index == symbols_.size()) return are_conditions_satisfied();
    const SizeSet sizes = solver_.get_sizes(symbols_[index]);
    std::optional<std::int64_t> size = sizes.find_successor(kPreferredMinSize - 1);
    for (int count = 0; size && count < kCandidatesPerSymbol; ++count, size = sizes.find_successor(*size)) {
      if (try_size(index, *size)) return true;
    }
    size = sizes.find_predecessor(kPreferredMinSize);
    return size && try_size(index, *size);
  }

  ExprPool& pool_;
  Solver solver_;
  std::vector<Cond> conditions_;
  std::vector<SymbolId> symbols_;
  SizeAssignment values_;
  int remaining_steps_ = kMaxSearchSteps;
};

std::string_view find_stack_trace(const Graph& graph, const Node& node) {
  const std::less_equal<> is_ordered;
  if (!graph.nodes.empty() && is_ordered(&graph.nodes.front(), &node) && is_ordered(&node, &graph.nodes.back()))
    return node.position < graph.stack_traces.size() ? graph.stack_traces[node.position] : "";
  for (const Node& parent : graph.nodes) {
    for (const Attribute& attribute : parent.operation->attributes) {
      if (attribute.graph == nullptr) continue;
      if (const std::string_view trace = find_stack_trace(*attribute.graph, node); !trace.empty()) return trace;
    }
  }
  return {};
}

}  // namespace

bool ExportGuardAuditor::is_export_guard(const Guard& guard) {
  return guard.kind == GuardKind::Declared && std::ranges::any_of(guard.sources, [](const GuardSource& source) {
           return source.reason.starts_with(kFileConditionPrefix);
         });
}

ExportGuardAuditor::ExportGuardAuditor(const Inference& inference) : program_(inference.program) {
  // Export turns some guards into assertions, which would otherwise prove themselves.
  std::ranges::copy_if(program_.graph.nodes, std::back_inserter(nodes_),
                       [](const Node& node) { return node.operation->name != "_assert_scalar"; });
  program_.graph.nodes = nodes_;
  program_.declared_conditions.clear();
  try {
    relaxed_ = run_inference(program_, inference.registry, inference.options);
  } catch (const Error&) {
    relaxed_.reset();
  } catch (const ArithmeticError&) {
    relaxed_.reset();
  }
}

Cond ExportGuardAuditor::read_guard(const Guard& guard) const {
  const RecordedFormulaReader formulas(program_, relaxed_->signature);
  Cond condition = true;
  for (const GuardSource& source : guard.sources) {
    if (!source.reason.starts_with(kFileConditionPrefix)) continue;
    const std::optional<Expr> value =
        formulas.read_formula(std::string_view(source.reason).substr(kFileConditionPrefix.size()));
    if (!value) throw ArithmeticError("the guard has no formula");
    condition = condition && *value != 0;
  }
  return condition;
}

const Guard* ExportGuardAuditor::find_implying_guard(Cond condition) {
  Solver solver(relaxed_->pool);
  for (const Guard& guard : relaxed_->guards) {
    solver.add_constraint(guard.condition);
    if (solver.simplify_by_cases(condition).is_true()) return &guard;
  }
  return nullptr;
}

std::vector<std::pair<std::string, std::int64_t>> ExportGuardAuditor::find_counterexample(Cond condition) {
  std::vector<Cond> conditions{!condition};
  for (const Guard& guard : relaxed_->guards) conditions.push_back(guard.condition);
  const std::optional<SizeAssignment> values = SatisfyingSizeSearch(*relaxed_, std::move(conditions)).find_sizes();
  std::vector<std::pair<std::string, std::int64_t>> sizes;
  if (!values) return sizes;
  for (const SymbolId symbol : collect_symbols(condition.as_integer()))
    sizes.emplace_back(relaxed_->pool.name(symbol), values->at(symbol));
  return sizes;
}

const Node* ExportGuardAuditor::find_specialized_node(Cond condition) {
  if (!first_nodes_) {
    first_nodes_.emplace();
    std::set<std::pair<const ExprNode*, std::int64_t>> seen;
    for (const Node& node : nodes_) {
      for (const ValueId output : node.outputs) {
        if (output == kNoValue || !relaxed_->types[output]->shape) continue;
        for (const Dim dim : *relaxed_->types[output]->shape) {
          if (!dim.is_constant() && seen.size() < kMaxIndexedDims && seen.emplace(dim.node(), dim.offset()).second)
            first_nodes_->emplace_back(dim, &node);
        }
      }
    }
  }
  for (const auto& [dim, node] : *first_nodes_) {
    const std::array specializations{dim != 1, dim != 0, dim >= 2};
    if (std::ranges::any_of(specializations, [&](Cond candidate) { return candidate.is(condition); })) return node;
  }
  return nullptr;
}

ExportGuardAudit ExportGuardAuditor::audit_guard(const Guard& guard) {
  if (relaxed_ == nullptr) return {};
  try {
    const Cond condition = read_guard(guard);
    if (const Guard* implying_guard = find_implying_guard(condition)) return {.implied_by = implying_guard};
    return {.counterexample = find_counterexample(condition), .specialized_node = find_specialized_node(condition)};
  } catch (const ArithmeticError&) {
    return {};
  }
}

std::string find_source_line(const Program& program, const Node& node) {
  // A frame is `File "PATH", line NUMBER, in FUNCTION`, and the next line is its code.
  constexpr std::string_view kPathPrefix = "File \"";
  constexpr std::string_view kLinePrefix = "\", line ";
  std::string result;
  bool is_user_frame = false;
  std::string_view trace = find_stack_trace(program.graph, node);
  const auto take_line = [&] {
    const std::string_view line = trace.substr(0, trace.find('\n'));
    trace.remove_prefix(std::min(line.size() + 1, trace.size()));
    return trim_whitespace(line);
  };
  while (!trace.empty()) {
    const std::string_view line = take_line();
    const std::size_t path_end = line.rfind(kLinePrefix);
    if (!line.starts_with(kPathPrefix) || path_end == std::string_view::npos || path_end < kPathPrefix.size()) continue;
    const std::string_view path = line.substr(kPathPrefix.size(), path_end - kPathPrefix.size());
    const std::string_view number = line.substr(path_end + kLinePrefix.size());
    const bool is_library_frame = path.contains("-packages/torch/") || path.starts_with("<eval_with_key>");
    if (is_library_frame && is_user_frame) continue;
    is_user_frame = !is_library_frame;
    const std::string_view code = trim_whitespace(trace).starts_with(kPathPrefix) ? "" : take_line();
    result = format_text("{}:{}{}{}", path, number.substr(0, number.find(',')), code.empty() ? "" : ": ", code);
  }
  return result;
}

}  // namespace symshape
