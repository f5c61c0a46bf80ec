#include "expr/print.h"

#include <algorithm>
#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <cmath>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "base/format.h"
#include "expr/pool.h"
#include "expr/print_grouping.h"
#include "expr/printed_expr.h"

namespace symshape {
namespace {

constexpr std::size_t kMaxMessageLength = 400;
/// Subexpressions past this count would exceed `kMaxMessageLength`, so they print as "...".
constexpr int kMaxSubexpressionsInMessage = 128;
/// A subexpression past either limit is printed as a named definition.
constexpr std::uint32_t kMaxUnnamedOperations = 12;
constexpr std::uint32_t kMaxUnnamedReferences = 16;
/// The number of groupings tried for one sum, including those of its nested sums.
constexpr int kMaxGroupingAttempts = 64;

using PrintedExprList = SmallVector<PrintedExpr, 4>;

struct Summand {
  PrintedExpr printed;
  std::int64_t coefficient;
};

/// INT64_MIN cannot be negated, so it is printed as the addition of a negative number.
bool is_subtracted(std::int64_t number) { return number < 0 && number >= -kInfinity; }

/// A sum whose terms are printed, but not yet sorted or joined.
struct Summands {
  /// Compared lexicographically: operation count, symbol reference count, subtraction count.
  std::tuple<std::size_t, std::size_t, std::size_t> compute_cost() const {
    std::size_t operations = constant != 0 ? 1 : 0;
    std::size_t reference_count = 0;
    std::size_t subtractions = 0;
    for (const Summand& term : terms) {
      operations += term.printed.operation_count + (term.coefficient == 1 || term.coefficient == -1 ? 1 : 2);
      reference_count += term.printed.reference_count;
      subtractions += term.coefficient < 0 ? 1 : 0;
    }
    const bool leading_minus = subtractions == terms.size() && constant <= 0;
    return {operations + (leading_minus ? 1 : 0), reference_count, subtractions};
  }

  SmallVector<Summand, 4> terms;
  std::int64_t constant = 0;
};

/// Symbols come first and numbers last.
bool compare_print_order(const PrintedExpr& a, const PrintedExpr& b) {
  const auto key = [](const PrintedExpr& printed) {
    return std::tuple(printed.reference_count == 0, printed.precedence < Precedence::Product || printed.text[0] == '(',
                      printed.text);
  };
  return key(a) < key(b);
}

/// `low <= high`, or `low < high`.
struct Inequality {
  PrintedExpr low;
  PrintedExpr high;
  bool strict = false;

  std::string_view get_operator_text() const { return strict ? " < " : " <= "; }
};

bool is_condition_node(Expr e) { return !e.is_constant() && e.offset() == 0 && is_condition(e.node()->op); }

}  // namespace

class FormulaWriter {
 public:
  /// Whether a long subexpression becomes a named definition or is truncated.
  enum class LongExprPolicy : std::uint8_t { Define, Truncate };

  FormulaWriter(Dialect dialect, LongExprPolicy long_expr_policy)
      : is_python_(dialect == Dialect::Python), long_expr_policy_(long_expr_policy) {}

  std::span<const Definition> definitions() const { return definitions_; }

  PrintedExpr print_integer(Expr e) {
    if (e.is_constant()) return print_number(e.offset());
    if (is_symbol(e)) return print_variable(e.node()->pool->name(static_cast<SymbolId>(e.node()->payload)));
    if (is_condition_node(e)) return print_call("int", {print_condition(e)});
    return print_cached(
        e, [&] { return e.offset() == 0 && !is_polynomial(e) ? print_atom(*e.node()) : print_polynomial(e); });
  }

  PrintedExpr print_condition(Expr e) {
    if (!is_condition_node(e)) return print_inline_condition(e);
    return print_cached(e, [&] { return print_inline_condition(e); });
  }

