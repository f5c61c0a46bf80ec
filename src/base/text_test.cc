#include "base/text.h"

#include <gtest/gtest.h>

namespace symshape {
namespace {

TEST(Text, KeepsOrdinaryNames) {
  EXPECT_EQ(escape_for_terminal("/encoder/layer.0/Größe 高さ 🙂"), "/encoder/layer.0/Größe 高さ 🙂");
  EXPECT_EQ(escape_for_terminal(""), "");
}

TEST(Text, EscapesTerminalControlCharacters) {
  EXPECT_EQ(escape_for_terminal("a\x1b[2J\r\nb"), R"(a\x1b[2J\x0d\x0ab)");
  EXPECT_EQ(escape_for_terminal(std::string{'a', '\xe2', '\x80', '\xae', 'b', '\xc2', '\x9b'}), R"(a\u202eb\u009b)");
  EXPECT_EQ(escape_for_terminal(escape_for_terminal("\x1b")), escape_for_terminal("\x1b"));
}

TEST(Text, EscapesOnlyTheBytesThatAreNotUtf8) {
  EXPECT_EQ(escape_for_terminal("\xff\xe2(é\xe2\x82"), R"(\xff\xe2(é\xe2\x82)");
  EXPECT_EQ(escape_for_terminal("\xc0\xaf\xed\xa0\x80"), R"(\xc0\xaf\xed\xa0\x80)");
}

TEST(Text, EscapesJsonStrings) {
  EXPECT_EQ(format_json_string("é\"\\\n\x1b\x7f\xc2\x9b\xff"), R"("é\"\\\n\u001b\u007f\u009b\\xff")");
}

TEST(Text, TruncatesLongNames) { EXPECT_EQ(quote_name(std::string(5000, 'a')), '"' + std::string(200, 'a') + "...\""); }

}  // namespace
}  // namespace symshape
