// Shape rules that users write in a subset of Python.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "shapes/registry.h"

namespace symshape::language {

/// The compiled rules of one file. Immutable, so threads may share it.
class RuleFile {
 public:
  /// Does not throw for errors in `text`; `format_diagnostics` lists them.
  RuleFile(std::string name, std::string text);

  /// Errors and warnings in source order, each with its line and a caret.
  std::vector<std::string> format_diagnostics() const;
  /// Throws Error (Usage) with the first error, if there is one.
  void require_valid() const;
  /// Calls `require_valid`, then adds the rules, which share ownership of the compiled code.
  void register_rules(Registry& registry) const;

 private:
  struct CompiledRules;
  std::shared_ptr<const CompiledRules> compiled_;
};

/// Evaluates a call of the shape library on literals, such as `broadcast([2, 1], [3])`, and returns the literal result.
/// Throws Error: Rejected for sizes that the shape function does not accept, else Usage.
std::string call_shape_library(std::string_view call);

}  // namespace symshape::language
