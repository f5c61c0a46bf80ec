#include "base/text_layout.h"

#include <gtest/gtest.h>

#include <ranges>
#include <string>
#include <string_view>

namespace symshape {
namespace {

TEST(TextLayout, ElidesTheLongestArgumentListFirst) {
  EXPECT_EQ(abbreviate_text("floor(height * 0.3333333 + min(a, b)) in ONNX Runtime (float32)", 50),
            "floor(...) in ONNX Runtime (float32)");
  EXPECT_EQ(elide_call_arguments("@rule(\"com.example::LongOperatorName\")", 10),
            "@rule(\"com.example::LongOperatorName\")");
  EXPECT_EQ(abbreviate_text("max(a, b)", 10), "max(a, b)");
}

TEST(TextLayout, TruncatesBetweenCharacters) { EXPECT_EQ(abbreviate_text("高さ高さ", 10), "高...さ"); }

TEST(TextLayout, WrapsWithoutLosingText) {
  for (const std::string_view word : {"a", "高さ", "batch, ", "seq + "}) {
    std::string line;
    while (line.size() < 3 * kMaxLineLength) line += word;
    std::string wrapped = wrap_line(line, 12);
    for (const auto part : std::views::split(wrapped, '\n')) EXPECT_LE(part.size(), kMaxLineLength);
    std::erase_if(wrapped, [](char c) { return c == ' ' || c == '\n'; });
    std::erase(line, ' ');
    EXPECT_EQ(wrapped, line);
  }
}

}  // namespace
}  // namespace symshape
