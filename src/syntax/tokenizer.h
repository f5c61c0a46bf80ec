// A tokenizer for Python's lexical grammar.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "syntax/syntax.h"

namespace symshape {

struct Token {
  /// A keyword is a Name. A String's text includes its prefix and quotes.
  enum class Kind : std::uint8_t { Name, Number, String, Punctuation, Newline, Indent, Dedent, End };

  Kind kind = Kind::End;
  std::uint32_t position = 0;
  std::string_view text;
};

/// A cursor over the tokens of `source`, which must outlive it. Throws SyntaxError.
class TokenStream {
 public:
  /// Newline, Indent and Dedent tokens are produced only for a Module.
  enum class Layout : std::uint8_t { Expression, Module };

  /// `origin` is added to every position, for a `source` that is a substring of a larger text.
  TokenStream(std::string_view source, Layout layout, std::uint32_t origin = 0);

  /// Returns the End token for any index past the end.
  const Token& peek(std::size_t lookahead = 0) const {
    return tokens_[std::min(next_ + lookahead, tokens_.size() - 1)];
  }
  /// The last consumed token, or the End token if none has been consumed.
  const Token& previous() const { return tokens_[std::min(next_ - 1, tokens_.size() - 1)]; }
  const Token& consume();
  bool is_at(std::string_view text) const { return peek().text == text; }
  bool is_at(Token::Kind kind) const { return peek().kind == kind; }
  /// Consumes the next token if it matches, and returns whether it did.
  bool accept(std::string_view text);
  bool accept(Token::Kind kind);
  void expect(std::string_view text);
  /// Consumes a name that is not a keyword, or throws.
  const Token& expect_name();
  /// Throws a SyntaxError that names `expected` and the next token.
  [[noreturn]] void throw_expected(std::string_view expected) const;

  std::size_t get_checkpoint() const { return next_; }
  void restore_checkpoint(std::size_t checkpoint) { next_ = checkpoint; }

 private:
  std::vector<Token> tokens_;
  std::size_t next_ = 0;
};

/// Parses an expression without a top-level comma. Stops at the first token that cannot continue it.
AstNode parse_expression(TokenStream& tokens);
/// Parses an expression in which top-level commas form a tuple.
AstNode parse_expression_list(TokenStream& tokens);
/// Parses the targets of a `for`, up to its `in`.
AstNode parse_targets(TokenStream& tokens);

/// Converts a Number token to an Integer or Float node.
AstNode parse_number_literal(const Token& token, bool negated);
/// Decodes the escape sequences in the body of a string literal.
std::string unescape_string(std::string_view text);

}  // namespace symshape
