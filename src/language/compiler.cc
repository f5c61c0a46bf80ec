#include "language/compiler.h"

#include <utility>

#include "language/lowering.h"

namespace symshape::language {

std::uint32_t Compiler::add_function(FunctionDefinition definition, bool is_constant) {
  module_.functions.push_back({.position = definition.position, .is_constant = is_constant});
  definitions_.push_back(std::move(definition));
  return static_cast<std::uint32_t>(definitions_.size() - 1);
}

std::uint32_t Compiler::declare_function(std::size_t token_index) {
  if (const auto known = function_by_token_.find(token_index); known != function_by_token_.end()) return known->second;
  if (const auto cached_error = error_by_token_.find(token_index); cached_error != error_by_token_.end())
    throw cached_error->second;
  tokens_.restore_checkpoint(token_index);
  try {
    return function_by_token_.emplace(token_index, add_function(parse_function(tokens_), false)).first->second;
  } catch (const SyntaxError& error) {
    error_by_token_.emplace(token_index, error);
    throw;
  }
}

std::uint32_t Compiler::declare_constant(AstNode value) {
  FunctionDefinition definition{.position = value.position};
  definition.body.push_back({.kind = Statement::Kind::Return, .position = value.position});
  definition.body[0].parts.push_back(std::move(value));
  return add_function(std::move(definition), true);
}

std::uint32_t Compiler::declare_default(const Parameter& parameter) {
  if (!default_by_parameter_.contains(&parameter))
    default_by_parameter_.emplace(&parameter, declare_constant(*parameter.default_value));
  return default_by_parameter_[&parameter];
}

AstNode Compiler::parse_global_value(const GlobalBinding& constant) {
  tokens_.restore_checkpoint(constant.token_index);
  AstNode value = parse_expression_list(tokens_);
  if (!tokens_.is_at(Token::Kind::Newline)) tokens_.throw_expected("the end of the line");
  return value;
}

std::uint32_t Compiler::declare_global(const GlobalBinding& constant) {
  if (!function_by_token_.contains(constant.token_index)) {
    function_by_token_.emplace(constant.token_index, this->declare_constant(parse_global_value(constant)));
  }
  return function_by_token_[constant.token_index];
}

void Compiler::lower_functions(std::vector<Diagnostic>& diagnostics) {
  // Lowering a function appends the functions that it uses.
  std::size_t next = 0;
  for (; next < definitions_.size(); ++next)
    lower_function(*this, definitions_[next], module_.functions[next], diagnostics);
}

}  // namespace symshape::language
