#include "analysis/interval_evaluator.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "expr/range.h"

namespace symshape {
namespace {

Interval make_truth_interval(bool always, bool never) { return {always ? 1 : 0, never ? 0 : 1}; }

}  // namespace

IntervalEvaluator::IntervalEvaluator(Inference& inference)
    : inference_(inference), ranges_(inference.pool.symbol_count()), upper_limits_(ranges_.size(), kInfinity) {
  constexpr std::size_t kMaxLimitSearchSteps = 2'000'000;
  for (SymbolId symbol = 0; symbol < upper_limits_.size() && step_count_ < kMaxLimitSearchSteps; ++symbol) {
    if (inference.signature.origins[symbol].kind != SymbolOrigin::Kind::Data) find_upper_limit(symbol);
  }
  set_box({}, {});
}

/// The solver derives no upper bound from an enumeration of shapes. Finds the lowest power of 2 from which on interval
/// evaluation refutes the guards.
void IntervalEvaluator::find_upper_limit(SymbolId symbol) {
  if (tighten_range(symbol, {}).has_high()) return;
  std::int64_t limit = kInfinity;
  for (int bits = 62; bits > 0; --bits) {
    const Interval tail{std::int64_t{1} << bits, kInfinity};
    set_box({&symbol, 1}, {&tail, 1});
    if (may_pass_guards()) break;
    limit = tail.low - 1;
  }
  upper_limits_[symbol] = limit;
}

void IntervalEvaluator::set_box(std::span<const SymbolId> symbols, std::span<const Interval> ranges) {
  for (const SymbolId symbol : narrowed_) ranges_[symbol] = {};
  narrowed_.assign(symbols.begin(), symbols.end());
  narrowed_bits_ = 0;
  for (std::size_t i = 0; i < symbols.size(); ++i) {
    ranges_[symbols[i]] = ranges[i];
    narrowed_bits_ |= std::uint64_t{1} << (symbols[i] % 64);
  }
  step_count_ += symbols.size();
  ++generation_;
  next_data_size_ = 0;
}

void IntervalEvaluator::set_data_sizes_at_upper_bound(bool pinned) {
  if (pinned == std::exchange(has_data_sizes_at_upper_bound_, pinned)) return;
  ++generation_;
  next_data_size_ = 0;
}

Interval IntervalEvaluator::tighten_range(SymbolId symbol, Interval range) const {
  const SizeSet& sizes = inference_.solver.get_sizes(symbol);
  range.high = std::min(range.high, upper_limits_[symbol]);
  range = intersect(range, inference_.solver.get_bounds(inference_.pool.symbol(symbol)));
  if (range.has_low() && !sizes.contains(range.low)) range.low = sizes.find_successor(range.low).value_or(kInfinity);
  if (range.has_high() && !sizes.contains(range.high))
    range.high = sizes.find_predecessor(range.high).value_or(-kInfinity);
  return range;
}

std::vector<Interval> IntervalEvaluator::get_full_ranges(std::span<const SymbolId> symbols) const {
  return symbols | std::views::transform([&](SymbolId symbol) { return tighten_range(symbol, {}); }) |
         std::ranges::to<std::vector>();
}

bool IntervalEvaluator::may_pass_guards() {
  step_count_ += inference_.guards.size();
  return std::ranges::none_of(inference_.guards, [&](const Guard& guard) {
    const ExprNode* const node = guard.condition.node();
    return node != nullptr && (node->symbol_bits & narrowed_bits_) != 0 && evaluate_cached(*node).value.high == 0;
  });
}

Interval IntervalEvaluator::operator()(Expr e) {
  const Interval offset = Interval::point(e.offset());
  return e.is_constant() ? offset : evaluate_cached(*e.node()).value + offset;
}

const IntervalEvaluator::CachedInterval& IntervalEvaluator::evaluate_cached(const ExprNode& node) {
  if (node.id >= cache_.size()) cache_.resize(inference_.pool.node_count());
  if (cache_[node.id].generation == generation_) return cache_[node.id];
  step_count_ += node.operands.size() + 1;
  CachedInterval cached = cache_[node.id];
  if (is_condition(node.op)) {
    cached.value = evaluate_condition(node);
  } else {
    // The solver knows relations that interval arithmetic misses, as in `n % 7` or under `past + seq <= 128`.
    if (!std::exchange(cached.has_solver_bounds, true)) cached.solver_bounds = inference_.solver.get_bounds({&node, 0});
    const Interval from_operands = evaluate_integer(node);
    cached.value = intersect(from_operands, cached.solver_bounds);
    if (cached.value.empty()) cached.value = from_operands;
  }
  cached.generation = generation_;
  return cache_[node.id] = cached;
}

Interval IntervalEvaluator::evaluate_symbol(SymbolId symbol) {
  const SymbolOrigin& origin = inference_.signature.origins[symbol];
  const Interval declared_range = get_range(inference_.pool.symbol(symbol));
  if (origin.kind != SymbolOrigin::Kind::Data)
    return intersect({declared_range.low, std::min(declared_range.high, upper_limits_[symbol])}, ranges_[symbol]);
  // Evaluate in order of creation, so that a long chain of bounds does not recurse deeply.
  while (next_data_size_ < symbol) (*this)(inference_.pool.symbol(next_data_size_++));
  const Interval upper_bound = origin.upper_bound ? (*this)(*origin.upper_bound) : declared_range;
  if (has_data_sizes_at_upper_bound_ && origin.upper_bound) return upper_bound;
  return {declared_range.low, std::max(declared_range.low, std::min(declared_range.high, upper_bound.high))};
}

Interval IntervalEvaluator::evaluate_integer(const ExprNode& node) {
  if (node.op == ExprOp::Symbol) return evaluate_symbol(static_cast<SymbolId>(node.payload));
  if (node.op == ExprOp::Select) {
    const Interval condition = (*this)(node.operands[0]);
    if (condition.is_point()) return (*this)(node.operands[condition.low == 1 ? 1 : 2]);
  }
  if (node.op == ExprOp::Broadcast) {
    // All operands other than 1 are equal.
    for (const Expr operand : node.operands) {
      if (const Interval size = (*this)(operand); !size.contains(1)) return size;
    }
  }
  return compute_range_from_operands(node, *this);
}

Interval IntervalEvaluator::evaluate_condition(const ExprNode& node) {
  if (node.op == ExprOp::All || node.op == ExprOp::Any) {
    // On the integers 0 and 1, conjunction is `min` and disjunction is `max`.
    ExprNode extremum = node;
    extremum.op = node.op == ExprOp::All ? ExprOp::Min : ExprOp::Max;
    return compute_range_from_operands(extremum, *this);
  }
  const Interval value = (*this)(node.operands[0]);
  if (node.op == ExprOp::AtLeastZero) return make_truth_interval(value.low >= 0, value.high < 0);
  const bool is_zero = value == Interval::point(0);
  const bool is_not_zero = !value.contains(0);
  return node.op == ExprOp::IsZero ? make_truth_interval(is_zero, is_not_zero)
                                   : make_truth_interval(is_not_zero, is_zero);
}

}  // namespace symshape
