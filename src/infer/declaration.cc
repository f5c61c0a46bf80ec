#include "infer/declaration.h"

#include "base/format.h"

namespace symshape {

void Declaration::throw_error(std::string_view message, Error::Kind kind) const {
  throw Error(kind, format_text("{}: {}", source, message));
}

bool is_anonymous(std::string_view name) { return name.empty() || name == "?" || name == "None" || name == "-1"; }

bool is_unconstrained(const SizeSpec& size) {
  return std::holds_alternative<AnySize>(size) || get_constant_size(size) == -1;
}

std::optional<std::int64_t> get_constant_size(const SizeSpec& size) {
  const auto* constant = std::get_if<std::int64_t>(&size);
  return constant != nullptr ? std::optional(*constant) : std::nullopt;
}

std::string_view get_size_name(const SizeSpec& size) {
  const auto* named = std::get_if<SizeName>(&size);
  return named != nullptr ? std::string_view(named->name) : std::string_view();
}

}  // namespace symshape
