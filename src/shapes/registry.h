#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shapes/constraints.h"
#include "shapes/operands.h"

namespace symshape {

/// States when the operator fails and returns its outputs. It must depend only on its operands, because
/// inference caches its result for repeated layers and may call it several times for one node.
using ShapeRule = Outputs (*)(const Operands& in, Constraints& c);
/// The dtype of each output for which the shape rule states none. It is separate so that dtypes are known even
/// where shapes are not.
using DTypeRule = DType (*)(const Operands& in, std::size_t output);

template <std::size_t Input>
DType same_dtype_as_input(const Operands& in, std::size_t /*output*/) {
  return in.get_dtype(Input);
}

template <DType Fixed>
DType fixed_dtype(const Operands& /*in*/, std::size_t /*output*/) {
  return Fixed;
}

/// One rule for each output. The last also applies to all later outputs.
template <DTypeRule... Rules>
DType per_output_dtype(const Operands& in, std::size_t output) {
  constexpr std::array kRules{Rules...};
  return kRules[output < kRules.size() ? output : kRules.size() - 1](in, output);
}

/// A row of a constant table. One row covers every opset of its operator.
struct BuiltinRule {
  std::string_view name;
  ShapeRule shapes;
  DTypeRule dtypes = same_dtype_as_input<0>;
};

/// The built-in rules of one domain.
struct OperatorDomain {
  /// Empty for `ai.onnx`.
  std::string_view name;
  /// A later opset gets the same rules, and is listed under `trusted`.
  int latest_version;
  /// Each returns the table of one family of operators.
  std::span<std::span<const BuiltinRule> (*const)()> families;
};

struct Rule {
  std::function<Outputs(const Operands&, Constraints&)> shapes;
  std::function<DType(const Operands&, std::size_t output)> dtypes = same_dtype_as_input<0>;
  /// The operation's opset is newer than any that the rule was written for.
  bool is_newer_opset = false;
};

/// A rule that a user registered. It overrides built-in rules and earlier user rules.
struct UserRule {
  std::string domain;
  std::string name;
  /// Empty for every overload.
  std::string overload;
  Interval versions;
  /// Where it was defined, for listings.
  std::string origin;
  Rule rule;
};

class Registry {
 public:
  explicit Registry(std::span<const OperatorDomain> domains) : domains_(domains) {}

  void add(UserRule rule) { user_rules_.push_back(std::move(rule)); }
  std::optional<Rule> find(const Operation& operation) const;

  std::span<const OperatorDomain> domains() const { return domains_; }
  std::span<const UserRule> user_rules() const { return user_rules_; }

 private:
  std::span<const OperatorDomain> domains_;
  std::vector<UserRule> user_rules_;
};

}  // namespace symshape
