#include "syntax/syntax.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "syntax/tokenizer.h"

namespace symshape {
namespace {

using Kind = AstNode::Kind;

/// From lowest to highest.
enum class OperatorPrecedence : std::uint8_t {
  Or,
  And,
  Not,
  Comparison,
  BitOr,
  BitXor,
  BitAnd,
  Shift,
  Sum,
  Product,
  Sign,
  Power
};

struct InfixOperator {
  std::string_view text;
  OperatorPrecedence precedence;
};

/// Indexed by Operator, followed by `and` and `or`, which have their own node kinds.
constexpr std::array<InfixOperator, 24> kInfixOperators = {{
    {"+", OperatorPrecedence::Sum},         {"-", OperatorPrecedence::Sum},
    {"*", OperatorPrecedence::Product},     {"/", OperatorPrecedence::Product},
    {"//", OperatorPrecedence::Product},    {"%", OperatorPrecedence::Product},
    {"**", OperatorPrecedence::Power},      {"<<", OperatorPrecedence::Shift},
    {">>", OperatorPrecedence::Shift},      {"&", OperatorPrecedence::BitAnd},
    {"|", OperatorPrecedence::BitOr},       {"^", OperatorPrecedence::BitXor},
    {"==", OperatorPrecedence::Comparison}, {"!=", OperatorPrecedence::Comparison},
    {"<", OperatorPrecedence::Comparison},  {"<=", OperatorPrecedence::Comparison},
    {">", OperatorPrecedence::Comparison},  {">=", OperatorPrecedence::Comparison},
    {"is", OperatorPrecedence::Comparison}, {"is not", OperatorPrecedence::Comparison},
    {"in", OperatorPrecedence::Comparison}, {"not in", OperatorPrecedence::Comparison},
    {"and", OperatorPrecedence::And},       {"or", OperatorPrecedence::Or},
}};

constexpr std::array<std::string_view, 35> kKeywords = {
    "False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
    "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
    "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
    "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield"};

[[noreturn]] void throw_depth_error(std::uint32_t position) {
  throw SyntaxError("the expression is nested deeper than the limit of " + std::to_string(kMaxAstDepth), position);
}

void append_operand(AstNode& parent, AstNode child) {
  if (child.depth >= kMaxAstDepth) throw_depth_error(child.position);
  parent.depth = std::max(parent.depth, static_cast<std::uint16_t>(child.depth + 1));
  parent.operands.push_back(std::move(child));
}

/// Replaces `node` by a new node of `kind` whose first operand is the old one.
void wrap_in_parent(AstNode& node, Kind kind) {
  AstNode parent{.kind = kind, .position = node.position};
  parent.operands.reserve(2);
  append_operand(parent, std::move(node));
  node = std::move(parent);
}

Kind get_chain_kind(OperatorPrecedence precedence) {
  if (precedence == OperatorPrecedence::Or) return Kind::Or;
  if (precedence == OperatorPrecedence::And) return Kind::And;
  return precedence == OperatorPrecedence::Comparison ? Kind::Comparison : Kind::Arithmetic;
}

class ExpressionParser {
 public:
  explicit ExpressionParser(TokenStream& tokens, std::size_t depth = 0) : tokens_(tokens), depth_(depth) {}

  AstNode parse_conditional() {
    AstNode value = parse_binary(OperatorPrecedence::Or);
    if (!tokens_.accept("if")) return value;
    increment_depth();
    AstNode conditional{.kind = Kind::Conditional, .position = value.position};
    append_operand(conditional, parse_binary(OperatorPrecedence::Or));
    append_operand(conditional, std::move(value));
    tokens_.expect("else");
    append_operand(conditional, parse_conditional());
    --depth_;
    return conditional;
  }

  AstNode parse_item_tuple() { return parse_tuple(&ExpressionParser::parse_starred_item); }
  AstNode parse_target_tuple() { return parse_tuple(&ExpressionParser::parse_target); }

