#include "language/binding.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/format.h"
#include "language/interpreter.h"
#include "language/operations.h"

namespace symshape::language {
namespace {

using Element = Annotation::Element;
using Kind = Object::Kind;
using Role = ParameterBinding::Role;

/// An attribute, or a possibly empty range of an ONNX node's inputs.
struct ArgumentSource {
  const Attribute* attribute = nullptr;
  std::size_t first = 0;
  std::size_t count = 0;
};

bool is_tensor_argument(const Attribute& argument) {
  return argument.kind == Attribute::Kind::Input || argument.kind == Attribute::Kind::Inputs;
}

/// Whether the argument can have the type that the parameter is annotated with.
bool matches_annotation(const Attribute& argument, const Annotation& type) {
  using enum Attribute::Kind;
  if (type.element == Element::Any || type.is_contents || argument.kind == None) return true;
  if (argument.kind == Input) return type.element == Element::Int && type.depth == 1;
  if (argument.kind == Inputs) return type.depth == 2 || (type.depth == 1 && argument.inputs.empty());
  const bool is_list =
      argument.kind == Integers || argument.kind == Reals || argument.kind == Flags || argument.kind == Texts;
  return type.depth == (is_list ? 1 : 0) &&
         (type.element == Element::Text) == (argument.kind == Text || argument.kind == Texts);
}

/// Gives each parameter that no PyTorch argument is named after the next positional argument of a matching type.
void bind_by_position(const EntryPoint& entry, std::span<const Attribute> arguments,
                      SmallVector<ArgumentSource, 8>& sources) {
  const auto is_unbound = [&](const Attribute& argument) {
    return !std::ranges::contains(sources, &argument, &ArgumentSource::attribute);
  };
  const auto is_unbound_tensor = [&](const Attribute& argument) {
    return is_tensor_argument(argument) && is_unbound(argument);
  };
  auto next = arguments.begin();
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const ParameterBinding& binding = entry.parameters[i];
    if (const Attribute* named = sources[i].attribute; named != nullptr && !named->is_keyword)
      next = arguments.begin() + (named - arguments.data()) + 1;
    if (sources[i].attribute != nullptr || !binding.is_positional) continue;
    auto found = std::find_if(next, arguments.end(), [&](const Attribute& argument) {
      return !argument.is_keyword && is_unbound(argument) && matches_annotation(argument, binding.type);
    });
    if (found != arguments.end()) {
      next = found + 1;
    } else if (i == 0 && binding.role != Role::Attribute && std::ranges::count_if(arguments, is_tensor_argument) == 1) {
      // The only tensor is unambiguous even if it is passed by keyword, as in `auto_functionalized_v2`.
      found = std::ranges::find_if(arguments, is_unbound_tensor);
    }
    if (found != arguments.end()) sources[i].attribute = &*found;
  }
}

SmallVector<ArgumentSource, 8> find_argument_sources(const EntryPoint& entry, const Operands& in) {
  const bool is_onnx = in.version() != 0;
  SmallVector<ArgumentSource, 8> sources;
  std::size_t next = 0;
  for (const ParameterBinding& binding : entry.parameters) {
    // An operand that is an input in new opsets was often an attribute in old ones.
    const bool by_name = binding.role >= Role::Attribute || binding.type.is_contents || !is_onnx;
    ArgumentSource source{by_name ? in.operation().find_attribute(binding.name) : nullptr, next};
    if (is_onnx && source.attribute == nullptr && binding.role != Role::Attribute && next < in.size()) {
      source.count = binding.role == Role::RemainingInputs ? in.size() - next : 1;
    }
    next += source.count;
    sources.push_back(source);
  }
  if (!is_onnx) bind_by_position(entry, in.operation().attributes, sources);
  return sources;
}

Object make_element_object(DType dtype, Expr element) {
  if (is_float(dtype)) return Real::from_stored(element);
  return dtype == DType::Bool ? Object(element != 0) : Object(element);
}

class ArgumentBinder {
 public:
  ArgumentBinder(SymbolicExecutor& executor, const Operands& in, const ParameterBinding& binding)
      : executor_(executor), in_(in), binding_(binding) {}

  Object bind(const ArgumentSource& source) {
    Object value = source.attribute != nullptr ? bind_attribute(*source.attribute) : bind_inputs(source);
    if (value.kind == Kind::Unbound) value = bind_default();
    if (binding_.type.element == Element::Bool && value.kind == Kind::Int) value = value.number != 0;
    if (binding_.repeat_count > 0 && value.is_integer())
      value = executor_.make_object(Kind::List, Objects(binding_.repeat_count, value));
    if (binding_.type.element != Element::Any && value.kind != Kind::None && value.kind != Kind::Opaque &&
        (value.is_sequence() != (binding_.type.depth > 0) ||
         (value.kind == Kind::String && binding_.type.element != Element::Text))) {
      throw MalformedNodeError{
          format_text("the value of \"{}\" does not have the type that the rule declares", binding_.name)};
    }
    return value;
  }

 private:
  Object bind_default() {
    if (binding_.has_opaque_default) return Kind::Opaque;
    if (binding_.default_function) return call_function(executor_, *binding_.default_function);
    if (binding_.type.is_optional) return Kind::None;
    throw MalformedNodeError{format_text("the rule's parameter \"{}\" has no value and no default", binding_.name)};
  }

  Object bind_dims(const Type& type) {
    if (type.shape) return make_list(executor_, *type.shape);
    if (type.kind != Type::Kind::Sequence || !type.parts->has_explicit_items) return Kind::Opaque;
    Objects members;
    for (const Type& member : type.parts->members) members.push_back(bind_dims(member));
    return executor_.make_object(Kind::List, std::move(members));
  }

