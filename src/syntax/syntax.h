// A parser of Python expressions. It builds an abstract syntax tree and does no semantic analysis.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "symshape/error.h"

namespace symshape {

/// The parser rejects deeper trees, so recursion over an AST cannot overflow the stack.
inline constexpr std::size_t kMaxAstDepth = 200;
inline constexpr std::size_t kMaxSourceBytes = std::size_t{4} << 20;

class SyntaxError : public Error {
 public:
  SyntaxError(const std::string& message, std::uint32_t position) : Error(Kind::Usage, message), position_(position) {}

  /// The byte offset of the error in the source.
  std::uint32_t position() const { return position_; }

 private:
  std::uint32_t position_;
};

enum class Operator : std::uint8_t {
  Add,
  Subtract,
  Multiply,
  Divide,
  FloorDivide,
  Modulo,
  Power,
  ShiftLeft,
  ShiftRight,
  BitAnd,
  BitOr,
  BitXor,
  // Comparisons.
  Equal,
  NotEqual,
  Less,
  LessOrEqual,
  Greater,
  GreaterOrEqual,
  Is,
  IsNot,
  In,
  NotIn,
};

std::string_view get_operator_text(Operator op);

/// Consecutive operators of equal precedence form one n-ary node, so a long sum has depth 2.
struct AstNode {
  enum class Kind : std::uint8_t {
    Integer,        // `integer`; includes a leading minus sign
    Float,          // `real`; includes a leading minus sign
    Bool,           // `integer`
    None,           // also an omitted bound of a Slice
    String,         // `text`
    FormatString,   // the Strings and expressions of an f-string
    Name,           // `text`
    Negate,         // operand
    Not,            // operand
    Arithmetic,     // two or more, left-associative, each with its `preceding_operator`
    Comparison,     // two or more, each compared with the previous one by its `preceding_operator`
    And,            // two or more
    Or,             // two or more
    Conditional,    // condition, value if true, value if false
    Call,           // function, then arguments
    Keyword,        // the argument `text=operand`
    Starred,        // `*operand`
    Attribute,      // `operand.text`
    Subscript,      // value, index
    Slice,          // start, stop, step
    Tuple,          // items
    List,           // items
    Comprehension,  // item, then Clauses; `integer` is 1 for a generator expression
    Clause,         // `for` targets `in` sequence, then the conditions of its `if`s
  };

  Kind kind = Kind::None;
  /// The operator before this node in an Arithmetic or a Comparison.
  Operator preceding_operator = Operator::Add;
  std::uint16_t depth = 1;
  /// The byte offset of the node in the source.
  std::uint32_t position = 0;
  std::int64_t integer = 0;
  double real = 0;
  std::string text;
  std::vector<AstNode> operands;
};

/// Throws SyntaxError unless all of `source` is one expression.
AstNode parse_expression(std::string_view source);

/// The qualified name, such as `math.floor`, of a Name or a chain of Attributes on one. Empty for any other node.
std::string get_dotted_name(const AstNode& node);

bool is_python_keyword(std::string_view name);

}  // namespace symshape
