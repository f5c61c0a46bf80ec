#include "analysis/dim_provenance.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "analysis/execution_order.h"
#include "expr/substitute.h"

namespace symshape {
namespace {

bool has_same_index(SizeLocation a, std::optional<SizeLocation> b) {
  return b && a.index == b->index && a.is_element == b->is_element;
}

}  // namespace

DimProvenance::DimProvenance(const Inference& inference)
    : inference_(inference),
      producers_(inference.program.values.size()),
      max_steps_(1'000'000 + (64 * producers_.size())) {
  std::size_t order_index = 0;
  index_producers(inference.program.graph, order_index);
  for (const ScheduledNode& step : build_execution_order(inference)) {
    for (std::size_t i = 0; step.branch != nullptr && i < step.node->outputs.size(); ++i) {
      if (step.node->outputs[i] != kNoValue) producers_[step.node->outputs[i]].branch_output = step.operands[i];
    }
  }
}

void DimProvenance::index_producers(const Graph& graph, std::size_t& order_index) {
  for (const Node& node : graph.nodes) {
    for (const Attribute& attribute : node.operation->attributes) {
      if (attribute.graph != nullptr) index_producers(*attribute.graph, order_index);
    }
    ++order_index;
    for (const ValueId value : node.outputs) {
      if (value != kNoValue) producers_[value] = {&node, order_index};
    }
  }
}

std::vector<ValueId> DimProvenance::get_operands(const Node& node) const {
  std::vector<ValueId> operands(node.inputs.begin(), node.inputs.end());
  for (const Attribute& attribute : node.operation->attributes) {
    if (attribute.graph != nullptr) operands.append_range(attribute.graph->captures);
  }
  std::erase_if(operands, [&](ValueId value) { return value == kNoValue || inference_.types[value] == nullptr; });
  return operands;
}

std::vector<ValueId> DimProvenance::get_operands(ValueId value) const {
  const Producer& producer = producers_[value];
  if (producer.branch_output != kNoValue) return {producer.branch_output};
  return producer.node == nullptr ? std::vector<ValueId>() : get_operands(*producer.node);
}

std::vector<DimProvenance::SizeOccurrence> DimProvenance::collect_sizes(std::span<const ValueId> values) const {
  std::vector<SizeOccurrence> occurrences;
  for (const ValueId value : values) {
    const Type& type = *inference_.types[value];
    for (std::size_t i = 0; type.elements && i < type.elements->size(); ++i) {
      const Expr element = (*type.elements)[i];
      if (!is_float(type.dtype) || !element.is_constant()) occurrences.push_back({{value, i, true}, element});
    }
    for (std::size_t i = 0; type.shape && i < type.shape->rank(); ++i)
      occurrences.push_back({{value, i}, (*type.shape)[i]});
  }
  return occurrences;
}

std::vector<DimProvenance::SizeOccurrence> DimProvenance::find_sources(Expr size, std::span<const ValueId> operands,
                                                                       std::optional<SizeLocation> output_location) {
  const std::vector<SizeOccurrence> candidates = collect_sizes(operands);
  step_count_ += candidates.size();
  const SizeOccurrence* first_equal = nullptr;
  for (const SizeOccurrence& occurrence : candidates) {
    if (!occurrence.size.is(size)) continue;
    if (has_same_index(occurrence.location, output_location)) return {occurrence};
    // Constants are often equal by coincidence, so an operand at the same index is preferred, and 0 and 1 match only
    // there.
    if (first_equal == nullptr && !size.is(1) && !size.is(0)) first_equal = &occurrence;
  }
  if (first_equal != nullptr) return {*first_equal};

  const std::vector<SymbolId> required_symbols = collect_symbols(size);
  std::set<SymbolId> covered;
  std::vector<SizeOccurrence> found;
  // Pass 1 takes the sizes at the same index, as for Concat. Pass 2 takes any size that contributes a missing symbol.
  for (const bool requires_same_index : {true, false}) {
    for (const SizeOccurrence& occurrence : candidates) {
      if (requires_same_index != has_same_index(occurrence.location, output_location)) continue;
      const std::vector<SymbolId> contributed_symbols = collect_symbols(occurrence.size);
      step_count_ += required_symbols.size() + contributed_symbols.size();
      if (!std::ranges::includes(required_symbols, contributed_symbols)) continue;
      const std::size_t before = covered.size();
      covered.insert(contributed_symbols.begin(), contributed_symbols.end());
      const bool is_first_operand = occurrence.location.value == operands.front() && required_symbols.empty();
      if (covered.size() > before || (requires_same_index && (!contributed_symbols.empty() || is_first_operand)))
        found.push_back(occurrence);
    }
  }
  return found;
}

/// Skips backward over the nodes that only propagate the size. The result is cached, because many guards share a path.
DimProvenance::SizeOccurrence DimProvenance::find_first_occurrence(SizeOccurrence occurrence) {
  const auto make_key = [](SizeLocation location) {
    return std::tuple(location.value, location.index, location.is_element);
  };
  std::vector<SizeLocation> visited;
  while (true) {
    if (const auto known = first_locations_.find(make_key(occurrence.location)); known != first_locations_.end()) {
      occurrence.location = known->second;
      break;
    }
    const std::vector<SizeOccurrence> before =
        find_sources(occurrence.size, get_operands(occurrence.location.value), occurrence.location);
    if (before.size() != 1 || !before[0].size.is(occurrence.size)) break;
    visited.push_back(std::exchange(occurrence, before[0]).location);
  }
  // Caching every 16th location is enough: a later trace reaches one within 16 steps.
  constexpr std::size_t kCacheInterval = 16;
  for (std::size_t i = 0; i < visited.size(); i += kCacheInterval)
    first_locations_.emplace(make_key(visited[i]), occurrence.location);
  return occurrence;
}

std::vector<DimProvenance::SizeOccurrence> DimProvenance::trace_sizes(std::vector<SizeOccurrence> ends) {
  std::vector<SizeOccurrence> chain;
  std::set<std::pair<const ExprNode*, std::int64_t>> traced;
  while (!ends.empty() && !is_budget_exhausted()) {
    const SizeOccurrence end = ends.back();
    ends.pop_back();
    if (!traced.emplace(end.size.node(), end.size.offset()).second) continue;
    const SizeOccurrence occurrence = chain.emplace_back(find_first_occurrence(end));
    ends.append_range(find_sources(occurrence.size, get_operands(occurrence.location.value), occurrence.location));
  }
  std::ranges::sort(chain, {}, [&](const SizeOccurrence& occurrence) {
    return std::tuple(producers_[occurrence.location.value].order_index, occurrence.location.value,
                      occurrence.location.is_element, occurrence.location.index);
  });
  return chain;
}

std::vector<DimProvenance::SizeOccurrence> DimProvenance::find_guard_operands(const GuardSource& cause) {
  if (is_budget_exhausted()) return {};
  const std::vector<ValueId> operands = get_operands(*cause.node);
  std::vector<SizeOccurrence> occurrences;
  for (const Expr size : cause.sizes) {
    if (!size.is_constant()) occurrences.append_range(find_sources(size, operands));
  }
  if (!occurrences.empty() || cause.condition.node() == nullptr) return occurrences;
  return find_sources(cause.condition.as_integer(), operands);
}

std::vector<ValueId> DimProvenance::trace_unknown_type(ValueId value) const {
  const auto is_unknown = [&](ValueId operand) {
    return !inference_.types[operand]->shape || inference_.types[operand]->dtype == DType::Unknown;
  };
  std::vector<ValueId> chain{value};
  while (true) {
    const std::vector<ValueId> operands = get_operands(chain.back());
    const auto next = std::ranges::find_if(operands, is_unknown);
    if (next == operands.end()) break;
    chain.push_back(*next);
  }
  std::ranges::reverse(chain);
  return chain;
}

}  // namespace symshape
