#include "language/symbol_table.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

namespace symshape::language {
namespace {

// How torch/jit/_shape_functions.py registers its functions.
constexpr std::string_view kAddMapping = "add_shape_compute_mapping";
constexpr std::string_view kAddBoundedMapping = "add_bounded_compute_mapping";

constexpr std::array<std::string_view, 4> kContinuations = {"elif", "else", "except", "finally"};

class SymbolTableBuilder {
 public:
  SymbolTableBuilder(TokenStream& tokens, std::vector<Diagnostic>& diagnostics)
      : tokens_(tokens), diagnostics_(diagnostics) {}

  ModuleSymbolTable read() && {
    while (!tokens_.is_at(Token::Kind::End)) {
      const std::size_t start = tokens_.get_checkpoint();
      const std::size_t end = find_statement_end();
      tokens_.restore_checkpoint(start);
      try {
        read_statement(end);
      } catch (const SyntaxError& error) {
        diagnostics_.push_back({error.position(), error.what()});
      }
      tokens_.restore_checkpoint(end);
    }
    mark_declared_globals_mutable();
    return std::move(symbol_table_);
  }

 private:
  void mark_declared_globals_mutable() {
    for (tokens_.restore_checkpoint(0); !tokens_.is_at(Token::Kind::End);) {
      if (tokens_.consume().text != "global") continue;
      do {
        symbol_table_.globals[std::string(tokens_.consume().text)] = {};
      } while (tokens_.accept(","));
    }
  }

  /// A statement includes its decorators.
  std::size_t find_statement_end() {
    bool decorator = tokens_.is_at("@");
    for (int depth = 0; !tokens_.is_at(Token::Kind::End);) {
      const Token::Kind kind = tokens_.consume().kind;
      depth += (kind == Token::Kind::Indent ? 1 : 0) - (kind == Token::Kind::Dedent ? 1 : 0);
      if (depth > 0 || (kind != Token::Kind::Newline && kind != Token::Kind::Dedent)) continue;
      if (!decorator && !tokens_.is_at(Token::Kind::Indent) &&
          std::ranges::count(kContinuations, tokens_.peek().text) == 0)
        break;
      decorator = tokens_.is_at("@");
    }
    return tokens_.get_checkpoint();
  }

  void read_statement(std::size_t end) {
    const std::string_view second = tokens_.peek(1).text;
    if (tokens_.is_at(Token::Kind::Indent)) tokens_.throw_expected("a statement");
    if (tokens_.is_at("if") && second == "__name__" && tokens_.peek(2).text == "==") return;
    if (tokens_.is_at("import") || tokens_.is_at("from")) {
      read_import();
    } else if (tokens_.is_at("def") || tokens_.is_at("@")) {
      read_function();
    } else if (is_at_registration()) {
      read_registration();
    } else if (!is_python_keyword(tokens_.peek().text) && (second == "=" || second == ":")) {
      read_constant(end);
    } else {
      skip_statement(end);
    }
  }

  std::string read_dotted_name() {
    std::string name;
    while (tokens_.is_at(".") || tokens_.is_at("...")) name += tokens_.consume().text;
    if (tokens_.is_at("import")) return name;
    name += tokens_.expect_name().text;
    while (tokens_.accept(".")) name += "." + std::string(tokens_.expect_name().text);
    return name;
  }

  void read_import() {
    const std::string package = tokens_.accept("from") ? read_dotted_name() + "." : "";
    tokens_.expect("import");
    if (tokens_.is_at("*"))
      throw SyntaxError("'import *' is not supported; import each name explicitly", tokens_.peek().position);
    tokens_.accept("(");
    do {
      if (tokens_.is_at(")")) break;
      std::string name = read_dotted_name();
      if (!tokens_.is_at("as")) name.erase(std::min(name.find('.'), name.size()));
      const std::string alias = tokens_.accept("as") ? std::string(tokens_.expect_name().text) : name;
      symbol_table_.globals[alias] = {GlobalBinding::Kind::Import, 0, package + name};
    } while (tokens_.accept(","));
  }

  /// The qualified name at the cursor, if it is called.
  std::string peek_called_name() const {
    if (!tokens_.is_at(Token::Kind::Name)) return {};
    const auto global = symbol_table_.globals.find(tokens_.peek().text);
    const bool imported = global != symbol_table_.globals.end() && global->second.kind == GlobalBinding::Kind::Import;
    std::string name = imported ? global->second.imported : std::string(tokens_.peek().text);
    const bool dotted = tokens_.peek(1).text == ".";
    if (dotted) name += "." + std::string(tokens_.peek(2).text);
    return tokens_.peek(dotted ? 3 : 1).text == "(" ? name : "";
  }

  bool is_at_registration() const {
    const std::string name = peek_called_name();
    return name == "symshape.rule" || name == kAddMapping || name == kAddBoundedMapping;
  }