 private:
  void increment_depth() {
    if (++depth_ > kMaxAstDepth) throw_depth_error(tokens_.peek().position);
  }

  AstNode make_node(Kind kind) const { return {.kind = kind, .position = tokens_.peek().position}; }

  const InfixOperator* peek_infix() const {
    std::string_view text = tokens_.peek().text;
    if (text == "is" && tokens_.peek(1).text == "not") text = "is not";
    if (text == "not" && tokens_.peek(1).text == "in") text = "not in";
    const auto* found = std::ranges::find(kInfixOperators, text, &InfixOperator::text);
    return found == kInfixOperators.end() ? nullptr : found;
  }

  /// Precedence climbing: parses an expression whose operators have at least `min_precedence`.
  AstNode parse_binary(OperatorPrecedence min_precedence) {
    increment_depth();
    AstNode left = parse_prefix(min_precedence);
    std::optional<OperatorPrecedence> chain;
    for (const InfixOperator* infix = peek_infix(); infix != nullptr && infix->precedence >= min_precedence;
         infix = peek_infix()) {
      if (tokens_.consume().text != infix->text) tokens_.consume();
      if (chain != infix->precedence) wrap_in_parent(left, get_chain_kind(infix->precedence));
      chain = infix->precedence;
      const auto next_precedence = static_cast<OperatorPrecedence>(static_cast<int>(infix->precedence) + 1);
      append_operand(left, parse_binary(infix->precedence == OperatorPrecedence::Power ? OperatorPrecedence::Sign
                                                                                       : next_precedence));
      if (infix->precedence > OperatorPrecedence::Not)
        left.operands.back().preceding_operator = static_cast<Operator>(infix - kInfixOperators.data());
    }
    --depth_;
    return left;
  }

  AstNode parse_prefix(OperatorPrecedence min_precedence) {
    if (min_precedence <= OperatorPrecedence::Not && tokens_.is_at("not"))
      return parse_unary(Kind::Not, OperatorPrecedence::Not);
    if (tokens_.accept("+")) return parse_binary(OperatorPrecedence::Sign);
    if (!tokens_.is_at("-")) return parse_primary();
    if (tokens_.peek(1).kind != Token::Kind::Number || tokens_.peek(2).text == "**") {
      return parse_unary(Kind::Negate, OperatorPrecedence::Sign);
    }
    const std::uint32_t position = tokens_.consume().position;
    AstNode literal = parse_number_literal(tokens_.consume(), true);
    literal.position = position;
    return literal;
  }

  AstNode parse_unary(Kind kind, OperatorPrecedence precedence) {
    AstNode node{.kind = kind, .position = tokens_.consume().position};
    append_operand(node, parse_binary(precedence));
    return node;
  }

  AstNode parse_primary() {
    AstNode value = parse_atom();
    while (true) {
      if (tokens_.accept("(")) {
        wrap_in_parent(value, Kind::Call);
        parse_items_until(")", value, &ExpressionParser::parse_argument);
      } else if (tokens_.accept("[")) {
        wrap_in_parent(value, Kind::Subscript);
        append_operand(value, parse_tuple(&ExpressionParser::parse_subscript_index));
        tokens_.expect("]");
      } else if (tokens_.accept(".")) {
        wrap_in_parent(value, Kind::Attribute);
        value.text = tokens_.expect_name().text;
      } else {
        return value;
      }
    }
  }

  AstNode parse_atom() {
    const Token& token = tokens_.peek();
    if (token.kind == Token::Kind::Number) return parse_number_literal(tokens_.consume(), false);
    if (token.kind == Token::Kind::String) return parse_string_literals();
    if (token.text == "(" || token.text == "[") return parse_bracketed();
    AstNode node = make_node(Kind::None);
    if (token.text == "True" || token.text == "False") {
      node.kind = Kind::Bool;
      node.integer = token.text == "True" ? 1 : 0;
    } else if (token.kind == Token::Kind::Name && !is_python_keyword(token.text)) {
      node.kind = Kind::Name;
      node.text = token.text;
    } else if (token.text == "{" || token.text == "lambda") {
      throw SyntaxError("dicts, sets and lambdas are not supported", token.position);
    } else if (token.text != "None" && token.text != "...") {
      tokens_.throw_expected("an expression");
    }
    tokens_.consume();
    return node;
  }

