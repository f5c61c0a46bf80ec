#include "expr/print.h"

#include <gtest/gtest.h>

#include "expr/formulas_test.h"

namespace symshape {
namespace {

std::string reprint_formula(const std::string& text, Dialect dialect = Dialect::Python) {
  FormulaFixture formulas;
  for (const char* name : {"seq", "b", "past", "a"}) formulas.get_symbol(name);  // ids out of alphabetical order
  return std::visit(Printer(dialect), formulas.parse_number(text));
}

void expect_unchanged(std::initializer_list<const char*> texts) {
  for (const char* text : texts) EXPECT_EQ(reprint_formula(text), text);
}

TEST(Print, OrdersTermsAndFactors) {
  expect_unchanged({"past + seq", "batch*seq", "128 - seq", "b - a + 1", "-a", "-a - 1", "2*a + b - 3", "-5",
                    "b*(a // 2)", "-(a // 2)", "a*b // 2", "a // (2*b)", "a - 9223372036854775807"});
}

TEST(Print, RegroupsQuotients) {
  expect_unchanged({"32*((height + 31) // 32)", "(n - 1) // 3", "n // 2 + 1", "(10 - a) // 2", "3*a // 2"});
  EXPECT_EQ(reprint_formula("a - a // 2"), "(a + 1) // 2");
  EXPECT_EQ(reprint_formula("((((h - 1) // 2 + 1 - 1) // 2 + 1) - 1) // 2 + 1"), "(h + 7) // 8");
}

TEST(Print, RestoresRemainders) {
  expect_unchanged({"a % 4", "-h % 32", "(a + 1) % 4", "(a // 2) % 4", "a % b", "a % (b + 1)", "b + a % 2", "3*(a % 5)",
                    "(a + b) % 8"});
}

TEST(Print, RegroupsMinAndMax) {
  expect_unchanged({"max(n - 3, 0)", "max(past, total)", "min(seq, 512)", "abs(s)", "abs(a - b)", "abs(a - 3)",
                    "max(a - b, 0)", "broadcast(a, b)"});
}

TEST(Print, FactorsPolynomials) {
  expect_unchanged({"batch*(past + seq)", "(h - 1)*(w - 1)", "(h - 1)*(w - 1) + 5", "2*(a + b)", "2*a + 2",
                    "batch*(h + 2)*(w + 3)", "((h - 1) // 2)*((w - 1) // 2)", "3*(h + 1)*(w + 1)"});
}

TEST(Print, MovesNegativeTermsAcrossComparisons) {
  expect_unchanged({"seq <= 512", "seq >= 2", "past + seq <= total", "a < b", "1 <= h <= 4", "h % 16 == 0", "a == b",
                    "total == past + seq", "a == b + 1", "n == 1 or n == 3", "a != 0", "a + 2 <= b", "h % 4 != 1",
                    "a == 1 or (b == 2 and n == 3)", "(a == 1 or b == 2) and n == 3"});
  EXPECT_EQ(reprint_formula("h <= 4 and h > 0"), "1 <= h <= 4");
}

TEST(Print, KeepsPythonsTypes) {
  expect_unchanged({"int(a >= 2)", "True", "False", "a if n == 2 else b", "(a if n == 2 else b) + 1", "float(a)"});
  EXPECT_EQ(reprint_formula("(a > 1) + 1"), "int(a >= 2) + 1");
}

TEST(Print, FloatsRoundTrip) {
  expect_unchanged({"floor(a*0.1)", "ceil(f32(f32(a) / 3.0))", "int(a / b)", "round(sqrt(a))", "a*1e+300", "a*1e999",
                    "a*0.30000000000000004", "float(a)*b", "0.5 - (a + 1.5)"});
}

TEST(Print, WritesJavaScript) {
  EXPECT_EQ(reprint_formula("(a + 1) // 2 if 1 <= b <= 4 else a % 3", Dialect::JavaScript),
            "v.b >= 1 && v.b <= 4 ? floordiv(v.a + 1, 2) : mod(v.a, 3)");
}

TEST(Print, OutputIsLinearInTheGraph) {
  FormulaFixture formulas;
  Expr size = formulas.get_symbol("d1");
  for (int i = 0; i < 30; ++i) size = max(floor_div(size, 3) * 2, floor_div(size, 2) + formulas.get_symbol("a"));
  Printer print;
  std::size_t length = print(size).size();
  for (const Definition& definition : print.definitions()) {
    EXPECT_NE(definition.name, "d1");
    length += definition.text.size();
  }
  EXPECT_LT(length, 10000U);
  EXPECT_TRUE(to_string(size).ends_with("..."));
  EXPECT_LT(to_string(size).size(), 500U);
}

}  // namespace
}  // namespace symshape
