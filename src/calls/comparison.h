// Decides whether one set of calls contains another, for `diff` and `covers`.
#pragma once

#include <optional>

#include "symshape/compatibility.h"

namespace symshape {

/// The calls that a model or a contract accepts.
struct AcceptedCalls {
  contract::Method method;
  /// A model's embedded contract, whose declarations apply too.
  std::optional<contract::Method> embedded;
};

/// `scope` accepts the calls that are compared.
Compatibility compare_versions(const AcceptedCalls& old_version, const AcceptedCalls& new_version,
                               const std::optional<contract::Method>& scope);

/// `scope` constrains the declared dims. The others take the sizes that both `target` and `reference` accept.
Compatibility decide_coverage(const AcceptedCalls& target, const contract::Method& scope,
                              const contract::Method& reference);

}  // namespace symshape