  AstNode parse_bracketed() {
    AstNode display = make_node(tokens_.is_at("[") ? Kind::List : Kind::Tuple);
    const bool square = tokens_.consume().text == "[";
    const bool trailing_comma = parse_items_until(square ? "]" : ")", display, &ExpressionParser::parse_starred_item);
    if (display.kind != Kind::Tuple || display.operands.size() != 1 || trailing_comma) return display;
    return std::move(display.operands[0]);
  }

  /// Returns whether there is a trailing comma. A single item may be followed by the clauses of a comprehension.
  bool parse_items_until(std::string_view closing_bracket, AstNode& parent, AstNode (ExpressionParser::*parse_item)()) {
    bool comma = false;
    while (!tokens_.accept(closing_bracket)) {
      AstNode next = (this->*parse_item)();
      if (!comma && tokens_.is_at("for")) {
        parse_comprehension_clauses(next);
        next.integer = parent.kind == Kind::List ? 0 : 1;
        tokens_.expect(closing_bracket);
        if (parent.kind == Kind::Call) {
          append_operand(parent, std::move(next));
        } else {
          parent = std::move(next);
        }
        return false;
      }
      append_operand(parent, std::move(next));
      comma = tokens_.accept(",");
      if (!comma && !tokens_.is_at(closing_bracket))
        tokens_.throw_expected("',' or '" + std::string(closing_bracket) + "'");
    }
    return comma;
  }

  void parse_comprehension_clauses(AstNode& element) {
    wrap_in_parent(element, Kind::Comprehension);
    while (tokens_.is_at("for")) {
      AstNode clause{.kind = Kind::Clause, .position = tokens_.consume().position};
      append_operand(clause, parse_target_tuple());
      tokens_.expect("in");
      do {
        append_operand(clause, parse_binary(OperatorPrecedence::Or));
      } while (tokens_.accept("if"));
      append_operand(element, std::move(clause));
    }
  }

  AstNode parse_tuple(AstNode (ExpressionParser::*parse_item)()) {
    constexpr std::array<std::string_view, 7> kTupleTerminators = {"", "]", ")", ":", ";", "=", "in"};
    AstNode value = (this->*parse_item)();
    if (tokens_.is_at(",")) wrap_in_parent(value, Kind::Tuple);
    while (tokens_.accept(",") && !std::ranges::contains(kTupleTerminators, tokens_.peek().text)) {
      append_operand(value, (this->*parse_item)());
    }
    return value;
  }

  AstNode parse_starred_item() {
    return tokens_.is_at("*") ? parse_unary(Kind::Starred, OperatorPrecedence::BitOr) : parse_conditional();
  }
  AstNode parse_target() { return tokens_.is_at("*") ? parse_starred_item() : parse_binary(OperatorPrecedence::BitOr); }

  AstNode parse_argument() {
    if (tokens_.peek(1).text != "=") return parse_starred_item();
    AstNode keyword = make_node(Kind::Keyword);
    keyword.text = tokens_.expect_name().text;
    tokens_.consume();
    append_operand(keyword, parse_conditional());
    return keyword;
  }

  AstNode parse_subscript_index() {
    const auto bound = [&] {
      return tokens_.is_at(":") || tokens_.is_at("]") ? make_node(Kind::None) : parse_conditional();
    };
    AstNode value = tokens_.is_at(":") ? bound() : parse_conditional();
    if (!tokens_.accept(":")) return value;
    wrap_in_parent(value, Kind::Slice);
    append_operand(value, bound());
    append_operand(value, tokens_.accept(":") ? bound() : make_node(Kind::None));
    return value;
  }