  /// Prints the condition itself, never a reference to a definition.
  PrintedExpr print_inline_condition(Expr e) {
    if (e.is_constant()) return {e.offset() != 0 ? select_spelling("True", "true") : select_spelling("False", "false")};
    if (!is_condition_node(e))
      return print_infix(print_integer(e), select_spelling(" != ", " !== "), print_number(0), Precedence::Comparison);
    const ExprNode& node = *e.node();
    if (node.op == ExprOp::All || node.op == ExprOp::Any) return print_connective(node);
    return node.op == ExprOp::AtLeastZero ? print_inequality(make_inequality(node.operands[0])) : print_equation(node);
  }

  PrintedExpr print_real(Expr stored) {
    if (const std::optional<double> constant = Real::from_stored(stored).constant())
      return print_real_constant(*constant);
    return print_cached(stored, [&] { return print_real_operation(*stored.node()); });
  }

 private:
  static bool is_polynomial(Expr e) { return has_op(e, ExprOp::Sum) || has_op(e, ExprOp::Product); }

  PrintedExprBuilder make_builder() { return PrintedExprBuilder(arena_); }
  std::string_view select_spelling(std::string_view python, std::string_view javascript) const {
    return is_python_ ? python : javascript;
  }

  template <class Write>
  PrintedExpr print_cached(Expr e, Write write) {
    const std::pair key(e.node()->id, e.offset());
    if (const auto found = cache_.find(key); found != cache_.end()) return found->second;
    if (long_expr_policy_ == LongExprPolicy::Truncate && ++subexpression_count_ > kMaxSubexpressionsInMessage)
      return {.text = "...", .reference_count = 1};
    const int remaining_attempts = std::exchange(remaining_attempts_, kMaxGroupingAttempts);
    PrintedExpr printed = write();
    remaining_attempts_ = remaining_attempts;
    if (long_expr_policy_ == LongExprPolicy::Truncate) {
      printed.text = printed.text.substr(0, kMaxMessageLength + 1);
      printed.operation_count = std::min<std::uint32_t>(printed.operation_count, kMaxMessageLength);
      printed.reference_count = std::min<std::uint32_t>(printed.reference_count, kMaxMessageLength);
    } else if (printed.operation_count > kMaxUnnamedOperations || printed.reference_count > kMaxUnnamedReferences) {
      printed = add_definition(printed, *e.node()->pool);
    }
    return cache_.emplace(key, printed).first->second;
  }

  PrintedExpr add_definition(const PrintedExpr& printed, const ExprPool& pool) {
    for (; scanned_symbol_count_ < pool.symbol_count(); ++scanned_symbol_count_) {
      if (pool.name(scanned_symbol_count_).starts_with('d')) reserved_names_.insert(pool.name(scanned_symbol_count_));
    }
    std::string name = format_text("d{}", next_definition_index_++);
    while (reserved_names_.contains(name)) name = format_text("d{}", next_definition_index_++);
    const PrintedExpr reference = make_builder().append_operand(print_variable(name)).build(Precedence::Atom);
    definitions_.push_back({std::move(name), std::string(printed.text)});
    return reference;
  }

  PrintedExpr print_variable(std::string_view name) {
    const PrintedExpr bare{.text = name, .reference_count = 1};
    return is_python_ ? bare : make_builder().append_text("v.").append_operand(bare).build(Precedence::Atom);
  }

  PrintedExpr print_number(std::int64_t value) {
    return make_builder().append_number(value).build(value < 0 ? Precedence::Product : Precedence::Atom);
  }

  PrintedExpr print_call(std::string_view function, const PrintedExprList& arguments) {
    PrintedExprBuilder builder = make_builder();
    builder.append_operator(function).append_text("(").append_operand(arguments[0]);
    for (std::size_t i = 1; i < arguments.size(); ++i) builder.append_text(", ").append_operand(arguments[i]);
    return builder.append_text(")").build(Precedence::Atom);
  }