  Object bind_contents(DType dtype, const std::optional<Elements>& elements) {
    if (!elements) return Kind::Opaque;
    Objects items;
    for (const Expr element : *elements) items.push_back(make_element_object(dtype, element));
    if (binding_.type.depth > 0) return executor_.make_object(Kind::List, std::move(items));
    if (items.size() != 1)
      executor_.fail({format_text("\"{}\" must have exactly 1 element; got {}", binding_.name, items.size())});
    return items[0];
  }

  Object bind_tensor(const Type& type) {
    return binding_.type.is_contents ? bind_contents(type.dtype, type.elements) : bind_dims(type);
  }

  Object bind_input(std::size_t index) {
    if (!in_.has(index)) return Kind::None;
    if (!binding_.type.is_contents || !is_integer_or_bool(in_.get_dtype(index))) return bind_tensor(in_[index]);
    try {
      return bind_contents(in_.get_dtype(index), in_.find_int_list(index));
    } catch (const InsufficientInfoError&) {
      return Kind::Opaque;
    }
  }

  Object bind_inputs(const ArgumentSource& source) {
    const bool takes_all = binding_.role == Role::RemainingInputs && in_.version() != 0;
    if (source.count == 1 && in_.has(source.first) && (!takes_all || !in_[source.first].is_tensor()))
      return bind_input(source.first);
    if (!takes_all || (source.count == 0 && (binding_.default_function || binding_.type.is_optional))) return {};
    Objects all;
    for (std::size_t i = 0; i < source.count; ++i) all.push_back(bind_input(source.first + i));
    return executor_.make_object(Kind::List, std::move(all));
  }

  /// Binds one item of an attribute. For PyTorch, the item may be a value that the graph computes.
  Object bind_attribute_item(const Attribute& attribute, std::size_t index) {
    using enum Attribute::Kind;
    const std::int64_t position = attribute.inputs.empty() ? -1 : attribute.inputs[index];
    const auto input_index = static_cast<std::size_t>(position);
    if (attribute.kind == Input || attribute.kind == Inputs) {
      if (position < 0) return Kind::None;
      return attribute.is_overwritten && binding_.type.is_contents ? Kind::Opaque : bind_input(input_index);
    }
    if (attribute.kind == Real || attribute.kind == Reals) {
      if (position < 0) return symshape::Real(attribute.reals[index]);
      const std::optional<Elements>& value = in_[input_index].elements;
      return value && value->size() == 1 ? make_element_object(in_.get_dtype(input_index), value->front())
                                         : Kind::Opaque;
    }
    const Elements value = position < 0 ? Elements{Expr(attribute.integers[index])} : in_.get_int_list(input_index);
    if (value.size() != 1) return Kind::Opaque;
    return make_element_object(attribute.kind == Flag || attribute.kind == Flags ? DType::Bool : DType::Int64,
                               value[0]);
  }

  Object bind_attribute(const Attribute& attribute) {
    using enum Attribute::Kind;
    if (attribute.kind == None) return Kind::None;
    if (attribute.kind == Text) return executor_.make_object(language::String{std::string(attribute.text)});
    if (attribute.kind == Tensor) return bind_tensor(get_constant_type(*attribute.tensor));
    if (attribute.kind == Graph || attribute.kind == Type || attribute.kind == Reference || attribute.kind == Other)
      return Kind::Opaque;
    Objects items;
    for (const std::string_view text : attribute.texts)
      items.push_back(executor_.make_object(language::String{std::string(text)}));
    const std::size_t count = std::max({attribute.inputs.size(), attribute.integers.size(), attribute.reals.size()});
    for (std::size_t i = 0; i < count; ++i) items.push_back(bind_attribute_item(attribute, i));
    const bool is_single =
        attribute.kind == Integer || attribute.kind == Real || attribute.kind == Flag || attribute.kind == Input;
    if (!is_single || items.size() != 1) return executor_.make_object(Kind::List, std::move(items));
    // PyTorch accepts a number for a tensor of rank 0.
    const bool is_tensor = binding_.role == Role::Input && !binding_.type.is_contents;
    return is_tensor && attribute.kind != Input ? executor_.make_object(Kind::List, {}) : items[0];
  }

  SymbolicExecutor& executor_;
  const Operands& in_;
  const ParameterBinding& binding_;
};

}  // namespace

Objects bind_arguments(SymbolicExecutor& executor, const EntryPoint& entry, const Operands& in) {
  const SmallVector<ArgumentSource, 8> sources = find_argument_sources(entry, in);
  Objects arguments;
  for (std::size_t i = 0; i < sources.size(); ++i)
    arguments.push_back(ArgumentBinder(executor, in, entry.parameters[i]).bind(sources[i]));
  return arguments;
}

DType get_parameter_dtype(const EntryPoint& entry, std::size_t parameter_index, const Operands& in) {
  const ArgumentSource source = find_argument_sources(entry, in)[parameter_index];
  const Attribute* attribute = source.attribute;
  if (attribute == nullptr && entry.parameters[parameter_index].default_function &&
      !entry.parameters[parameter_index].type.is_optional)
    return DType::Unknown;
  if (attribute == nullptr || attribute->kind == Attribute::Kind::None)
    return in.get_dtype(source.count > 0 && in.has(source.first) ? source.first : 0);
  if (!attribute->inputs.empty()) return in.get_dtype(static_cast<std::size_t>(attribute->inputs[0]));
  if (attribute->tensor != nullptr) return attribute->tensor->dtype;
  return attribute->integers.size() == 1 ? get_dtype_by_number(attribute->integers[0]) : DType::Unknown;
}

}  // namespace symshape::language