  /// Adjacent string literals are concatenated.
  AstNode parse_string_literals() {
    AstNode format_string = make_node(Kind::FormatString);
    append_operand(format_string, make_node(Kind::String));
    while (tokens_.is_at(Token::Kind::String)) {
      const Token& token = tokens_.consume();
      const std::string_view prefix = token.text.substr(0, token.text.find_first_of("\"'"));
      const std::string_view quoted = token.text.substr(prefix.size());
      const std::size_t quotes = quoted.size() >= 6 && quoted[1] == quoted[0] ? 3 : 1;
      const std::string_view inside = quoted.substr(quotes, quoted.size() - 2 * quotes);
      if (prefix.find_first_of("fF") != std::string_view::npos) {
        parse_format_fields(format_string, inside, token.position + static_cast<std::uint32_t>(prefix.size() + quotes));
      } else {
        const bool raw = prefix.find_first_of("rR") != std::string_view::npos;
        format_string.operands.back().text += raw ? std::string(inside) : unescape_string(inside);
      }
    }
    return format_string.operands.size() == 1 ? std::move(format_string.operands[0]) : std::move(format_string);
  }

  void parse_format_fields(AstNode& format_string, std::string_view text, std::uint32_t origin) const {
    for (std::size_t next = 0; next < text.size();) {
      const std::size_t brace = std::min(text.find_first_of("{}", next), text.size());
      format_string.operands.back().text += unescape_string(text.substr(next, brace - next));
      if (brace == text.size()) return;
      if (brace + 1 < text.size() && text[brace + 1] == text[brace]) {
        format_string.operands.back().text += text[brace];
        next = brace + 2;
        continue;
      }
      const std::uint32_t position = origin + static_cast<std::uint32_t>(brace);
      const std::size_t end = text.find('}', brace);
      if (end == brace || end == std::string_view::npos) throw SyntaxError("unmatched brace in an f-string", position);
      std::string_view field = text.substr(brace + 1, end - brace - 1);
      if (field.ends_with("!r") || field.ends_with("!s")) field.remove_suffix(2);
      TokenStream inner(field, TokenStream::Layout::Expression, position + 1);
      append_operand(format_string, ExpressionParser(inner, depth_).parse_conditional());
      if (!inner.is_at(Token::Kind::End) && !inner.is_at(":") && !inner.is_at("=")) inner.throw_expected("'}'");
      append_operand(format_string, {.kind = Kind::String, .position = position});
      next = end + 1;
    }
  }

  TokenStream& tokens_;
  std::size_t depth_;
};

}  // namespace

std::string_view get_operator_text(Operator op) { return kInfixOperators[static_cast<std::size_t>(op)].text; }

bool is_python_keyword(std::string_view name) { return std::ranges::binary_search(kKeywords, name); }

AstNode parse_expression(TokenStream& tokens) { return ExpressionParser(tokens).parse_conditional(); }
AstNode parse_expression_list(TokenStream& tokens) { return ExpressionParser(tokens).parse_item_tuple(); }
AstNode parse_targets(TokenStream& tokens) { return ExpressionParser(tokens).parse_target_tuple(); }

AstNode parse_expression(std::string_view source) {
  TokenStream tokens(source, TokenStream::Layout::Expression);
  AstNode syntax = parse_expression(tokens);
  if (tokens.is_at("=")) tokens.throw_expected("'==' to compare");
  if (!tokens.is_at(Token::Kind::End)) tokens.throw_expected("an operator or the end");
  return syntax;
}

std::string get_dotted_name(const AstNode& node) {
  if (node.kind == Kind::Name) return node.text;
  if (node.kind != Kind::Attribute) return {};
  const std::string owner = get_dotted_name(node.operands[0]);
  return owner.empty() ? owner : owner + "." + node.text;
}

}  // namespace symshape
