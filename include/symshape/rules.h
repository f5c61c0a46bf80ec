// Shape rules for custom operators, written in a subset of Python. See docs/rules.md.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace symshape {

namespace language {
class RuleFile;
}

/// A compiled rules file, for `Options::rules`. Cheap to copy and safe to use from several threads.
class Rules {
 public:
  /// Throws Error with the file, the line and a caret if the rules do not compile.
  static Rules open(const std::string& path);
  /// Messages use `name` as the file name.
  static Rules from_source(std::string source, std::string name = "rules");

  /// Reports every error, and every input list that a rule mutates or returns, each with its line and a caret.
  static std::vector<std::string> lint(const std::string& path);

 private:
  friend struct RulesAccess;
  std::shared_ptr<const language::RuleFile> file_;
};

struct OperatorInfo {
  /// `Conv`, `com.microsoft::Gelu`, `aten::add.Tensor`.
  std::string name;
  /// The opsets that a user's rule is limited to.
  std::optional<std::int64_t> since;
  std::optional<std::int64_t> until;
  /// The file and line of a user's rule. Empty for one that is built in.
  std::string origin;
};

/// The operators that have a rule, sorted by name. `pattern` is a case-insensitive substring, or a glob over the whole
/// name if it contains `*` or `?`.
std::vector<OperatorInfo> list_operators(std::string_view pattern = {}, const std::vector<Rules>& rules = {});

}  // namespace symshape
