#include "shapes/arguments.h"

#include <algorithm>

#include "base/format.h"

namespace symshape {
namespace {

using Kind = Attribute::Kind;

[[noreturn]] void throw_wrong_kind(const Attribute& argument, std::string_view expected) {
  throw MalformedNodeError{format_text("argument \"{}\" must be {}", argument.name, expected)};
}

std::size_t count_items(const Attribute& argument) {
  return std::max({argument.inputs.size(), argument.integers.size(), argument.reals.size()});
}

/// The node input index of item `index`, or -1 for a literal.
std::int64_t get_input_index(const Attribute& argument, std::size_t index) {
  return argument.inputs.empty() ? -1 : argument.inputs[index];
}

Elements get_integer_elements(const Type& tensor) {
  if (!is_integer_or_bool(tensor.dtype) || !tensor.elements)
    throw InsufficientInfoError{"the value of an integer argument is not known"};
  return *tensor.elements;
}

Real get_real_value(const Type& number) {
  if (!number.elements || number.elements->size() != 1)
    throw InsufficientInfoError{"the value of a float argument is not known"};
  return is_float(number.dtype) ? Real::from_stored(number.elements->front()) : to_real(number.elements->front());
}

}  // namespace

Arguments::Arguments(const Operands& in) : in_(in) {
  for (const Attribute& argument : in.operation().attributes) {
    if (!argument.is_overwritten) continue;
    while (inputs_without_values_.size() < in.size())
      inputs_without_values_.push_back(in[inputs_without_values_.size()]);
    for (const std::int64_t position : argument.inputs) {
      if (position < 0) continue;
      Type& type = inputs_without_values_[static_cast<std::size_t>(position)];
      type = Type(type.dtype, type.shape);
    }
  }
}

const Attribute& Arguments::get_argument(std::string_view name) const {
  const Attribute* argument = in_.operation().find_attribute(name);
  if (argument == nullptr) throw MalformedNodeError{format_text("required argument \"{}\" is missing", name)};
  return *argument;
}

const Type& Arguments::get_input(std::int64_t position) const {
  const auto index = static_cast<std::size_t>(position);
  return inputs_without_values_.empty() ? in_[index] : inputs_without_values_[index];
}

Type Arguments::get_item(const Attribute& argument, std::size_t index) const {
  if (const std::int64_t position = get_input_index(argument, index); position >= 0) return get_input(position);
  switch (argument.kind) {
    case Kind::Integer:
    case Kind::Integers:
      return {DType::Int64, Shape{}, Elements{Expr(argument.integers[index])}};
    case Kind::Flag:
    case Kind::Flags:
      return {DType::Bool, Shape{}, Elements{Expr(argument.integers[index])}};
    case Kind::Real:
    case Kind::Reals:
      return {DType::Float64, Shape{}, Elements{Real(argument.reals[index]).stored()}};
    default:
      return {};
  }
}

Attribute::Kind Arguments::get_kind(std::string_view name) const {
  const Attribute* argument = in_.operation().find_attribute(name);
  return argument == nullptr ? Kind::None : argument->kind;
}

const Type& Arguments::get_tensor(std::string_view name) const {
  const Attribute& argument = get_argument(name);
  if (argument.kind != Kind::Input) throw_wrong_kind(argument, "a tensor");
  return get_input(argument.inputs.front());
}

Tensors Arguments::get_tensors(std::string_view name) const {
  const Attribute& argument = get_argument(name);
  if (argument.kind != Kind::Inputs) throw_wrong_kind(argument, "a list of tensors");
  Tensors list;
  for (const std::int64_t position : argument.inputs) list.push_back(position < 0 ? nullptr : &get_input(position));
  return list;
}

Type Arguments::get_operand(std::string_view name) const {
  const Attribute& argument = get_argument(name);
  if (argument.kind == Kind::Other) return {DType::Unknown, Shape{}};  // a complex number
  if (count_items(argument) != 1) throw_wrong_kind(argument, "a tensor or a number");
  return get_item(argument, 0);
}

std::vector<Type> Arguments::operands(std::string_view name) const {
  const Attribute& argument = get_argument(name);
  std::vector<Type> items;
  items.reserve(count_items(argument));
  for (std::size_t index = 0; index < count_items(argument); ++index) items.push_back(get_item(argument, index));
  return items;
}

Expr Arguments::get_int(std::string_view name) const {
  const Elements items = get_ints(name);
  if (items.size() != 1) throw_wrong_kind(get_argument(name), "an integer");
  return items.front();
}

Elements Arguments::get_ints(std::string_view name) const {
  if (!has(name)) return {};
  const Attribute& argument = get_argument(name);
  if (argument.kind == Kind::Inputs && argument.inputs.empty()) return {};  // any empty list may be stored so
  if (argument.kind == Kind::Input) return get_integer_elements(get_tensor(name));
  if (argument.integers.size() < count_items(argument) || argument.kind == Kind::Text) {
    throw_wrong_kind(argument, "a list of integers");
  }
  Elements items(argument.integers.begin(), argument.integers.end());
  for (std::size_t index = 0; index < items.size(); ++index) {
    const std::int64_t position = get_input_index(argument, index);
    if (position < 0) continue;
    const Elements value = get_integer_elements(get_input(position));
    if (value.size() != 1) throw_wrong_kind(argument, "a list of integers");
    items[index] = value.front();
  }
  return items;
}

Real Arguments::get_float(std::string_view name) const { return get_real_value(get_operand(name)); }

std::vector<Real> Arguments::get_floats(std::string_view name) const {
  std::vector<Real> items;
  if (!has(name)) return items;
  for (const Type& number : operands(name)) items.push_back(get_real_value(number));
  return items;
}

bool Arguments::get_bool(std::string_view name, bool default_value) const {
  if (!has(name)) return default_value;
  const std::optional<std::int64_t> value = get_int(name).constant();
  if (!value) throw InsufficientInfoError{format_text("the value of argument \"{}\" is not known", name)};
  return *value != 0;
}

std::string_view Arguments::get_string(std::string_view name, std::string_view default_value) const {
  return has(name) ? in_.get_string(name) : default_value;
}

std::optional<DType> Arguments::get_dtype(std::string_view name) const {
  if (!has(name)) return std::nullopt;
  return get_dtype_by_number(in_.get_int(name));
}

}  // namespace symshape
