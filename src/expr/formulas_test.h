// Test support: formulas parsed from text, a random generator, and an evaluator independent of the normal form.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "expr/pool.h"
#include "expr/print.h"
#include "expr/read.h"
#include "expr/substitute.h"

namespace symshape {

/// A pool that creates a symbol for each name on first use. Symbols are nonnegative, except `s`.
class FormulaFixture {
 public:
  Expr get_symbol(const std::string& name) {
    if (!symbols_.contains(name))
      symbols_[name] = pool.add_symbol(name, name == "s" ? Interval{} : Interval{0, kInfinity});
    return symbols_[name];
  }

  Number parse_number(const std::string& text) {
    return read_number(parse_expression(text), [&](const AstNode& name) -> std::optional<Number> {
      if (name.kind != AstNode::Kind::Name) return std::nullopt;
      return get_symbol(name.text);
    });
  }
  Expr parse_integer(const std::string& text) { return as_integer(parse_number(text)); }
  Cond parse_condition(const std::string& text) { return as_condition(parse_number(text)); }

  ExprPool pool;

 private:
  std::map<std::string, Expr> symbols_;
};

using Point = std::map<std::string, std::int64_t>;

/// Returns nullopt if the formula overflows or divides by 0.
inline std::optional<std::int64_t> evaluate_at(Expr e, const Point& point) {
  try {
    return Substitution([&](SymbolId id) { return Expr(point.at(e.node()->pool->name(id))); })(e).constant();
  } catch (const ArithmeticError&) {
    return std::nullopt;
  }
}

/// Evaluates a syntax tree as Python would.
class NaiveEvaluator {
 public:
  struct Value {
    enum class Kind : std::uint8_t { Undefined, Bool, Integer, Float };

    double as_double() const { return kind == Kind::Float ? real : static_cast<double>(integer); }
    bool is_defined() const { return kind != Kind::Undefined; }

    Kind kind = Kind::Undefined;
    std::int64_t integer = 0;
    double real = 0;
  };

  explicit NaiveEvaluator(const Point& point, std::span<const Definition> definitions = {})
      : point_(point), definitions_(definitions) {}

  /// Undefined on overflow, on division by 0, and for sizes that do not broadcast.
  Value operator()(const AstNode& node) const {
    const std::vector<AstNode>& operands = node.operands;
    if (node.kind == AstNode::Kind::Integer) return make_integer(node.integer);
    if (node.kind == AstNode::Kind::Bool) return make_bool(node.integer != 0);
    if (node.kind == AstNode::Kind::Float) return make_float(node.real);
    if (node.kind == AstNode::Kind::Name) return evaluate_name(node.text);
    if (node.kind == AstNode::Kind::Call) return evaluate_call(operands[0].text, std::span(operands).subspan(1));
    Value value = (*this)(operands[0]);
    if (!value.is_defined()) return value;
    if (node.kind == AstNode::Kind::Negate) return apply_operator(make_integer(0), Operator::Subtract, value);
    if (node.kind == AstNode::Kind::Not) return make_bool(value.integer == 0);
    if (node.kind == AstNode::Kind::Conditional) return (*this)(operands[value.integer != 0 ? 1 : 2]);
    Value previous = value;
    for (const AstNode& operand : std::span(operands).subspan(1)) {
      const bool stops_at_false =
          node.kind == AstNode::Kind::And || (node.kind == AstNode::Kind::Comparison && &operand != &operands[1]);
      if (!value.is_defined() || (value.integer == 0 ? stops_at_false : node.kind == AstNode::Kind::Or)) break;
      const Value next = (*this)(operand);
      if (node.kind == AstNode::Kind::And || node.kind == AstNode::Kind::Or) {
        value = next;
      } else {
        value =
            apply_operator(node.kind == AstNode::Kind::Comparison ? previous : value, operand.preceding_operator, next);
      }
      previous = next;
    }
    return value;
  }

 private:
  static Value make_bool(bool value) { return {Value::Kind::Bool, value ? 1 : 0}; }
  static Value make_float(double value) { return std::isfinite(value) ? Value{Value::Kind::Float, 0, value} : Value{}; }
  /// An Interval reserves the int64 extremes for "unbounded", so they count as overflow.
  static Value make_integer(__int128_t value) {
    return value > -kInfinity && value < kInfinity ? Value{Value::Kind::Integer, static_cast<std::int64_t>(value)}
                                                   : Value{};
  }
  static Value make_rounded_integer(double value) {
    return std::abs(value) < 1e19 ? make_integer(static_cast<__int128_t>(value)) : Value{};
  }

  Value evaluate_name(const std::string& text) const {
    const auto definition = std::ranges::find(definitions_, text, &Definition::name);
    return definition == definitions_.end() ? make_integer(point_.at(text))
                                            : (*this)(parse_expression(definition->text));
  }

  static Value apply_operator(Value a, Operator op, Value b) {
    if (!a.is_defined() || !b.is_defined()) return {};
    if (a.kind == Value::Kind::Float || b.kind == Value::Kind::Float || op == Operator::Divide) {
      const double x = a.as_double();
      const double y = b.as_double();
      return make_float(std::array{x + y, x - y, x * y, y == 0 ? HUGE_VAL : x / y}.at(static_cast<std::size_t>(op)));
    }
    const __int128_t x = a.integer;
    const __int128_t y = b.integer;
    if (op >= Operator::Equal) {
      const auto index = static_cast<std::size_t>(op) - static_cast<std::size_t>(Operator::Equal);
      return make_bool(std::array{x == y, x != y, (x < y), x <= y, (x > y), x >= y}.at(index));
    }
    if (op <= Operator::Multiply) return make_integer(std::array{x + y, x - y, x * y}.at(static_cast<std::size_t>(op)));
    if (y == 0) return {};
    const __int128_t remainder = (x % y + y) % y;
    return make_integer(op == Operator::Modulo ? remainder : (x - remainder) / y);
  }