  PrintedExpr print_infix(const PrintedExpr& a, std::string_view sign, const PrintedExpr& b, Precedence precedence) {
    const bool is_multiplicative = precedence >= Precedence::Quotient;
    const Precedence right = precedence == Precedence::Sum ? Precedence::Quotient : Precedence::Sum;
    return make_builder()
        .append_operand(a, is_multiplicative ? Precedence::Product : Precedence::Sum)
        .append_operator(sign)
        .append_operand(b, is_multiplicative ? Precedence::Atom : right)
        .build(precedence);
  }

  // Integers.

  PrintedExpr print_atom(const ExprNode& node) {
    const std::span<const Expr> operands = node.operands;
    if (node.op == ExprOp::Select) return print_conditional(operands[0], operands[1], operands[2]);
    if (node.op == ExprOp::Round) {
      constexpr std::array<std::string_view, 4> kNames = {"floor", "ceil", "int", "round"};
      return print_call(kNames[node.payload], {print_real(operands[0])});
    }
    PrintedExprList printed_operands;
    for (const Expr operand : operands) printed_operands.push_back(print_integer(operand));
    if (node.op == ExprOp::FloorDiv) return print_grouping(Grouping::Form::Quotient, printed_operands);
    if (node.op == ExprOp::Broadcast) return print_sorted_call("broadcast", printed_operands);
    const bool is_abs = node.op == ExprOp::Max && operands.size() == 2 &&
                        are_opposite(Polynomial(operands[0]), Polynomial(operands[1]));
    return is_abs ? print_abs(printed_operands)
                  : print_sorted_call(node.op == ExprOp::Max ? "max" : "min", printed_operands);
  }

  PrintedExpr print_conditional(Expr test, Expr if_true, Expr if_false) {
    const PrintedExpr when = print_condition(test);
    const PrintedExpr first = print_integer(if_true);
    PrintedExprBuilder builder = make_builder();
    builder.append_operand(is_python_ ? first : when, Precedence::Or).append_operator(select_spelling(" if ", " ? "));
    builder.append_operand(is_python_ ? when : first, Precedence::Or).append_text(select_spelling(" else ", " : "));
    return builder.append_operand(print_integer(if_false)).build(Precedence::Conditional);
  }

  PrintedExpr print_sorted_call(std::string_view function, PrintedExprList& arguments) {
    std::ranges::sort(arguments, compare_print_order);
    return print_call(function, arguments);
  }

  PrintedExpr print_abs(const PrintedExprList& opposites) {
    const auto key = [](const PrintedExpr& printed) {
      return std::pair(printed.text[0] < 'A' && printed.text[0] != '(', printed.text);
    };
    return print_call("abs", {*std::ranges::min_element(opposites, {}, key)});
  }

  PrintedExpr print_product(PrintedExprList& factors) {
    if (factors.size() == 1) return factors[0];
    std::ranges::sort(factors, compare_print_order);
    PrintedExprBuilder builder = make_builder();
    builder.append_operand(factors[0], Precedence::Product);
    for (std::size_t i = 1; i < factors.size(); ++i)
      builder.append_operator("*").append_operand(factors[i], Precedence::Product);
    return builder.build(Precedence::Product);
  }

  PrintedExpr print_grouping(Grouping::Form form, PrintedExprList& operands) {
    if (form == Grouping::Form::Product) return print_product(operands);
    if (form == Grouping::Form::Max) return print_sorted_call("max", operands);
    if (form == Grouping::Form::Min) return print_sorted_call("min", operands);
    const bool quotient = form == Grouping::Form::Quotient;
    if (!is_python_) return print_call(quotient ? "floordiv" : "mod", operands);
    return print_infix(operands[0], quotient ? " // " : " % ", operands[1], Precedence::Quotient);
  }

  PrintedExpr print_grouping(const Grouping& grouping) {
    const std::vector<Polynomial>& operands = grouping.operands;
    PrintedExprList printed_operands;
    for (const Polynomial& operand : operands) printed_operands.push_back(print_sum(find_shortest_form(operand)));
    const bool is_abs =
        grouping.form == Grouping::Form::Max && operands.size() == 2 && are_opposite(operands[0], operands[1]);
    return is_abs ? print_abs(printed_operands) : print_grouping(grouping.form, printed_operands);
  }

