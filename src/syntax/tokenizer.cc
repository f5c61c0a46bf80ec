#include "syntax/tokenizer.h"

#include <array>
#include <charconv>
#include <limits>
#include <utility>

#include "base/text.h"

namespace symshape {
namespace {

constexpr std::size_t kTabWidth = 8;
/// Longest first, so that the first match is the longest.
constexpr std::array<std::string_view, 24> kLongPunctuation = {"//=", "**=", "<<=", ">>=", "...", "//", "**", "<<",
                                                               ">>",  "<=",  ">=",  "==",  "!=",  "->", "+=", "-=",
                                                               "*=",  "/=",  "%=",  "&=",  "|=",  "^=", "@=", ":="};
constexpr std::string_view kPunctuation = "+-*/%&|^~<>()[]{},:.;@=";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_line_end(char c) { return c == '\n' || c == '\r'; }
bool is_quote(char c) { return c == '"' || c == '\''; }
bool is_name_character(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' ||
         static_cast<unsigned char>(c) >= 0x80;
}

class Tokenizer {
 public:
  Tokenizer(std::string_view source, TokenStream::Layout layout, std::uint32_t origin)
      : source_(source), origin_(origin), in_module_(layout == TokenStream::Layout::Module) {}

  std::vector<Token> scan_tokens() && {
    if (source_.size() > kMaxSourceBytes) throw_syntax_error("the text is longer than the limit of 4 MiB", 0);
    for (skip_whitespace(); next_ < source_.size(); skip_whitespace()) {
      if (in_module_ && !within_statement_) emit_indentation();
      within_statement_ = true;
      const std::size_t start = next_;
      const Token::Kind kind = scan_token();
      emit_token(kind, start);
    }
    if (!open_brackets_.empty()) throw_syntax_error("this bracket is never closed", open_brackets_.back());
    end_line();
    for (; !indents_.empty(); indents_.pop_back()) emit_token(Token::Kind::Dedent, next_);
    emit_token(Token::Kind::End, next_);
    return std::move(tokens_);
  }

 private:
  char peek(std::size_t lookahead = 0) const {
    return next_ + lookahead < source_.size() ? source_[next_ + lookahead] : '\0';
  }
  std::uint32_t get_position(std::size_t index) const { return origin_ + static_cast<std::uint32_t>(index); }
  [[noreturn]] void throw_syntax_error(const std::string& message, std::size_t index) const {
    throw SyntaxError(message, get_position(index));
  }
  void emit_token(Token::Kind kind, std::size_t start) {
    tokens_.push_back({kind, get_position(start), source_.substr(start, next_ - start)});
  }

  void skip_whitespace() {
    while (true) {
      if (peek() == ' ' || peek() == '\t' || peek() == '\f') {
        ++next_;
      } else if (peek() == '#') {
        next_ = std::min(source_.find_first_of("\r\n", next_), source_.size());
      } else if (peek() == '\\' && is_line_end(peek(1))) {
        skip_escape();
      } else if (is_line_end(peek())) {
        end_line();
        line_start_ = ++next_;
      } else {
        return;
      }
    }
  }

  void skip_escape() { next_ += peek(1) == '\r' && peek(2) == '\n' ? 3 : 2; }

  void end_line() {
    if (!in_module_ || !within_statement_ || !open_brackets_.empty()) return;
    emit_token(Token::Kind::Newline, next_);
    within_statement_ = false;
  }

  void emit_indentation() {
    std::size_t width = 0;
    for (const char c : source_.substr(line_start_, next_ - line_start_)) {
      width += c == '\t' ? kTabWidth - width % kTabWidth : 1;
    }
    const auto current = [&] { return indents_.empty() ? 0 : indents_.back(); };
    if (width > current()) {
      indents_.push_back(width);
      emit_token(Token::Kind::Indent, next_);
    }
    for (; width < current(); indents_.pop_back()) emit_token(Token::Kind::Dedent, next_);
    if (width != current()) throw_syntax_error("the indentation matches no enclosing block", next_);
  }

  Token::Kind scan_token() {
    if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) return scan_number();
    const std::size_t start = next_;
    while (is_name_character(peek())) ++next_;
    const std::string_view word = source_.substr(start, next_ - start);
    if (is_quote(peek()) && word.size() <= 2 && word.find_first_not_of("rbfuRBFU") == std::string_view::npos) {
      return scan_string();
    }
    return word.empty() ? scan_punctuation() : Token::Kind::Name;
  }

  Token::Kind scan_number() {
    const bool hexadecimal = peek(1) == 'x' || peek(1) == 'X';
    while (is_name_character(peek()) || peek() == '.') {
      const bool exponent = !hexadecimal && (peek() == 'e' || peek() == 'E');
      next_ += exponent && (peek(1) == '+' || peek(1) == '-') ? 2 : 1;
    }
    return Token::Kind::Number;
  }

