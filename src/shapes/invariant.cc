#include "shapes/invariant.h"

#include <algorithm>
#include <utility>

#include "shapes/loop.h"
#include "shapes/sequence.h"

namespace symshape {
namespace {

// Removes the information that may be specific to one iteration.
Type generalize_type(Constraints& c, const Type& type) {
  if (type.kind == Type::Kind::Sequence) return summarize_sequence(c, type);
  if (type.kind == Type::Kind::Cases) return {type.dtype, std::nullopt};
  if (!type.is_tensor()) return type;
  Type tensor(type.dtype, type.shape);
  if (is_integer_or_bool(type.dtype)) tensor.elements = type.elements;
  return tensor;
}

std::vector<Expr> collect_formulas(const Type& type) {
  if (!type.is_tensor()) return {type.parts->length};
  std::vector<Expr> formulas;
  if (type.shape) formulas.assign(type.shape->begin(), type.shape->end());
  if (type.elements) formulas.insert(formulas.end(), type.elements->begin(), type.elements->end());
  return formulas;
}

// Widens the single member of `parts` to include that of `other`. Returns whether it already included it.
bool widen_member(Constraints& c, Composite& parts, const Composite& other, bool may_be_ragged) {
  if (parts.members.size() != 1 || other.members.size() != 1) return false;
  Type& member = parts.members.front();
  const Type& other_member = other.members.front();
  if (member.is_tensor() && !member.shape) return true;
  const bool had_values = member.elements || !member.ranges.empty() || member.source_input != kNoValue;
  const bool has_same_rank = member.shape && other_member.shape && member.shape->rank() == other_member.shape->rank();
  std::uint64_t ragged = parts.ragged_axes | other.ragged_axes;
  for (std::size_t axis = 0; has_same_rank && axis < member.shape->rank(); ++axis) {
    if (!c.can_prove((*member.shape)[axis] == (*other_member.shape)[axis])) ragged |= std::uint64_t{1} << axis;
  }
  const bool stays_ranked = has_same_rank && (ragged == 0 || may_be_ragged);
  member = Type(member.is_tensor() ? member.dtype : DType::Unknown, stays_ranked ? member.shape : std::nullopt);
  return std::exchange(parts.ragged_axes, stays_ranked ? ragged : 0) == ragged && stays_ranked && !had_values;
}

}  // namespace

LoopInvariant::LoopInvariant(Constraints& c, const Type& start) { reset_start_type(generalize_type(c, start)); }

void LoopInvariant::reset_start_type(Type start) {
  start_ = std::move(start);
  increments_.resize(collect_formulas(start_).size());
}

void LoopInvariant::drop_elements() {
  has_lost_elements_ = true;
  reset_start_type(Type(start_.dtype, start_.shape));
}

void LoopInvariant::widen_to_unknown() {
  has_lost_shape_ = true;
  increments_.clear();
  start_ = Type(start_.is_tensor() ? start_.dtype : DType::Unknown, std::nullopt);
}

Type LoopInvariant::get_type_after(Constraints& c, Expr iteration_count) const {
  std::size_t next = 0;
  const auto advance = [&](Expr& formula) {
    const AffineIncrement& increment = increments_[next++];
    formula = increment.is_known ? formula + increment.step * iteration_count
                                 : c.create_derived_dim(increment.cause + iteration_count, std::nullopt);
  };
  if (!start_.is_tensor()) {
    Composite parts = *start_.parts;
    advance(parts.length);
    if (start_.kind == Type::Kind::Optional) parts.length = min(parts.length, 1);
    return make_composite(start_.kind, std::move(parts), start_.dtype);
  }
  Type tensor = start_;
  if (tensor.shape) std::ranges::for_each(*tensor.shape, advance);
  if (tensor.elements) std::ranges::for_each(*tensor.elements, advance);
  return tensor;
}

// Whether the result has the same kind, rank and members, so that only formulas are left to compare.
bool LoopInvariant::check_and_widen_structure(Constraints& c, const Type& result) {
  if (result.kind != start_.kind || (start_.shape && (!result.shape || result.shape->rank() != start_.shape->rank()))) {
    widen_to_unknown();
    return false;
  }
  if (!start_.is_tensor()) {
    Composite parts = *start_.parts;
    if (parts.members.size() != 1 || result.parts->members.size() != 1) {
      widen_to_unknown();
      return false;
    }
    const bool fits = widen_member(c, parts, *result.parts, start_.kind == Type::Kind::Sequence);
    has_lost_shape_ |= parts.ragged_axes != start_.parts->ragged_axes;
    start_ = make_composite(start_.kind, std::move(parts), start_.dtype);
    return fits;
  }
  if (!start_.elements || (result.elements && result.shape->is(*start_.shape))) return true;
  drop_elements();
  return false;
}

bool LoopInvariant::check_and_widen(Constraints& c, Expr iteration_count, const Type& result) {
  if (start_.is_tensor() && !start_.shape) return true;
  const Type next = generalize_type(c, result);
  if (!check_and_widen_structure(c, next)) return false;

  const std::vector<Expr> starts = collect_formulas(start_);
  const std::vector<Expr> ends = collect_formulas(next);
  bool holds = true;
  for (std::size_t i = 0; i < starts.size(); ++i) {
    AffineIncrement& increment = increments_[i];
    if (!increment.is_known || c.can_prove(ends[i] == starts[i] + increment.step * (iteration_count + 1))) continue;
    holds = false;
    const Expr step = c.simplify(ends[i] - starts[i]);
    increment = increment.step.is(0) && !step.is(0) && !is_loop_variant(step, iteration_count)
                    ? AffineIncrement{step}
                    : AffineIncrement{0, false, ends[i]};
    if (!increment.is_known && start_.shape && i >= start_.shape->rank()) {
      drop_elements();
      break;
    }
    has_lost_shape_ |= !increment.is_known;
  }
  return holds;
}

}  // namespace symshape
