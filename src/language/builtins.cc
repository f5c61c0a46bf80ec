#include "language/builtins.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "language/operations.h"
#include "shapes/rounding.h"

namespace symshape::language {
namespace {

using Kind = Object::Kind;

Object get_or_default(const Object& argument, Expr default_value) {
  return argument.kind == Kind::None ? default_value : argument;
}

// Sequences. Python's lazy iterators are represented as tuples.

Object call_len(SymbolicExecutor& executor, CallArguments args) { return Expr(executor.get_items(args[0]).size()); }

Object call_range(SymbolicExecutor& executor, CallArguments args) {
  const bool from_zero = args[1].kind == Kind::None;
  const Expr start = from_zero ? 0 : get_integer(args[0]);
  const Expr step = get_integer(get_or_default(args[2], 1));
  executor.require_no_exception(step != 0, "the step of range() is 0");
  const std::int64_t count =
      executor.concretize_integer(max(ceil_div(get_integer(args[from_zero ? 0 : 1]) - start, step), 0));
  executor.consume_steps(static_cast<std::size_t>(count));
  Objects items;
  for (std::int64_t i = 0; i < count; ++i) items.emplace_back(start + step * i);
  return executor.make_object(Kind::Tuple, std::move(items));
}

template <Kind Result>
Object call_copy(SymbolicExecutor& executor, CallArguments args) {
  return executor.make_object(Result, args[0].kind == Kind::None ? Objects() : copy_items(executor, args[0]));
}

Object call_reversed(SymbolicExecutor& executor, CallArguments args) {
  const std::span<const Object> items = executor.get_items(args[0]);
  return executor.make_object(Kind::Tuple, Objects(items.rbegin(), items.rend()));
}

Object call_enumerate(SymbolicExecutor& executor, CallArguments args) {
  Objects items = copy_items(executor, args[0]);
  for (std::size_t i = 0; i < items.size(); ++i)
    items[i] = executor.make_object(Kind::Tuple, {get_integer(get_or_default(args[1], 0)) + i, items[i]});
  return executor.make_object(Kind::Tuple, std::move(items));
}

Object call_zip(SymbolicExecutor& executor, CallArguments args) {
  Objects rows;
  const auto has_more = [&](const Object& sequence) { return executor.get_items(sequence).size() > rows.size(); };
  while (!args.empty() && std::ranges::all_of(args, has_more)) {
    Objects row;
    for (const Object& sequence : args) row.push_back(executor.get_items(sequence)[rows.size()]);
    rows.push_back(executor.make_object(Kind::Tuple, std::move(row)));
  }
  return executor.make_object(Kind::Tuple, std::move(rows));
}

/// The last argument is the value of `strict`.
Object call_zip_strict(SymbolicExecutor& executor, CallArguments args) {
  const CallArguments sequences = args.first(args.size() - 1);
  for (const Object& sequence : sequences) {
    const bool fits = executor.get_items(sequence).size() == executor.get_items(args[0]).size();
    executor.require_no_exception(implies(evaluate_truth(executor, args.back()), fits),
                                  "the arguments of zip(strict=True) differ in length");
  }
  return call_zip(executor, sequences);
}

/// A sorting network of min and max, so no comparison needs to be decided.
Object call_sorted(SymbolicExecutor& executor, CallArguments args) {
  Elements items = get_integers(executor, args[0]);
  executor.consume_steps(4 * items.size() * items.size());
  for (std::size_t end = 1; end < items.size(); ++end) {
    for (std::size_t i = end; i > 0; --i) {
      const Expr before = std::exchange(items[i - 1], min(items[i - 1], items[i]));
      items[i] = max(before, items[i]);
    }
  }
  if (executor.branch(evaluate_truth(executor, args[1]))) std::ranges::reverse(items);
  return make_list(executor, items);
}

template <Operator Op, int Identity>
Object call_sum_or_prod(SymbolicExecutor& executor, CallArguments args) {
  Object total = get_or_default(args[1], Identity);
  for (const Object& item : copy_items(executor, args[0])) total = apply_arithmetic(executor, total, Op, item);
  return total;
}

template <bool All>
Object call_all_or_any(SymbolicExecutor& executor, CallArguments args) {
  Cond result = All;
  for (const Object& item : copy_items(executor, args[0]))
    result = All ? result && evaluate_truth(executor, item) : result || evaluate_truth(executor, item);
  return result;
}

// Numbers.

Object apply_formula_function(std::string_view name, const Object& argument) {
  return call_formula_function(name, std::array{as_number(argument)});
}

Object call_min_or_max(SymbolicExecutor& executor, std::string_view name, CallArguments args) {
  if (args.empty()) throw RuleError{std::string(name) + "() expects at least 1 argument; got 0"};
  const std::span<const Object> items = args.size() == 1 ? executor.get_items(args[0]) : args;
  executor.require_no_exception(!items.empty(), "min() or max() of an empty sequence");
  executor.consume_steps(10 * items.size());
  Number result = as_number(items[0]);
  for (const Object& item : items.subspan(1)) result = call_formula_function(name, std::array{result, as_number(item)});
  return result;
}

template <Rounding Mode>
Object call_rounding(SymbolicExecutor& executor, CallArguments args) {
  return args[0].kind == Kind::Float ? to_integer(executor, Real::from_stored(args[0].number), Mode)
                                     : get_integer(args[0]);
}

Object call_sqrt(SymbolicExecutor& executor, CallArguments args) {
  executor.require_no_exception(apply_comparison(executor, args[0], Operator::GreaterOrEqual, Expr(0)),
                                "math.sqrt() of a negative number");
  return apply_formula_function("sqrt", args[0]);
}

Object call_divmod(SymbolicExecutor& executor, CallArguments args) {
  return executor.make_object(Kind::Tuple, {apply_arithmetic(executor, args[0], Operator::FloorDivide, args[1]),
                                            apply_arithmetic(executor, args[0], Operator::Modulo, args[1])});
}

// Methods.

Object call_append(SymbolicExecutor& executor, CallArguments args) {
  executor.get_mutable_items(args[0]).push_back(args[1]);
  return Kind::None;
}

Object call_extend(SymbolicExecutor& executor, CallArguments args) {
  for (const Object& item : copy_items(executor, args[1])) executor.get_mutable_items(args[0]).push_back(item);
  return Kind::None;
}

Object call_insert(SymbolicExecutor& executor, CallArguments args) {
  const std::size_t count = executor.get_items(args[0]).size();
  const std::int64_t position = resolve_slice_bound(executor, args[1], count, {0, static_cast<std::int64_t>(count)});
  executor.consume_steps(count / 8);
  Objects& items = executor.get_mutable_items(args[0]);
  items.insert(items.begin() + position, args[2]);
  return Kind::None;
}

Object call_pop(SymbolicExecutor& executor, CallArguments args) {
  const std::size_t position = resolve_index(executor, get_or_default(args[1], -1), executor.get_items(args[0]).size());
  Objects& items = executor.get_mutable_items(args[0]);
  executor.consume_steps((items.size() - position) / 8);
  const Object item = items[position];
  items.erase(items.begin() + static_cast<std::ptrdiff_t>(position));
  return item;
}

Object call_reverse(SymbolicExecutor& executor, CallArguments args) {
  executor.consume_steps(executor.get_items(args[0]).size());
  std::ranges::reverse(executor.get_mutable_items(args[0]));
  return Kind::None;
}

Object call_count(SymbolicExecutor& executor, CallArguments args) {
  Object total = Expr(0);
  for (const Object& item : copy_items(executor, args[0])) {
    total =
        apply_arithmetic(executor, total, Operator::Add, apply_comparison(executor, item, Operator::Equal, args[1]));
  }
  return total;
}

Object call_index(SymbolicExecutor& executor, CallArguments args) {
  executor.require_no_exception(apply_comparison(executor, args[1], Operator::In, args[0]),
                                "the argument of index() is not in the list");
  const std::span<const Object> items = executor.get_items(args[0]);
  Expr position = items.size() - 1;
  for (std::size_t i = items.size() - 1; i-- > 0;)
    position = select(apply_comparison(executor, items[i], Operator::Equal, args[1]), i, position);
  return position;
}

Object call_str(SymbolicExecutor& executor, CallArguments args) {
  String text;
  append_string(executor, args[0], text);
  return executor.make_object(std::move(text));
}

/// `str.call_format`, with fields that are empty or numbered.
Object call_format(SymbolicExecutor& executor, CallArguments args) {
  const std::string_view pattern = get_characters(executor, args[0]);
  String text;
  std::size_t next = 0;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const bool doubled = pattern.substr(i).starts_with("{{") || pattern.substr(i).starts_with("}}");
    if (pattern[i] != '{' || doubled) {
      text.characters += pattern[doubled ? i++ : i];
      continue;
    }
    std::size_t field = next++;
    std::from_chars(pattern.data() + i + 1, pattern.data() + pattern.size(), field);
    i = pattern.find('}', i);
    if (i == std::string_view::npos || field >= args.size() - 1)
      throw RuleError{"a field of the format string is unclosed or has no argument"};
    append_string(executor, args[field + 1], text);
  }
  return executor.make_object(std::move(text));
}

constexpr auto kPythonBuiltins = std::to_array<Builtin>({
    {"len", "obj", 1, call_len},
    {"range", "start stop step", 1, call_range},
    {"list", "iterable", 0, call_copy<Kind::List>},
    {"tuple", "iterable", 0, call_copy<Kind::Tuple>},
    {"reversed", "sequence", 1, call_reversed},
    {"enumerate", "iterable start", 1, call_enumerate},
    {"zip", "*", 0, call_zip},
    {"zip(strict)", "*", 0, call_zip_strict},
    {"sorted", "iterable reverse", 1, call_sorted},
    {"sum", "iterable start", 1, call_sum_or_prod<Operator::Add, 0>},
    {"math.prod", "iterable start", 1, call_sum_or_prod<Operator::Multiply, 1>},
    {"all", "iterable", 1, call_all_or_any<true>},
    {"any", "iterable", 1, call_all_or_any<false>},
    {"min", "*", 0,
     [](SymbolicExecutor& executor, CallArguments args) { return call_min_or_max(executor, "min", args); }},
    {"max", "*", 0,
     [](SymbolicExecutor& executor, CallArguments args) { return call_min_or_max(executor, "max", args); }},
    {"abs", "x", 1,
     [](SymbolicExecutor& /*executor*/, CallArguments args) { return apply_formula_function("abs", args[0]); }},
    {"float", "x", 1,
     [](SymbolicExecutor& /*executor*/, CallArguments args) { return apply_formula_function("float", args[0]); }},
    {"bool", "x", 1,
     [](SymbolicExecutor& executor, CallArguments args) { return Object(evaluate_truth(executor, args[0])); }},
    {"int", "x", 1, call_rounding<Rounding::Truncate>},
    {"round", "number", 1, call_rounding<Rounding::NearestEven>},
    {"math.trunc", "x", 1, call_rounding<Rounding::Truncate>},
    {"math.floor", "x", 1, call_rounding<Rounding::Floor>},
    {"math.ceil", "x", 1, call_rounding<Rounding::Ceil>},
    {"math.sqrt", "x", 1, call_sqrt},
    {"divmod", "x y", 2, call_divmod},
    {"str", "object", 1, call_str},
    {"print", "*", 0, [](SymbolicExecutor& /*executor*/, CallArguments /*args*/) { return Object(Kind::None); }},
    {".append", "object", 1, call_append, true},
    {".extend", "iterable", 1, call_extend, true},
    {".insert", "index object", 2, call_insert, true},
    {".pop", "index", 0, call_pop, true},
    {".reverse", "", 0, call_reverse, true},
    {".copy", "", 0, call_copy<Kind::List>},
    {".count", "value", 1, call_count},
    {".index", "value", 1, call_index},
    {".format", "*", 0, call_format},
});

}  // namespace

std::vector<std::string_view> Builtin::get_parameter_names() const {
  std::vector<std::string_view> names;
  for (std::size_t start = 0; start < parameters.size(); start += names.back().size() + 1) {
    names.push_back(parameters.substr(start, parameters.find(' ', start) - start));
  }
  return names;
}

const Builtin* find_builtin(std::string_view name) {
  constexpr std::string_view kLibrary = "symshape.shapes.";
  const bool in_library = name.starts_with(kLibrary);
  const std::span<const Builtin> table = in_library ? get_shape_library() : kPythonBuiltins;
  const auto found = std::ranges::find(table, name.substr(in_library ? kLibrary.size() : 0), &Builtin::name);
  return found == table.end() ? nullptr : &*found;
}

}  // namespace symshape::language
