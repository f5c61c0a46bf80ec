#include "shapes/operands.h"

#include "base/format.h"

namespace symshape {
namespace {

[[noreturn]] void throw_missing_attribute(std::string_view attribute) {
  throw MalformedNodeError{format_text("attribute {} is missing", attribute)};
}

}  // namespace

const Type& Operands::operator[](std::size_t input) const {
  if (!has(input)) throw MalformedNodeError{format_text("input {} is missing", input)};
  return *inputs_[input];
}

const Shape& Operands::get_ranked_shape(const Type& type) {
  if (!type.shape) throw InsufficientInfoError{"the rank of an input is not known"};
  return *type.shape;
}

std::optional<Elements> Operands::find_int_list(std::size_t input, std::string_view attribute) const {
  if (const Attribute* found = attribute.empty() ? nullptr : find_attribute(attribute, Attribute::Kind::Integers)) {
    return Elements(found->integers.begin(), found->integers.end());
  }
  if (!has(input)) return std::nullopt;
  const Type& operand = *inputs_[input];
  if (operand.elements && is_float(operand.dtype))
    throw MalformedNodeError{format_text("input {} must contain integers; got {}", input, dtype_name(operand.dtype))};
  if (operand.elements) return operand.elements;
  if (operand.shape && operand.shape->count_elements_up_to(0)) return Elements();
  throw InsufficientInfoError{format_text("the elements of input {} are not known", input)};
}

Elements Operands::get_int_list(std::size_t input, std::string_view attribute) const {
  std::optional<Elements> elements = find_int_list(input, attribute);
  if (!elements)
    throw MalformedNodeError{
        format_text("{} is missing", attribute.empty() ? format_text("input {}", input) : attribute)};
  return std::move(*elements);
}

std::int64_t Operands::get_int(std::string_view attribute) const {
  if (!has(attribute)) throw_missing_attribute(attribute);
  return get_int(attribute, 0);
}

std::int64_t Operands::get_int(std::string_view attribute, std::int64_t default_value) const {
  const Attribute* found = find_attribute(attribute, Attribute::Kind::Integer);
  return found == nullptr ? default_value : found->integers.front();
}

bool Operands::get_bool(std::string_view attribute, bool default_value) const {
  return get_int(attribute, default_value ? 1 : 0) != 0;
}

double Operands::get_float(std::string_view attribute, double default_value) const {
  const Attribute* found = find_attribute(attribute, Attribute::Kind::Real);
  return found == nullptr ? default_value : found->reals.front();
}

std::string_view Operands::get_string(std::string_view attribute, std::string_view default_value) const {
  const Attribute* found = find_attribute(attribute, Attribute::Kind::Text);
  return found == nullptr ? default_value : found->text;
}

std::span<const std::int64_t> Operands::get_ints(std::string_view attribute) const {
  const Attribute* found = find_attribute(attribute, Attribute::Kind::Integers);
  return found == nullptr ? std::span<const std::int64_t>() : found->integers;
}

std::span<const double> Operands::get_floats(std::string_view attribute) const {
  const Attribute* found = find_attribute(attribute, Attribute::Kind::Reals);
  return found == nullptr ? std::span<const double>() : found->reals;
}

std::span<const std::string_view> Operands::get_strings(std::string_view attribute) const {
  const Attribute* found = find_attribute(attribute, Attribute::Kind::Texts);
  return found == nullptr ? std::span<const std::string_view>() : found->texts;
}

const Constant* Operands::get_tensor(std::string_view attribute) const {
  const Attribute* found = find_attribute(attribute, Attribute::Kind::Tensor);
  return found == nullptr ? nullptr : found->tensor;
}

const Graph& Operands::get_graph(std::string_view attribute) const {
  const Attribute* found = find_attribute(attribute, Attribute::Kind::Graph);
  if (found == nullptr || found->graph == nullptr) throw_missing_attribute(attribute);
  return *found->graph;
}

const Attribute* Operands::find_attribute(std::string_view attribute, Attribute::Kind kind) const {
  using enum Attribute::Kind;
  const Attribute* found = operation_.find_attribute(attribute);
  if (found == nullptr || found->kind == kind) return found;
  if ((kind == Integers && found->kind == Integer) || (kind == Reals && found->kind == Real)) return found;
  throw MalformedNodeError{format_text("attribute {} has the wrong type", attribute)};
}

}  // namespace symshape
