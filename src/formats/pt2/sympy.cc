#include "formats/pt2/sympy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>
#include <vector>

#include "expr/read.h"

namespace symshape::pt2 {
namespace {

/// Operands are combined one at a time, which is quadratic.
constexpr std::size_t kMaxOperands = 1024;

/// Sympy classes that fold a binary operator over their arguments.
constexpr std::array<std::pair<std::string_view, Operator>, 26> kOperators{{
    {"Add", Operator::Add},
    {"Mul", Operator::Multiply},
    {"Pow", Operator::Power},
    {"PowByNatural", Operator::Power},
    {"FloatPow", Operator::Power},
    {"FloorDiv", Operator::FloorDivide},
    {"CleanDiv", Operator::FloorDivide},
    {"Mod", Operator::Modulo},
    {"PythonMod", Operator::Modulo},
    {"IntTrueDiv", Operator::Divide},
    {"FloatTrueDiv", Operator::Divide},
    {"And", Operator::BitAnd},
    {"Or", Operator::BitOr},
    {"BitwiseFn_bitwise_and", Operator::BitAnd},
    {"BitwiseFn_bitwise_or", Operator::BitOr},
    {"BitwiseFn_bitwise_xor", Operator::BitXor},
    {"LShift", Operator::ShiftLeft},
    {"RShift", Operator::ShiftRight},
    {"Equality", Operator::Equal},
    {"Unequality", Operator::NotEqual},
    {"StrictLessThan", Operator::Less},
    {"StrictGreaterThan", Operator::Greater},
    {"LessThan", Operator::LessOrEqual},
    {"GreaterThan", Operator::GreaterOrEqual},
    {"Integer", Operator::Add},
    {"Identity", Operator::Add},
}};

/// Sympy classes that map to a formula function.
constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kFunctions{{
    {"Max", "max"},
    {"Min", "min"},
    {"Abs", "abs"},
    {"ToFloat", "float"},
    {"TruncToInt", "int"},
    {"FloorToInt", "floor"},
    {"CeilToInt", "ceil"},
    {"RoundToInt", "round"},
    {"OpaqueUnaryFn_sqrt", "sqrt"},
}};

std::optional<Number> read_atom(std::string_view head, const std::string& text, const SymbolLookup& symbol) {
  if (head == "Symbol") return text.starts_with('z') ? std::nullopt : std::optional<Number>(symbol(text));  // a float
  double real = 0;
  if (head != "Float" || std::from_chars(text.data(), text.data() + text.size(), real).ec != std::errc{}) return {};
  return Real(real);
}

/// Sympy classes that map to a composition of operations.
std::optional<Number> read_compound(std::string_view head, std::span<const Number> operands) {
  if (head == "Not" && operands.size() == 1) return !as_condition(operands[0]);
  if (head == "TruncToFloat") return as_real(call_formula_function("int", operands));
  if (operands.size() != 3) return std::nullopt;
  if (head == "Where" || head == "ITE") return select_number(as_condition(operands[0]), operands[1], operands[2]);
  if (head == "ModularIndexing")
    return apply_operator(apply_operator(operands[0], Operator::FloorDivide, operands[1]), Operator::Modulo,
                          operands[2]);
  return std::nullopt;
}

/// Each piece is `ExprCondPair(value, condition)`, and the last condition must be true.
std::optional<Number> read_piecewise(std::span<const AstNode> pieces, const NameResolver& resolve) {
  std::optional<Number> result;
  for (std::size_t index = pieces.size(); index-- > 0;) {
    const std::span<const AstNode> pair = pieces[index].operands;
    if (pair.size() != 3) return std::nullopt;
    const Cond applies = read_condition(pair[2], resolve);
    if (!result && !applies.is_true()) return std::nullopt;
    const Number value = read_number(pair[1], resolve);
    result = select_number(applies, value, result.value_or(value));
  }
  return result;
}

std::optional<Number> resolve_sympy_node(const AstNode& syntax, const SymbolLookup& symbol) {
  if (syntax.kind == AstNode::Kind::Name) {
    if (syntax.text == "true" || syntax.text == "false") return Cond(syntax.text == "true");
    return symbol(syntax.text);
  }
  if (syntax.kind != AstNode::Kind::Call || syntax.operands.size() < 2) return std::nullopt;
  const std::string_view head = syntax.operands[0].text;
  if (syntax.operands[1].kind == AstNode::Kind::String) return read_atom(head, syntax.operands[1].text, symbol);

  if (syntax.operands.size() > kMaxOperands) return std::nullopt;
  const NameResolver resolver = [&](const AstNode& inner) { return resolve_sympy_node(inner, symbol); };
  const std::span<const AstNode> arguments = std::span(syntax.operands).subspan(1);
  if (head == "Piecewise") return read_piecewise(arguments, resolver);
  std::vector<Number> operands;
  for (const AstNode& argument : arguments) operands.push_back(read_number(argument, resolver));
  for (const auto& [name, function] : kFunctions) {
    if (name == head) return call_formula_function(function, operands);
  }
  for (const auto& [name, op] : kOperators) {
    if (name != head) continue;
    Number result = operands.front();
    for (const Number& next : std::span(operands).subspan(1)) result = apply_operator(result, op, next);
    return result;
  }
  return read_compound(head, operands);
}

}  // namespace

std::optional<Expr> read_sympy(std::string_view text, const SymbolLookup& symbol) {
  try {
    return read_integer(parse_expression(text),
                        [&](const AstNode& syntax) { return resolve_sympy_node(syntax, symbol); });
  } catch (const SyntaxError&) {
    return std::nullopt;
  }
}

}  // namespace symshape::pt2
