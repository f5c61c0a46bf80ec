#include "language/lowering.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "base/format.h"
#include "language/builtins.h"

namespace symshape::language {
namespace {

using Op = IrNode::Op;
constexpr std::size_t kMaxLocals = 1024;
/// The limit on the `for` and `if` clauses of one comprehension.
constexpr std::size_t kMaxClauses = 16;

template <class... Operands>
IrNode make_ir_node(Op op, std::uint32_t position, Operands... operands) {
  IrNode code{.op = op, .position = position};
  (code.operands.push_back(std::move(operands)), ...);
  return code;
}

IrNode make_indexed_node(Op op, std::uint32_t position, std::uint32_t index) {
  return {.op = op, .position = position, .index = index};
}
IrNode make_literal(Object value, std::uint32_t position) { return {.position = position, .literal = value}; }

template <class... Operands>
IrNode make_builtin_call(std::string_view name, std::uint32_t position, Operands... operands) {
  IrNode call = make_ir_node(Op::Builtin, position, std::move(operands)...);
  call.builtin = find_builtin(name);
  return call;
}

/// `a and b and c and d` as a balanced tree, which is equivalent and has logarithmic depth.
IrNode make_balanced_tree(Op op, std::span<IrNode> operands) {
  if (operands.size() == 1) return std::move(operands[0]);
  const std::size_t half = operands.size() / 2;
  const std::uint32_t position = operands[0].position;
  return make_ir_node(op, position, make_balanced_tree(op, operands.first(half)),
                      make_balanced_tree(op, operands.subspan(half)));
}

/// The argument for each parameter, or null.
std::vector<const AstNode*> match_arguments(const AstNode& call, std::span<const std::string_view> names,
                                            std::size_t positional) {
  std::vector<const AstNode*> matched(names.size());
  std::size_t next = 0;
  for (const AstNode& argument : std::span(call.operands).subspan(1)) {
    const bool by_name = argument.kind == AstNode::Kind::Keyword;
    const std::size_t index = by_name ? std::ranges::find(names, argument.text) - names.begin() : next++;
    if (index >= (by_name ? names.size() : positional) || matched[index] != nullptr) {
      throw SyntaxError("unexpected or duplicate argument", argument.position);
    }
    matched[index] = by_name ? argument.operands.data() : &argument;
  }
  return matched;
}

class FunctionLowering {
 public:
  FunctionLowering(Compiler& compiler, CompiledFunction& function, std::vector<Diagnostic>& diagnostics)
      : compiler_(compiler), function_(function), diagnostics_(diagnostics) {}

  void lower(const FunctionDefinition& definition) {
    for (const Parameter& parameter : definition.parameters) declare_local(parameter.name, parameter.position);
    declare_assigned_names(definition.body);
    function_.body = lower_block(definition.body);
  }

 private:
  // Names.

  std::optional<std::uint32_t> find_local(std::string_view name) const {
    const auto found =
        std::find_if(scope_.rbegin(), scope_.rend(), [&](std::uint32_t i) { return function_.locals[i] == name; });
    return found == scope_.rend() ? std::nullopt : std::optional(*found);
  }

  std::uint32_t declare_local(const std::string& name, std::uint32_t position) {
    if (function_.locals.size() == kMaxLocals) {
      throw SyntaxError(format_text("a function may have at most {} variables", kMaxLocals), position);
    }
    scope_.push_back(static_cast<std::uint32_t>(function_.locals.size()));
    function_.locals.push_back(name);
    return scope_.back();
  }

  void declare_targets(const AstNode& target, bool shadow) {
    if (target.kind == AstNode::Kind::Name && (shadow || !find_local(target.text)))
      declare_local(target.text, target.position);
    if (target.kind != AstNode::Kind::Tuple && target.kind != AstNode::Kind::List &&
        target.kind != AstNode::Kind::Starred)
      return;
    for (const AstNode& part : target.operands) declare_targets(part, shadow);
  }

