#include "rewrite/stored_types.h"

#include <algorithm>
#include <memory>
#include <string>

namespace symshape {

using Kind = DeclaredType::Kind;

void DeclaredTypeConverter::reserve_name(std::string_view name, std::optional<Dim> size) {
  const auto [entry, is_new] = reserved_.try_emplace(name, size);
  if (!is_new && !(size && entry->second && size->is(*entry->second))) entry->second.reset();
}

DeclaredDim DeclaredTypeConverter::convert(Dim dim) {
  if (dim.is_constant()) return {.size = dim.offset()};
  return convert_to_named_dim(dim);
}

DeclaredDim DeclaredTypeConverter::convert_to_named_dim(Dim dim) {
  const auto [entry, is_new] = names_.try_emplace({dim.node(), dim.offset()});
  if (is_new && classify_(dim) != Precision::Unknown) {
    std::string name = printer_(dim);
    // An input's dim may be called `past + 1` and yet be another size.
    for (auto taken = reserved_.find(name); taken != reserved_.end() && !(taken->second && taken->second->is(dim));) {
      name.insert(name.begin(), '(');
      taken = reserved_.find(name += ')');
    }
    entry->second = arena_.copy_string(name);
  }
  return {.name = entry->second};
}

DeclaredType DeclaredTypeConverter::convert(const Type& type, std::uint64_t ragged_axes) {
  if (type.is_tensor()) {
    if (type.dtype == DType::Unknown) return {};
    if (!type.shape) return {Kind::Tensor, type.dtype};
    const std::span<DeclaredDim> dims = arena_.allocate<DeclaredDim>(type.shape->rank());
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      const std::optional<Dim> dim = get_reported_dim(type, axis, detail_, ragged_axes);
      std::construct_at(&dims[axis], dim ? convert(*dim) : DeclaredDim());
    }
    return {Kind::Tensor, type.dtype, true, dims};
  }
  // An empty sequence has only the dtype that its items will have.
  const bool is_empty = type.parts->members.empty() && type.dtype != DType::Unknown;
  const DeclaredType member = is_empty ? DeclaredType{Kind::Tensor, type.dtype} : convert_members(*type.parts);
  if (type.kind == Type::Kind::Cases || member.kind == Kind::Unknown) return member;
  if (type.kind == Type::Kind::Map) return {.kind = Kind::Map, .dtype = type.dtype, .member = arena_.make(member)};
  return {.kind = type.kind == Type::Kind::Sequence ? Kind::Sequence : Kind::Optional, .member = arena_.make(member)};
}

DeclaredType DeclaredTypeConverter::convert_members(const Composite& parts) {
  std::optional<DeclaredType> common;
  for (const Type& member : parts.members) {
    const DeclaredType converted = convert(member, parts.ragged_axes);
    common = common ? join_declared_types(*common, converted) : converted;
  }
  return common.value_or(DeclaredType());
}

DeclaredType DeclaredTypeConverter::join_declared_types(const DeclaredType& a, const DeclaredType& b) {
  if (a.kind != b.kind || a.dtype != b.dtype) return {};
  if (a.member != nullptr) {
    const DeclaredType member = join_declared_types(*a.member, *b.member);
    if (member.kind == Kind::Unknown) return {};
    return {.kind = a.kind, .dtype = a.dtype, .member = arena_.make(member)};
  }
  if (!a.is_ranked || !b.is_ranked || a.dims.size() != b.dims.size()) return {a.kind, a.dtype};
  const std::span<DeclaredDim> dims = arena_.allocate<DeclaredDim>(a.dims.size());
  std::ranges::transform(a.dims, b.dims, dims.begin(), [](const DeclaredDim& x, const DeclaredDim& y) {
    return x.size == y.size && x.name == y.name ? x : DeclaredDim();
  });
  return {a.kind, a.dtype, true, dims};
}

DeclaredType DeclaredTypeConverter::map_dims(DeclaredType type, DeclaredDim (*transform)(DeclaredDim)) {
  if (type.member != nullptr) type.member = arena_.make(map_dims(*type.member, transform));
  const std::span<DeclaredDim> dims = arena_.allocate<DeclaredDim>(type.dims.size());
  std::ranges::transform(type.dims, dims.begin(), transform);
  type.dims = dims;
  return type;
}

DeclaredType DeclaredTypeConverter::drop_rank(DeclaredType type) {
  if (type.member != nullptr) type.member = arena_.make(drop_rank(*type.member));
  type.is_ranked = false;
  type.dims = {};
  return type;
}

}  // namespace symshape
