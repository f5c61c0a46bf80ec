#include "language/signature.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/format.h"

namespace symshape::language {
namespace {

using Element = Annotation::Element;
using Role = ParameterBinding::Role;

/// The annotation that corresponds to a schema argument.
Annotation make_schema_annotation(const Schema::Argument& argument) {
  const std::string& name = argument.element;
  Annotation type{.depth = (argument.is_list ? 1 : 0) + (name == "Tensor" ? 1 : 0),
                  .is_optional = argument.is_optional};
  if (name == "Tensor" || name == "int" || name == "SymInt" || name == "ScalarType") type.element = Element::Int;
  if (name == "float" || name == "SymFloat") type.element = Element::Float;
  if (name == "bool" || name == "SymBool") type.element = Element::Bool;
  if (name == "Scalar") type.element = Element::Number;
  if (name == "str") type.element = Element::Text;
  return type;
}

bool is_assignable(const Annotation& declared, const Annotation& given) {
  if (declared.element == Element::Any || given.element == Element::Any) return true;
  if (given.is_optional && !declared.is_optional) return false;
  if (declared.is_contents) return given.element == Element::Int && given.depth == 1;
  const bool widens =
      given.element != Element::Text && (declared.element == Element::Number || declared.element == Element::Float);
  return declared.depth == given.depth && (declared.element == given.element || widens);
}

Role classify_parameter(const Annotation& type, bool among_attributes) {
  if (type.is_contents) return Role::Input;
  if (among_attributes) return Role::Attribute;
  if (type.depth == 2) return Role::RemainingInputs;
  const bool may_be_dims = type.element == Element::Any || (type.element == Element::Int && type.depth == 1);
  return may_be_dims ? Role::AttributeOrInput : Role::Attribute;
}

void apply_schema_default(Compiler& compiler, AstNode value, ParameterBinding& binding) {
  if (value.kind == AstNode::Kind::Name && (value.text == "Mean" || value.text == "contiguous_format")) {
    value = {.kind = AstNode::Kind::Integer, .position = value.position, .integer = value.text == "Mean" ? 1 : 0};
  }
  binding.has_opaque_default = !get_dotted_name(value).empty();
  binding.default_function =
      binding.has_opaque_default ? std::nullopt : std::optional(compiler.declare_constant(std::move(value)));
}

void bind_to_schema(Compiler& compiler, const Schema& schema, const Parameter& parameter, std::size_t index,
                    ParameterBinding& binding) {
  if (parameter.keyword_only) {
    index = std::ranges::find(schema.arguments, parameter.name, &Schema::Argument::name) - schema.arguments.begin();
  }
  if (index >= schema.arguments.size()) {
    throw SyntaxError(format_text("the schema of {} has no argument for '{}'", schema.name, parameter.name),
                      parameter.position);
  }
  const Schema::Argument& argument = schema.arguments[index];
  const Annotation given = make_schema_annotation(argument);
  if (!is_assignable(binding.type, given)) {
    throw SyntaxError(format_text("the type of '{}' does not match '{} {}' in the schema of {}", parameter.name,
                                  argument.type, argument.name, schema.name),
                      parameter.position);
  }
  binding.name = argument.name;
  binding.role = argument.element != "Tensor" ? Role::Attribute
                 : argument.is_list           ? Role::RemainingInputs
                                              : Role::Input;
  binding.type.is_optional = given.is_optional;
  if (given.element == Element::Bool) binding.type.element = Element::Bool;
  binding.repeat_count = argument.length;
  if (argument.default_value) apply_schema_default(compiler, *argument.default_value, binding);
}

void check_result_count(std::size_t count, const Schema& schema, std::uint32_t position) {
  if (count == schema.results.size() || std::ranges::count(schema.results, true, &Schema::Argument::is_list) != 0)
    return;
  throw SyntaxError(format_text("the schema of {} has {} result(s), but the function returns {}", schema.name,
                                schema.results.size(), count),
                    position);
}

/// Checks each `return` whose number of shapes is evident from its syntax.
void check_returns(const std::vector<Statement>& statements, const Schema& schema) {
  const auto is_kind = [](AstNode::Kind kind) { return [kind](const AstNode& item) { return item.kind == kind; }; };
  for (const Statement& statement : statements) {
    check_returns(statement.body, schema);
    check_returns(statement.else_body, schema);
    if (statement.kind != Statement::Kind::Return) continue;
    const AstNode& value = statement.parts[0];
    if (std::ranges::any_of(value.operands, is_kind(AstNode::Kind::Starred))) continue;
    const bool has_lists = std::ranges::any_of(value.operands, is_kind(AstNode::Kind::List));
    if (value.kind == AstNode::Kind::Tuple && (has_lists || schema.results.size() > 1))
      check_result_count(value.operands.size(), schema, value.position);
    if (value.kind == AstNode::Kind::List && std::ranges::any_of(value.operands, is_kind(AstNode::Kind::Integer)))
      check_result_count(1, schema, value.position);
  }
}

void check_results(Compiler& compiler, const FunctionDefinition& function, const Schema& schema) {
  const Annotation declared = read_annotation(compiler, function.return_annotation);
  if (declared.tuple_size || (declared.element != Element::Any && declared.depth < 2)) {
    check_result_count(declared.tuple_size.value_or(1), schema, function.return_annotation->position);
  }
  if (!declared.tuple_size && schema.results.size() == 1 &&
      !is_assignable(declared, make_schema_annotation(schema.results[0]))) {
    throw SyntaxError(
        format_text("the return type does not match '{}' in the schema of {}", schema.results[0].type, schema.name),
        function.return_annotation->position);
  }
  check_returns(function.body, schema);
}

EntryPoint build_entry_point(Compiler& compiler, std::size_t token_index, const Schema& schema) {
  EntryPoint entry{compiler.declare_function(token_index)};
  const FunctionDefinition& function = compiler.get_definition(entry.function_index);
  bool among_attributes = false;
  for (const Parameter& parameter : function.parameters) {
    ParameterBinding binding{.name = parameter.name, .type = read_annotation(compiler, parameter.annotation)};
    binding.role = classify_parameter(binding.type, among_attributes || parameter.keyword_only);
    among_attributes = among_attributes || binding.role == Role::Attribute || binding.role == Role::RemainingInputs;
    binding.is_positional = !schema.has_signature && !parameter.keyword_only;
    if (parameter.default_value) binding.default_function = compiler.declare_default(parameter);
    if (schema.has_signature) bind_to_schema(compiler, schema, parameter, entry.parameters.size(), binding);
    entry.parameters.push_back(std::move(binding));
  }
  if (schema.has_signature) check_results(compiler, function, schema);
  return entry;
}

/// The literal `value`, or the literal of the global constant that it names.
AstNode resolve_literal(Compiler& compiler, const AstNode& value, AstNode::Kind kind) {
  const auto global = compiler.symbol_table().globals.find(get_dotted_name(value));
  const bool is_named =
      global != compiler.symbol_table().globals.end() && global->second.kind == GlobalBinding::Kind::Constant;
  AstNode literal = is_named ? compiler.parse_global_value(global->second) : value;
  if (literal.kind != kind)
    throw SyntaxError(kind == AstNode::Kind::String ? "expected a string" : "expected an integer", value.position);
  return literal;
}

std::vector<DTypeSource> read_dtype_sources(Compiler& compiler, const AstNode& value, const EntryPoint& entry) {
  const std::vector<Parameter>& parameters = compiler.get_definition(entry.function_index).parameters;
  const bool is_sequence = value.kind == AstNode::Kind::Tuple || value.kind == AstNode::Kind::List;
  std::vector<DTypeSource> choices;
  for (const AstNode& item : is_sequence ? std::span(value.operands) : std::span(&value, 1)) {
    const std::string name = resolve_literal(compiler, item, AstNode::Kind::String).text;
    const std::size_t parameter_index = std::ranges::find(parameters, name, &Parameter::name) - parameters.begin();
    choices.push_back({dtype_named(name).value_or(DType::Unknown), parameter_index});
    if (choices.back().fixed == DType::Unknown && parameter_index == parameters.size()) {
      throw SyntaxError(format_text("'{}' is neither a dtype, such as 'float32', nor a parameter", name),
                        item.position);
    }
  }
  return choices;
}

void apply_option(Compiler& compiler, const AstNode& option, RuleSignature& signature) {
  const std::string name = option.kind == AstNode::Kind::Keyword ? option.text : "";
  if (name == "since" || name == "until") {
    const std::int64_t version = resolve_literal(compiler, option.operands[0], AstNode::Kind::Integer).integer;
    (name == "since" ? signature.versions.low : signature.versions.high) = version;
    if (signature.versions.empty()) throw SyntaxError("'since' must not be greater than 'until'", option.position);
  } else if (name == "dtype") {
    signature.dtypes = read_dtype_sources(compiler, option.operands[0], signature.entry);
  } else if (name == "upper") {
    signature.upper =
        build_entry_point(compiler, compiler.symbol_table().find_function_token(option.operands[0]), signature.schema);
  } else {
    throw SyntaxError("after the schema, a rule takes since=, until=, dtype= and upper=", option.position);
  }
}

}  // namespace

RuleSignature build_signature(Compiler& compiler, const Registration& registration) {
  const std::vector<AstNode>& operands = registration.call.operands;
  if (registration.call.kind != AstNode::Kind::Call || operands.size() < 2)
    throw SyntaxError("a rule needs its operator's name or schema", registration.call.position);
  const AstNode text = resolve_literal(compiler, operands[1], AstNode::Kind::String);
  RuleSignature signature{parse_schema(text.text, text.position), registration.call.position};
  signature.entry = build_entry_point(compiler, registration.function_token, signature.schema);
  for (const AstNode& option : std::span(operands).subspan(2)) apply_option(compiler, option, signature);
  return signature;
}

}  // namespace symshape::language
