#include "shapes/registry.h"

#include <algorithm>
#include <ranges>

namespace symshape {

std::optional<Rule> Registry::find(const Operation& operation) const {
  for (const UserRule& user : user_rules_ | std::views::reverse) {
    if (user.name == operation.name && user.domain == operation.domain && user.versions.contains(operation.version) &&
        (user.overload.empty() || user.overload == operation.overload)) {
      return user.rule;
    }
  }
  const auto domain = std::ranges::find(domains_, operation.domain, &OperatorDomain::name);
  if (domain == domains_.end()) return std::nullopt;
  for (const auto family : domain->families) {
    const std::span<const BuiltinRule> rules = family();
    if (const auto rule = std::ranges::find(rules, operation.name, &BuiltinRule::name); rule != rules.end()) {
      return Rule{rule->shapes, rule->dtypes, operation.version > domain->latest_version};
    }
  }
  return std::nullopt;
}

}  // namespace symshape
