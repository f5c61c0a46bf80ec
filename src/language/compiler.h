#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "language/ir.h"
#include "language/statement.h"
#include "language/symbol_table.h"

namespace symshape::language {

/// Compiles the declared functions and their dependencies. All methods except `lower_functions` throw SyntaxError.
class Compiler {
 public:
  Compiler(Module& module, TokenStream& tokens, const ModuleSymbolTable& symbol_table)
      : module_(module), tokens_(tokens), symbol_table_(symbol_table) {}

  /// Returns the index of the function whose `def` is at `token_index`. `lower_functions` compiles its body.
  std::uint32_t declare_function(std::size_t token_index);
  const FunctionDefinition& get_definition(std::uint32_t function_index) const { return definitions_[function_index]; }
  /// Returns the index of a new function that evaluates an expression over the globals.
  std::uint32_t declare_constant(AstNode value);
  /// Like `declare_constant`, for a parameter's default value and for a global Constant.
  std::uint32_t declare_default(const Parameter& parameter);
  std::uint32_t declare_global(const GlobalBinding& constant);
  AstNode parse_global_value(const GlobalBinding& constant);

  void lower_functions(std::vector<Diagnostic>& diagnostics);

  Module& module() { return module_; }
  const ModuleSymbolTable& symbol_table() const { return symbol_table_; }

 private:
  std::uint32_t add_function(FunctionDefinition definition, bool is_constant);

  Module& module_;
  TokenStream& tokens_;
  const ModuleSymbolTable& symbol_table_;
  /// Indexed like `Module::functions`.
  std::deque<FunctionDefinition> definitions_;
  std::map<std::size_t, std::uint32_t> function_by_token_;
  std::map<std::size_t, SyntaxError> error_by_token_;
  std::map<const Parameter*, std::uint32_t> default_by_parameter_;
};

}  // namespace symshape::language
