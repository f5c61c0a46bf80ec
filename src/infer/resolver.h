#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "graph/program.h"
#include "shapes/registry.h"

namespace symshape {

/// The implementation of an operation: a rule, a function of the model, or neither.
struct ResolvedOperation {
  const Rule* rule = nullptr;
  const Function* function = nullptr;
  bool has_references = false;
  /// The result depends only on the operation and its input types.
  bool is_cacheable = false;
  /// For identical input values, data-dependent output sizes are identical too.
  bool is_deterministic = false;
  bool is_resolved = false;
};

/// Resolves each operation once and caches the result.
class OperationResolver {
 public:
  OperationResolver(const Program& program, const Registry& registry);

  const ResolvedOperation& operator()(const Operation& operation) {
    ResolvedOperation& resolved = resolved_operations_[operation.id];
    if (!resolved.is_resolved) resolved = resolve(operation);
    return resolved;
  }

 private:
  using FunctionKey = std::tuple<std::string_view, std::string_view, std::string_view>;

  ResolvedOperation resolve(const Operation& operation);

  const Registry& registry_;
  std::vector<ResolvedOperation> resolved_operations_;
  std::deque<Rule> rules_;
  /// The last operation of each name, and its rule.
  boost::unordered_flat_map<std::string_view, std::pair<const Operation*, const Rule*>> last_rule_by_name_;
  boost::unordered_flat_map<FunctionKey, const Function*> functions_;
};

/// The attributes of `operation` in a call of `function` by `caller`: each reference replaced by what it refers to,
/// or dropped if the caller leaves that out and it has no default.
std::vector<Attribute> bind_references(const Operation& operation, const Operation& caller, const Function& function);

}  // namespace symshape
