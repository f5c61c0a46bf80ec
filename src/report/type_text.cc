#include "report/type_text.h"

#include <ranges>
#include <vector>

#include "base/format.h"

namespace symshape {
namespace {

template <class Expression>
std::string format_optional_formula(const std::optional<Expression>& e, Printer* printer) {
  if (!e) return "?";
  return printer == nullptr ? to_string(*e) : (*printer)(*e);
}

std::string_view format_dtype(DType dtype) { return dtype == DType::Unknown ? "?" : dtype_name(dtype); }

std::string format_tensor_type(const Type& type, DetailLevel detail, Printer* printer, std::uint64_t ragged_axes) {
  if (!type.shape) return type.dtype == DType::Unknown ? "unknown" : format_text("{}[...]", dtype_name(type.dtype));
  std::vector<std::string> dims;
  dims.reserve(type.shape->rank());
  for (std::size_t axis = 0; axis < type.shape->rank(); ++axis) {
    dims.push_back(format_optional_formula(get_reported_dim(type, axis, detail, ragged_axes), printer));
  }
  return format_text("{}[{}]", format_dtype(type.dtype), join_text(dims, ", "));
}

}  // namespace

std::string format_type(const Type& type, DetailLevel detail, Printer* printer, std::uint64_t ragged_axes) {
  if (type.is_tensor()) return format_tensor_type(type, detail, printer, ragged_axes);
  const Composite& parts = *type.parts;
  const auto format_member = [&](const Type& member) {
    return format_type(member, detail, printer, parts.ragged_axes);
  };
  auto members = parts.members | std::views::transform(format_member) | std::ranges::to<std::vector>();
  switch (type.kind) {
    case Type::Kind::Sequence:
      if (parts.has_explicit_items) return format_text("sequence({})", join_text(members, ", "));
      return format_text("sequence({} of {})", format_optional_formula(get_reported_length(type, detail), printer),
                         join_text(members, ""));
    case Type::Kind::Optional:
      return format_text("optional({})", join_text(members, ""));
    case Type::Kind::Map:
      return format_text("map({}, {})", format_dtype(type.dtype), join_text(members, ""));
    default:
      for (std::size_t i = 0; i + 1 < members.size(); ++i) {
        members[i] += " if " + format_optional_formula(std::optional(parts.conditions[i]), printer);
      }
      return join_text(members, " else ");
  }
}

}  // namespace symshape
