#include "graph/type.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "expr/print.h"
#include "expr/real.h"

namespace symshape {
namespace {

ElementRange compute_element_range(std::span<const std::int64_t> values) {
  const auto [low, high] = std::ranges::minmax(values);
  const auto is_gap = [](std::int64_t a, std::int64_t b) { return a >= b || a != b - 1; };
  return {low, high, true, std::ranges::adjacent_find(values, is_gap) == values.end()};
}

}  // namespace

Shape Shape::drop_front(std::size_t first) const {
  return {begin() + static_cast<std::ptrdiff_t>(std::min(first, size())), end()};
}

Shape Shape::take_front(std::size_t end) const {
  return {begin(), begin() + static_cast<std::ptrdiff_t>(std::min(end, size()))};
}

Shape Shape::replace_dim(std::size_t axis, Dim dim) const {
  Shape changed = *this;
  changed.at(axis) = dim;
  return changed;
}

Shape Shape::remove_axis(std::size_t axis) const { return join_shapes({take_front(axis), drop_front(axis + 1)}); }

Dim Shape::count_elements() const {
  // Constants go last, so that only the final product is scaled.
  Dim symbolic = 1;
  Dim constant = 1;
  for (const Dim dim : *this) (dim.is_constant() ? constant : symbolic) *= dim;
  return symbolic * constant;
}

std::optional<std::size_t> Shape::count_elements_up_to(std::size_t limit) const {
  std::size_t count = 1;
  for (const Dim dim : *this) {
    if (!dim.is_constant() || dim.offset() < 0 || __builtin_mul_overflow(count, dim.offset(), &count))
      return std::nullopt;
  }
  return count <= limit ? std::optional(count) : std::nullopt;
}

Cond Shape::is_empty() const {
  Cond empty = false;
  for (const Dim dim : *this) empty = empty || dim == 0;
  return empty;
}

bool Shape::is(const Shape& other) const {
  return std::ranges::equal(*this, other, [](Dim a, Dim b) { return a.is(b); });
}

Shape join_shapes(std::initializer_list<Shape> parts) {
  Shape joined;
  for (const Shape& part : parts) joined.insert(joined.end(), part.begin(), part.end());
  return joined;
}

Type make_composite(Type::Kind kind, Composite parts, DType dtype) {
  Type type;
  type.kind = kind;
  type.dtype = dtype;
  type.parts = std::make_shared<const Composite>(std::move(parts));
  return type;
}

Type get_constant_type(const Constant& constant) {
  Type type;
  type.dtype = constant.dtype;
  type.shape.emplace(constant.dims.begin(), constant.dims.end());
  if (!constant.is_decoded) return type;
  if (constant.integers.size() > kMaxElements) {
    type.ranges.push_back(compute_element_range(constant.integers));
    return type;
  }
  Elements& elements = type.elements.emplace(constant.integers.begin(), constant.integers.end());
  for (const double real : constant.reals) elements.push_back(Real(real).stored());
  return type;
}

Type make_integer_list(Elements elements) {
  const std::size_t count = elements.size();
  return {DType::Int64, Shape{count}, std::move(elements)};
}

std::string to_string(const Shape& shape) {
  std::string dims;
  for (const Dim dim : shape) dims += (dims.empty() ? "" : ", ") + to_string(dim);
  return format_text("[{}]", dims);
}

std::string to_string(const Type& type) {
  if (type.is_tensor())
    return format_text("{}{}", dtype_name(type.dtype), type.shape ? to_string(*type.shape) : "[...]");
  const Composite& parts = *type.parts;
  std::string members;
  for (std::size_t i = 0; i < parts.members.size(); ++i) {
    members += (i == 0 ? "" : ", ") + to_string(parts.members[i]);
    if (type.kind == Type::Kind::Cases) members += " if " + to_string(parts.conditions[i]);
  }
  switch (type.kind) {
    case Type::Kind::Sequence:
      return format_text("sequence({})", members);
    case Type::Kind::Optional:
      return format_text("optional({})", members);
    case Type::Kind::Map:
      return format_text("map({}, {})", dtype_name(type.dtype), members);
    default:
      return members;
  }
}

}  // namespace symshape
