#include <gmock/gmock.h>

#include <cmath>

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "symshape/error.h"

namespace symshape {
namespace {

std::string get_parse_error(const std::string& text, const JsonOptions& options = {}) {
  try {
    const JsonDocument document(text, options);
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TEST(JsonReader, ReadsNumbersExactly) {
  const JsonDocument document(
      "[-9223372036854775808, 9223372036854775807, 9223372036854775808, 0.30000000000000004, 2.2250738585072011e-308,"
      " 9007199254740993.0000001, 1e999, -1e-999]");
  const std::span<const Json> items = document.root().items();
  EXPECT_EQ(items[0].integer(), std::numeric_limits<std::int64_t>::min());
  EXPECT_EQ(items[1].integer(), std::numeric_limits<std::int64_t>::max());
  EXPECT_FALSE(items[2].is_integer());
  EXPECT_EQ(items[2].real(), 0x1p63);
  EXPECT_EQ(items[3].real(), 0.1 + 0.2);
  EXPECT_EQ(items[4].real(), 2.2250738585072011e-308);
  EXPECT_EQ(items[5].real(), 9007199254740994.0);
  EXPECT_EQ(items[6].real(), INFINITY);
  EXPECT_EQ(items[7].real(), 0);
}

TEST(JsonReader, DecodesEscapesInKeysAndStrings) {
  const std::string long_text(1000, 'x');
  const JsonDocument document(
      "\xef\xbb\xbf"
      R"({"a\tb": "\n", "\u00e9": "\ud83d\ude00 \udce9 \ud83d \\udce9", "long": "\")" +
      long_text + R"(", "empty": ""})");
  EXPECT_EQ(document.root()["a\tb"].text(), "\n");
  EXPECT_EQ(document.root()["é"].text(), "\U0001f600 \ufffd \ufffd \\udce9");
  EXPECT_EQ(document.root()["long"].text(), '"' + long_text);
  EXPECT_EQ(document.root()["empty"].text(), "");
}

TEST(JsonReader, AcceptsNonFiniteFloatsOnlyIfLenient) {
  const std::string text = R"([NaN, Infinity, -Infinity, "\" NaN ", 0.5])";
  const JsonDocument document(text, {.is_lenient = true});
  const std::span<const Json> items = document.root().items();
  EXPECT_TRUE(std::isnan(items[0].real()));
  EXPECT_EQ(items[1].real(), INFINITY);
  EXPECT_EQ(items[2].real(), -INFINITY);
  EXPECT_EQ(items[3].text(), "\" NaN ");
  EXPECT_EQ(items[4].real(), 0.5);
  EXPECT_EQ(get_parse_error(text), R"(the text is not JSON: line 1, column 2: unexpected "N")");
  for (const char* invalid : {"[1NaN]", "[NaN1]", "[NaNe1]", "[1e-NaN]"}) {
    EXPECT_THAT(get_parse_error(invalid, {.is_lenient = true}), testing::HasSubstr("is not JSON")) << invalid;
  }
}

TEST(JsonReader, ReportsTheLocationOfASyntaxError) {
  EXPECT_EQ(get_parse_error("{\n  \"a\": 1,}"), R"(the text is not JSON: line 2, column 10: unexpected "}")");
  EXPECT_EQ(get_parse_error("[1] x"), R"(the text is not JSON: line 1, column 5: unexpected "x")");
  EXPECT_EQ(get_parse_error("[1"), "the text is not JSON: line 1, column 3: unexpected end of text");
  EXPECT_EQ(get_parse_error("[\"\xff\"]"), R"(the text is not JSON: line 1, column 3: unexpected "\xff")");
  EXPECT_EQ(get_parse_error("[\"\xff\"]", {.is_lenient = true}), "no error");
}

TEST(JsonReader, EnforcesLimits) {
  EXPECT_EQ(get_parse_error("[[]]", {.max_depth = 2}), "no error");
  EXPECT_EQ(get_parse_error("[[[]]]", {.max_depth = 2}), "the text is nested deeper than the limit of 2");
  EXPECT_EQ(get_parse_error("[1]", {.max_value_count = 2}), "no error");
  EXPECT_EQ(get_parse_error("[1, 2]", {.max_value_count = 2}), "the text is past the limit of 2 values");
}

TEST(JsonReader, SkipsMembers) {
  const auto should_skip = [](std::span<const std::string_view>, std::string_view key) { return key == "skip"; };
  const JsonDocument document(R"({"skip": {"a\n": [1, {}, "\n"]}, "a": [2], "skip": "x\n", "b": "y", "skip": []})",
                              {.max_value_count = 4, .should_skip = should_skip});
  ASSERT_EQ(document.root().members().size(), 2U);
  EXPECT_EQ(document.root()["a"].items()[0].integer(), 2);
  EXPECT_EQ(document.root()["b"].text(), "y");
}

TEST(JsonWriter, WritesCompactText) {
  JsonWriter out;
  out.begin_object();
  out.write_member("a\n", "\x1b");
  out.write_member("b", true);
  out.write_member("c", std::optional<int>());
  out.write_key("d").write_array(std::vector<std::int64_t>{std::numeric_limits<std::int64_t>::min(), 0});
  out.write_key("e").write_array(std::vector<int>());
  out.end_object();
  EXPECT_EQ(out.take_text(), R"({"a\n":"\u001b","b":true,"c":null,"d":[-9223372036854775808,0],"e":[]})");
}

TEST(JsonWriter, BreaksOnlyContainersThatExceedTheLineWidth) {
  const auto write_document = [](const std::string& text) {
    JsonWriter out(JsonWriter::Layout::FitLines);
    out.begin_object();
    out.write_key("a").write_array(std::vector<std::string>{text, "y"});
    out.write_key("b").write_array(std::vector{1, 2});
    out.end_object();
    return out.take_text();
  };
  const std::string text(99, 'x');
  EXPECT_EQ(write_document("x"), R"({"a": ["x", "y"], "b": [1, 2]})");
  EXPECT_EQ(write_document(text), "{\n  \"a\": [\"" + text + "\", \"y\"],\n  \"b\": [1, 2]\n}");
  EXPECT_EQ(write_document(text + 'x'), "{\n  \"a\": [\n    \"" + text + "x\",\n    \"y\"\n  ],\n  \"b\": [1, 2]\n}");
}

}  // namespace
}  // namespace symshape
