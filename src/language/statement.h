// The parser of function definitions. src/syntax parses their expressions.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "syntax/tokenizer.h"

namespace symshape::language {

struct Statement {
  enum class Kind : std::uint8_t {
    Expression,       // value
    Assign,           // targets, then the value
    AugmentedAssign,  // target, value; `op` is that of `+=`
    Delete,           // targets
    If,               // condition
    For,              // targets, sequence
    While,            // condition
    Assert,           // condition, optional message; `text` is the condition's source
    Raise,            // exception
    Return,           // value
    Break,
    Continue,
  };

  Kind kind;
  std::uint32_t position = 0;
  Operator op = Operator::Add;
  std::string_view text;
  std::vector<AstNode> parts;
  std::vector<Statement> body;
  std::vector<Statement> else_body;
};

struct Parameter {
  std::string name;
  std::uint32_t position = 0;
  bool keyword_only = false;
  std::optional<AstNode> annotation;
  std::optional<AstNode> default_value;
};

struct FunctionDefinition {
  std::string name;
  std::uint32_t position = 0;
  std::vector<Parameter> parameters;
  std::optional<AstNode> return_annotation;
  std::vector<Statement> body;
};

/// Parses the function whose `def` is at the cursor. Throws SyntaxError, also for valid Python outside the subset.
FunctionDefinition parse_function(TokenStream& tokens);

}  // namespace symshape::language
