#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>

namespace symshape {

/// Letters, digits and underscores, not starting with a digit.
bool is_identifier(std::string_view text);

/// Converts a model's dim names to distinct identifiers.
class SymbolNameAllocator {
 public:
  /// Reserves `name` for a request of exactly that spelling, so that a sanitized name never takes it.
  void reserve_name(std::string_view name);
  /// `p2o.Dim.0` becomes `p2o_Dim_0`, and `max` or `u0` gets a `_`. A name that is taken gets a number.
  std::string allocate_name(std::string_view requested_name, bool reserved = false);

 private:
  /// For each name in use, the last number that was tried after it.
  std::unordered_map<std::string, std::size_t> used_names_;
};

}  // namespace symshape
