#include "contract/formula.h"

#include <algorithm>

#include "base/text.h"
#include "syntax/syntax.h"

namespace symshape::contract {
namespace {

using Kind = AstNode::Kind;
using ValueType = CompiledFormula::ValueType;

[[noreturn]] void throw_formula_error(const std::string& message) { throw Error(Error::Kind::Usage, message); }

Register require_type(ValueType type, CompiledFormula term) {
  if (term.type > type)
    throw_formula_error(type == ValueType::Condition ? "expected a condition" : "expected an integer");
  return term.reg;
}

class FormulaCompiler {
 public:
  FormulaCompiler(const NameResolver& resolve_name, BytecodeProgram& program)
      : resolve_name_(resolve_name), program_(program) {}

  CompiledFormula compile_node(const AstNode& node) {
    switch (node.kind) {
      case Kind::Integer:
        return {program_.add_integer(node.integer)};
      case Kind::Float:
        return {program_.add_constant(node.real), ValueType::Real};
      case Kind::Bool:
        return {node.integer != 0 ? BytecodeProgram::kTrue : BytecodeProgram::kFalse, ValueType::Condition};
      case Kind::Name:
        return resolve_name_(node.text);
      case Kind::Negate:
        return emit_negate(compile_node(node.operands[0]));
      case Kind::Not:
        return {program_.emit_not(compile_condition(node.operands[0])), ValueType::Condition};
      case Kind::Arithmetic:
        return compile_arithmetic(node);
      case Kind::Comparison:
        return compile_comparison(node);
      case Kind::And:
      case Kind::Or:
        return compile_logical(node);
      case Kind::Conditional: {
        const CompiledFormula if_true = compile_node(node.operands[1]);
        const Register test = compile_condition(node.operands[0]);
        return emit_select(test, if_true, compile_node(node.operands[2]));
      }
      case Kind::Call:
        return compile_call(node);
      default:
        throw_formula_error("this syntax is not supported in a contract");
    }
  }

 private:
  Register compile_condition(const AstNode& node) { return require_type(ValueType::Condition, compile_node(node)); }
  Register emit_less_equal(CompiledFormula a, CompiledFormula b) {
    return program_.emit(Opcode::LessEqual, a.reg, b.reg);
  }
  Register emit_equal(CompiledFormula a, CompiledFormula b) { return program_.emit(Opcode::Equal, a.reg, b.reg); }
  CompiledFormula emit_negate(CompiledFormula a) {
    return emit_arithmetic(Operator::Subtract, {BytecodeProgram::kFalse}, a);
  }
  CompiledFormula emit_floor(CompiledFormula a) {
    return a.type == ValueType::Real ? CompiledFormula{program_.emit(Opcode::Floor, a.reg)} : CompiledFormula{a.reg};
  }
  CompiledFormula emit_ceil(CompiledFormula a) { return emit_negate(emit_floor(emit_negate(a))); }

  CompiledFormula emit_select(Register test, CompiledFormula a, CompiledFormula b) {
    return {program_.emit(Opcode::Select, test, a.reg, b.reg), std::max(a.type, b.type)};
  }

  CompiledFormula emit_arithmetic(Operator op, CompiledFormula a, CompiledFormula b) {
    const bool real = std::max(a.type, b.type) == ValueType::Real;
    const auto emit = [&](Opcode on_integers, Opcode on_reals) {
      return CompiledFormula{program_.emit(real ? on_reals : on_integers, a.reg, b.reg),
                             real ? ValueType::Real : ValueType::Integer};
    };
    if (op == Operator::Add) return emit(Opcode::Add, Opcode::RealAdd);
    if (op == Operator::Subtract) return emit(Opcode::Subtract, Opcode::RealSubtract);
    if (op == Operator::Multiply) return emit(Opcode::Multiply, Opcode::RealMultiply);
    if (op == Operator::Divide) return {program_.emit(Opcode::RealDivide, a.reg, b.reg), ValueType::Real};
    if (op != Operator::FloorDivide && op != Operator::Modulo)
      throw_formula_error("this syntax is not supported in a contract");
    return {program_.emit(op == Operator::Modulo ? Opcode::Modulo : Opcode::FloorDivide,
                          require_type(ValueType::Integer, a), require_type(ValueType::Integer, b))};
  }