  /// As in Python, a name that is assigned anywhere in a function is local throughout.
  void declare_assigned_names(const std::vector<Statement>& statements) {
    for (const Statement& statement : statements) {
      using enum Statement::Kind;
      if (statement.kind == Assign || statement.kind == AugmentedAssign || statement.kind == For) {
        for (std::size_t i = 0; i + 1 < statement.parts.size(); ++i) declare_targets(statement.parts[i], false);
      }
      declare_assigned_names(statement.body);
      declare_assigned_names(statement.else_body);
    }
  }

  const GlobalBinding* find_global(const AstNode& name) const {
    const auto found = compiler_.symbol_table().globals.find(name.text);
    if (name.kind != AstNode::Kind::Name || find_local(name.text) || found == compiler_.symbol_table().globals.end())
      return nullptr;
    if (found->second.kind == GlobalBinding::Kind::Mutable) {
      throw SyntaxError(
          format_text("global '{}' is reassigned, mutated or decorated, so a rule cannot use it", name.text),
          name.position);
    }
    return &found->second;
  }

  IrNode lower_variable(const AstNode& name) {
    if (const std::optional<std::uint32_t> local = find_local(name.text))
      return make_indexed_node(Op::Local, name.position, *local);
    const GlobalBinding* global = find_global(name);
    if (global != nullptr && global->kind == GlobalBinding::Kind::Constant)
      return make_indexed_node(Op::Call, name.position, compiler_.declare_global(*global));
    if (global != nullptr) throw SyntaxError(format_text("'{}' can only be called", name.text), name.position);
    throw SyntaxError(format_text("unknown name '{}'", name.text), name.position);
  }

  // Expressions.

  IrNode make_string_literal(std::string characters, std::uint32_t position) {
    std::vector<String>& texts = compiler_.module().strings;
    texts.push_back({std::move(characters)});
    return make_literal({Object::Kind::String, texts.size() - 1}, position);
  }

  IrNode lower_operands(Op op, const AstNode& syntax) {
    IrNode code = make_ir_node(op, syntax.position);
    for (const AstNode& operand : syntax.operands) {
      code.operands.push_back(op == Op::List || op == Op::Tuple ? lower_item(operand) : lower_expression(operand));
      code.operands.back().joined_by = operand.preceding_operator;
    }
    return code;
  }

  IrNode lower_item(const AstNode& syntax) {
    return syntax.kind == AstNode::Kind::Starred ? lower_operands(Op::Starred, syntax) : lower_expression(syntax);
  }

  IrNode lower_subscript(const AstNode& syntax) {
    if (syntax.operands[1].kind != AstNode::Kind::Slice) return lower_operands(Op::Index, syntax);
    IrNode slice = lower_operands(Op::Slice, syntax.operands[1]);
    slice.operands.insert(slice.operands.begin(), lower_expression(syntax.operands[0]));
    return slice;
  }

  IrNode lower_expression(const AstNode& syntax) {
    switch (syntax.kind) {
      case AstNode::Kind::Integer:
        return make_literal(Expr(syntax.integer), syntax.position);
      case AstNode::Kind::Float:
        return make_literal(Real(syntax.real), syntax.position);
      case AstNode::Kind::Bool:
        return make_literal(Cond(syntax.integer != 0), syntax.position);
      case AstNode::Kind::None:
        return make_literal(Object::Kind::None, syntax.position);
      case AstNode::Kind::String:
        return make_string_literal(syntax.text, syntax.position);
      case AstNode::Kind::FormatString:
        return lower_operands(Op::Format, syntax);
      case AstNode::Kind::Name:
        return lower_variable(syntax);
      case AstNode::Kind::Negate:
        return lower_operands(Op::Negate, syntax);
      case AstNode::Kind::Not:
        return lower_operands(Op::Not, syntax);
      case AstNode::Kind::Arithmetic:
        return lower_operands(Op::Arithmetic, syntax);
      case AstNode::Kind::Comparison:
        return lower_operands(Op::Comparison, syntax);
      case AstNode::Kind::Conditional:
        return lower_operands(Op::Conditional, syntax);
      case AstNode::Kind::Tuple:
        return lower_operands(Op::Tuple, syntax);
      case AstNode::Kind::List:
        return lower_operands(Op::List, syntax);
      case AstNode::Kind::Subscript:
        return lower_subscript(syntax);
      case AstNode::Kind::Call:
        return lower_call(syntax);
      case AstNode::Kind::Comprehension:
        return lower_comprehension(syntax, Op::List);
      case AstNode::Kind::And:
      case AstNode::Kind::Or: {
        IrNode chain = lower_operands(syntax.kind == AstNode::Kind::And ? Op::And : Op::Or, syntax);
        return make_balanced_tree(chain.op, chain.operands);
      }
      case AstNode::Kind::Attribute:
        throw SyntaxError("attributes are not supported; a tensor is the list of its dims", syntax.position);
      default:
        throw SyntaxError("this expression is not supported in this position", syntax.position);
    }
  }

