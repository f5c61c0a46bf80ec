// Random formulas against the naive evaluator.
#include <gtest/gtest.h>

#include "base/format.h"
#include "expr/formulas_test.h"

namespace symshape {
namespace {

/// With extreme values the normal form may report an overflow where the original has none, but never a wrong value.
void check_formula(int seed, bool extreme) {
  FormulaGenerator random(seed, {.has_extreme_values = extreme});
  const bool is_condition = seed % 3 == 0;
  const int depth = 1 + random.draw_below(5);
  const std::string text = is_condition ? random.generate_condition(depth) : random.generate_integer(depth);
  FormulaFixture formulas;
  Expr formula;
  try {
    formula = formulas.parse_integer(text);
  } catch (const SyntaxError&) {
    return;  // a constant divisor of 0, or an overflow
  }
  Printer print;
  const std::string printed = is_condition ? print(Cond::from_integer(formula)) : print(formula);
  const AstNode original_tree = parse_expression(text);
  const AstNode printed_tree = parse_expression(printed);

  for (int i = 0; i < 10; ++i) {
    const Point point = random.generate_point();
    const NaiveEvaluator::Value expected = NaiveEvaluator(point)(original_tree);
    if (!expected.is_defined()) continue;
    const auto describe_case = [&] { return format_text("seed {}: {} became {} at {}", seed, text, printed, point); };
    const std::optional<std::int64_t> value = evaluate_at(formula, point);
    if (value || !extreme) {
      ASSERT_EQ(value, expected.integer) << describe_case();
    }
    ASSERT_TRUE(get_range(formula).contains(expected.integer)) << describe_case();
    const NaiveEvaluator::Value reread = NaiveEvaluator(point, print.definitions())(printed_tree);
    if (extreme && !reread.is_defined()) continue;
    ASSERT_EQ(reread.kind, is_condition ? NaiveEvaluator::Value::Kind::Bool : NaiveEvaluator::Value::Kind::Integer)
        << describe_case();
    ASSERT_EQ(reread.integer, expected.integer) << describe_case();
  }
}

TEST(ExprProperties, NormalizationAndPrintingPreserveTheValue) {
  for (int seed = 0; seed < FormulaGenerator::get_seed_count(1500); ++seed) check_formula(seed, false);
}

TEST(ExprProperties, ExtremeValuesOverflowOrEvaluateCorrectly) {
  for (int seed = 0; seed < FormulaGenerator::get_seed_count(1000); ++seed) check_formula(seed, true);
}

TEST(ExprProperties, PrintedFormulasParseToTheSameValue) {
  for (int seed = 0; seed < FormulaGenerator::get_seed_count(500); ++seed) {
    FormulaGenerator random(seed, {});
    FormulaFixture formulas;
    const std::string text = random.generate_integer(2);
    const Point point = random.generate_point();
    const NaiveEvaluator::Value expected = NaiveEvaluator(point)(parse_expression(text));
    if (!expected.is_defined() || text.contains(" if ")) continue;  // an untaken branch may divide by 0
    const std::string printed = to_string(formulas.parse_integer(text));
    EXPECT_EQ(evaluate_at(formulas.parse_integer(printed), point), expected.integer) << text << " became " << printed;
  }
}

}  // namespace
}  // namespace symshape
