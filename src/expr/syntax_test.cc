#include "syntax/syntax.h"

#include <gtest/gtest.h>

#include "base/format.h"
#include "expr/formulas_test.h"

namespace symshape {
namespace {

using Kind = AstNode::Kind;

std::string get_parse_error(const std::string& text) {
  try {
    FormulaFixture().parse_number(text);
  } catch (const SyntaxError& error) {
    return format_text("{}: {}", error.position(), error.what());
  }
  return "none";
}

std::string repeat_text(const std::string& text, int count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

TEST(Syntax, HasPythonsPrecedenceAndRounding) {
  const std::map<std::string, std::int64_t> values = {{"1 + 2*3", 7},
                                                      {"-2**2", -4},
                                                      {"2**3**2", 512},
                                                      {"-7 // 2", -4},
                                                      {"7 % -2", -1},
                                                      {"10 - 3 - 2", 5},
                                                      {"1 < 2 < 2", 0},
                                                      {"not 1 == 2", 1},
                                                      {"0 or 5", 5},
                                                      {"3 and 4", 4},
                                                      {"0 and 1 // 0", 0},
                                                      {"1 if 0 else 2 if 0 else 3", 3},
                                                      {"1 << 2 + 1", 8},
                                                      {"0x1F + 0b11 + 1_000", 1034},
                                                      {"round(2.5)", 2},
                                                      {"int(-2.7)", -2},
                                                      {"math.ceil(7 / 2)", 4},
                                                      {"2 in (1, 2)", 1},
                                                      {"2 not in [1, 2]", 0},
                                                      {" 1 +\r\n 2 # three", 3},
                                                      {"-9223372036854775808", -kInfinity - 1}};
  for (const auto& [text, value] : values) EXPECT_EQ(FormulaFixture().parse_integer(text).constant(), value) << text;
}

TEST(Syntax, ParsesCallsSubscriptsAndStrings) {
  const AstNode call = parse_expression(R"(Symbol('s' "4\'", positive=True))");
  ASSERT_EQ(call.operands.size(), 3U);
  EXPECT_EQ(call.operands[1].text, "s4'");
  EXPECT_EQ(call.operands[2].kind, Kind::Keyword);

  const AstNode size = parse_expression("L['x'].size()[-1]");
  EXPECT_EQ(size.operands[1].integer, -1);
  EXPECT_EQ(size.operands[0].operands[0].text, "size");
  EXPECT_EQ(get_dotted_name(parse_expression("torch._C.f")), "torch._C.f");
  EXPECT_EQ(parse_expression("f'{{{n + 1}}} wide'").operands[1].kind, Kind::Arithmetic);
}

TEST(Syntax, ReportsTheErrorAndItsPosition) {
  EXPECT_EQ(get_parse_error(""), "0: expected an expression, found the end");
  EXPECT_EQ(get_parse_error("a = 1"), "2: expected '==' to compare, found '='");
  EXPECT_EQ(get_parse_error("(a + 1"), "0: this bracket is never closed");
  EXPECT_EQ(get_parse_error("a b"), "2: expected an operator or the end, found 'b'");
  EXPECT_EQ(get_parse_error("2a"), "0: '2a' is not a number");
  EXPECT_EQ(get_parse_error("1 + 9223372036854775808"), "4: this integer does not fit in 64 bits");
  EXPECT_EQ(get_parse_error("a + log(b)"), "4: unknown function 'log'");
  EXPECT_EQ(get_parse_error("'a\\"), "0: this string is never closed");
}

TEST(Syntax, LimitsDepthButNotLength) {
  for (const char* opening : {"-", "not ", "1 if a else ", "2**", "+"}) {
    EXPECT_NE(get_parse_error(repeat_text(opening, 5000) + "a").find("nested deeper"), std::string::npos) << opening;
  }
  EXPECT_NE(get_parse_error(repeat_text("(", 5000) + "a" + repeat_text(")", 5000)).find("nested deeper"),
            std::string::npos);
  EXPECT_NE(get_parse_error("a" + repeat_text(".b", 5000)).find("nested deeper"), std::string::npos);
  EXPECT_EQ(to_string(FormulaFixture().parse_integer("a" + repeat_text(" + a", 4999))), "5000*a");
}

}  // namespace
}  // namespace symshape
