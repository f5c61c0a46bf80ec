#include "infer/resolver.h"

#include <algorithm>
#include <utility>

namespace symshape {

OperationResolver::OperationResolver(const Program& program, const Registry& registry)
    : registry_(registry), resolved_operations_(program.operation_count), last_rule_by_name_(48) {
  for (const Function& function : program.functions)
    functions_.emplace(FunctionKey(function.domain, function.name, function.overload), &function);
}

ResolvedOperation OperationResolver::resolve(const Operation& operation) {
  auto& [latest, rule] = last_rule_by_name_[operation.name];
  if (latest == nullptr || latest->version != operation.version || latest->domain != operation.domain ||
      latest->overload != operation.overload) {
    std::optional<Rule> found = registry_.find(operation);
    latest = &operation;
    rule = found ? &rules_.emplace_back(std::move(*found)) : nullptr;
  }
  ResolvedOperation resolved{.rule = rule, .is_resolved = true};
  if (rule == nullptr) {
    const auto function = functions_.find(FunctionKey(operation.domain, operation.name, operation.overload));
    if (function != functions_.end()) resolved.function = function->second;
  }
  const auto has = [&](Attribute::Kind kind) {
    return std::ranges::find(operation.attributes, kind, &Attribute::kind) != operation.attributes.end();
  };
  resolved.has_references = has(Attribute::Kind::Reference);
  resolved.is_cacheable =
      (rule != nullptr || resolved.function != nullptr) && !resolved.has_references && !has(Attribute::Kind::Graph);
  const std::span<const UserRule> user_rules = registry_.user_rules();
  resolved.is_deterministic = resolved.is_cacheable && rule != nullptr &&
                              std::ranges::none_of(operation.attributes, &Attribute::is_overwritten) &&
                              std::ranges::find(user_rules, operation.name, &UserRule::name) == user_rules.end();
  return resolved;
}

std::vector<Attribute> bind_references(const Operation& operation, const Operation& caller, const Function& function) {
  std::vector<Attribute> bound;
  for (const Attribute& attribute : operation.attributes) {
    const Attribute* value = &attribute;
    if (attribute.kind == Attribute::Kind::Reference) {
      const auto fallback = std::ranges::find(function.defaults, attribute.text, &Attribute::name);
      value = caller.find_attribute(attribute.text);
      if (value == nullptr && fallback != function.defaults.end()) value = &*fallback;
    }
    if (value != nullptr) bound.emplace_back(*value).name = attribute.name;
  }
  return bound;
}

}  // namespace symshape
