#include "shapes/join.h"
#include "shapes/value_propagation.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace symshape {
namespace {

constexpr std::size_t kMaxCases = 32;

// Whether two types differ only in formulas.
bool have_same_structure(const Type& a, const Type& b) {
  if (a.kind != b.kind || a.dtype != b.dtype || a.kind == Type::Kind::Cases) return false;
  if (a.is_tensor())
    return a.shape.has_value() == b.shape.has_value() && (!a.shape || a.shape->rank() == b.shape->rank());
  return a.parts->has_explicit_items == b.parts->has_explicit_items && a.parts->ragged_axes == b.parts->ragged_axes &&
         std::ranges::equal(a.parts->members, b.parts->members, have_same_structure);
}

template <class List>
List select_elementwise(Cond when, const List& a, List b) {
  for (std::size_t i = 0; i < b.size(); ++i) b[i] = select(when, a[i], b[i]);
  return b;
}

// `a if when else b`, for types with the same structure.
Type select_type(Cond when, const Type& a, const Type& b) {
  if (!a.is_tensor()) {
    Composite parts = *b.parts;
    parts.length = select(when, a.parts->length, parts.length);
    for (std::size_t i = 0; i < parts.members.size(); ++i)
      parts.members[i] = select_type(when, a.parts->members[i], parts.members[i]);
    return make_composite(a.kind, std::move(parts), a.dtype);
  }
  if (!a.shape) return {a.dtype, std::nullopt};
  Type result(a.dtype, select_elementwise(when, *a.shape, *b.shape));
  if (a.elements && b.elements && a.shape->is(*b.shape)) {
    const bool are_same = std::ranges::equal(*a.elements, *b.elements, [](Expr x, Expr y) { return x.is(y); });
    if (are_same || is_integer_or_bool(a.dtype)) result.elements = select_elementwise(when, *a.elements, *b.elements);
  } else if (a.ranges.size() == 1 && b.ranges.size() == 1) {
    const ElementRange& x = a.ranges.front();
    const ElementRange& y = b.ranges.front();
    result.ranges = {{select(when, x.low, y.low), select(when, x.high, y.high), x.is_tight && y.is_tight,
                      x.is_consecutive && y.is_consecutive}};
    const std::optional<RepeatedElements> first = x.repeated || y.repeated ? get_repeated_elements(a) : std::nullopt;
    if (const std::optional<RepeatedElements> second = first ? get_repeated_elements(b) : std::nullopt)
      result.ranges.front().repeated = {select(when, first->value, second->value),
                                        select(when, first->last, second->last)};
  }
  return result;
}

// Inserts before the existing cases, so that the last alternative becomes the final `else`.
void prepend_case(Composite& cases, Cond when, const Type& type) {
  if (when.is_false()) return;
  const auto matching =
      std::ranges::find_if(cases.members, [&](const Type& member) { return have_same_structure(member, type); });
  if (matching == cases.members.end()) {
    cases.members.insert(cases.members.begin(), type);
    cases.conditions.insert(cases.conditions.begin(), when);
    return;
  }
  Cond& condition = cases.conditions[static_cast<std::size_t>(matching - cases.members.begin())];
  *matching = select_type(when, type, *matching);
  condition = when || condition;
}

}  // namespace

Type join_types(std::span<const ConditionalType> alternatives) {
  Composite cases;
  for (std::size_t i = alternatives.size(); i-- > 0;) {
    const auto& [when, type] = alternatives[i];
    if (type->kind != Type::Kind::Cases) {
      prepend_case(cases, when, *type);
      continue;
    }
    for (std::size_t j = type->parts->members.size(); j-- > 0;)
      prepend_case(cases, when && type->parts->conditions[j], type->parts->members[j]);
  }
  if (cases.members.size() <= 1) return cases.members.empty() ? Type() : cases.members.front();

  const DType first = cases.members.front().dtype;
  const DType dtype = std::ranges::all_of(cases.members, [&](const Type& member) { return member.dtype == first; })
                          ? first
                          : DType::Unknown;
  const auto is_unranked = [](const Type& member) { return member.is_tensor() && !member.shape; };
  if (cases.members.size() > kMaxCases || std::ranges::any_of(cases.members, is_unranked)) return {dtype, std::nullopt};
  return make_composite(Type::Kind::Cases, std::move(cases), dtype);
}

}  // namespace symshape
