#include "symshape/rules.h"

#include <fnmatch.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "api/registry.h"
#include "base/file.h"
#include "language/rule_file.h"
#include "operators/builtin.h"
#include "syntax/syntax.h"

namespace symshape {
namespace {

std::string read_source(const std::string& path) {
  // Read just past the limit, so that the compiler reports the file as too large.
  return std::string(MappedFile(path).bytes().substr(0, kMaxSourceBytes + 4));
}

std::string format_qualified_name(std::string_view domain, std::string_view name) {
  return domain.empty() ? std::string(name) : std::string(domain) + "::" + std::string(name);
}

OperatorInfo make_operator_info(const UserRule& rule) {
  OperatorInfo info{.name = format_qualified_name(rule.domain, rule.name), .origin = rule.origin};
  if (!rule.overload.empty() && rule.overload != "default") info.name += "." + rule.overload;
  if (rule.versions.has_low()) info.since = rule.versions.low;
  if (rule.versions.has_high()) info.until = rule.versions.high;
  return info;
}

}  // namespace

struct RulesAccess {
  static const language::RuleFile* get_file(const Rules& rules) { return rules.file_.get(); }
};

Rules Rules::open(const std::string& path) { return from_source(read_source(path), path); }

Rules Rules::from_source(std::string source, std::string name) {
  Rules rules;
  rules.file_ = std::make_shared<language::RuleFile>(std::move(name), std::move(source));
  rules.file_->require_valid();
  return rules;
}

std::vector<std::string> Rules::lint(const std::string& path) {
  return language::RuleFile(path, read_source(path)).format_diagnostics();
}

Registry build_registry(const std::vector<Rules>& rules) {
  Registry registry(get_builtin_domains());
  for (const Rules& next : rules) {
    if (const language::RuleFile* file = RulesAccess::get_file(next)) file->register_rules(registry);
  }
  return registry;
}

std::vector<OperatorInfo> list_operators(std::string_view pattern, const std::vector<Rules>& rules) {
  const Registry registry = build_registry(rules);
  std::vector<OperatorInfo> operators;
  for (const UserRule& rule : registry.user_rules()) operators.push_back(make_operator_info(rule));
  for (const OperatorDomain& domain : registry.domains()) {
    for (const auto family : domain.families) {
      for (const BuiltinRule& rule : family()) operators.push_back({format_qualified_name(domain.name, rule.name)});
    }
  }
  const std::string wildcard = pattern.find_first_of("*?") == std::string_view::npos ? "*" : "";
  const std::string glob = wildcard + std::string(pattern) + wildcard;
  std::erase_if(operators,
                [&](const OperatorInfo& op) { return fnmatch(glob.c_str(), op.name.c_str(), FNM_CASEFOLD) != 0; });
  std::ranges::sort(operators, {}, [](const OperatorInfo& op) { return std::tie(op.name, op.since, op.origin); });
  return operators;
}

}  // namespace symshape
