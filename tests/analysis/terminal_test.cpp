#include "armq/analysis/terminal.hpp"

#include <gtest/gtest.h>

#include <limits>
#include <set>

#include "armq/analysis/json.hpp"
#include "armq/analysis/names.hpp"

namespace armq::detail {
namespace {

TEST(Terminal, NamesCannotDriveIt) {
  EXPECT_EQ(printable("caf\xC3\xA9 \xF0\x9F\x99\x82"), "caf\xC3\xA9 \xF0\x9F\x99\x82");
  EXPECT_EQ(printable("a\x1B[2J\n"), "a\\x1b[2J\\x0a");
  EXPECT_EQ(printable("\xC2\x9B"), "\\xc2\\x9b");
  EXPECT_EQ(printable("\xFF\xC0\x80\xED\xA0\x80\xE2\x82"),
            "\\xff\\xc0\\x80\\xed\\xa0\\x80\\xe2\\x82");
}

TEST(Terminal, ALongLineLosesItsMiddleBetweenCharacters) {
  EXPECT_EQ(abridged("a\xC3\xA9----\xC3\xA9z", 4).view(), "a...\xC3\xA9z");
  const std::string line = printable_line("start" + std::string(1'000'000, 'x') + "end");
  EXPECT_LT(line.size(), 10'000U);
  EXPECT_TRUE(line.starts_with("start") && line.ends_with("end"));
}

TEST(Terminal, GroupsDigitsAndListsNames) {
  EXPECT_EQ(grouped(999), "999");
  EXPECT_EQ(grouped(12'003'040), "12,003,040");
  EXPECT_EQ(fixed(2.345678, 2), "2.35");
  EXPECT_EQ(fixed(-std::numeric_limits<double>::max(), 2).size(), 313U);
  EXPECT_EQ(one_of({"a", "b", "c"}), "a, b or c");
}

TEST(Terminal, TablesAlignCharactersAndNotBytes) {
  TextTable table({"Name", ">N"});
  table.add({"\xC3\xA9", "100"});
  EXPECT_EQ(table.text(), "Name    N\n\xC3\xA9     100\n");
}

TEST(Names, KeepWhatTellsThemApart) {
  using Names = std::vector<std::string>;
  const Names brief{"net/a/Relu", "net/b/Relu", ""};
  EXPECT_EQ(short_names(brief), brief);

  const std::string fused(50, 'x');
  EXPECT_EQ(short_names({"x", "net/a/Relu;" + fused, "net/b/Relu;" + fused, "net/a/Relu;" + fused}),
            (Names{"x", "a/Relu", "b/Relu", "a/Relu"}));

  Names blocks;
  for (int i = 0; i < 12; ++i)
    for (const char* part : {"query", "key"})
      blocks.push_back(
          words("model.encoder.layers.", i, ".attention.self_attention.", part, ".linear"));
  const std::string last = short_names(blocks).back();
  EXPECT_TRUE(last.find("layers.11") != std::string::npos && last.find("key") != std::string::npos)
      << last;
}

TEST(Names, StayDistinct) {
  const std::string side(60, 'x');
  const std::vector<std::string> names{side + 'a' + side,
                                       side + 'b' + side,
                                       "net/a;" + side,
                                       "net/b;" + side,
                                       "net/c",
                                       "a",
                                       "a (2)",
                                       "net/",
                                       ";" + side,
                                       "/",
                                       ""};
  const std::vector<std::string> brief = short_names(names);
  EXPECT_EQ(std::set(brief.begin(), brief.end()).size(), names.size());
  for (const std::string& name : brief) EXPECT_LE(name.size(), NameShortener::widest + 4);
}

TEST(Json, EscapesNamesAndKeepsEveryDigit) {
  const JsonValue items{1, 0.1F + 0.0, std::numeric_limits<double>::infinity(), nullptr};
  EXPECT_EQ(json_text({{"a\"\\\n\xC2\x9B\xFF", items}}),
            R"({"a\"\\\n\u009b\ufffd":[1,0.10000000149011612,null,null]})");
}

}  // namespace
}  // namespace armq::detail
