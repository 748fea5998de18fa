#include "armq/formats/flatbuffer.hpp"

#include "tests/graph/sketch.hpp"

namespace armq::testing_graphs::flat {
namespace {

using detail::field_offset;
using detail::FlatFile;
using detail::FlatTable;
using testing::ElementsAre;

/// A root with a number, a string, a list of int64, and `children` times the same child, which has
/// that list too.
std::vector<std::byte> sample(std::size_t children = 2, std::size_t numbers = 3) {
  flatbuffers::FlatBufferBuilder builder;
  const auto text = builder.CreateString("text");
  const auto list = builder.CreateVector(std::vector<std::int64_t>(numbers, -5));
  auto start = builder.StartTable();
  builder.AddOffset(field_offset(0), list);
  const flatbuffers::Offset<void> child(builder.EndTable(start));
  const auto tables = builder.CreateVector(std::vector(children, child));
  start = builder.StartTable();
  builder.AddElement<std::int64_t>(field_offset(0), 42, 0);
  builder.AddOffset(field_offset(1), text);
  builder.AddOffset(field_offset(3), tables);
  builder.Finish(flatbuffers::Offset<void>(builder.EndTable(start)));
  const auto bytes = std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
  return {bytes.begin(), bytes.end()};
}

/// All that the file holds, or its error.
std::string contents(std::span<const std::byte> bytes) {
  FlatFile file(bytes);
  const FlatTable root = file.root();
  Text text = concat(root.scalar<std::int64_t>(0), root.string(1));
  for (const FlatTable& child : root.tables(3))
    text << ' ' << child.numbers<std::int64_t>(0).size();
  return file.status() ? std::string(text.view()) : message_of(file.status());
}

TEST(FlatBuffer, AbsentFieldsAreEmpty) {
  const std::vector<std::byte> bytes = sample();
  FlatFile file(bytes);
  const FlatTable root = file.root();
  EXPECT_THAT(root.tables(3).at(1).numbers<std::int64_t>(0), ElementsAre(-5, -5, -5));
  EXPECT_EQ(root.scalar<int>(2, 7), 7);
  EXPECT_TRUE(root.table(2).table(0).strings(9).empty());
  EXPECT_EQ(message_of(file.status()), "ok");
}

TEST(FlatBuffer, ReadsAtAnyAlignment) {
  std::vector<std::byte> bytes = sample();
  for (std::size_t skip = 0; skip < 8; ++skip) {
    EXPECT_EQ(contents(std::span(bytes).subspan(skip)), "42text 3 3");
    bytes.insert(bytes.begin(), std::byte{});
  }
}

TEST(FlatBuffer, NoticesAFileCutShort) {
  const std::vector<std::byte> bytes = sample();
  const std::ptrdiff_t padding = 4;  // After the string.
  for (auto end = bytes.begin(); end < bytes.end() - padding; ++end)
    EXPECT_TRUE(says(contents(std::vector(bytes.begin(), end)), "cut short"));
}

TEST(FlatBuffer, BoundsWhatSharingCanCost) {
  EXPECT_TRUE(says(contents(sample(10'000, 10'000)), "far more than its size"));
}

}  // namespace
}  // namespace armq::testing_graphs::flat