  Value evaluate_call(const std::string& function, std::span<const AstNode> arguments) const {
    Value x = (*this)(arguments[0]);
    for (const AstNode& argument : arguments.subspan(1)) {
      const Value y = (*this)(argument);
      if (!x.is_defined() || !y.is_defined()) return {};
      if (function == "broadcast") {
        if (x.integer != y.integer && x.integer != 1 && y.integer != 1) return {};
        if (x.integer == 1) x = y;
      } else if ((x.kind == Value::Kind::Float ? x.real < y.real : x.integer < y.integer) == (function == "max")) {
        x = y;
      }
    }
    if (!x.is_defined() || arguments.size() > 1) return x;
    if (function == "abs") return make_integer(std::abs(x.integer));
    if (function == "float") return make_float(x.as_double());
    if (function == "f32") return make_float(static_cast<float>(x.as_double()));
    if (function == "sqrt") return make_float(std::sqrt(x.as_double()));
    if (x.kind != Value::Kind::Float) return make_integer(x.integer);
    if (function == "floor") return make_rounded_integer(std::floor(x.real));
    if (function == "ceil") return make_rounded_integer(std::ceil(x.real));
    return make_rounded_integer(function == "round" ? std::nearbyint(x.real) : x.real);
  }

  const Point& point_;
  std::span<const Definition> definitions_;
};

/// Random formulas over the sizes `a` and `b` and the signed `s`, as text.
class FormulaGenerator {
 public:
  struct Options {
    /// How many of the three symbols to use.
    int symbol_count = 3;
    /// Whether constants and sample points may be near the int64 extremes.
    bool has_extreme_values = false;
  };

  FormulaGenerator(int seed, Options options) : random_(seed), options_(options) {}

  /// The number of seeds for a test: `default_count` times the environment variable SYMSHAPE_TEST_EFFORT.
  static int get_seed_count(int default_count) {
    const char* effort = std::getenv("SYMSHAPE_TEST_EFFORT");
    return effort == nullptr ? default_count : default_count * std::stoi(effort);
  }

  int draw_below(int count) { return static_cast<int>(random_() % count); }

  std::string generate_integer(int depth) {
    if (depth <= 0)
      return draw_below(4) == 0 ? std::to_string(generate_constant())
                                : std::string(1, "abs"[draw_below(options_.symbol_count)]);
    return expand_pattern(
        draw_choice({"(I + I)",         "(I + I)",         "(I - I)",   "(I - I)",        "(I + K)",   "(K*I)",
                     "(I*I)",           "(I // D)",        "(I // D)",  "((I + K) // D)", "(I % D)",   "(I // I)",
                     "(I % I)",         "max(I, I)",       "min(I, I)", "max(I, K)",      "min(I, K)", "abs(I)",
                     "(I if C else I)", "broadcast(I, I)", "int(C)",    "(-I)",           "F(R)"}),
        depth);
  }

  std::string generate_condition(int depth) {
    if (depth <= 1) return expand_pattern(draw_choice({"(I ? I)", "(I ? K)", "(I % D ? K)"}), 1);
    return expand_pattern(draw_choice({"(I ? I)", "(I ? I)", "(I ? K)", "(I ? K)", "(I % D == 0)", "(K <= I <= K)",
                                       "(C and C)", "(C or C)", "(not C)"}),
                          depth);
  }

  Point generate_point() {
    const auto size = [&] {
      return draw_below(5) == 0 ? std::abs(generate_constant()) + draw_below(40) / 39 * 100 : draw_below(6);
    };
    return {{"a", size()}, {"b", size()}, {"s", draw_below(2) == 0 ? size() : -size()}};
  }

 private:
  std::string draw_choice(std::initializer_list<const char*> choices) {
    return choices.begin()[draw_below(static_cast<int>(choices.size()))];
  }

  std::int64_t generate_constant() {
    constexpr std::array<std::int64_t, 5> kLarge = {kInfinity - 101, kInfinity / 2, kInfinity / 2 + 1, 1LL << 32,
                                                    (1LL << 31) - 1};
    if (options_.has_extreme_values && draw_below(3) == 0)
      return kLarge.at(draw_below(kLarge.size())) * (draw_below(3) == 0 ? -1 : 1);
    return draw_below(4) == 0 ? draw_below(40) - 8 : draw_below(5) - 1;
  }

  std::string expand_placeholder(char letter, int depth) {
    switch (letter) {
      case 'I':
        return generate_integer(depth - 1 - draw_below(3) / 2);
      case 'C':
        return generate_condition(depth - 1);
      case 'K':
        return std::to_string(generate_constant());
      case 'D':
        return options_.has_extreme_values && draw_below(4) == 0
                   ? std::to_string(generate_constant())
                   : draw_choice({"2", "2", "3", "4", "6", "8", "-2", "-3"});
      case '?':
        return draw_choice({"==", "==", "!=", "<", "<=", ">", ">="});
      case 'F':
        return draw_choice({"floor", "ceil", "int", "round"});
      case 'R':
        return expand_pattern(
            draw_choice({"I / D", "I*0.3", "f32(f32(I)*0.7)", "sqrt(abs(I))", "I / I - 0.5", "max(float(I), 2.5) + I"}),
            depth);
      default:
        return {letter};
    }
  }

  std::string expand_pattern(const std::string& pattern, int depth) {
    std::string text;
    for (const char letter : pattern) text += expand_placeholder(letter, depth);
    return text;
  }

  std::mt19937 random_;
  Options options_;
};

}  // namespace symshape