  Token::Kind scan_string() {
    const std::size_t start = next_;
    const std::string_view quote = source_.substr(start, peek(1) == peek() && peek(2) == peek() ? 3 : 1);
    next_ += quote.size();
    while (next_ < source_.size() && (quote.size() == 3 || !is_line_end(peek()))) {
      if (source_.substr(next_).starts_with(quote)) {
        next_ += quote.size();
        return Token::Kind::String;
      }
      if (peek() == '\\') {
        skip_escape();
      } else {
        ++next_;
      }
    }
    throw_syntax_error("this string is never closed", start);
  }

  Token::Kind scan_punctuation() {
    for (const std::string_view candidate : kLongPunctuation) {
      if (candidate[0] == peek() && source_.substr(next_).starts_with(candidate)) {
        next_ += candidate.size();
        return Token::Kind::Punctuation;
      }
    }
    const char c = peek();
    if (c == '\0') throw_syntax_error("unexpected NUL byte; the source must be encoded as UTF-8", next_);
    if (!kPunctuation.contains(c)) throw_syntax_error("invalid character " + quote_name({&c, 1}), next_);
    if (c == '(' || c == '[' || c == '{') open_brackets_.push_back(next_);
    if (c == ')' || c == ']' || c == '}') {
      if (open_brackets_.empty()) throw_syntax_error("unmatched closing bracket", next_);
      open_brackets_.pop_back();
    }
    ++next_;
    return Token::Kind::Punctuation;
  }

  std::string_view source_;
  std::uint32_t origin_;
  bool in_module_;
  bool within_statement_ = false;
  std::size_t next_ = 0;
  std::size_t line_start_ = 0;
  std::vector<std::size_t> open_brackets_;
  std::vector<std::size_t> indents_;
  std::vector<Token> tokens_;
};

std::string describe_token(const Token& token) {
  switch (token.kind) {
    case Token::Kind::String:
      return "a string";
    case Token::Kind::Newline:
      return "the end of the line";
    case Token::Kind::Indent:
      return "an indented block";
    case Token::Kind::Dedent:
      return "the end of the block";
    case Token::Kind::End:
      return "the end";
    default:
      return "'" + std::string(token.text.substr(0, 40)) + "'";
  }
}

int get_radix(std::string_view digits) {
  if (digits.size() < 2 || digits[0] != '0') return 10;
  switch (digits[1] | 0x20) {  // lower case
    case 'x':
      return 16;
    case 'o':
      return 8;
    case 'b':
      return 2;
    default:
      return 10;
  }
}

}  // namespace

TokenStream::TokenStream(std::string_view source, Layout layout, std::uint32_t origin)
    : tokens_(Tokenizer(source, layout, origin).scan_tokens()) {}

const Token& TokenStream::consume() {
  const Token& token = peek();
  ++next_;
  return token;
}

bool TokenStream::accept(std::string_view text) {
  if (!is_at(text)) return false;
  consume();
  return true;
}

bool TokenStream::accept(Token::Kind kind) {
  if (!is_at(kind)) return false;
  consume();
  return true;
}

void TokenStream::expect(std::string_view text) {
  if (!accept(text)) throw_expected("'" + std::string(text) + "'");
}

const Token& TokenStream::expect_name() {
  if (!is_at(Token::Kind::Name) || is_python_keyword(peek().text)) throw_expected("a name");
  return consume();
}

void TokenStream::throw_expected(std::string_view expected) const {
  throw SyntaxError("expected " + std::string(expected) + ", found " + describe_token(peek()), peek().position);
}

AstNode parse_number_literal(const Token& token, bool negated) {
  std::string digits(token.text);
  std::erase(digits, '_');
  const int base = get_radix(digits);
  if (base != 10) digits.erase(0, 2);
  if (negated) digits.insert(0, 1, '-');
  const bool is_float = base == 10 && digits.find_first_of(".eE") != std::string::npos;

  AstNode literal{.kind = is_float ? AstNode::Kind::Float : AstNode::Kind::Integer, .position = token.position};
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = is_float ? std::from_chars(digits.data(), end, literal.real)
                                      : std::from_chars(digits.data(), end, literal.integer, base);
  if (stop != end || error == std::errc::invalid_argument) {
    throw SyntaxError(describe_token(token) + " is not a number", token.position);
  }
  if (error == std::errc::result_out_of_range) {
    if (!is_float) throw SyntaxError("this integer does not fit in 64 bits", token.position);
    const bool is_underflow = token.text.contains('-');
    literal.real = (negated ? -1 : 1) * (is_underflow ? 0 : std::numeric_limits<double>::infinity());
  }
  return literal;
}

std::string unescape_string(std::string_view text) {
  constexpr std::string_view kEscapes = "\\'\"nrt";
  constexpr std::string_view kUnescapedCharacters = "\\'\"\n\r\t";
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char escaped = text[i] == '\\' && i + 1 < text.size() ? text[i + 1] : '\0';
    if (is_line_end(escaped)) {
      i += text.substr(i + 1).starts_with("\r\n") ? 2 : 1;
    } else if (const std::size_t known = kEscapes.find(escaped); known != std::string_view::npos) {
      result += kUnescapedCharacters[known];
      ++i;
    } else {
      result += text[i];
    }
  }
  return result;
}

}  // namespace symshape