  CompiledFormula compile_arithmetic(const AstNode& node) {
    CompiledFormula value = compile_node(node.operands[0]);
    for (const AstNode& operand : std::span(node.operands).subspan(1)) {
      value = emit_arithmetic(operand.preceding_operator, value, compile_node(operand));
    }
    return value;
  }

  Register emit_comparison(Operator op, CompiledFormula a, CompiledFormula b) {
    if (op == Operator::Equal) return emit_equal(a, b);
    if (op == Operator::NotEqual) return program_.emit_not(emit_equal(a, b));
    if (op == Operator::LessOrEqual) return emit_less_equal(a, b);
    if (op == Operator::GreaterOrEqual) return emit_less_equal(b, a);
    if (op == Operator::Less) return program_.emit_not(emit_less_equal(b, a));
    if (op == Operator::Greater) return program_.emit_not(emit_less_equal(a, b));
    throw_formula_error("this syntax is not supported in a contract");
  }

  CompiledFormula compile_comparison(const AstNode& node) {
    Register holds = BytecodeProgram::kTrue;
    CompiledFormula left = compile_node(node.operands[0]);
    for (const AstNode& operand : std::span(node.operands).subspan(1)) {
      const CompiledFormula right = compile_node(operand);
      holds = program_.emit_and(holds, emit_comparison(operand.preceding_operator, left, right));
      left = right;
    }
    return {holds, ValueType::Condition};
  }

  CompiledFormula compile_logical(const AstNode& node) {
    Register holds = compile_condition(node.operands[0]);
    for (const AstNode& operand : std::span(node.operands).subspan(1)) {
      const Register next = compile_condition(operand);
      holds = node.kind == Kind::And ? program_.emit_and(holds, next) : program_.emit_or(holds, next);
    }
    return {holds, ValueType::Condition};
  }

  CompiledFormula compile_call(const AstNode& node) {
    const std::string& name = node.operands[0].text;
    if (node.operands[0].kind != Kind::Name) throw_formula_error("this syntax is not supported in a contract");
    std::vector<CompiledFormula> arguments;
    for (const AstNode& operand : std::span(node.operands).subspan(1)) arguments.push_back(compile_node(operand));
    if (arguments.size() == 1) return emit_unary_call(name, arguments[0]);
    if (arguments.empty() || (name != "min" && name != "max" && name != "broadcast"))
      throw_unknown_function(name, arguments.size());
    CompiledFormula value = arguments[0];
    for (const CompiledFormula next : std::span(arguments).subspan(1)) {
      if (name == "broadcast") {
        value = emit_select(emit_equal(value, {BytecodeProgram::kTrue}), next, value);
      } else {
        value = emit_select(name == "min" ? emit_less_equal(value, next) : emit_less_equal(next, value), value, next);
      }
    }
    return value;
  }

  CompiledFormula emit_unary_call(const std::string& name, CompiledFormula a) {
    if (name == "abs") return emit_select(emit_less_equal({BytecodeProgram::kFalse}, a), a, emit_negate(a));
    if (name == "int")
      return a.type == ValueType::Real
                 ? emit_select(emit_less_equal({BytecodeProgram::kFalse}, a), emit_floor(a), emit_ceil(a))
                 : emit_floor(a);
    if (name == "floor") return emit_floor(a);
    if (name == "ceil") return emit_ceil(a);
    if (name == "round") return {program_.emit(Opcode::Round, a.reg)};
    if (name == "float") return {a.reg, ValueType::Real};
    if (name == "sqrt") return {program_.emit(Opcode::Sqrt, a.reg), ValueType::Real};
    if (name == "f32") return {program_.emit(Opcode::F32, a.reg), ValueType::Real};
    throw_unknown_function(name, 1);
  }

  [[noreturn]] static void throw_unknown_function(const std::string& name, std::size_t count) {
    throw_formula_error("there is no function " + quote_name(name) + " of " + std::to_string(count) + " argument(s)");
  }

  const NameResolver& resolve_name_;
  BytecodeProgram& program_;
};

}  // namespace

CompiledFormula compile_formula(std::string_view text, CompiledFormula::ValueType type,
                                const NameResolver& resolve_name, BytecodeProgram& program) {
  try {
    const CompiledFormula term = FormulaCompiler(resolve_name, program).compile_node(parse_expression(text));
    require_type(type, term);
    return term;
  } catch (const Error& error) {
    throw_formula_error("cannot use " + quote_name(text) + ": " + error.what());
  }
}

}  // namespace symshape::contract
