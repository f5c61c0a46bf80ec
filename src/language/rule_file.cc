#include "language/rule_file.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "language/alias_analysis.h"
#include "language/binding.h"
#include "language/compiler.h"
#include "language/evaluation.h"
#include "language/signature.h"

namespace symshape::language {
namespace {

constexpr std::size_t kMaxDiagnostics = 100;

DType infer_output_dtype(const RuleSignature& signature, const Registry& builtins, const Operands& in,
                         std::size_t output) {
  if (signature.dtypes.empty()) {
    const std::optional<Rule> replaced = builtins.find(in.operation());
    return replaced ? replaced->dtypes(in, output) : in.get_dtype(0);
  }
  const DTypeSource& choice = signature.dtypes[std::min(output, signature.dtypes.size() - 1)];
  return choice.fixed != DType::Unknown ? choice.fixed
                                        : get_parameter_dtype(signature.entry, choice.parameter_index, in);
}

}  // namespace

struct RuleFile::CompiledRules {
  CompiledRules(std::string name, std::string text) : module{SourceFile(std::move(name), std::move(text))} {
    collect_errors([&] { compile(); });
    if (signatures.empty() && diagnostics.empty()) {
      diagnostics.push_back({0, "this file registers no rule; decorate a function with @rule(\"domain::Name\")"});
    }
  }

  template <class Action>
  void collect_errors(Action action) {
    try {
      action();
    } catch (const SyntaxError& error) {
      diagnostics.push_back({error.position(), error.what()});
    }
  }

  void compile() {
    TokenStream tokens(module.source.text(), TokenStream::Layout::Module);
    const ModuleSymbolTable symbol_table = build_symbol_table(tokens, diagnostics);
    Compiler compiler(module, tokens, symbol_table);
    for (const Registration& registration : symbol_table.registrations) {
      collect_errors([&] { signatures.push_back(build_signature(compiler, registration)); });
    }
    compiler.lower_functions(diagnostics);
  }

  Module module;
  std::vector<RuleSignature> signatures;
  /// Errors only.
  std::vector<Diagnostic> diagnostics;
};

RuleFile::RuleFile(std::string name, std::string text)
    : compiled_(std::make_shared<CompiledRules>(std::move(name), std::move(text))) {}

std::vector<std::string> RuleFile::format_diagnostics() const {
  std::vector<Diagnostic> all = compiled_->diagnostics;
  check_aliasing(compiled_->module, compiled_->signatures, all);
  std::set<std::tuple<std::uint32_t, std::string, bool>> distinct;
  for (Diagnostic& found : all) distinct.emplace(found.position, std::move(found.message), found.is_warning);
  std::vector<std::string> rendered;
  for (auto next = distinct.begin(); next != distinct.end() && rendered.size() < kMaxDiagnostics; ++next) {
    rendered.push_back(
        compiled_->module.source.format_diagnostic({std::get<0>(*next), std::get<1>(*next), std::get<2>(*next)}));
  }
  return rendered;
}

void RuleFile::require_valid() const {
  if (compiled_->diagnostics.empty()) return;
  const Diagnostic& first = *std::ranges::min_element(compiled_->diagnostics, {}, &Diagnostic::position);
  throw Error(Error::Kind::Usage, compiled_->module.source.format_diagnostic(first));
}

void RuleFile::register_rules(Registry& registry) const {
  require_valid();
  for (const RuleSignature& signature : compiled_->signatures) {
    const Schema& schema = signature.schema;
    Rule rule{
        [compiled = compiled_, &signature](const Operands& in, Constraints& c) {
          return apply_rule(compiled->module, signature, in, c);
        },
        [compiled = compiled_, &signature, builtins = Registry(registry.domains())](
            const Operands& in, std::size_t output) { return infer_output_dtype(signature, builtins, in, output); }};
    registry.add({schema.domain, schema.name, schema.overload, signature.versions,
                  compiled_->module.source.format_location(signature.position), std::move(rule)});
  }
}

std::string call_shape_library(std::string_view call) {
  Module module{SourceFile("shapes", "symshape.shapes." + std::string(call))};
  TokenStream tokens(module.source.text(), TokenStream::Layout::Expression);
  const ModuleSymbolTable symbol_table{{{"symshape", {GlobalBinding::Kind::Import, 0, "symshape"}}}};
  Compiler compiler(module, tokens, symbol_table);
  const std::uint32_t function_index = compiler.declare_constant(parse_expression(tokens));
  std::vector<Diagnostic> diagnostics;
  compiler.lower_functions(diagnostics);
  if (!diagnostics.empty()) throw Error(Error::Kind::Usage, diagnostics[0].message);
  return evaluate_to_text(module, function_index);
}

}  // namespace symshape::language
