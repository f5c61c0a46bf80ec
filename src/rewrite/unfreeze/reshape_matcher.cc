#include "rewrite/unfreeze/reshape_matcher.h"

#include <algorithm>
#include <cstddef>
#include <deque>

#include "expr/node.h"

namespace symshape {
namespace {

/// Limits the combinations of the dims' factorizations.
constexpr std::size_t kMaxFactorOrders = 64;

struct TracedFactor {
  Dim size;
  std::int64_t traced_size;
};

/// Adds the factors that were 1 when traced, all of which follow `outer_count` elements, to the output axes. Returns
/// false if several axes could take one.
bool assign_unit_factors(const Shape& units, std::int64_t outer_count, std::span<const std::int64_t> traced_sizes,
                         std::vector<Shape>& factors) {
  if (units.count_elements().is(1)) return true;
  std::vector<std::size_t> unit_axes;
  std::vector<std::size_t> adjacent_axes;
  std::int64_t start = 1;
  for (std::size_t axis = 0; axis < traced_sizes.size(); start *= traced_sizes[axis++]) {
    if (start <= outer_count && outer_count <= start * traced_sizes[axis])
      (traced_sizes[axis] == 1 ? unit_axes : adjacent_axes).push_back(axis);
  }
  if (unit_axes.size() == units.rank()) {
    for (std::size_t i = 0; i < units.rank(); ++i) factors[unit_axes[i]].push_back(units[i]);
    return true;
  }
  if (!unit_axes.empty() || adjacent_axes.size() != 1) return false;
  // The order within the axis is lost, so it becomes a single factor.
  Shape& merged = factors[adjacent_axes.front()];
  merged = Shape{merged.count_elements() * units.count_elements()};
  return true;
}

}  // namespace

std::vector<Shape> ReshapeMatcher::list_factorizations(Dim dim) const {
  if (const auto merged = merged_dims_.find({dim.node(), dim.offset()}); merged != merged_dims_.end())
    return merged->second;
  const Terms terms(dim);
  if (terms.size() != 1 || dim.offset() != 0 || terms.back().offset() <= 1) return {Shape{dim}};
  const Dim coefficient = terms.back().offset();
  const Dim monomial(terms.back().node(), 0);
  return {Shape{monomial, coefficient}, Shape{coefficient, monomial}};
}

std::optional<ReshapeMatcher::Assignment> ReshapeMatcher::assign_factors(const Shape& factors,
                                                                         std::span<const std::int64_t> traced_sizes,
                                                                         GrowingPart growing_part) const {
  std::deque<TracedFactor> pending;
  std::map<std::int64_t, Shape> units_by_outer_count;
  std::int64_t outer_count = 1;
  for (const Dim factor : factors) {
    const std::int64_t traced_size = evaluate_at(factor, traced_values_).value_or(0);
    if (traced_size <= 0) return std::nullopt;
    if (traced_size == 1) {
      units_by_outer_count[outer_count].push_back(factor);
    } else if (factor.is_constant() && !pending.empty() && pending.back().size.is_constant()) {
      pending.back() = {pending.back().size * factor, checked_mul(pending.back().traced_size, traced_size)};
    } else {
      pending.push_back({factor, traced_size});
    }
    outer_count = checked_mul(outer_count, traced_size);
  }

  Assignment assignment{std::vector<Shape>(traced_sizes.size())};
  for (std::size_t axis = 0; axis < traced_sizes.size(); ++axis) {
    for (std::int64_t remaining = traced_sizes[axis]; remaining > 1;) {
      if (pending.empty()) return std::nullopt;
      auto& [size, traced_size] = pending.front();
      if (remaining % traced_size == 0) {
        assignment.factors[axis].push_back(size);
        remaining /= traced_size;
        pending.pop_front();
        continue;
      }
      if (traced_size % remaining != 0) return std::nullopt;
      assignment.splits_dynamic_axis |= !size.is_constant();
      traced_size /= remaining;
      const bool outer_grows = growing_part == GrowingPart::Outer;
      assignment.factors[axis].push_back(outer_grows ? floor_div(size, traced_size) : Dim(remaining));
      size = outer_grows ? Dim(traced_size) : floor_div(size, remaining);
      remaining = 1;
    }
  }
  for (const auto& [count, units] : units_by_outer_count) {
    if (!assign_unit_factors(units, count, traced_sizes, assignment.factors)) return std::nullopt;
  }
  return pending.empty() ? std::optional(std::move(assignment)) : std::nullopt;
}

std::optional<ReshapeMatch> ReshapeMatcher::match_shape(Constraints& c, const Shape& input,
                                                        std::span<const std::int64_t> traced_sizes,
                                                        GrowingPart growing_part) {
  std::vector<Shape> orders{Shape()};
  for (const Dim dim : input) {
    std::vector<Shape> extended;
    for (const Shape& factors : list_factorizations(dim)) {
      for (const Shape& order : orders) extended.push_back(join_shapes({order, factors}));
    }
    if (extended.size() > kMaxFactorOrders) return std::nullopt;
    orders = std::move(extended);
  }
  std::vector<Assignment> assignments;
  for (const Shape& order : orders) {
    if (std::optional<Assignment> assignment = assign_factors(order, traced_sizes, growing_part))
      assignments.push_back(std::move(*assignment));
  }
  if (std::ranges::contains(assignments, false, &Assignment::splits_dynamic_axis))
    std::erase_if(assignments, [](const Assignment& assignment) { return assignment.splits_dynamic_axis; });

  std::optional<ReshapeMatch> match;
  for (const Assignment& assignment : assignments) {
    Shape shape;
    for (const Shape& factors : assignment.factors) shape.push_back(c.simplify(factors.count_elements()));
    if (match && !match->shape.is(shape)) return std::nullopt;
    match = {std::move(shape), assignment.splits_dynamic_axis};
  }
  for (const Assignment& assignment : assignments) {
    for (std::size_t axis = 0; axis < traced_sizes.size(); ++axis) {
      const Dim dim = match->shape[axis];
      const Shape& factors = assignment.factors[axis];
      if (factors.rank() < 2 || dim.is_constant() || is_symbol(dim)) continue;
      std::vector<Shape>& known = merged_dims_[{dim.node(), dim.offset()}];
      if (std::ranges::none_of(known, [&](const Shape& other) { return other.is(factors); })) known.push_back(factors);
    }
  }
  return match;
}

}  // namespace symshape