  /// Lowers to loops that reduce the items with List, or with Or and And for the short-circuiting `any` and `all`.
  IrNode lower_comprehension(const AstNode& syntax, Op reduction) {
    const std::uint32_t position = syntax.position;
    const std::size_t outer_scope = scope_.size();
    const IrNode result = make_indexed_node(Op::Local, position, declare_local("", position));
    std::vector<IrNode> layers;
    for (const AstNode& clause : std::span(syntax.operands).subspan(1)) {
      IrNode sequence = lower_expression(clause.operands[1]);
      declare_targets(clause.operands[0], true);
      layers.push_back(make_ir_node(Op::For, clause.position, std::move(sequence), lower_target(clause.operands[0])));
      for (const AstNode& filter : std::span(clause.operands).subspan(2))
        layers.push_back(make_ir_node(Op::If, position, lower_expression(filter)));
    }
    if (layers.size() > kMaxClauses) {
      throw SyntaxError(format_text("a comprehension may have at most {} clauses", kMaxClauses), position);
    }
    IrNode step = lower_expression(syntax.operands[0]);
    scope_.resize(outer_scope);

    if (reduction == Op::List) {
      step = make_builtin_call(".append", position, result, std::move(step));
    } else {
      step = make_ir_node(
          Op::Assign, position,
          make_ir_node(reduction, position, result, make_builtin_call("bool", position, std::move(step))), result);
    }
    for (; !layers.empty(); layers.pop_back()) {
      layers.back().operands.push_back(make_ir_node(Op::Block, position, std::move(step)));
      if (layers.back().op == Op::If) layers.back().operands.push_back(make_ir_node(Op::Block, position));
      step = std::move(layers.back());
    }
    IrNode start =
        reduction == Op::List ? make_ir_node(Op::List, position) : make_literal(Cond(reduction == Op::And), position);
    IrNode loops = make_ir_node(Op::Block, position, make_ir_node(Op::Assign, position, std::move(start), result),
                                std::move(step));
    return make_ir_node(Op::BlockExpression, position, std::move(loops), result);
  }

  IrNode lower_call(const AstNode& syntax) {
    const AstNode& callee = syntax.operands[0];
    const GlobalBinding* global = find_global(callee);
    if (global != nullptr && global->kind == GlobalBinding::Kind::Function)
      return lower_function_call(syntax, compiler_.declare_function(global->token_index));

    const std::string dotted = get_dotted_name(callee);
    const std::string name =
        find_local(dotted.substr(0, dotted.find('.'))) ? "" : compiler_.symbol_table().get_qualified_name(callee);
    const bool is_method = name.empty() && callee.kind == AstNode::Kind::Attribute;
    const Builtin* builtin = find_builtin(is_method ? "." + callee.text : name);
    if (builtin == nullptr)
      throw SyntaxError(
          format_text("'{}' is not a function that a rule can call", dotted.empty() ? callee.text : dotted),
          callee.position);

    if ((name == "any" || name == "all") && syntax.operands.size() == 2 && is_generator(syntax.operands[1])) {
      return lower_comprehension(syntax.operands[1], name == "any" ? Op::Or : Op::And);
    }
    IrNode code{.op = Op::Builtin, .position = syntax.position, .builtin = builtin};
    if (name == "zip" && syntax.operands.back().kind == AstNode::Kind::Keyword &&
        syntax.operands.back().text == "strict") {
      code.builtin = find_builtin("zip(strict)");
      for (const AstNode& argument : std::span(syntax.operands).subspan(1)) {
        code.operands.push_back(lower_item(&argument == &syntax.operands.back() ? argument.operands[0] : argument));
      }
      return code;
    }
    if (is_method) code.operands.push_back(lower_expression(callee.operands[0]));
    add_builtin_arguments(syntax, code);
    return code;
  }

