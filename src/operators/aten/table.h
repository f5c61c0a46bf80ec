// The rule table of a family of ATen operators.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string_view>

#include "shapes/arguments.h"
#include "shapes/registry.h"

namespace symshape::aten {

/// One rule handles every overload of its operators.
using AtenRule = Outputs (*)(const Arguments& args, Constraints& c);

// These add the behaviour common to all operators: a result written in place or to `out=` has that tensor's dtype,
// autocast changes float dtypes, a scalar must not overflow the dtype, and a memory format must match the rank.
Outputs run_rule(AtenRule rule, DTypeRule dtypes, const Operands& in, Constraints& c);
DType run_dtype_rule(DTypeRule rule, const Operands& in, std::size_t output);

/// `names` are separated by spaces. `abs_` registers both `abs_` and `abs`.
template <AtenRule Shapes, DTypeRule DTypes = same_dtype_as_input<0>>
constexpr BuiltinRule make_rule_row(std::string_view names) {
  return {names, [](const Operands& in, Constraints& c) { return run_rule(Shapes, DTypes, in, c); },
          [](const Operands& in, std::size_t output) { return run_dtype_rule(DTypes, in, output); }};
}

template <class Visit>
constexpr void for_each_name(std::span<const BuiltinRule> rows, Visit visit) {
  for (const BuiltinRule& rule : rows) {
    for (std::size_t start = 0; start < rule.name.size();) {
      const std::size_t end = std::min(rule.name.find(' ', start), rule.name.size());
      const std::string_view name = rule.name.substr(start, end - start);
      const bool has_functional_variant = name.ends_with('_') && !name.ends_with("__") && name != "requires_grad_";
      if (has_functional_variant) visit(name.substr(0, name.size() - 1), rule);
      visit(name, rule);
      start = end + 1;
    }
  }
}

/// Expands the rows at compile time to one rule for each name.
template <const auto& Rows>
std::span<const BuiltinRule> build_rule_table() {
  constexpr std::size_t kCount = [] {
    std::size_t count = 0;
    for_each_name(Rows, [&](std::string_view, const BuiltinRule&) { ++count; });
    return count;
  }();
  static constexpr auto kTable = [] {
    std::array<BuiltinRule, kCount> rules{};
    std::size_t next = 0;
    for_each_name(Rows, [&](std::string_view name, const BuiltinRule& rule) {
      rules[next++] = {name, rule.shapes, rule.dtypes};
    });
    return rules;
  }();
  return kTable;
}

inline constexpr DTypeRule kBool = fixed_dtype<DType::Bool>;
inline constexpr DTypeRule kInt = fixed_dtype<DType::Int64>;

}  // namespace symshape::aten