  PrintedExpr print_polynomial(Expr e) {
    if (e.offset() == 0 || Terms(e).size() <= kMaxInlineOperations) return print_sum(find_shortest_form(Polynomial(e)));
    // Sums that differ only in their constant share one definition.
    return print_sum({{{print_integer({e.node(), 0}), 1}}, e.offset()});
  }

  Summands print_terms(const Polynomial& polynomial) {
    Summands summands;
    for (const Polynomial::Term& term : polynomial.terms) {
      PrintedExprList factors;
      for (const ExprNode* factor : term.atoms) factors.push_back(print_integer({factor, 0}));
      if (factors.empty()) {
        summands.constant = term.coefficient;
      } else {
        summands.terms.push_back({print_product(factors), term.coefficient});
      }
    }
    return summands;
  }

  Summands find_shortest_form(const Polynomial& polynomial) {
    Summands best = print_terms(polynomial);
    for (const Grouping& grouping : find_groupings(polynomial)) {
      if (remaining_attempts_ == 0) break;
      --remaining_attempts_;
      Summands candidate = find_shortest_form(grouping.rest);
      candidate.terms.push_back({print_grouping(grouping), grouping.coefficient});
      const bool clamps_at_zero = grouping.form == Grouping::Form::Max && grouping.operands.back().terms.empty();
      if (clamps_at_zero ? candidate.compute_cost() <= best.compute_cost()
                         : candidate.compute_cost() < best.compute_cost()) {
        best = std::move(candidate);
      }
    }
    return best;
  }

  PrintedExpr print_sum(Summands summands) {
    auto& [terms, constant] = summands;
    if (terms.empty()) return print_number(constant);
    const bool is_single_term = terms.size() == 1 && constant == 0;
    if (is_single_term && terms[0].coefficient == 1) return terms[0].printed;
    std::ranges::sort(terms, [](const Summand& a, const Summand& b) {
      return (a.coefficient < 0) == (b.coefficient < 0) ? compare_print_order(a.printed, b.printed) : b.coefficient < 0;
    });
    PrintedExprBuilder builder = make_builder();
    const bool is_constant_first = constant > 0 && terms[0].coefficient < 0;
    if (is_constant_first) builder.append_number(constant);
    for (const Summand& term : terms) {
      const bool is_first = &term == terms.data() && !is_constant_first;
      const bool subtracted = is_subtracted(term.coefficient);
      if (!is_first) builder.append_operator(subtracted ? " - " : " + ");
      if (is_first && subtracted) builder.append_operator("-");
      const std::int64_t scale = subtracted ? -term.coefficient : term.coefficient;
      if (scale != 1) builder.append_number(scale).append_operator("*");
      builder.append_operand(term.printed,
                             scale != 1 || (is_first && subtracted) ? Precedence::Product : Precedence::Quotient);
    }
    if (constant != 0 && !is_constant_first) {
      builder.append_operator(is_subtracted(constant) ? " - " : " + ")
          .append_number(is_subtracted(constant) ? -constant : constant);
    }
    return builder.build(is_single_term ? Precedence::Product : Precedence::Sum);
  }

  // Conditions.

  /// `e` as the difference of two sums. The first holds the constant, which is not INT64_MIN.
  std::pair<Summands, Summands> split_by_sign(Expr e) {
    const int remaining_attempts = std::exchange(remaining_attempts_, kMaxGroupingAttempts);
    const Summands whole = find_shortest_form(Polynomial({e.node(), 0}));
    remaining_attempts_ = remaining_attempts;
    Summands plus;
    Summands minus;
    if (__builtin_add_overflow(whole.constant, e.offset(), &plus.constant) || plus.constant < -kInfinity) {
      return {{{{print_integer(e), 1}}}, {}};
    }
    for (const Summand& term : whole.terms) {
      if (is_subtracted(term.coefficient)) {
        minus.terms.push_back({term.printed, -term.coefficient});
      } else {
        plus.terms.push_back(term);
      }
    }
    return {std::move(plus), std::move(minus)};
  }

