#include "infer/context.h"

#include <algorithm>
#include <utility>

#include "base/format.h"

namespace symshape {
namespace {

bool is_float_element(const Inference& inference, const SymbolOrigin& origin) {
  return origin.kind == SymbolOrigin::Kind::Element && is_float(inference.program.values[origin.input].declared->dtype);
}

bool is_cache_name(std::string_view name) { return name.contains("past") || name.contains("cache"); }

}  // namespace

NonzeroAssumptions::NonzeroAssumptions(const Inference& inference, std::vector<SymbolId> cache_symbols)
    : inference_(inference), cache_symbols_(std::move(cache_symbols)) {
  const std::vector<SymbolOrigin>& origins = inference.signature.origins;
  for (SymbolId symbol = 0; symbol < origins.size(); ++symbol) {
    const SymbolOrigin& origin = origins[symbol];
    const bool is_assumable = (origin.kind == SymbolOrigin::Kind::Axis || is_float_element(inference, origin)) &&
                              !is_cache_name(inference.pool.name(symbol)) &&
                              !is_cache_name(inference.program.values[origin.input].name);
    states_.push_back(is_assumable ? State::Assumable : State::MayBeZero);
  }
  for (const SymbolId symbol : cache_symbols_) states_[symbol] = State::MayBeZero;
}

void NonzeroAssumptions::mark_cache_length(SymbolId symbol) {
  // The first input is the model's main input and never a cache, even if a Concat appends to it.
  if (!can_assume_nonzero(symbol) ||
      inference_.signature.origins[symbol].input == inference_.signature.inputs.front().value)
    return;
  needs_restart_ = needs_restart_ || states_[symbol] == State::Assumed;
  states_[symbol] = State::MayBeZero;
  cache_symbols_.push_back(symbol);
}

Expr InferenceContext::add_data_symbol(const Node* node, std::optional<Expr> lower_bound,
                                       std::optional<Expr> upper_bound) {
  if (lower_bound) lower_bound = inference.solver.simplify(*lower_bound);
  if (upper_bound) upper_bound = inference.solver.simplify(*upper_bound);
  if (lower_bound && upper_bound && lower_bound->is(*upper_bound)) return *lower_bound;

  const Interval range{lower_bound ? get_range(*lower_bound).low : -kInfinity,
                       upper_bound ? get_range(*upper_bound).high : kInfinity};
  const Expr symbol =
      inference.pool.add_symbol(format_text("u{}", data_symbol_count++), range.empty() ? Interval{} : range, true);
  inference.signature.origins.push_back({.node = node, .lower_bound = lower_bound, .upper_bound = upper_bound});
  const bool has_formula = (lower_bound && !lower_bound->is_constant()) || (upper_bound && !upper_bound->is_constant());
  if (has_formula) guard_collector.add_symbol_bounds(symbol, lower_bound.value_or(symbol), upper_bound);
  return symbol;
}

Dim InferenceContext::make_opaque_if_complex(const Node* node, Dim dim) {
  if (!is_too_complex_for_rewrite(dim)) return dim;
  dim = inference.solver.simplify(dim);
  if (!is_too_complex_for_rewrite(dim)) return dim;
  const auto [entry, is_new] = inference.rewrite_records.opaque_symbols.try_emplace({dim.node(), dim.offset()});
  if (is_new) entry->second = add_data_symbol(node, std::max<std::int64_t>(get_range(dim).low, 0), {});
  return entry->second;
}

}  // namespace symshape