  void read_function() {
    std::vector<AstNode> calls;
    std::optional<std::uint32_t> other_decorator;
    while (tokens_.accept("@")) {
      if (peek_called_name() == "symshape.rule") {
        calls.push_back(parse_expression(tokens_));
      } else if (tokens_.is_at("rule")) {
        throw SyntaxError("write @rule(\"domain::Name\"), after 'from symshape import rule'", tokens_.peek().position);
      } else {
        other_decorator = tokens_.peek().position;
      }
      while (!tokens_.is_at(Token::Kind::End) && !tokens_.accept(Token::Kind::Newline)) tokens_.consume();
    }
    if (!calls.empty() && other_decorator) throw SyntaxError("a rule can have no other decorator", *other_decorator);
    if (!calls.empty() && !tokens_.is_at("def")) tokens_.throw_expected("'def'");
    const GlobalBinding::Kind kind = other_decorator ? GlobalBinding::Kind::Mutable : GlobalBinding::Kind::Function;
    symbol_table_.globals[std::string(tokens_.peek(1).text)] = {kind, tokens_.get_checkpoint()};
    for (AstNode& call : calls) symbol_table_.registrations.push_back({std::move(call), tokens_.get_checkpoint()});
  }

  /// `rule(schema)(function)`, or PyTorch's `add_...(schema, function)` with an optional upper bound function.
  void read_registration() {
    const std::string name = peek_called_name();
    AstNode call = parse_expression(tokens_);
    const std::size_t arguments = name == "symshape.rule" ? 1 : name == kAddMapping ? 2 : 3;
    if (call.kind != AstNode::Kind::Call || call.operands.size() != arguments + 1 ||
        (arguments == 1) != (call.operands[0].kind == AstNode::Kind::Call)) {
      throw SyntaxError("expected a schema and the name of a function", call.position);
    }
    const std::size_t function = symbol_table_.find_function_token(call.operands[arguments == 1 ? 1 : 2]);
    if (arguments == 1) {
      symbol_table_.registrations.push_back({std::move(call.operands[0]), function});
      return;
    }
    call.operands.erase(call.operands.begin() + 2);
    if (arguments == 3) {
      AstNode& upper = call.operands.back();
      upper = {.kind = AstNode::Kind::Keyword, .position = upper.position, .text = "upper", .operands = {upper}};
    }
    symbol_table_.registrations.push_back({std::move(call), function});
  }

  void read_constant(std::size_t end) {
    const std::string name(tokens_.consume().text);
    while (tokens_.get_checkpoint() < end && !tokens_.is_at("=")) tokens_.consume();
    if (!tokens_.accept("=")) return;
    const bool first = !symbol_table_.globals.contains(name);
    symbol_table_.globals[name] = {first ? GlobalBinding::Kind::Constant : GlobalBinding::Kind::Mutable,
                                   tokens_.get_checkpoint()};
    skip_statement(end);
  }

  /// Skips an unsupported statement. It must not register a rule, and globals that it may modify become Mutable.
  void skip_statement(std::size_t end) {
    for (; tokens_.get_checkpoint() < end; tokens_.consume()) {
      if (is_at_registration()) {
        throw SyntaxError("register a rule at the top level of the file, in a statement of its own",
                          tokens_.peek().position);
      }
      const auto global = symbol_table_.globals.find(tokens_.peek().text);
      if (global == symbol_table_.globals.end() || global->second.kind == GlobalBinding::Kind::Import) continue;
      const std::string_view before = tokens_.previous().text;
      const std::string_view after = tokens_.peek(1).text;
      const bool assigned = after.ends_with('=') && after != "==" && after != "!=" && after != "<=" && after != ">=";
      const bool starts_statement = before.empty() || before == ":" || before == ";";
      const bool changed = starts_statement && (assigned || after == "." || after == "[" || after == ",");
      if (changed || before == "def" || before == "for" || before == "as" || before == "del" || before == "import") {
        global->second.kind = GlobalBinding::Kind::Mutable;
      }
    }
  }

  TokenStream& tokens_;
  std::vector<Diagnostic>& diagnostics_;
  ModuleSymbolTable symbol_table_;
};

}  // namespace

std::string ModuleSymbolTable::get_qualified_name(const AstNode& name) const {
  std::string dotted = get_dotted_name(name);
  const std::size_t first_part = std::min(dotted.find('.'), dotted.size());
  const auto global = globals.find(std::string_view(dotted).substr(0, first_part));
  if (global == globals.end()) return first_part == dotted.size() ? dotted : "";
  return global->second.kind == GlobalBinding::Kind::Import ? dotted.replace(0, first_part, global->second.imported)
                                                            : "";
}

std::size_t ModuleSymbolTable::find_function_token(const AstNode& name) const {
  const auto global = globals.find(name.text);
  if (name.kind != AstNode::Kind::Name || global == globals.end() ||
      global->second.kind != GlobalBinding::Kind::Function) {
    throw SyntaxError("expected the name of a function of this file", name.position);
  }
  return global->second.token_index;
}

ModuleSymbolTable build_symbol_table(TokenStream& tokens, std::vector<Diagnostic>& diagnostics) {
  return SymbolTableBuilder(tokens, diagnostics).read();
}

}  // namespace symshape::language