  /// `e >= 0`.
  Inequality make_inequality(Expr e) {
    auto [high, low] = split_by_sign(e);
    const bool strict = high.constant == -1 && !high.terms.empty() && !low.terms.empty();
    if (strict) high.constant = 0;
    if (low.terms.empty() || (high.constant < 0 && !high.terms.empty()))
      low.constant = -std::exchange(high.constant, 0);
    return {print_sum(std::move(low)), print_sum(std::move(high)), strict};
  }

  PrintedExpr print_inequality(const Inequality& bound) {
    if (bound.low.reference_count == 0) return print_infix(bound.high, " >= ", bound.low, Precedence::Comparison);
    return print_infix(bound.low, bound.get_operator_text(), bound.high, Precedence::Comparison);
  }

  PrintedExpr print_equation(const ExprNode& node) {
    auto [left, right] = split_by_sign(node.operands[0]);
    // The simpler side goes left, and the constant right: `total == past + seq + 1`.
    const auto key = [](const Summands& side) {
      return std::tuple(side.terms.empty(), side.terms.size(), std::get<0>(side.compute_cost()),
                        side.terms.empty() ? "" : side.terms[0].printed.text);
    };
    const std::int64_t constant = std::exchange(left.constant, 0);
    const bool swapped = key(right) < key(left);
    if (swapped) std::swap(left, right);
    right.constant = swapped ? constant : -constant;
    const std::string_view sign =
        node.op == ExprOp::IsZero ? select_spelling(" == ", " === ") : select_spelling(" != ", " !== ");
    return print_infix(print_sum(std::move(left)), sign, print_sum(std::move(right)), Precedence::Comparison);
  }

  /// `1 <= n <= 4` for two bounds on one expression.
  std::optional<PrintedExpr> print_chained_comparison(Expr a, Expr b) {
    const auto is_bound = [](Expr e) { return is_condition_node(e) && has_op(e, ExprOp::AtLeastZero); };
    if (!is_python_ || !is_bound(a) || !is_bound(b)) return std::nullopt;
    Inequality first = make_inequality(a.node()->operands[0]);
    Inequality second = make_inequality(b.node()->operands[0]);
    // Swap only if that moves no operation before a comparison that might protect it from division by 0.
    if (first.low.text == second.high.text && second.low.operation_count == 0) std::swap(first, second);
    if (first.high.text != second.low.text || first.high.reference_count == 0) return std::nullopt;
    const PrintedExpr head = print_infix(first.low, first.get_operator_text(), first.high, Precedence::Comparison);
    return make_builder()
        .append_operand(head)
        .append_operator(second.get_operator_text())
        .append_operand(second.high, Precedence::Sum)
        .build(head.precedence);
  }

  PrintedExpr print_connective(const ExprNode& node) {
    const bool all = node.op == ExprOp::All;
    const std::span<const Expr> operands = node.operands;
    PrintedExprBuilder builder = make_builder();
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (i > 0) builder.append_operator(all ? select_spelling(" and ", " && ") : select_spelling(" or ", " || "));
      const std::optional<PrintedExpr> pair =
          all && i + 1 < operands.size() ? print_chained_comparison(operands[i], operands[i + 1]) : std::nullopt;
      if (pair && operands.size() == 2) return *pair;
      builder.append_operand(pair ? *pair : print_condition(operands[i]), Precedence::Comparison);
      if (pair) ++i;
    }
    return builder.build(all ? Precedence::And : Precedence::Or);
  }

  // Floats.