  static bool is_generator(const AstNode& syntax) {
    return syntax.kind == AstNode::Kind::Comprehension && syntax.integer != 0;
  }

  void add_builtin_arguments(const AstNode& call, IrNode& code) {
    const std::vector<std::string_view> names = code.builtin->get_parameter_names();
    if (code.builtin->is_variadic()) {
      for (const AstNode& argument : std::span(call.operands).subspan(1)) code.operands.push_back(lower_item(argument));
      return;
    }
    const std::vector<const AstNode*> arguments = match_arguments(call, names, names.size());
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (arguments[i] == nullptr && i < code.builtin->required_count) throw_missing_argument(names[i], call);
      code.operands.push_back(arguments[i] != nullptr ? lower_expression(*arguments[i])
                                                      : make_literal(Object::Kind::None, call.position));
    }
  }

  IrNode lower_function_call(const AstNode& call, std::uint32_t function_index) {
    const std::vector<Parameter>& parameters = compiler_.get_definition(function_index).parameters;
    std::vector<std::string_view> names(parameters.size());
    std::ranges::transform(parameters, names.begin(), &Parameter::name);
    const std::vector<const AstNode*> arguments =
        match_arguments(call, names, std::ranges::count(parameters, false, &Parameter::keyword_only));
    IrNode code = make_indexed_node(Op::Call, call.position, function_index);
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (arguments[i] == nullptr && !parameters[i].default_value) throw_missing_argument(names[i], call);
      code.operands.push_back(arguments[i] != nullptr ? lower_expression(*arguments[i])
                                                      : make_indexed_node(Op::Call, call.position,
                                                                          compiler_.declare_default(parameters[i])));
    }
    return code;
  }

  [[noreturn]] static void throw_missing_argument(std::string_view name, const AstNode& call) {
    throw SyntaxError(format_text("missing argument '{}'", name), call.position);
  }

  // Statements.

  IrNode lower_target(const AstNode& syntax, bool may_unpack = true) {
    if (syntax.kind == AstNode::Kind::Name ||
        (syntax.kind == AstNode::Kind::Subscript && syntax.operands[1].kind != AstNode::Kind::Slice))
      return lower_expression(syntax);
    if (!may_unpack || (syntax.kind != AstNode::Kind::Tuple && syntax.kind != AstNode::Kind::List) ||
        std::ranges::count(syntax.operands, AstNode::Kind::Starred, &AstNode::kind) > 1) {
      throw SyntaxError("expected a name or an item of a list", syntax.position);
    }
    IrNode tuple = make_ir_node(Op::Tuple, syntax.position);
    for (const AstNode& part : syntax.operands) {
      tuple.operands.push_back(part.kind == AstNode::Kind::Starred
                                   ? make_ir_node(Op::Starred, part.position, lower_target(part.operands[0]))
                                   : lower_target(part));
    }
    return tuple;
  }

