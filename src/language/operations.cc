#include "language/operations.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "base/format.h"
#include "expr/node.h"
#include "expr/print.h"
#include "shapes/operands.h"
#include "shapes/rounding.h"

namespace symshape::language {
namespace {

using Kind = Object::Kind;

Object repeat_sequence(SymbolicExecutor& executor, const Object& sequence, const Object& times) {
  const std::span<const Object> items = executor.get_items(sequence);
  Objects result;
  for (std::int64_t left = executor.concretize_integer(max(get_integer(times), 0)); left > 0 && !items.empty();
       --left) {
    executor.consume_steps(items.size());
    result.insert(result.end(), items.begin(), items.end());
  }
  return executor.make_object(sequence.kind, std::move(result));
}

Object concatenate_objects(SymbolicExecutor& executor, const Object& a, const Object& b) {
  if (a.kind != b.kind) throw_type_error(a.kind == Kind::String ? "a string" : "a sequence of the same type", b);
  if (a.kind == Kind::String) {
    String text = executor.get_string(a);
    append_string(executor, b, text);
    return executor.make_object(std::move(text));
  }
  Objects items = copy_items(executor, a);
  items.insert(items.end(), executor.get_items(b).begin(), executor.get_items(b).end());
  return executor.make_object(a.kind, std::move(items));
}

Cond compare_numbers(SymbolicExecutor& executor, const Object& a, Operator op, const Object& b) {
  if (a.kind == Kind::Float || b.kind == Kind::Float) {
    const bool is_symbolic = !a.number.is_constant() || !b.number.is_constant();
    const std::optional<Expr> sign =
        is_symbolic ? compare_reals(executor, as_real(as_number(a)), as_real(as_number(b))) : std::nullopt;
    if (sign) return as_condition(apply_operator(*sign, op, Expr(0)));
  } else if (a.is_integer() && b.is_integer()) {
    // INT64_MAX means "no limit", and no size exceeds it.
    if (a.number.is(kInfinity) && (op == Operator::GreaterOrEqual || op == Operator::Less)) return op != Operator::Less;
    if (b.number.is(kInfinity) && (op == Operator::LessOrEqual || op == Operator::Greater))
      return op != Operator::Greater;
  }
  return as_condition(apply_operator(as_number(a), op, as_number(b)));
}

Cond compare_equal(SymbolicExecutor& executor, const Object& a, const Object& b) {
  if (a.is_number() && b.is_number()) return compare_numbers(executor, a, Operator::Equal, b);
  if (a.kind == Kind::None || b.kind == Kind::None) return a.kind == b.kind;
  if (a.kind == Kind::Opaque || b.kind == Kind::Opaque) throw_type_error("a value", Kind::Opaque);
  if (a.kind != b.kind) return false;
  if (a.kind == Kind::String) return get_characters(executor, a) == get_characters(executor, b);
  const std::uint32_t position = executor.enter_node(executor.position());
  Cond same = executor.get_items(a).size() == executor.get_items(b).size();
  for (std::size_t i = 0; !same.is_false() && i < executor.get_items(a).size(); ++i) {
    executor.consume_steps(1);
    same = same && compare_equal(executor, executor.get_items(a)[i], executor.get_items(b)[i]);
  }
  executor.leave_node(position);
  return same;
}

Cond test_membership(SymbolicExecutor& executor, const Object& container, const Object& needle) {
  if (container.kind == Kind::String) {
    return get_characters(executor, container).contains(get_characters(executor, needle));
  }
  Cond found = false;
  for (const Object& item : executor.get_items(container)) {
    executor.consume_steps(1);
    found = found || compare_equal(executor, needle, item);
  }
  return found;
}

Cond compare_identity(const Object& a, const Object& b) {
  if (a.kind == Kind::None || b.kind == Kind::None) return a.kind == b.kind;
  if (a.kind != Kind::Bool || b.kind != Kind::Bool) throw RuleError{"'is' compares only with None, or two bools"};
  return a.number == b.number;
}

void append_items(SymbolicExecutor& executor, const Object& sequence, String& out) {
  const std::span<const Object> items = executor.get_items(sequence);
  const std::uint32_t position = executor.enter_node(executor.position());
  out.characters += sequence.kind == Kind::List ? "[" : "(";
  for (const Object& item : items) {
    if (&item != items.data()) out.characters += ", ";
    append_string(executor, item, out);
  }
  out.characters += sequence.kind == Kind::List ? "]" : items.size() == 1 ? ",)" : ")";
  executor.leave_node(position);
}

/// Breaks up a literal `{}`, which would be read as a placeholder for a size.
void append_escaped(std::string& out, std::string_view characters) {
  for (const char c : characters) {
    if (c == '}' && out.ends_with('{')) out += ' ';
    out += c;
  }
}

}  // namespace

Number as_number(const Object& object) {
  if (object.kind == Kind::Int) return object.number;
  if (object.kind == Kind::Bool) return Cond::from_integer(object.number);
  if (object.kind != Kind::Float) throw_type_error("a number", object);
  return Real::from_stored(object.number);
}

Expr get_integer(const Object& object) {
  if (!object.is_integer()) throw_type_error("an int", object);
  return object.number;
}

Cond evaluate_truth(SymbolicExecutor& executor, const Object& object) {
  if (object.kind == Kind::Bool) return Cond::from_integer(object.number);
  if (object.is_number()) return compare_numbers(executor, object, Operator::NotEqual, Expr(0));
  if (object.kind == Kind::String)
    return !executor.get_string(object).characters.empty() || !executor.get_string(object).sizes.empty();
  return object.kind != Kind::None && !executor.get_items(object).empty();
}

Elements get_integers(SymbolicExecutor& executor, const Object& sequence) {
  Elements integers;
  for (const Object& item : executor.get_items(sequence)) integers.push_back(get_integer(item));
  executor.consume_steps(integers.size());
  return integers;
}

Elements get_axis_values(SymbolicExecutor& executor, const Object& sequence) {
  if (executor.get_items(sequence).size() > kMaxRank)
    throw RuleError{format_text("a shape may have at most {} axes", kMaxRank)};
  return get_integers(executor, sequence);
}

Shape get_checked_shape(SymbolicExecutor& executor, const Object& sequence) {
  const Elements dims = get_axis_values(executor, sequence);
  for (const Dim dim : dims) executor.require(dim >= 0, {"a dim must be >= 0; got {}", dim});
  return Shape(dims.begin(), dims.end());
}

std::string_view get_characters(SymbolicExecutor& executor, const Object& text) {
  if (!executor.get_string(text).sizes.empty())
    throw InsufficientInfoError{"the rule reads a string that contains a symbolic size"};
  executor.consume_steps(executor.get_string(text).characters.size());
  return executor.get_string(text).characters;
}

Object make_list(SymbolicExecutor& executor, std::span<const Expr> integers) {
  return executor.make_object(Kind::List, Objects(integers.begin(), integers.end()));
}

Objects copy_items(SymbolicExecutor& executor, const Object& sequence) {
  const std::span<const Object> items = executor.get_items(sequence);
  executor.consume_steps(items.size());
  return Objects(items.begin(), items.end());
}

Object apply_arithmetic(SymbolicExecutor& executor, const Object& a, Operator op, const Object& b) {
  if (op == Operator::Add && (a.is_sequence() || a.kind == Kind::String)) return concatenate_objects(executor, a, b);
  if (op == Operator::Multiply && a.is_sequence()) return repeat_sequence(executor, a, b);
  if (op == Operator::Multiply && b.is_sequence()) return repeat_sequence(executor, b, a);
  const Number left = as_number(a);
  const Number right = as_number(b);
  if (op == Operator::Divide || op == Operator::FloorDivide || op == Operator::Modulo) {
    executor.require_no_exception(evaluate_truth(executor, b), "division by 0");
  }
  // Formulas cost more than constants, and long ones more than short ones.
  for (const Expr operand : {a.number, b.number})
    executor.consume_steps(operand.is_constant() ? 0 : 4 + 4 * operand.node()->operands.size());
  return apply_operator(left, op, right);
}

Cond apply_comparison(SymbolicExecutor& executor, const Object& a, Operator op, const Object& b) {
  switch (op) {
    case Operator::Equal:
      return compare_equal(executor, a, b);
    case Operator::NotEqual:
      return !compare_equal(executor, a, b);
    case Operator::Is:
      return compare_identity(a, b);
    case Operator::IsNot:
      return !compare_identity(a, b);
    case Operator::In:
      return test_membership(executor, b, a);
    case Operator::NotIn:
      return !test_membership(executor, b, a);
    default:
      return compare_numbers(executor, a, op, b);
  }
}

std::size_t resolve_index(SymbolicExecutor& executor, const Object& index, std::size_t count) {
  const Expr e = get_integer(index);
  const auto size = static_cast<std::int64_t>(count);
  std::int64_t position = e.offset();
  if (!e.is_constant() || position < -size || position >= size) {
    executor.require_no_exception(size > 0 ? e >= -size && e < size : false,
                                  {"index {} is out of range for {} items", e, size});
    position = executor.concretize_integer(e, {-size, size - 1});
    if (position < -size || position >= size) throw UnreachablePath{};
  }
  return static_cast<std::size_t>(position < 0 ? position + size : position);
}

std::int64_t resolve_slice_bound(SymbolicExecutor& executor, const Object& index, std::size_t count, Interval limits) {
  const auto size = static_cast<std::int64_t>(count);
  const std::int64_t position =
      executor.concretize_integer(clamp(get_integer(index), -size - 1, size), {-size - 1, size});
  return std::clamp(position < 0 ? position + size : position, limits.low, limits.high);
}

Object slice_sequence(SymbolicExecutor& executor, const Object& sequence, const Object& start, const Object& stop,
                      const Object& step) {
  const std::span<const Object> items = executor.get_items(sequence);
  const auto size = static_cast<std::int64_t>(items.size());
  const std::int64_t stride =
      step.kind == Kind::None ? 1 : executor.concretize_integer(clamp(get_integer(step), -size - 1, size + 1));
  executor.require_no_exception(stride != 0, "the step of a slice is 0");
  const Interval limits = stride > 0 ? Interval{0, size} : Interval{-1, size - 1};
  const auto bound = [&](const Object& index, bool low) {
    if (index.kind == Kind::None) return low ? limits.low : limits.high;
    return resolve_slice_bound(executor, index, items.size(), limits);
  };
  const std::int64_t end = bound(stop, stride < 0);
  Objects taken;
  for (std::int64_t i = bound(start, stride > 0); stride > 0 ? i < end : i > end; i += stride)
    taken.push_back(items[i]);
  return executor.make_object(sequence.kind, std::move(taken));
}

void append_string(SymbolicExecutor& executor, const Object& object, String& out) {
  executor.consume_steps(1);
  if (object.is_sequence()) {
    append_items(executor, object, out);
  } else if (object.kind == Kind::String) {
    const String& text = executor.get_string(object);
    executor.consume_steps(text.characters.size() + text.sizes.size());
    for (const auto& [offset, size] : text.sizes) out.sizes.emplace_back(out.characters.size() + offset, size);
    out.characters += text.characters;
  } else if (object.is_number() && object.number.is_constant()) {
    out.characters += object.kind == Kind::Int
                          ? std::to_string(object.number.offset())
                          : std::visit([](auto number) { return to_string(number); }, as_number(object));
  } else if (object.is_integer()) {
    out.sizes.emplace_back(out.characters.size(), object.number);
  } else {
    out.characters += object.kind == Kind::None ? "None" : "?";
  }
}

void require_with_message(SymbolicExecutor& executor, Cond condition, const Object& message) {
  String text;
  append_string(executor, message, text);
  std::string pattern;
  std::array<Expr, 3> sizes;
  std::size_t count = 0;
  std::size_t consumed = 0;
  for (const auto& [offset, size] : text.sizes) {
    append_escaped(pattern, std::string_view(text.characters).substr(consumed, offset - consumed));
    consumed = offset;
    if (count < sizes.size()) {
      pattern += "{}";
      sizes.at(count++) = size;
    } else {
      executor.consume_steps(100);
      pattern += to_string(size);
    }
  }
  append_escaped(pattern, std::string_view(text.characters).substr(consumed));
  executor.require(condition, {pattern, sizes[0], sizes[1], sizes[2]});
}

}  // namespace symshape::language
