// The top-level symbol table of a rules file. Top-level code is not executed, and only what a rule uses is parsed, so
// the file may contain any other Python code.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "language/source.h"
#include "syntax/tokenizer.h"

namespace symshape::language {

struct GlobalBinding {
  /// Mutable: other code may rebind or mutate it.
  enum class Kind : std::uint8_t { Function, Constant, Import, Mutable };

  Kind kind = Kind::Mutable;
  /// The token of a Function's `def`, or the first token of a Constant's value.
  std::size_t token_index = 0;
  /// The qualified name of an Import, such as `math.ceil`.
  std::string imported;
};

/// A function's registration, by decorator or by call.
struct Registration {
  /// The call of `rule`.
  AstNode call;
  /// The token of the function's `def`.
  std::size_t function_token = 0;
};

struct ModuleSymbolTable {
  /// The dotted name with its first component resolved through the imports: `symshape.rule` for `rule`. Empty if that
  /// component is another kind of global.
  std::string get_qualified_name(const AstNode& name) const;
  /// Throws SyntaxError unless `name` is a function of this file.
  std::size_t find_function_token(const AstNode& name) const;

  std::map<std::string, GlobalBinding, std::less<>> globals;
  std::vector<Registration> registrations;
};

ModuleSymbolTable build_symbol_table(TokenStream& tokens, std::vector<Diagnostic>& diagnostics);

}  // namespace symshape::language
