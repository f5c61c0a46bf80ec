#include "language/statement.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/format.h"

namespace symshape::language {
namespace {

using Block = std::vector<Statement>;

/// An `elif` counts as a level.
constexpr int kMaxBlockDepth = 100;
/// The alias analysis uses one bit of a 64-bit mask for each parameter.
constexpr std::size_t kMaxParameters = 64;
constexpr std::array<std::string_view, 12> kUnsupportedKeywords = {
    "async", "await", "class", "def", "from", "global", "import", "nonlocal", "try", "with", "yield", "@"};

Block parse_block(TokenStream& tokens, int depth);

bool is_at_statement_end(const TokenStream& tokens) { return tokens.is_at(Token::Kind::Newline) || tokens.is_at(";"); }

std::optional<Operator> parse_augmented_operator(std::string_view text) {
  if (!text.ends_with('=')) return std::nullopt;
  text.remove_suffix(1);
  for (int op = 0; op < static_cast<int>(Operator::Equal); ++op) {
    if (get_operator_text(static_cast<Operator>(op)) == text) return static_cast<Operator>(op);
  }
  return std::nullopt;
}

void parse_assertion(TokenStream& tokens, Statement& assertion) {
  const char* start = tokens.peek().text.data();
  assertion.parts.push_back(parse_expression(tokens));
  assertion.text = std::string_view(start, tokens.previous().text.data() + tokens.previous().text.size());
  if (tokens.accept(",")) assertion.parts.push_back(parse_expression(tokens));
}

/// Returns false for `name: type`, which does nothing.
bool parse_assignment(TokenStream& tokens, Statement& statement) {
  statement.parts.push_back(parse_expression_list(tokens));
  if (tokens.accept(":")) {
    parse_expression(tokens);
    if (!tokens.is_at("=")) return false;
  }
  if (const std::optional<Operator> op = parse_augmented_operator(tokens.peek().text)) {
    tokens.consume();
    statement.kind = Statement::Kind::AugmentedAssign;
    statement.op = *op;
    statement.parts.push_back(parse_expression_list(tokens));
    return true;
  }
  while (tokens.accept("=")) {
    statement.kind = Statement::Kind::Assign;
    statement.parts.push_back(parse_expression_list(tokens));
  }
  return true;
}

void parse_simple_statement(TokenStream& tokens, Block& block) {
  Statement statement{Statement::Kind::Expression, tokens.peek().position};
  if (std::ranges::count(kUnsupportedKeywords, tokens.peek().text) != 0) {
    throw SyntaxError(format_text("'{}' is not supported inside a rule", tokens.peek().text), statement.position);
  }
  if (tokens.accept("pass")) return;
  if (tokens.is_at("break") || tokens.is_at("continue")) {
    statement.kind = tokens.consume().text == "break" ? Statement::Kind::Break : Statement::Kind::Continue;
  } else if (tokens.accept("return")) {
    statement.kind = Statement::Kind::Return;
    statement.parts.push_back(is_at_statement_end(tokens) ? AstNode{.position = statement.position}
                                                          : parse_expression_list(tokens));
  } else if (tokens.is_at("raise") || tokens.is_at("del")) {
    statement.kind = tokens.consume().text == "raise" ? Statement::Kind::Raise : Statement::Kind::Delete;
    statement.parts.push_back(parse_expression(tokens));
  } else if (tokens.accept("assert")) {
    statement.kind = Statement::Kind::Assert;
    parse_assertion(tokens, statement);
  } else if (!parse_assignment(tokens, statement)) {
    return;
  }
  block.push_back(std::move(statement));
}

void parse_line(TokenStream& tokens, Block& block) {
  do {
    parse_simple_statement(tokens, block);
  } while (tokens.accept(";") && !tokens.is_at(Token::Kind::Newline));
  if (!tokens.accept(Token::Kind::Newline)) tokens.throw_expected("the end of the line");
}

Statement parse_compound_statement(TokenStream& tokens, int depth) {
  const Token& keyword = tokens.consume();
  if (depth > kMaxBlockDepth) {
    throw SyntaxError(format_text("blocks nest deeper than the limit of {}", kMaxBlockDepth), keyword.position);
  }
  Statement statement{keyword.text == "while" ? Statement::Kind::While : Statement::Kind::If, keyword.position};
  if (keyword.text == "for") {
    statement.kind = Statement::Kind::For;
    statement.parts.push_back(parse_targets(tokens));
    tokens.expect("in");
  }
  statement.parts.push_back(parse_expression_list(tokens));
  statement.body = parse_block(tokens, depth);
  if (statement.kind != Statement::Kind::If) {
    if (tokens.is_at("else")) throw SyntaxError("'else' after a loop is not supported", tokens.peek().position);
  } else if (tokens.is_at("elif")) {
    statement.else_body.push_back(parse_compound_statement(tokens, depth + 1));
  } else if (tokens.accept("else")) {
    statement.else_body = parse_block(tokens, depth);
  }
  return statement;
}

Block parse_block(TokenStream& tokens, int depth) {
  Block block;
  tokens.expect(":");
  if (!tokens.accept(Token::Kind::Newline)) {
    parse_line(tokens, block);
    return block;
  }
  if (!tokens.accept(Token::Kind::Indent)) tokens.throw_expected("an indented block");
  while (!tokens.accept(Token::Kind::Dedent)) {
    if (tokens.is_at("if") || tokens.is_at("for") || tokens.is_at("while")) {
      block.push_back(parse_compound_statement(tokens, depth + 1));
    } else {
      parse_line(tokens, block);
    }
  }
  return block;
}

std::vector<Parameter> parse_parameters(TokenStream& tokens) {
  std::vector<Parameter> parameters;
  bool keyword_only = false;
  tokens.expect("(");
  while (!tokens.accept(")")) {
    const std::uint32_t position = tokens.peek().position;
    if (tokens.is_at("**") || (tokens.is_at("*") && tokens.peek(1).text != ",")) {
      throw SyntaxError("*args and **kwargs are not supported; a list[list[int]] takes any number of inputs", position);
    }
    if (tokens.accept("*")) {
      keyword_only = true;
    } else if (!tokens.accept("/")) {
      Parameter parameter{std::string(tokens.expect_name().text), position, keyword_only};
      if (std::ranges::count(parameters, parameter.name, &Parameter::name) != 0) {
        throw SyntaxError(format_text("duplicate parameter '{}'", parameter.name), position);
      }
      if (parameters.size() == kMaxParameters) {
        throw SyntaxError(format_text("a function may have at most {} parameters", kMaxParameters), position);
      }
      if (tokens.accept(":")) parameter.annotation = parse_expression(tokens);
      if (tokens.accept("=")) parameter.default_value = parse_expression(tokens);
      parameters.push_back(std::move(parameter));
    }
    if (!tokens.is_at(")")) tokens.expect(",");
  }
  return parameters;
}

}  // namespace

FunctionDefinition parse_function(TokenStream& tokens) {
  tokens.expect("def");
  const Token& name = tokens.expect_name();
  FunctionDefinition function{std::string(name.text), name.position, parse_parameters(tokens)};
  if (tokens.accept("->")) function.return_annotation = parse_expression(tokens);
  function.body = parse_block(tokens, 0);
  return function;
}

}  // namespace symshape::language
