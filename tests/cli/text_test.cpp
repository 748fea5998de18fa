#include "cli/text.hpp"

#include <gtest/gtest.h>

#include <limits>
#include <sstream>

#include "cli/json.hpp"

namespace armq::cli {
namespace {

TEST(Text, NamesCannotDriveATerminal) {
  EXPECT_EQ(printable("caf\xC3\xA9 \xF0\x9F\x99\x82"), "caf\xC3\xA9 \xF0\x9F\x99\x82");
  EXPECT_EQ(printable("a\x1B[2J\n"), "a\\x1b[2J\\x0a");
  EXPECT_EQ(printable("\xC2\x9B"), "\\xc2\\x9b");
  EXPECT_EQ(printable("\xFF\xC0\x80\xED\xA0\x80\xE2\x82"),
            "\\xff\\xc0\\x80\\xed\\xa0\\x80\\xe2\\x82");
}

TEST(Text, NamesCannotLeaveAFolder) {
  EXPECT_EQ(file_name_part("../a/B-1:\\"), "___a_B-1__");
  EXPECT_EQ(file_name_part(std::string(500, 'x')).size(), 100U);
}

TEST(Text, GroupsDigitsAndListsNames) {
  EXPECT_EQ(grouped(999), "999");
  EXPECT_EQ(grouped(12'003'040), "12,003,040");
  EXPECT_EQ(one_of({"a", "b", "c"}), "a, b or c");
}

TEST(Text, TablesAlignCharactersAndNotBytes) {
  Table table({"Name", ">N"});
  table.add({"\xC3\xA9", "100"});
  std::ostringstream out;
  table.print(out);
  EXPECT_EQ(out.str(), "Name    N\n\xC3\xA9     100\n");
}

TEST(Json, EscapesNamesAndKeepsEveryDigit) {
  const Json items = Json::array({1, 0.1F + 0.0, std::numeric_limits<double>::infinity(), Json()});
  EXPECT_EQ(Json::object({{"a\"\\\n\xFF", items}}).text(),
            R"({"a\"\\\u000a\ufffd": [1, 0.10000000149011612, null, null]})");
}

}  // namespace
}  // namespace armq::cli
