#include "infer/value_ranges.h"

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "base/format.h"
#include "base/text.h"
#include "expr/print.h"

namespace symshape {
namespace {

// Limits the size of a disjunction of path conditions, and the search for equal bounds.
constexpr std::size_t kMaxJoinedRanges = 64;

bool have_same_bounds(const InputValueRange& a, const InputValueRange& b) {
  return a.min.is(b.min) && a.max.value_or(kInfinity).is(b.max.value_or(kInfinity));
}

// Both branches of an `If` may need one range, as the embedding of a merged decoder does.
std::vector<PendingValueRange> join_equal_ranges(Solver& solver, const std::vector<PendingValueRange>& ranges) {
  std::vector<PendingValueRange> joined;
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    PendingValueRange entry = ranges[i];
    entry.range.min = solver.simplify(entry.range.min);
    if (entry.range.max) entry.range.max = solver.simplify(*entry.range.max);
    const auto is_equal = [&](const PendingValueRange& other) { return have_same_bounds(other.range, entry.range); };
    const auto equal = i < kMaxJoinedRanges ? std::ranges::find_if(joined, is_equal) : joined.end();
    if (equal == joined.end()) {
      joined.push_back(entry);
    } else {
      equal->when = equal->when || entry.when;
    }
  }
  return joined;
}

void intersect_value_ranges(Solver& solver, InputValueRange& range, const InputValueRange& other) {
  range.min = solver.simplify(max(range.min, other.min));
  if (!other.max) return;
  const Expr upper_bound = solver.simplify(min(range.max.value_or(*other.max), *other.max));
  if (!range.max || !range.max->is(upper_bound)) range.node = other.node;
  range.max = upper_bound;
}

Cond make_inclusion_condition(const InputValueRange& inner, const InputValueRange& outer) {
  if (outer.max && !inner.max) return false;
  return inner.min >= outer.min && (outer.max ? *inner.max <= *outer.max : true);
}

void merge_input_ranges(Inference& inference, const Input& input, const std::vector<PendingValueRange>& ranges) {
  Solver& solver = inference.solver;
  const Cond is_empty = input.type.shape ? input.type.shape->is_empty() : false;
  std::optional<InputValueRange> merged;
  std::vector<PendingValueRange> conditional;
  for (const PendingValueRange& entry : join_equal_ranges(solver, ranges)) {
    if (!solver.simplify_by_cases(is_empty || entry.when).is_true()) {
      conditional.push_back(entry);
    } else if (merged) {
      intersect_value_ranges(solver, *merged, entry.range);
    } else {
      merged = entry.range;
    }
  }
  if (merged) inference.value_ranges.push_back(*merged);
  for (const auto& [range, when] : conditional) {
    if (solver.can_prove(implies(when, merged ? make_inclusion_condition(*merged, range) : false))) continue;
    inference.unchecked.push_back(
        {range.node, format_text("if it runs, the elements of {} must be in {}..{}",
                                 quote_name(inference.program.values[input.value].name), to_string(range.min),
                                 range.max ? to_string(*range.max) : "")});
  }
}

}  // namespace

void merge_value_ranges(Inference& inference, std::span<const PendingValueRange> pending) {
  if (pending.empty()) return;
  std::map<ValueId, std::vector<PendingValueRange>> by_input;
  for (const PendingValueRange& entry : pending) by_input[entry.range.input].push_back(entry);
  for (const Input& input : inference.signature.inputs) {
    if (const auto found = by_input.find(input.value); found != by_input.end())
      merge_input_ranges(inference, input, found->second);
  }
}

}  // namespace symshape
