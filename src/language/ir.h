// The tree IR of compiled functions: every name is resolved, and every call has all its arguments in parameter order.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "language/object.h"
#include "language/source.h"

namespace symshape::language {

struct Builtin;

struct IrNode {
  enum class Op : std::uint8_t {
    // Expressions. Local, Index, Tuple and Starred can also be assignment targets.
    Literal,          // `literal`
    Local,            // `index`
    Call,             // arguments; `index` is the function
    Builtin,          // arguments; `builtin`
    Negate,           // operand
    Not,              // operand
    Arithmetic,       // as in AstNode
    Comparison,       // as in AstNode
    And,              // left, right
    Or,               // left, right
    Conditional,      // condition, value if true, value if false
    Index,            // sequence, index
    Slice,            // sequence, start, stop, step
    List,             // items
    Tuple,            // items
    Starred,          // sequence
    Format,           // parts
    BlockExpression,  // a Block, then the value; comprehensions are lowered to this
    // Statements. An expression is also a statement.
    Block,            // statements
    Assign,           // value, then targets
    AugmentedAssign,  // target, value with its `joined_by`
    If,               // condition, Block, Block
    For,              // sequence, target, Block
    While,            // condition, Block
    Assert,           // condition, message
    Return,           // value
    Break,
    Continue,
  };

  Op op = Op::Literal;
  Operator joined_by = Operator::Add;
  std::uint32_t position = 0;
  std::uint32_t index = 0;
  const Builtin* builtin = nullptr;
  Object literal = Object::Kind::None;
  std::vector<IrNode> operands;
};

struct CompiledFunction {
  /// The parameters come first.
  std::vector<std::string> locals;
  IrNode body;
  std::uint32_t position = 0;
  /// The function computes a global or a default value. Python evaluates that only once, so no rule may mutate the list
  /// that it returns.
  bool is_constant = false;
};

struct Module {
  SourceFile source;
  std::deque<CompiledFunction> functions;
  std::vector<String> strings;
};

}  // namespace symshape::language
