// Mutates one token or one line of Python source.
#include <algorithm>
#include <array>
#include <vector>

#include "mutator.h"
#include "syntax/tokenizer.h"

namespace symshape::fuzz {
namespace {

/// An Operand is a name, a number or a string.
enum class TokenRole : std::uint8_t { Other, Operand, Function, Method, Operator };

struct ClassifiedToken {
  TokenRole role;
  std::string_view text;
};

constexpr auto kOperators = std::to_array<std::string_view>(
    {"+", "-", "*", "/", "//", "%", "**", "<<", ">>", "&", "|", "==", "!=", "<", "<=", ">", ">=", "and", "or"});

TokenRole classify_next_token(const TokenStream& tokens) {
  const Token& token = tokens.peek();
  if (std::ranges::count(kOperators, token.text) != 0) return TokenRole::Operator;
  if (token.kind > Token::Kind::String || is_python_keyword(token.text)) return TokenRole::Other;
  if (tokens.previous().text == ".") return TokenRole::Method;
  return tokens.peek(1).text == "(" ? TokenRole::Function : TokenRole::Operand;
}

std::vector<ClassifiedToken> classify_tokens(std::string_view source) {
  std::vector<ClassifiedToken> classified_tokens;
  for (TokenStream tokens(source, TokenStream::Layout::Expression); !tokens.is_at(Token::Kind::End); tokens.consume()) {
    if (const TokenRole role = classify_next_token(tokens); role != TokenRole::Other)
      classified_tokens.push_back({role, tokens.peek().text});
  }
  return classified_tokens;
}

/// The line around a random byte, without its indentation.
std::string_view choose_line(std::string_view source, Random& random) {
  const std::size_t start = source.rfind('\n', random.next_index(source.size() + 1)) + 1;
  source.remove_prefix(std::min(source.find_first_not_of(' ', start), source.size()));
  return source.substr(0, source.find('\n'));
}

}  // namespace

std::string mutate_file(std::string_view file, std::string_view donor, Random& random) try {
  const std::vector<ClassifiedToken> classified_tokens = classify_tokens(file);
  if (classified_tokens.empty() || random.next_one_in(8)) {
    const std::string_view line = choose_line(file, random);
    const auto start = static_cast<std::size_t>(line.data() - file.data());
    const std::string indentation(start - (file.substr(0, start).rfind('\n') + 1), ' ');
    return replace_substring(file, line,
                             std::string(choose_line(donor, random)) + '\n' + indentation + std::string(line));
  }
  const ClassifiedToken selected_token = random.choose_element(classified_tokens);
  if (selected_token.role == TokenRole::Operator)
    return replace_substring(file, selected_token.text, ' ' + std::string(random.choose_element(kOperators)) + ' ');
  // The donor's variables are rarely defined in `file`.
  std::vector<ClassifiedToken> candidates =
      selected_token.role == TokenRole::Operand ? classified_tokens : classify_tokens(donor);
  std::erase_if(candidates, [&](ClassifiedToken other) { return other.role != selected_token.role; });
  if (candidates.empty()) return {};
  std::string text(random.choose_element(candidates).text);
  if (selected_token.role == TokenRole::Operand && random.next_one_in(2))
    text = std::to_string(random.mutate_integer(0));
  if (selected_token.role == TokenRole::Operand && random.next_one_in(2)) {
    text = '(' + std::string(selected_token.text) + ' ' + std::string(random.choose_element(kOperators)) + ' ' + text +
           ')';
  }
  return replace_substring(file, selected_token.text, text);
} catch (const SyntaxError&) {
  return {};
}

}  // namespace symshape::fuzz