  IrNode lower_assertion(const Statement& statement) {
    const std::vector<AstNode>& parts = statement.parts;
    const std::string location = compiler_.module().source.format_location(statement.position);
    if (statement.kind == Statement::Kind::Assert) {
      IrNode condition = lower_expression(parts[0]);
      IrNode message = parts.size() > 1 ? lower_expression(parts[1])
                                        : make_string_literal(format_text("{} asserts {}", location, statement.text),
                                                              statement.position);
      return make_ir_node(Op::Assert, statement.position, std::move(condition), std::move(message));
    }
    const bool has_message = parts[0].kind == AstNode::Kind::Call && parts[0].operands.size() > 1;
    IrNode message = has_message ? lower_expression(parts[0].operands[1])
                                 : make_string_literal(location + " raises an error", statement.position);
    return make_ir_node(Op::Assert, statement.position, make_literal(Cond(false), statement.position),
                        std::move(message));
  }

  IrNode lower_loop(const Statement& statement) {
    IrNode code = make_ir_node(statement.kind == Statement::Kind::For ? Op::For : Op::While, statement.position,
                               lower_expression(statement.parts.back()));
    if (code.op == Op::For) code.operands.push_back(lower_target(statement.parts[0]));
    ++loop_depth_;
    code.operands.push_back(lower_block(statement.body));
    --loop_depth_;
    return code;
  }

  IrNode lower_assignment(const Statement& statement) {
    const std::vector<AstNode>& parts = statement.parts;
    IrNode value = lower_expression(parts.back());
    value.joined_by = statement.op;
    if (statement.kind == Statement::Kind::AugmentedAssign)
      return make_ir_node(Op::AugmentedAssign, statement.position, lower_target(parts[0], false), std::move(value));
    IrNode code = make_ir_node(Op::Assign, statement.position, std::move(value));
    for (std::size_t i = 0; i + 1 < parts.size(); ++i) code.operands.push_back(lower_target(parts[i]));
    return code;
  }

  IrNode lower_deletion(const AstNode& syntax) {
    IrNode item = lower_target(syntax, false);
    if (item.op != Op::Index) throw SyntaxError("only an item of a list can be deleted", syntax.position);
    return make_builtin_call(".pop", syntax.position, std::move(item.operands[0]), std::move(item.operands[1]));
  }

  IrNode lower(const Statement& statement) {
    using enum Statement::Kind;
    const std::uint32_t position = statement.position;
    switch (statement.kind) {
      case Expression:
        return lower_expression(statement.parts[0]);
      case Assign:
      case AugmentedAssign:
        return lower_assignment(statement);
      case Delete:
        return lower_deletion(statement.parts[0]);
      case For:
      case While:
        return lower_loop(statement);
      case Assert:
      case Raise:
        return lower_assertion(statement);
      case Return:
        return make_ir_node(Op::Return, position, lower_expression(statement.parts[0]));
      case If: {
        IrNode code = make_ir_node(Op::If, position, lower_expression(statement.parts[0]));
        code.operands.push_back(lower_block(statement.body));
        code.operands.push_back(lower_block(statement.else_body));
        return code;
      }
      default:
        if (loop_depth_ == 0) throw SyntaxError("'break' or 'continue' is not inside a loop", position);
        return make_ir_node(statement.kind == Break ? Op::Break : Op::Continue, position);
    }
  }

  IrNode lower_block(const std::vector<Statement>& statements) {
    IrNode code = make_ir_node(Op::Block, statements.empty() ? 0 : statements[0].position);
    const std::size_t outer_scope = scope_.size();
    for (const Statement& statement : statements) {
      try {
        code.operands.push_back(lower(statement));
      } catch (const SyntaxError& error) {
        diagnostics_.push_back({error.position(), error.what()});
        scope_.resize(outer_scope);
      }
    }
    return code;
  }

  Compiler& compiler_;
  CompiledFunction& function_;
  std::vector<Diagnostic>& diagnostics_;
  /// The visible locals, innermost last.
  std::vector<std::uint32_t> scope_;
  int loop_depth_ = 0;
};

}  // namespace

void lower_function(Compiler& compiler, const FunctionDefinition& definition, CompiledFunction& function,
                    std::vector<Diagnostic>& diagnostics) {
  try {
    FunctionLowering(compiler, function, diagnostics).lower(definition);
  } catch (const SyntaxError& error) {
    diagnostics.push_back({error.position(), error.what()});
  }
}

}  // namespace symshape::language