  PrintedExpr print_real_constant(double value) {
    if (std::isnan(value)) return {"1e999 - 1e999", Precedence::Sum, 1};
    std::string digits = std::isinf(value) ? "1e999" : format_text("{}", std::abs(value));
    if (digits.find_first_of(".e") == std::string::npos) digits += ".0";
    const bool negative = std::signbit(value);
    return make_builder()
        .append_text(negative ? "-" : "")
        .append_text(digits)
        .build(negative ? Precedence::Product : Precedence::Atom);
  }

  /// Omits `float(...)` where Python converts the operand implicitly.
  PrintedExpr print_coerced_operand(Expr stored) {
    return has_op(stored, ExprOp::ToReal) ? print_integer(stored.node()->operands[0]) : print_real(stored);
  }

  PrintedExpr print_real_operation(const ExprNode& node) {
    const Expr a = node.operands[0];
    if (node.op == ExprOp::ToReal) return print_call("float", {print_integer(a)});
    if (node.op == ExprOp::Sqrt || node.op == ExprOp::F32) {
      return print_call(node.op == ExprOp::Sqrt ? "sqrt" : "f32", {print_coerced_operand(a)});
    }
    const Expr b = node.operands[1];
    if (node.op == ExprOp::RealMax || node.op == ExprOp::RealMin) {
      return print_call(node.op == ExprOp::RealMax ? "max" : "min", {print_real(a), print_real(b)});
    }
    const PrintedExpr left =
        has_op(b, ExprOp::ToReal) && node.op != ExprOp::RealDiv ? print_real(a) : print_coerced_operand(a);
    if (node.op == ExprOp::RealDiv) return print_infix(left, " / ", print_coerced_operand(b), Precedence::Quotient);
    if (node.op == ExprOp::RealMul) return print_infix(left, "*", print_coerced_operand(b), Precedence::Product);
    return print_infix(left, node.op == ExprOp::RealAdd ? " + " : " - ", print_coerced_operand(b), Precedence::Sum);
  }

  bool is_python_;
  LongExprPolicy long_expr_policy_;
  int remaining_attempts_ = 0;
  int subexpression_count_ = 0;
  std::pmr::monotonic_buffer_resource arena_;
  /// By node id and offset.
  boost::unordered_flat_map<std::pair<std::uint32_t, std::int64_t>, PrintedExpr> cache_;
  std::vector<Definition> definitions_;
  boost::unordered_flat_set<std::string> reserved_names_;
  SymbolId scanned_symbol_count_ = 0;
  std::size_t next_definition_index_ = 0;
};

namespace {

std::string print_truncated(PrintedExpr (FormulaWriter::*write)(Expr), Expr stored) {
  FormulaWriter writer(Dialect::Python, FormulaWriter::LongExprPolicy::Truncate);
  const std::string_view text = (writer.*write)(stored).text;
  return text.size() <= kMaxMessageLength ? std::string(text) : std::string(text.substr(0, kMaxMessageLength)) + "...";
}

}  // namespace

std::string to_string(Expr e) { return print_truncated(&FormulaWriter::print_integer, e); }
std::string to_string(Cond c) { return print_truncated(&FormulaWriter::print_inline_condition, c.as_integer()); }
std::string to_string(Real r) { return print_truncated(&FormulaWriter::print_real, r.stored()); }

Printer::Printer(Dialect dialect)
    : writer_(std::make_unique<FormulaWriter>(dialect, FormulaWriter::LongExprPolicy::Define)) {}
Printer::~Printer() = default;

std::string Printer::operator()(Expr e) { return std::string(writer_->print_integer(e).text); }
std::string Printer::operator()(Cond c) { return std::string(writer_->print_inline_condition(c.as_integer()).text); }
std::string Printer::operator()(Real r) { return std::string(writer_->print_real(r.stored()).text); }
void Printer::append(std::string& out, Expr e) { out += writer_->print_integer(e).text; }
std::span<const Definition> Printer::definitions() const { return writer_->definitions(); }

}  // namespace symshape
