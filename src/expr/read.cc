#include "expr/read.h"

#include <span>
#include <string>
#include <vector>

#include "expr/node.h"

namespace symshape {
namespace {

using Kind = AstNode::Kind;

/// Each partial sum is interned, so a sum takes space quadratic in its term count.
constexpr std::size_t kMaxTerms = 1024;

std::span<const AstNode> get_tail_operands(const AstNode& syntax) { return std::span(syntax.operands).subspan(1); }

Number read_resolved(const AstNode& syntax, const NameResolver& resolve) {
  if (const std::optional<Number> value = resolve(syntax)) return *value;
  const bool is_call = syntax.kind == Kind::Call;
  const std::string name = get_dotted_name(is_call ? syntax.operands[0] : syntax);
  if (name.empty()) throw UnsupportedOperationError("this kind of expression is not supported in a formula");
  throw UnsupportedOperationError((is_call ? "unknown function '" : "unknown name '") + name + "'");
}

Number read_call(const AstNode& call, const NameResolver& resolve) {
  constexpr std::string_view kModule = "math.";
  std::string name = get_dotted_name(call.operands[0]);
  if (name.starts_with(kModule)) name.erase(0, kModule.size());
  if (name == "trunc") name = "int";
  if (!is_formula_function(name)) return read_resolved(call, resolve);
  std::vector<Number> arguments;
  for (const AstNode& argument : get_tail_operands(call)) arguments.push_back(read_number(argument, resolve));
  return call_formula_function(name, arguments);
}

Number read_arithmetic(const AstNode& chain, const NameResolver& resolve) {
  Number result = read_number(chain.operands[0], resolve);
  for (const AstNode& next : get_tail_operands(chain)) {
    result = apply_operator(result, next.preceding_operator, read_number(next, resolve));
    const Expr* const sum = std::get_if<Expr>(&result);
    if (sum != nullptr && !sum->is_constant() && sum->node()->operands.size() > kMaxTerms) {
      throw UnsupportedOperationError("this sum is past the limit of " + std::to_string(kMaxTerms) + " terms");
    }
  }
  return result;
}

Cond read_membership(const Number& value, const AstNode& choices, const NameResolver& resolve) {
  Cond found = false;
  for (const AstNode& choice : choices.operands) {
    found = found || as_condition(apply_operator(value, Operator::Equal, read_number(choice, resolve)));
  }
  return choices.preceding_operator == Operator::In ? found : !found;
}

Cond read_comparison(const AstNode& chain, const NameResolver& resolve) {
  Number left = read_number(chain.operands[0], resolve);
  const AstNode& last = chain.operands.back();
  if (chain.operands.size() == 2 &&
      (last.preceding_operator == Operator::In || last.preceding_operator == Operator::NotIn) &&
      (last.kind == Kind::Tuple || last.kind == Kind::List)) {
    return read_membership(left, last, resolve);
  }
  Cond holds = true;
  for (const AstNode& next : get_tail_operands(chain)) {
    if (holds.is_false()) break;
    const Number right = read_number(next, resolve);
    holds = holds && as_condition(apply_operator(left, next.preceding_operator, right));
    left = right;
  }
  return holds;
}

/// Short-circuit evaluation as in Python: the result is the deciding operand, and later ones are not read.
Number read_boolean_operation(const AstNode& chain, const NameResolver& resolve) {
  const bool is_and = chain.kind == Kind::And;
  Number result = read_number(chain.operands[0], resolve);
  for (const AstNode& next : get_tail_operands(chain)) {
    const Cond is_truthy = as_condition(result);
    if (is_truthy.is(!is_and)) break;
    const Number value = read_number(next, resolve);
    if (std::holds_alternative<Cond>(result) && std::holds_alternative<Cond>(value)) {
      result = is_and ? is_truthy && as_condition(value) : is_truthy || as_condition(value);
    } else {
      result = select_number(is_and ? is_truthy : !is_truthy, value, result);
    }
  }
  return result;
}

Number read_conditional(const AstNode& conditional, const NameResolver& resolve) {
  const Cond condition = read_condition(conditional.operands[0], resolve);
  if (condition.node() == nullptr) return read_number(conditional.operands[condition.is_true() ? 1 : 2], resolve);
  const Number if_true = read_number(conditional.operands[1], resolve);
  return select_number(condition, if_true, read_number(conditional.operands[2], resolve));
}

Number read_node(const AstNode& syntax, const NameResolver& resolve) {
  switch (syntax.kind) {
    case Kind::Integer:
      return Expr(syntax.integer);
    case Kind::Float:
      return Real(syntax.real);
    case Kind::Bool:
      return Cond(syntax.integer != 0);
    case Kind::Name:
    case Kind::Attribute:
    case Kind::Subscript:
      return read_resolved(syntax, resolve);
    case Kind::Negate:
      return negate(read_number(syntax.operands[0], resolve));
    case Kind::Not:
      return !read_condition(syntax.operands[0], resolve);
    case Kind::Arithmetic:
      return read_arithmetic(syntax, resolve);
    case Kind::Comparison:
      return read_comparison(syntax, resolve);
    case Kind::And:
    case Kind::Or:
      return read_boolean_operation(syntax, resolve);
    case Kind::Conditional:
      return read_conditional(syntax, resolve);
    case Kind::Call:
      return read_call(syntax, resolve);
    default:
      throw UnsupportedOperationError("this kind of expression is not supported in a formula");
  }
}

/// Reads and converts a node. An error that no operand raised is reported at this node's position.
template <class Convert>
auto read_as(const AstNode& syntax, const NameResolver& resolve, Convert convert) {
  try {
    return convert(read_node(syntax, resolve));
  } catch (const UnsupportedOperationError& error) {
    throw SyntaxError(error.what(), syntax.position);
  } catch (const ArithmeticError& error) {
    throw SyntaxError(error.what(), syntax.position);
  }
}

}  // namespace

Number read_number(const AstNode& syntax, const NameResolver& resolve) {
  return read_as(syntax, resolve, [](const Number& number) { return number; });
}
Expr read_integer(const AstNode& syntax, const NameResolver& resolve) { return read_as(syntax, resolve, as_integer); }
Cond read_condition(const AstNode& syntax, const NameResolver& resolve) {
  return read_as(syntax, resolve, as_condition);
}

}  // namespace symshape
